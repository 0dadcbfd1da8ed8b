package vm

import (
	"fmt"

	"github.com/mmcloughlin/avo/operand"
)

// And returns v & w. Like the other bit operations it takes any lanes, and
// gives v's type.
func (v Vec) And(w Vec) Vec { return v.bitwise("AND", Op{"", "and", 0x4E201C00}, w) }

// Or returns v | w.
func (v Vec) Or(w Vec) Vec { return v.bitwise("OR", Op{"", "orr", 0x4EA01C00}, w) }

// Xor returns v ^ w.
func (v Vec) Xor(w Vec) Vec { return v.bitwise("XOR", Op{"", "eor", 0x6E201C00}, w) }

// AndNot returns v &^ w.
func (v Vec) AndNot(w Vec) Vec {
	if v.k.X86 != nil {
		return w.As(v.Type).bitwise("ANDN", Op{}, v)
	}
	return v.bitwise("", Op{"", "bic", 0x4E601C00}, w)
}

// Not returns ^v.
func (v Vec) Not() Vec { return v.Xor(v.k.Const(I32, -1)) }

func (v Vec) bitwise(x86 string, op Op, w Vec) Vec {
	switch {
	case v.k.Target == AVX512:
		op.X86 = "VP" + x86 + "D"
	case v.Type.IsFloat():
		op.X86 = "V" + x86 + "PS"
	default:
		op.X86 = "VP" + x86
	}
	return v.As(U8).Apply(op, w.As(U8)).As(v.Type)
}

// Shl shifts integer lanes of 16 bits or more left, by less than their width.
func (v Vec) Shl(n int) Vec { return v.shift(Op{"VPSLL", "shl", 0x4F005400}, n, 8*v.Type.Size()+n) }

// Shr shifts right, copying the sign of signed lanes. AVX2 lacks it for I64.
func (v Vec) Shr(n int) Vec {
	op := Op{"VPSRL", "ushr", 0x6F000400}
	if v.Type.IsSigned() {
		op = Op{"VPSRA", "sshr", 0x4F000400}
	}
	return v.shift(op, n, 16*v.Type.Size()-n)
}

func (v Vec) shift(op Op, n, field int) Vec {
	v.need(!v.Type.IsFloat() && n > 0 && n < 8*v.Type.Size(), fmt.Sprint("a shift by ", n))
	if v.k.X86 != nil {
		return v.k.x86Vec(v.Type, op.X86+v.Type.x86(), operand.U8(n), v.Y)
	}
	return v.k.NewVec(v.Type).Halves(op.Encoding|uint32(field)<<16, fmt.Sprintf("%s v{d}.T, v{n}.T, #%d", op.NEON, n), v)
}

// ShlBy shifts each 32- or 64-bit lane left by n's lane, which is below 128.
func (v Vec) ShlBy(n Vec) Vec { return v.Apply(Op{"VPSLLV*", "ushl", 0x6E204400}, n) }

// ShrBy is like ShlBy, to the right, with zeros shifted in.
func (v Vec) ShrBy(n Vec) Vec {
	if v.k.X86 != nil {
		return v.Apply(Op{X86: "VPSRLV*"}, n)
	}
	return v.ShlBy(n.Neg())
}
