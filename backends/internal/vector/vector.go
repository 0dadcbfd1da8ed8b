// Package vector is the body of the avx2 and neon backends: the loop drivers
// that cut each op into threads, tiles and calls of package simd.
package vector

import (
	"runtime"
	"slices"

	"github.com/opkit/opkit/kernelapi"
)

// Describe returns the backend for arch, with kernels only if this program was
// built for it.
func Describe(name, arch string, features ...string) kernelapi.Description {
	d := kernelapi.Description{Name: name, Priority: kernelapi.PriorityVector, Features: features}
	if arch == runtime.GOARCH {
		d.Kernels = kernels(detectCache())
	}
	return d
}

func kernels(cache cache) []kernelapi.Kernel {
	wide := hasAVX512()
	return slices.Concat(
		arithmeticKernels(cache),
		castKernels(),
		fillKernels(cache),
		functionKernels(cache, wide),
		lookupKernels(),
		moveKernels(),
		normKernels(),
		productKernels(wide),
		randomKernels(),
		rankKernels(cache),
		reductionKernels(),
		softmaxKernels(cache, wide),
		sumKernels(),
		transposeKernels(cache),
		triangleKernels(),

		// Each family of ops has a file of its own.
		networkKernels(wide),
	)
}

// pieceBytes of output are a few microseconds of work for a loop that is bound
// by memory: enough to be worth a thread.
const pieceBytes = 64 << 10

// lane is an element type that has vector arithmetic.
type lane interface {
	float32 | float64 | int32 | int64
}
