package gemm

import (
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/simd"
)

// Stored is an element of a matrix in memory. A uint16 is a float16 or a bfloat16.
type Stored interface{ uint16 | Float }

// Float is a type in which products are summed.
type Float interface{ float32 | float64 }

// A Format is the micro-kernels for a dtype that is stored as S and summed as T. Package simd has their contracts.
type Format[S Stored, T Float] struct {
	DType      attr.DataType
	TilePanels int

	MulPanels func(c, from, a, b, ahead *T, rows, depth, cStride, fromStride, aStride, bStride, aheadStep, panels, cGap, fromGap, bGap, aheadGap int)
	MulRows   func(c, a *T, b *S, rows, cols, depth, cStride, aStride, bStride, bGap int)
	AddDots   func(c, a *T, b *S, rows, cols, depth, cStride, aStride, bStride int)

	mulSums    func(c, a, b *T, rows, cols, depth, cStride, aStride, bStride, bGap int) // MulRows for a b of Ts
	packPanels func(dst *T, src *S, panels, depth, srcStride int)
	widen      func(dst *T, src *S, rows, n, dstStride, srcStride int)
	narrow     func(dst *S, src *T, rows, n, dstStride, srcStride int)

	Unit *PairUnit // nil unless it is Reduced
}

// Float32 returns that dtype's Format.
func Float32(isa simd.ISA) *Format[float32, float32] {
	return &Format[float32, float32]{
		attr.Float32, isa.TilePanels(), isa.MulPanelsF32, isa.MulRowsF32, simd.AddDotsF32,
		isa.MulRowsF32, simd.PackPanelsF32, simd.CopyRowsF32, simd.CopyRowsF32, nil,
	}
}

// Float64 returns that dtype's Format.
func Float64(isa simd.ISA) *Format[float64, float64] {
	return &Format[float64, float64]{
		attr.Float64, isa.TilePanels(), isa.MulPanelsF64, isa.MulRowsF64, simd.AddDotsF64,
		isa.MulRowsF64, simd.PackPanelsF64, simd.CopyRowsF64, simd.CopyRowsF64, nil,
	}
}

// Float16 returns that dtype's Format.
func Float16(isa simd.ISA) *Format[uint16, float32] {
	return &Format[uint16, float32]{
		attr.Float16, isa.TilePanels(), isa.MulPanelsF32, isa.MulRowsF16, simd.AddDotsF16,
		isa.MulRowsF32, simd.PackPanelsF16, simd.WidenRowsF16, simd.NarrowRowsF16, nil,
	}
}

// BFloat16 returns that dtype's Format.
func BFloat16(isa simd.ISA) *Format[uint16, float32] {
	return &Format[uint16, float32]{
		attr.BFloat16, isa.TilePanels(), isa.MulPanelsF32, isa.MulRowsBF16, simd.AddDotsBF16,
		isa.MulRowsF32, simd.PackPanelsBF16, simd.WidenRowsBF16, simd.NarrowRowsBF16, nil,
	}
}

// native reports whether S is T, so that the micro-kernels can work on a tensor where it lies.
func (*Format[S, T]) native() bool { return sizeOf[S]() == sizeOf[T]() }

// width is the number of columns in a panel.
func (*Format[S, T]) width() int { return panelBytes / sizeOf[T]() }

func sizeOf[E Stored]() int { return len(attr.Bytes(make([]E, 1))) }

// viewAs returns the same memory as Ts.
func viewAs[T Float, S Stored](data []S) []T { return attr.Elements[T](attr.Bytes(data)) }
