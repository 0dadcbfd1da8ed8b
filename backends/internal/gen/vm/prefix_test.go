package vm

func init() {
	opCases["Prefix"] = opCase{[]Type{U32}, func(a, b Vec, in Int) Vec {
		k := a.k
		p, room := k.Prefix(k.LoadInt(U8, in.At(3)).And(7).Add(1)), k.Local(k.VecBytes)
		a.Store(room.At(0))
		p.Store(b, room.At(0))
		return k.Load(U32, room.At(0)).Add(p.Load(U32, in.At(4)))
	}}
	opCases["Spill"] = opCase{[]Type{U32}, func(a, b Vec, in Int) Vec {
		k, sum := a.k, a.Var()
		term := k.Spill(k.LoadInt(U8, in.At(1)))
		k.Spill(0).Repeat(k.LoadInt(U8, in.At(0)).Add(1), func() { sum.Set(sum.Add(b).Add(term.Get().Splat(U32))) })
		return sum
	}}
}
