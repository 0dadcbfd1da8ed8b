// Package vector is the body of the avx2, avx512 and neon backends: the loop
// drivers that cut each op into threads, tiles and calls of package simd.
package vector

import (
	"context"
	"log"
	"slices"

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

var priorities = [...]int{
	simd.AVX2:   kernelapi.PriorityVector,
	simd.AVX512: kernelapi.PriorityVector + 10,
	simd.NEON:   kernelapi.PriorityVector,
}

// A backend checks, when it starts, the code that the machine which built it may not have been able to run.
type backend struct {
	kernelapi.Description
	isa      simd.ISA
	variants []variant
}

// New returns the backend for isa, with kernels only if this program was built for it.
func New(isa simd.ISA) kernelapi.Backend { return machine{isa, detectCache()}.backend() }

func (m machine) backend() *backend {
	b := &backend{isa: m.isa}
	b.Name, b.Priority, b.Features = m.isa.String(), priorities[m.isa], m.isa.Features()
	if !m.isa.Built() {
		return b
	}
	b.variants = m.variants()
	for _, v := range b.variants {
		b.Kernels = append(b.Kernels, withPermit(v.Kernel))
	}
	for _, kernels := range families {
		b.Kernels = append(b.Kernels, kernels(m)...)
	}
	return b
}

func (b *backend) Start(context.Context) error {
	// A plugin's process may have fewer features than its host's, under an emulator or by its own environment.
	if err := checkCPU(b.Features); err != nil {
		return err
	}
	for _, name := range b.isa.Verify() {
		log.Printf("[WARN] opkit: %s withdraws its micro-kernel %s, which gave a wrong answer, and runs the AVX2 form", b.Name, name)
	}
	return nil
}

func (b *backend) Withdraw(k kernelapi.Kernel) error {
	for _, v := range b.variants {
		if sameKey(&k, &v.Kernel) && slices.Equal(k.Features, v.Features) {
			return v.verify(b.Kernels)
		}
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
