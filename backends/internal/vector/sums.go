package vector

import (
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/pairwise"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
)

func init() { family(sumKernels) }

func sumKernels(m machine) []kernelapi.Kernel {
	f32 := sumLoops(simd.SumRowsF32, simd.SumColumnsF32, simd.CarryColumnsF32)
	f64 := sumLoops(simd.SumRowsF64, simd.SumColumnsF64, simd.CarryColumnsF64)
	sumF16, meanF16 := pairwise.InFloat32(f32,
		castLoop[attr.F16, float32](m.isa.CastF16ToF32), castLoop[float32, attr.F16](m.isa.CastF32ToF16))
	sumBF16, meanBF16 := pairwise.InFloat32(f32,
		castLoop[attr.BF16, float32](m.isa.CastBF16ToF32), castLoop[float32, attr.BF16](m.isa.CastF32ToBF16))
	return withMinWork(sumMinWork, slices.Concat(
		pairwise.Sum(f32).SumKernels(), pairwise.Sum(f64).SumKernels(), sumF16.SumKernels(), sumBF16.SumKernels(),
		pairwise.Sum(sumLoops(simd.SumRowsI32, simd.SumColumnsI32, simd.CarryColumnsI32)).SumKernels(),
		pairwise.Sum(sumLoops(simd.SumRowsI64, simd.SumColumnsI64, simd.CarryColumnsI64)).SumKernels(),
		[]kernelapi.Kernel{pairwise.Mean(f32).MeanKernel(), pairwise.Mean(f64).MeanKernel(), meanF16.MeanKernel(), meanBF16.MeanKernel()},
	))
}

func sumLoops[T lane](rows func(dst, x []T, n int), columns, carry func(dst, x []T, stride, count int)) pairwise.Loops[T] {
	return pairwise.Loops[T]{Columns: columns, Carry: carry, Rows: func(dst, x []T, n int) {
		// The vector loop reads a whole group back from each row's end. Rows of
		// up to three have too little in a group to gain from it.
		plain := len(dst)
		if n > 3 {
			plain = min(plain, (pairwise.Lanes-1)/n)
		}
		pairwise.PlainRows(dst[:plain], x, n)
		rows(dst[plain:], x[plain*n:], n)
	}}
}
