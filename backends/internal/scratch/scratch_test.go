package scratch_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/kernel/workers"
	"github.com/opkit/opkit/kernelapi"
)

func TestTooMuchScratchFailsOnlyTheCall(t *testing.T) {
	pool := workers.New(2)
	defer pool.Close()
	e, err := engine.New(kernelapi.Description{Name: "greedy", Kernels: []kernelapi.Kernel{{
		Op: "relu", DType: attr.Float32,
		Run: func(c *kernelapi.Call) error {
			c.Parallel(2, 1, func(int, int) { scratch.Make[float64](1 << 42) })
			return nil
		},
	}}}, pool)
	if err != nil {
		t.Fatal(err)
	}
	err = e.Run(t.Context(), &engine.Request{Steps: make([]engine.Step, 1)})
	if refusal, ok := errors.AsType[*engine.KernelError](err); !ok || refusal.Panicked || !strings.Contains(refusal.Message, "needs 32 TiB") {
		t.Errorf("got %#v; want a kernel's error that names the size", err)
	}
}
