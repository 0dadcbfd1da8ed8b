package vm

func init() {
	opCases["LoadBytes"] = opCase{[]Type{I8, U8}, func(a, _ Vec, in Int) Vec { return a.k.LoadBytes(a.Type, in.At(3)) }}
	opCases["JoinBytes"] = opCase{[]Type{I32}, func(a, b Vec, _ Int) Vec {
		return JoinBytes([4]Vec{a.Shr(24), b.Shr(24), a.Shl(24).Shr(24), b.Shl(16).Shr(24)})
	}}
}
