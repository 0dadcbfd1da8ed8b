package generic

import (
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/pairwise"
	"github.com/opkit/opkit/kernelapi"
)

func sumKernels() []kernelapi.Kernel {
	return slices.Concat(
		plainSums[int8](), plainSums[int16](), plainSums[int32](), plainSums[int64](),
		plainSums[uint8](), plainSums[uint16](), plainSums[uint32](), plainSums[uint64](),
		floatSums[float32](), floatSums[float64](),
		halfSums[attr.F16](), halfSums[attr.BF16](),
		complexSums[complex64](), complexSums[complex128](),
	)
}

func plainSums[T number]() []kernelapi.Kernel { return pairwise.Sum(pairwise.Plain[T]()).SumKernels() }

func floatSums[T float]() []kernelapi.Kernel {
	return append(plainSums[T](), pairwise.Mean(pairwise.Plain[T]()).MeanKernel())
}

func halfSums[H half]() []kernelapi.Kernel {
	sum, mean := pairwise.InFloat32(pairwise.Plain[float32](), widen[H], narrow[H])
	return append(sum.SumKernels(), mean.MeanKernel())
}

func complexSums[C complex64 | complex128]() []kernelapi.Kernel {
	mean := pairwise.Sum(pairwise.Plain[C]())
	mean.Finish = func(sums []C, terms int, out []C) {
		for i, sum := range sums {
			out[i] = C(complex(real(complex128(sum))/float64(terms), imag(complex128(sum))/float64(terms)))
		}
	}
	return append(plainSums[C](), mean.MeanKernel())
}
