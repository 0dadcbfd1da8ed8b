package vm

import "github.com/mmcloughlin/avo/operand"

// Eq returns a mask: lanes of all ones where v == w, and of zeros elsewhere.
// Every comparison with NaN is false.
func (v Vec) Eq(w Vec) Vec {
	if v.Type.IsFloat() {
		return v.compare(0x00, "fcmeq", 0x4E20E400, w)
	}
	if v.k.Target == AVX512 {
		return v.compare(0, "", 0, w)
	}
	return v.Apply(Op{"VPCMPEQ*", "cmeq", 0x6E208C00}, w)
}

// Gt returns the mask of v > w.
func (v Vec) Gt(w Vec) Vec {
	switch {
	case v.Type.IsFloat():
		return v.compare(0x1E, "fcmgt", 0x6EA0E400, w)
	case v.k.Target == AVX512:
		return v.compare(6, "", 0, w)
	case v.Type.IsSigned():
		return v.Apply(Op{"VPCMPGT*", "cmgt", 0x4E203400}, w)
	case v.k.X86 != nil:
		sign := v.k.Bits(v.Type, 1<<(8*v.Type.Size()-1))
		return v.Xor(sign).Apply(Op{X86: "VPCMPGT*"}, w.Xor(sign))
	}
	return v.Apply(Op{"", "cmhi", 0x6E203400}, w)
}

// Ge returns the mask of v >= w.
func (v Vec) Ge(w Vec) Vec {
	if v.Type.IsFloat() {
		return v.compare(0x1D, "fcmge", 0x6E20E400, w)
	}
	return w.Gt(v).Not()
}

// Lt returns the mask of v < w.
func (v Vec) Lt(w Vec) Vec { return w.Gt(v) }

// Le returns the mask of v <= w.
func (v Vec) Le(w Vec) Vec { return w.Ge(v) }

// IsNaN returns the mask of the lanes that are NaN.
func (v Vec) IsNaN() Vec {
	if v.k.X86 != nil {
		return v.unordered(v)
	}
	return v.Eq(v).Not()
}

func (v Vec) unordered(w Vec) Vec { return v.compare(0x03, "", 0, w) }

func (v Vec) compare(predicate operand.U8, name string, encoding uint32, w Vec) Vec {
	v.match(w)
	switch v.k.Target {
	case AVX512:
		name := map[byte]string{'F': "VCMP", 'I': "VPCMP", 'U': "VPCMPU"}[v.Type[0]]
		return v.maskOf(name+v.Type.x86(), predicate, w.Y, v.Y)
	case AVX2:
		return v.k.x86Vec(v.Type, "VCMP"+v.Type.x86(), predicate, w.Y, v.Y)
	}
	return v.Apply(Op{"", name, encoding}, w)
}

// Select returns yes where the mask v is set, and no elsewhere.
func (v Vec) Select(yes, no Vec) Vec {
	yes.match(no)
	switch {
	case v.k.NEON != nil:
		return v.Var().Halves(0x6E601C00, "bsl v{D}.16b, v{n}.16b, v{m}.16b", yes, no).As(yes.Type)
	case v.k.Target == AVX512:
		const firstPicks = operand.U8(0xCA) // the truth table of a ? b : c
		z := v.Var()
		v.k.x86("VPTERNLOGD", firstPicks, no.Y, yes.Y, z.Y)
		return z.As(yes.Type)
	case v.Type.Size() >= 4:
		return v.k.x86Vec(yes.Type, "VBLENDVPS", v.Y, yes.Y, no.Y)
	}
	return v.k.x86Vec(yes.Type, "VPBLENDVB", v.Y, yes.Y, no.Y)
}

// Any is the condition that some lane of the mask v was set at this point.
func (v Vec) Any() Cond {
	k := v.k
	if k.Target == AVX512 {
		return v.As(U8).signBits().Ne(0)
	}
	if k.Target == AVX2 {
		x := k.NewInt()
		k.x86("VPMOVMSKB", v.Y, x.G.As32())
		return x.Ne(0)
	}
	either := v.Or(v.SwapHalves()).As(U32)
	return either.Apply(Op{"", "umaxp", 0x6E20A400}, either).As(U64).First().Ne(0)
}

// MaskBits returns the mask v, of 32- or 64-bit lanes, with lane i in bit i.
func (v Vec) MaskBits() Int {
	k := v.k
	if k.Target == AVX512 {
		return v.signBits()
	}
	if k.Target == AVX2 {
		x := k.NewInt()
		k.x86("VMOVMSK"+F32.resized(v.Type.Size()).x86(), v.Y, x.G.As32())
		return x
	}
	weights := map[int][]uint32{4: {1, 2, 4, 8, 16, 32, 64, 128}, 8: {1, 0, 2, 0, 4, 0, 8, 0}}[v.Type.Size()]
	return k.Load(U32, k.Table(weights)).And(v).Reduce(Vec.Or).First()
}

// Max returns the larger of each pair, as Go's max does: NaN if either is NaN,
// and +0 above -0. For floats it takes five instructions on AVX2.
func (v Vec) Max(w Vec) Vec {
	switch {
	case v.Type.IsFloat() && v.k.X86 != nil:
		return v.Larger(w).And(w.Larger(v)).Or(v.unordered(w))
	case v.Type.IsFloat():
		return v.Apply(Op{"", "fmax", 0x4E20F400}, w)
	case v.Type.Size() == 8:
		return v.Gt(w).Select(v, w)
	case v.Type.IsSigned():
		return v.Apply(Op{"VPMAXS*", "smax", 0x4E206400}, w)
	}
	return v.Apply(Op{"VPMAXU*", "umax", 0x6E206400}, w)
}

// Min returns the smaller of each pair, as Go's min does.
func (v Vec) Min(w Vec) Vec {
	switch {
	case v.Type.IsFloat() && v.k.X86 != nil:
		return v.Smaller(w).Or(w.Smaller(v))
	case v.Type.IsFloat():
		return v.Apply(Op{"", "fmin", 0x4EA0F400}, w)
	case v.Type.Size() == 8:
		return v.Lt(w).Select(v, w)
	case v.Type.IsSigned():
		return v.Apply(Op{"VPMINS*", "smin", 0x4E206C00}, w)
	}
	return v.Apply(Op{"VPMINU*", "umin", 0x6E206C00}, w)
}

// Larger returns v if v > w, and otherwise w: so w if either is NaN.
func (v Vec) Larger(w Vec) Vec {
	if v.k.X86 != nil && v.Type.IsFloat() {
		return v.Apply(Op{X86: "VMAX*"}, w)
	}
	return v.Gt(w).Select(v, w)
}

// Smaller returns v if v < w, and otherwise w: so w if either is NaN.
func (v Vec) Smaller(w Vec) Vec {
	if v.k.X86 != nil && v.Type.IsFloat() {
		return v.Apply(Op{X86: "VMIN*"}, w)
	}
	return v.Lt(w).Select(v, w)
}

// AtLeast is Max in one instruction, for a bound that is neither NaN nor zero.
func (v Vec) AtLeast(bound Vec) Vec {
	if v.k.X86 != nil {
		return bound.Larger(v)
	}
	return v.Max(bound)
}

// AtMost is Min in one instruction, for a bound that is neither NaN nor zero.
func (v Vec) AtMost(bound Vec) Vec {
	if v.k.X86 != nil {
		return bound.Smaller(v)
	}
	return v.Min(bound)
}
