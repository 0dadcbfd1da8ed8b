package generic

import (
	"slices"

	"github.com/opkit/opkit/backends/internal/triangle"
	"github.com/opkit/opkit/kernelapi"
)

func triangleKernels() []kernelapi.Kernel {
	return slices.Concat(
		triangleKernelsOf[int8](), triangleKernelsOf[int16](), triangleKernelsOf[int32](), triangleKernelsOf[int64](),
		triangleKernelsOf[uint8](), triangleKernelsOf[uint16](), triangleKernelsOf[uint32](), triangleKernelsOf[uint64](),
	)
}

func triangleKernelsOf[T integer]() []kernelapi.Kernel {
	return triangle.Kernels(func(rows, cols []T, row, col T) {
		cols = cols[:len(rows)]
		for i := range rows {
			rows[i], cols[i] = row, col+T(i)
		}
	})
}
