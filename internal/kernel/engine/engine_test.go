package engine_test

import (
	"context"
	"errors"
	"io"
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/kernel/workers"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

func nothing(*kernelapi.Call) error { return nil }

func backendOf(op string, run func(*kernelapi.Call) error) kernelapi.Description {
	return kernelapi.Description{Name: "test", Kernels: []kernelapi.Kernel{{Op: op, DType: attr.Float32, Run: run}}}
}

func engineOf(t testing.TB, backend kernelapi.Backend) *engine.Engine {
	pool := workers.New(4)
	t.Cleanup(pool.Close)
	e, err := engine.New(backend, pool)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func steps(n int) *engine.Request { return &engine.Request{Steps: make([]engine.Step, n)} }

func TestInvalidDescriptions(t *testing.T) {
	type description = kernelapi.Description
	op := func(d *description) *kernelapi.CustomOp { return &d.Ops[0] }
	for want, spoil := range map[string]func(*description){
		"":                       func(*description) {},
		"lower-case":             func(d *description) { d.Name = "My Backend" },
		`named "cpu"`:            func(d *description) { d.Name = "cpu" },
		"CPU feature":            func(d *description) { d.Features = []string{"avx2 fma"} },
		"no Run":                 func(d *description) { d.Kernels[0].Run = nil },
		"dtype undefined":        func(d *description) { d.Kernels[0].DType = attr.Undefined },
		"unknown layout":         func(d *description) { d.Kernels[0].Layout = 99 },
		"MinWork":                func(d *description) { d.Kernels[0].MinWork = -1 },
		"two kernels":            func(d *description) { d.Kernels = append(d.Kernels, d.Kernels[0]) },
		`"a\nb" is not a name`:   func(d *description) { d.Kernels[0].Op = "a\nb" },
		"defined twice":          func(d *description) { d.Ops = append(d.Ops, d.Ops[0]) },
		"no Infer":               func(d *description) { op(d).Infer = nil },
		"no outputs":             func(d *description) { op(d).Outputs = nil },
		"x: this name is used":   func(d *description) { op(d).Attrs[0].Name = "x" },
		"only the last input":    func(d *description) { op(d).Inputs[0].List = true },
		"the default is int32":   func(d *description) { op(d).Attrs[0].Default = attr.Of(int32(1)) },
		"not among the choices":  func(d *description) { op(d).Attrs[0].Choices = []string{"exact"} },
		`DTypeFrom is "mode"`:    func(d *description) { op(d).DTypeFrom = "mode" },
		`attribute named "seed"`: func(d *description) { op(d).Random = true },
		"tolerances":             func(d *description) { op(d).Cases = []kernelapi.Case{{AbsTolerance: math.NaN()}} },
		"4 bytes; want 8": func(d *description) {
			op(d).Cases = []kernelapi.Case{{Want: []kernelapi.Tensor{kernelapi.NewTensor([]float32{1}, 2)}}}
		},
	} {
		d := backendOf("mix", nothing)
		d.Ops = []kernelapi.CustomOp{{Op: meta.Op{
			Name: "mix", Inputs: []meta.Input{{Name: "x"}, {Name: "y"}}, Attrs: []meta.Attr{meta.Optional("mode", "fast", "")},
			Outputs: []meta.Output{{Name: "out"}}, Infer: func(*meta.Call) error { return nil },
		}}}
		spoil(&d)
		if _, err := engine.New(d, nil); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want an error with %q", err, want)
		}
	}
}

func TestStandardOpsAreValid(t *testing.T) {
	for _, op := range meta.Ops() {
		if err := op.Validate(); err != nil {
			t.Error(err)
		}
	}
}

type panicky struct{ kernelapi.Description }

func (panicky) Start(context.Context) error { panic("no device") }
func (panicky) Close() error                { return io.ErrClosedPipe }

func TestStartAndCloseReachTheBackend(t *testing.T) {
	e := engineOf(t, panicky{backendOf("add", nothing)})
	if err := e.Start(t.Context()); err == nil || !strings.Contains(err.Error(), "Start panicked: no device") {
		t.Errorf("Start gave %v", err)
	}
	if err := e.Close(); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("Close gave %v", err)
	}
}

func TestFailureNamesItsStep(t *testing.T) {
	for panics, fail := range map[bool]func() error{false: func() error { return io.EOF }, true: func() error { panic(io.EOF) }} {
		runs := 0
		err := engineOf(t, backendOf("add", func(*kernelapi.Call) error {
			if runs++; runs == 2 {
				return fail()
			}
			return nil
		})).Run(t.Context(), steps(3))
		if e, ok := errors.AsType[*engine.KernelError](err); !ok || e.Step != 1 || e.Panicked != panics || errors.Is(err, io.EOF) == panics || runs != 2 {
			t.Errorf("got %#v after %d steps", err, runs)
		}
	}
}

func TestCancellationUnwindsTheKernel(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	err := engineOf(t, backendOf("add", func(c *kernelapi.Call) error {
		c.Parallel(math.MaxInt, 1, func(int, int) { cancel() })
		t.Error("the kernel went on")
		return nil
	})).Run(ctx, steps(1))
	if _, blamed := errors.AsType[*engine.KernelError](err); blamed || !errors.Is(err, context.Canceled) {
		t.Errorf("got %#v", err)
	}
}

func TestRequiredAttributeThatTheHostLacks(t *testing.T) {
	err := engineOf(t, backendOf("full", nothing)).Run(t.Context(), steps(1))
	if e, ok := errors.AsType[*engine.DeclinedError](err); !ok || !strings.Contains(e.Reason, "shape") {
		t.Errorf("got %v", err)
	}
}

func TestConstantIsPackedOnce(t *testing.T) {
	var packs atomic.Int32
	e := engineOf(t, backendOf("add", func(c *kernelapi.Call) error {
		kernelapi.Packed(c, kernelapi.Tensor{Constant: 1}, "form", func() bool {
			if packs.Add(1) == 1 {
				panic("the first try fails")
			}
			return true
		})
		return nil
	}))
	for _, want := range []int32{2, 3} {
		var callers sync.WaitGroup
		for range 16 {
			callers.Go(func() { _ = e.Run(t.Context(), steps(1)) })
		}
		if callers.Wait(); packs.Load() != want {
			t.Errorf("got %d packs; want %d", packs.Load(), want)
		}
		e.Forget([]uint64{1})
	}
}

func TestRunAllocatesNothing(t *testing.T) {
	e, ctx, request := engineOf(t, backendOf("add", nothing)), t.Context(), steps(1)
	if n := testing.AllocsPerRun(100, func() { _ = e.Run(ctx, request) }); n != 0 {
		t.Errorf("a run makes %v allocations", n)
	}
}

func BenchmarkEmptyKernel(b *testing.B) {
	var runner engine.Runner = engineOf(b, backendOf("add", nothing))
	ctx, request := b.Context(), steps(1)
	for b.Loop() {
		_ = runner.Run(ctx, request)
	}
}
