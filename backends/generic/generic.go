// Package generic implements every op for every dtype in portable Go. Its
// kernels are plain enough to be the definition of each op.
//
// Products are wrapped in a conversion, as in T(a*b) + c, wherever the compiler
// could otherwise fuse them and so give other bits on another architecture.
package generic

import (
	"slices"

	"github.com/opkit/opkit/kernelapi"
)

// New returns the backend.
func New() kernelapi.Backend {
	kernels := slices.Concat(
		// Element by element.
		arithmeticKernels(), elementwiseKernels(), divisionKernels(), roundingKernels(),
		functionKernels(), activationKernels(), rectifierKernels(), logicKernels(), bitwiseKernels(),
		// Making tensors.
		creationKernels(), arangeKernels(), triangleKernels(), randomKernels(),
		// Moving, picking and ordering elements.
		castKernels(), transposeKernels(), shapeKernels(), remapKernels(), scatterKernels(), orderKernels(), suppressionKernels(),
		// Along an axis.
		reductionKernels(), rowwiseAddKernels(), sumKernels(), cumulativeKernels(), fourierKernels(),
		// The layers of networks.
		linalgKernels(), normKernels(), convKernels(), conv3dKernels(), pool3dKernels(),
		interpolateKernels(), sampleKernels(), recurrentKernels(), quantizeKernels(), quantizedLayerKernels(), fusedKernels(),
	)
	for i := range kernels {
		kernels[i].MinWork = minWork
	}
	return kernelapi.Description{Name: "generic", Priority: kernelapi.PriorityGeneric, Kernels: kernels}
}

// The host has these same kernels linked in, so their own process offers
// isolation rather than speed: it is used once the crossing is lost in the work.
const minWork = 16 << 10

type integer interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

type float interface{ float32 | float64 }

type realNumber interface{ integer | float }

type number interface {
	realNumber | complex64 | complex128
}
