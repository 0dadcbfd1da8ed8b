package vm

// Pack returns the integer lanes of v and then those of w, in the type half as wide, which must hold their values.
func (v Vec) Pack(w Vec) Vec {
	v.match(w)
	v.need(!v.Type.IsFloat() && v.Type.Size() > 1, "Pack")
	k, to := v.k, v.Type.resized(v.Type.Size()/2)
	if k.NEON != nil {
		even, _ := v.As(to).Deinterleave(w.As(to))
		return even
	}
	var blocks Vec
	switch {
	case v.Type.Size() == 8:
		blocks = v.As(to).Even(w.As(to))
	case v.Type.IsSigned():
		blocks = k.x86Vec(to, "VPACKSS"+v.Type.x86()+to.x86(), w.Y, v.Y)
	default:
		blocks = k.x86Vec(to, "VPACKUS"+v.Type.x86()+to.x86(), w.Y, v.Y)
	}
	if k.Target == AVX2 {
		return blocks.joinQuarters()
	}
	order := k.Load(U64, k.Table([]uint64{0, 2, 4, 6, 1, 3, 5, 7})).Y
	return k.x86Vec(to, "VPERMQ", blocks.Y, order)
}
