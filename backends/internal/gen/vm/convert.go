package vm

import (
	"fmt"

	"github.com/mmcloughlin/avo/operand"
)

// ToFloat converts I32 lanes to the nearest F32.
func (v Vec) ToFloat() Vec {
	v.need(v.Type == I32, "ToFloat")
	return v.As(F32).Apply(Op{"VCVTDQ2PS", "scvtf", 0x4E21D800})
}

// RoundToInt converts F32 lanes to the nearest I32, ties to even. The targets
// differ on NaN and on values that do not fit.
func (v Vec) RoundToInt() Vec {
	v.need(v.Type == F32, "RoundToInt")
	return v.Apply(Op{"VCVTPS2DQ", "fcvtns", 0x4E21A800}).As(I32)
}

// TruncToInt is like RoundToInt, but rounds toward zero.
func (v Vec) TruncToInt() Vec {
	v.need(v.Type == F32, "TruncToInt")
	return v.Apply(Op{"VCVTTPS2DQ", "fcvtzs", 0x4EA1B800}).As(I32)
}

// SaturateToInt is TruncToInt for every input: it saturates, and NaN gives 0.
func (v Vec) SaturateToInt() Vec {
	if v.k.NEON != nil {
		return v.TruncToInt()
	}
	// x86 gives the lowest integer for all that does not fit.
	return v.TruncToInt().Xor(v.Ge(v.k.Const(F32, 1<<31))).And(v.Eq(v))
}

// Widen converts the lanes of v's low half to the type twice as wide, exactly.
func (v Vec) Widen() Vec {
	k, from, to := v.k, v.Type, v.Type.resized(2*v.Type.Size())
	if k.X86 != nil {
		name := map[Type]string{F16: "VCVTPH2PS", F32: "VCVTPS2PD"}[from]
		if from.IsSigned() {
			name = "VPMOVSX" + from.x86() + to.x86()
		} else if !from.IsFloat() {
			name = "VPMOVZX" + from.x86() + to.x86()
		}
		return k.x86Vec(to, name, v.half())
	}
	name, encoding := "uxtl", 0x2F00A400|uint32(8*from.Size())<<16
	if from.IsSigned() {
		name, encoding = "sxtl", 0x0F00A400|uint32(8*from.Size())<<16
	} else if from.IsFloat() {
		name, encoding = "fcvtl", 0x0E217800|to.sizeField()
	}
	z := k.NewVec(to)
	k.NEON.Word(encoding, fmt.Sprintf("%s v{d}.%s, v{n}.%s", name, to.arrangement(), from.halfArrangement()), z.Q[0], v.Q[0])
	k.NEON.Word(encoding|upperHalf, fmt.Sprintf("%s2 v{d}.%s, v{n}.%s", name, to.arrangement(), from.arrangement()), z.Q[1], v.Q[0])
	return z
}

// upperHalf turns a widening or narrowing NEON instruction into its "2" form.
const upperHalf = 1 << 30

// Narrow converts v's lanes to the type half as wide, in the low half of the
// result; the high half is zero. Floats round to nearest, and integers wrap.
func (v Vec) Narrow() Vec {
	k, from, to := v.k, v.Type, v.Type.resized(v.Type.Size()/2)
	z := k.NewVec(to)
	switch {
	case k.X86 != nil && from == F32:
		k.x86("VCVTPS2PH", operand.U8(0), v.Y, z.half())
	case k.Target == AVX512 && from == F64:
		k.x86("VCVTPD2PS", v.Y, z.half())
	case k.Target == AVX512:
		k.x86("VPMOV"+from.x86()+to.x86(), v.Y, z.half())
	case k.Target == AVX2 && from == F64:
		k.x86("VCVTPD2PSY", v.Y, z.half())
	case k.Target == AVX2:
		return v.As(to).Even(k.Zero(to)).joinQuarters()
	default:
		name, encoding := "xtn", 0x0E212800|to.sizeField()
		if from.IsFloat() {
			name, encoding = "fcvtn", 0x0E216800|from.sizeField()
		}
		k.NEON.Word(encoding, fmt.Sprintf("%s v{d}.%s, v{n}.%s", name, to.halfArrangement(), from.arrangement()), z.Q[0], v.Q[0])
		k.NEON.Word(encoding|upperHalf, fmt.Sprintf("%s2 v{D}.%s, v{n}.%s", name, to.arrangement(), from.arrangement()), z.Q[0], v.Q[1])
		z.Q[1] = k.Zero(to).Q[0]
	}
	return z
}

// Splat returns a vector with the low bits of x in every lane.
func (x Int) Splat(t Type) Vec {
	k := x.k
	v := k.NewVec(t)
	if k.X86 != nil {
		k.X86.VMOVQ(x.G, v.Y.AsX())
		return v.Lane(0)
	}
	text := fmt.Sprintf("dup v{d}.%s, %c{n}", t.arrangement(), "wwwx"[t.log2()])
	k.NEON.Word(0x4E000C00|uint32(t.Size())<<16, text, v.Q[0], x.R)
	return k.twice(t, v.Q[0])
}

// First returns the bits of v's first lane, of 32 or 64 bits, zero-extended.
func (v Vec) First() Int {
	v.need(v.Type.Size() >= 4, "First")
	x := v.k.NewInt()
	switch {
	case v.k.NEON != nil:
		v.k.NEON.Asm(scalarMove(v.Type.Size())+" F{n}, R{d}", v.Q[0], x.R)
	case v.Type.Size() == 4:
		v.k.X86.VMOVD(v.Y.AsX(), x.G.As32())
	default:
		v.k.X86.VMOVQ(v.Y.AsX(), x.G)
	}
	return x
}
