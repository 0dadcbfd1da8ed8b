package vm

func init() {
	opCases["WidenTo"] = opCase{[]Type{F16, I8, U8, I16, U16}, func(a, _ Vec, _ Int) Vec { return a.WidenTo(8) }}
}
