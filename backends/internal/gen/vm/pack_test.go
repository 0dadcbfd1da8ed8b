package vm

func init() {
	opCases["Pack"] = opCase{[]Type{I16, U16, I32, U32, U64}, func(a, b Vec, _ Int) Vec {
		half := 4 * a.Type.Size()
		return a.Shr(half).Pack(b.Shr(half))
	}}
}
