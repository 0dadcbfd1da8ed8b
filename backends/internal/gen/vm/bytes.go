package vm

// LoadBytes reads an I8 or a U8 into each I32 lane.
func (k *Kernel) LoadBytes(t Type, m Mem) Vec {
	if k.X86 != nil {
		return k.x86Vec(I32, map[Type]string{I8: "VPMOVSXBD", U8: "VPMOVZXBD"}[t], m.X86())
	}
	return k.LoadFirst(t, m, k.Lanes(I32)).Widen().Widen().As(I32)
}

// JoinBytes returns the I32 lanes of four vectors, in order, as I8. Each must fit.
func JoinBytes(v [4]Vec) Vec {
	k := v[0].k
	v[0].need(v[0].Type == I32, "JoinBytes")
	v[0].match(v[1:]...)
	if k.NEON != nil {
		z := k.NewVec(I8)
		for h := range z.Q {
			words := k.NewVec(I16)
			for i, x := range v[2*h:][:2] {
				k.NEON.Word(0x4E401800, "uzp1 v{d}.8h, v{n}.8h, v{m}.8h", words.Q[i], x.Q[0], x.Q[1])
			}
			k.NEON.Word(0x4E001800, "uzp1 v{d}.16b, v{n}.16b, v{m}.16b", z.Q[h], words.Q[0], words.Q[1])
		}
		return z
	}
	low, high := k.x86Vec(I16, "VPACKSSDW", v[1].Y, v[0].Y), k.x86Vec(I16, "VPACKSSDW", v[3].Y, v[2].Y)
	byBlock := k.x86Vec(I8, "VPACKSSWB", high.Y, low.Y)
	order, blocks := make([]int32, k.Lanes(I32)), k.VecBytes/blockBytes
	for i := range order {
		order[i] = int32(i%blocks*len(v) + i/blocks)
	}
	return k.x86Vec(I8, "VPERMD", byBlock.Y, k.Load(I32, k.Table(order)).Y)
}
