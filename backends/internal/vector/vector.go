// Package vector is the body of the avx2, avx512 and neon backends: the loop
// drivers that cut each op into threads, tiles and calls of package simd.
package vector

import (
	"context"
	"log"

	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/internal/kernel/cpu"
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

var priorities = [...]int{
	simd.AVX2:   kernelapi.PriorityVector,
	simd.AVX512: kernelapi.PriorityVector + 10,
	simd.NEON:   kernelapi.PriorityVector,
}

// New returns the backend for isa, with kernels only if this program was built for it.
func New(isa simd.ISA) kernelapi.Backend {
	d := kernelapi.Description{Name: isa.String(), Priority: priorities[isa], Features: isa.Features()}
	if isa.Built() {
		d.Kernels = machine{isa, detectCache()}.kernels()
	}
	return verified{d, isa}
}

// A verified backend tries its own micro-kernels when it starts.
type verified struct {
	kernelapi.Description
	isa simd.ISA
}

func (b verified) Start(context.Context) error {
	// A plugin's process may have fewer features than its host's, under an emulator or by its own environment.
	features, err := cpu.Detect()
	if err == nil {
		err = features.Check(b.Features)
	}
	if err != nil {
		return err
	}
	for _, name := range b.isa.Verify() {
		log.Printf("[WARN] opkit: %s withdraws its micro-kernel %s, which gave a wrong answer, and runs the AVX2 form", b.Name, name)
	}
	return nil
}

// pieceBytes of output are a few microseconds of work for a loop that is bound
// by memory: enough to be worth a thread.
const pieceBytes = 64 << 10

// lane is an element type that has vector arithmetic.
type lane interface {
	float32 | float64 | int32 | int64
}
