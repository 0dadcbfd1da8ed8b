// Package vector is the body of the avx2, avx512 and neon backends: the loop
// drivers that cut each op into threads, tiles and calls of package simd.
package vector

import (
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
)

// A machine is all that a driver knows of the CPU.
type machine struct {
	isa   simd.ISA
	cache cache
}

// families make the kernels. Each has a file of its own.
var families []func(machine) []kernelapi.Kernel

// family adds one. Its file calls this from init.
func family(kernels func(machine) []kernelapi.Kernel) { families = append(families, kernels) }

func (m machine) kernels() (all []kernelapi.Kernel) {
	for _, kernels := range families {
		all = append(all, kernels(m)...)
	}
	return all
}

// Describe returns the backend for isa, with kernels only if this program was
// built for it.
func Describe(isa simd.ISA) kernelapi.Description {
	d := kernelapi.Description{Name: isa.String(), Priority: kernelapi.PriorityVector, Features: isa.Features()}
	if isa.Built() {
		d.Kernels = machine{isa, detectCache()}.kernels()
	}
	return d
}

// pieceBytes of output are a few microseconds of work for a loop that is bound
// by memory: enough to be worth a thread.
const pieceBytes = 64 << 10

// lane is an element type that has vector arithmetic.
type lane interface {
	float32 | float64 | int32 | int64
}
