package vm

import (
	"github.com/mmcloughlin/avo/operand"
)

// FixedBytes is the size of a Vec on every target, unless its kernel is marked AnyWidth.
const FixedBytes = 32

// blockBytes is the span of the shuffles that stay within a block.
const blockBytes = 16

// A Target is an instruction set that kernels are emitted for.
type Target struct {
	Name     string // of its constant in package simd
	VecBytes int
	Vecs     int // how many can be live at once
}

// The targets.
var (
	AVX2   = Target{"AVX2", FixedBytes, 16}
	AVX512 = Target{"AVX512", 64, 32}
	NEON   = Target{"NEON", FixedBytes, 16}
)

// Lanes returns the number of lanes of type t in a Vec.
func (target Target) Lanes(t Type) int { return target.VecBytes / t.Size() }

// Lanes returns the number of lanes in v.
func (v Vec) Lanes() int { return v.k.Lanes(v.Type) }

// In256 emits body with Vecs of 256 bits, whatever the target. There, a Vec from
// outside stands for its first 256 bits, and must not be Set; only Lane(0) brings
// a Vec out again. With Parts, this lets an AnyWidth kernel sum in the same order
// everywhere. The whole kernel then has 16 Vecs.
func (k *Kernel) In256(body func()) {
	if k.Target == AVX512 {
		k.Target, k.mixesWidths = AVX2, true
		defer func() { k.Target = AVX512 }()
	}
	body()
}

// Parts cuts v into consecutive Vecs for use inside In256.
func (v Vec) Parts() []Vec {
	if v.k.Target != AVX512 {
		return []Vec{v}
	}
	high := v.k.NewVec(v.Type)
	v.k.x86("VEXTRACTF64X4", operand.U8(1), v.Y, high.Y.AsY())
	return []Vec{v, high}
}

// half returns the x86 register that is the low half of v.
func (v Vec) half() operand.Op {
	if v.k.Target == AVX512 {
		return v.Y.AsY()
	}
	return v.Y.AsX()
}

// first returns the smallest x86 register that holds so many bytes of v.
func (v Vec) first(bytes int) operand.Op {
	if bytes > blockBytes {
		return v.Y.AsY()
	}
	return v.Y.AsX()
}

// maskOf emits an AVX-512 comparison, and spreads its bits over lanes of v's type.
func (v Vec) maskOf(name string, sources ...operand.Op) Vec {
	bits := v.k.X86.K()
	v.k.x86(name, append(sources, bits)...)
	return v.k.x86Vec(v.Type, "VPMOVM2"+Unsigned(v.Type.Size()).x86(), bits)
}

// signBits returns the top bit of each of v's lanes, on AVX-512.
func (v Vec) signBits() Int {
	bits, x := v.k.X86.K(), v.k.NewInt()
	v.k.x86("VPMOV"+Unsigned(v.Type.Size()).x86()+"2M", v.Y, bits)
	v.k.x86("KMOVQ", bits, x.G)
	return x
}

// blocks returns blocks a and b of v and then c and d of w, on AVX-512.
func (v Vec) blocks(a, b int, w Vec, c, d int) Vec {
	return v.k.x86Vec(v.Type, "VSHUFF64X2", operand.U8(a|b<<2|c<<4|d<<6), w.Y, v.Y)
}
