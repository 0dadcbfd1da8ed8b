package vector

import (
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/random"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
)

func init() { family(randomKernels) }

func randomKernels(m machine) []kernelapi.Kernel {
	return withMinWork(randomMinWork, random.Kernels(random.Loops{
		Philox:  simd.Philox,
		Float32: random.FloatLoops[float32]{Uniform: simd.RandomUniformF32, Gaussian: simd.RandomGaussianF32, Truncated: simd.RandomTruncatedF32},
		Float64: random.FloatLoops[float64]{Uniform: simd.RandomUniformF64, Gaussian: simd.RandomGaussianF64, Truncated: simd.RandomTruncatedF64},

		NarrowF16:  func(x []float32, out []attr.F16) { m.isa.CastF32ToF16(attr.Elements[uint16](attr.Bytes(out)), x) },
		NarrowBF16: func(x []float32, out []attr.BF16) { m.isa.CastF32ToBF16(attr.Elements[uint16](attr.Bytes(out)), x) },

		Bounded32: simd.RandomBoundedU32, Bounded64: simd.RandomBoundedU64,
	}))
}
