package vector

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/internal/kernel/cpu"
	"github.com/opkit/opkit/kernelapi"
)

// A variant is a kernel with Features, which gives the bits of the plain kernel for its op, dtype and layout.
// One of reduced precision does so only where it has nothing to round.
type variant struct {
	kernelapi.Kernel
	// samples makes small calls, the same each time, that between them reach all of its micro-kernels' code.
	// The backend runs them on both kernels when it starts, and withdraws a variant that differs.
	samples func() []*kernelapi.Call
}

var variantFamilies []func(machine) []variant

// variantFamily is family for variants.
func variantFamily(variants func(machine) []variant) {
	variantFamilies = append(variantFamilies, variants)
}

// variants returns those that this CPU can run.
func (m machine) variants() (all []variant) {
	for _, variants := range variantFamilies {
		all = append(all, variants(m)...)
	}
	return slices.DeleteFunc(all, func(v variant) bool { return checkCPU(v.Features) != nil })
}

func checkCPU(needed []string) error {
	features, err := cpu.Detect()
	if err != nil {
		return err
	}
	return features.Check(needed)
}

func sameKey(a, b *kernelapi.Kernel) bool {
	return a.Op == b.Op && a.DType == b.DType && a.Layout == b.Layout
}

// permit gets the system's permission to use some features, if they need one.
func permit(features []string) error {
	if slices.Contains(features, "amxtile") {
		return simd.PermitTiles()
	}
	return nil
}

// withPermit makes k ask for that itself, for a backend that borrows it and so never calls Withdraw.
func withPermit(k kernelapi.Kernel) kernelapi.Kernel {
	run, features := k.Run, k.Features
	k.Run = func(c *kernelapi.Call) error {
		if err := permit(features); err != nil {
			return err
		}
		return run(c)
	}
	return k
}

// verify compares v with its plain kernel, which is among all.
func (v *variant) verify(all []kernelapi.Kernel) error {
	if err := permit(v.Features); err != nil {
		return err
	}
	at := slices.IndexFunc(all, func(k kernelapi.Kernel) bool { return len(k.Features) == 0 && sameKey(&k, &v.Kernel) })
	got, want := v.samples(), v.samples()
	if at < 0 || len(got) == 0 {
		return errors.New("it has no plain kernel or no samples to be checked against")
	}
	for i := range got {
		if err := errors.Join(v.Run(got[i]), all[at].Run(want[i])); err != nil {
			return fmt.Errorf("its check at start failed: %w", err)
		}
		if !slices.EqualFunc(got[i].Out, want[i].Out, func(a, b kernelapi.Tensor) bool { return bytes.Equal(a.Data, b.Data) }) {
			return errors.New("it gave a wrong answer in its check at start")
		}
	}
	return nil
}
