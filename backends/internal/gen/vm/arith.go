package vm

import (
	"math"

	"github.com/mmcloughlin/avo/operand"
)

// Add returns v + w. Integers wrap.
func (v Vec) Add(w Vec) Vec {
	if v.Type.IsFloat() {
		return v.Apply(Op{"VADD*", "fadd", 0x4E20D400}, w)
	}
	return v.Apply(Op{"VPADD*", "add", 0x4E208400}, w)
}

// Sub returns v - w. Integers wrap.
func (v Vec) Sub(w Vec) Vec {
	if v.Type.IsFloat() {
		return v.Apply(Op{"VSUB*", "fsub", 0x4EA0D400}, w)
	}
	return v.Apply(Op{"VPSUB*", "sub", 0x6E208400}, w)
}

// Mul returns v * w, for lanes of 16 bits or more. Integers wrap.
func (v Vec) Mul(w Vec) Vec {
	switch {
	case v.Type.IsFloat():
		return v.Apply(Op{"VMUL*", "fmul", 0x6E20DC00}, w)
	case v.Type.Size() < 8:
		return v.Apply(Op{"VPMULL*", "mul", 0x4E209C00}, w)
	}
	a, b := v.As(U64), w.As(U64)
	cross := a.Shr(32).MulLow32(b).Add(a.MulLow32(b.Shr(32)))
	return cross.Shl(32).Add(a.MulLow32(b)).As(v.Type)
}

// MulLow32 returns the 64-bit products of the low 32 bits of U64 lanes.
func (v Vec) MulLow32(w Vec) Vec {
	v.need(v.Type == U64 && w.Type == U64, "MulLow32")
	k := v.k
	if k.X86 != nil {
		return k.x86Vec(U64, "VPMULUDQ", w.Y, v.Y)
	}
	low := func(x Vec) Vec { return k.NewVec(U32).Halves(0x0EA12800, "xtn v{d}.2s, v{n}.2d", x) }
	return k.NewVec(U64).Halves(0x2EA0C000, "umull v{d}.2d, v{n}.2s, v{m}.2s", low(v), low(w))
}

// MulWide returns the high and low words of the products of U32 lanes.
func (v Vec) MulWide(w Vec) (high, low Vec) {
	v.need(v.Type == U32 && w.Type == U32, "MulWide")
	k := v.k
	if k.X86 != nil {
		blend := func(even, odd Vec) Vec {
			if k.Target == AVX512 {
				return k.Bits(U64, math.MaxUint32).Select(even, odd).As(U32)
			}
			const oddLanes = operand.U8(0xAA)
			return k.x86Vec(U32, "VPBLENDD", oddLanes, odd.Y, even.Y)
		}
		a, b := v.As(U64), w.As(U64)
		even, odd := a.MulLow32(b), a.Shr(32).MulLow32(b.Shr(32))
		return blend(even.Shr(32), odd), blend(even, odd.Shl(32))
	}
	first := k.NewVec(U32).Halves(0x2EA0C000, "umull v{d}.2d, v{n}.2s, v{m}.2s", v, w)
	second := k.NewVec(U32).Halves(0x6EA0C000, "umull2 v{d}.2d, v{n}.4s, v{m}.4s", v, w)
	return first.Odd(second), first.Even(second)
}

// Div returns v / w, for floats.
func (v Vec) Div(w Vec) Vec { return v.Apply(Op{"VDIV*", "fdiv", 0x6E20FC00}, w) }

// Sqrt returns the correctly rounded square root.
func (v Vec) Sqrt() Vec { return v.Apply(Op{"VSQRT*", "fsqrt", 0x6EA1F800}) }

// Abs clears the sign of floats.
func (v Vec) Abs() Vec {
	v.need(v.Type.IsFloat(), "Abs")
	if v.k.X86 != nil {
		return v.AndNot(v.k.Const(v.Type, math.Copysign(0, -1)))
	}
	return v.Apply(Op{"", "fabs", 0x4EA0F800})
}

// Neg returns -v.
func (v Vec) Neg() Vec {
	switch {
	case !v.Type.IsFloat():
		return v.k.Zero(v.Type).Sub(v)
	case v.k.X86 != nil:
		return v.Xor(v.k.Const(v.Type, math.Copysign(0, -1)))
	}
	return v.Apply(Op{"", "fneg", 0x6EA0F800})
}

// AddMul returns v + a*b, rounded once. Use it to accumulate into v.
func (v Vec) AddMul(a, b Vec) Vec { return v.fused(Op{"VFMADD231", "fmla", 0x4E20CC00}, a, b) }

// SubMul returns v - a*b, rounded once.
func (v Vec) SubMul(a, b Vec) Vec { return v.fused(Op{"VFNMADD231", "fmls", 0x4EA0CC00}, a, b) }

// MulAdd returns v*a + b, rounded once. Use it for a step of Horner's rule.
func (v Vec) MulAdd(a, b Vec) Vec {
	if v.k.X86 != nil {
		return v.fused(Op{X86: "VFMADD213"}, a, b)
	}
	return b.AddMul(v, a)
}

func (v Vec) fused(op Op, a, b Vec) Vec {
	v.match(a, b)
	z := v.Var()
	if v.k.X86 != nil {
		v.k.x86(op.X86+v.Type.x86(), b.Y, a.Y, z.Y)
		return z
	}
	return z.Halves(op.Encoding|v.Type.sizeField(), op.NEON+" v{D}.T, v{n}.T, v{m}.T", a, b)
}

// Round rounds floats to the nearest whole number, ties to even.
func (v Vec) Round() Vec { return v.round(0, "frintn", 0x4E218800) }

// Floor rounds floats down.
func (v Vec) Floor() Vec { return v.round(1, "frintm", 0x4E219800) }

// Ceil rounds floats up.
func (v Vec) Ceil() Vec { return v.round(2, "frintp", 0x4EA18800) }

// Trunc rounds floats toward zero.
func (v Vec) Trunc() Vec { return v.round(3, "frintz", 0x4EA19800) }

func (v Vec) round(mode operand.U8, name string, encoding uint32) Vec {
	const quiet = 8
	switch v.k.Target {
	case AVX2:
		return v.k.x86Vec(v.Type, "VROUND"+v.Type.x86(), mode|quiet, v.Y)
	case AVX512:
		return v.k.x86Vec(v.Type, "VRNDSCALE"+v.Type.x86(), mode|quiet, v.Y)
	}
	return v.Apply(Op{"", name, encoding})
}
