package opkit_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/native"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it never came true that " + what)
		}
	}
}

func TestProgramChoosesAsTheEagerCallDoes(t *testing.T) {
	rt, ctx := open(t, toy(toyAdd())), t.Context()
	b := rt.NewBuilder()
	p := must(b.Build(ctx, b.Add(b.Input("x", attr.Float16, 1), b.Input("y", attr.Float32, 1))))
	x := opkit.Input("x", tensorOf(t, rt, []attr.F16{attr.NewF16(1.0)}))
	for want, args := range map[string][]opkit.Arg{
		"toy":     {x, opkit.Input("y", floats(t, rt, []float32{2})), opkit.Pin("toy")}, // which has no cast
		"builtin": {x, opkit.Input("y", must(rt.Full(ctx, []int{1}, 2, opkit.Attr("backend", "builtin"))))},
	} {
		steps := must(p.Profile(ctx, args...)).Steps
		if eager := must(rt.Explain(ctx, "add", args...)).Backend; eager != want || len(steps) != 2 || steps[1].Backend != want {
			t.Errorf("want the add on %s; the call goes to %s, and the Program has %+v", want, eager, steps)
		}
	}
}

func TestProgramThatIsCancelledBlamesNoInnocentStep(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	rt := open(t, toy(toyAdd(), kernelapi.Unary("relu", func(_, _ []float32) { cancel() })))
	b := rt.NewBuilder()
	x := b.Input("x", attr.Float32, 1)
	_, err := must(b.Build(ctx, b.Add(x, b.Relu(b.Add(x, x))))).Run(ctx, opkit.Input("x", floats(t, rt, []float32{1})))
	wantError(t, err, context.Canceled, "Program on toy")
	if calls := rt.Stats().Calls; !slices.Equal(calls, []opkit.CallStats{{Backend: "toy", Op: "Program", Calls: 1, Errors: 1}}) {
		t.Errorf("got %+v", calls)
	}
}

// blocking has a relu that waits to be let go.
type blocking struct {
	entered, proceed chan struct{}
	running          atomic.Bool
	closedUnderIt    atomic.Bool
}

func newBlocking() *blocking {
	return &blocking{entered: make(chan struct{}), proceed: make(chan struct{})}
}

func (b *blocking) Describe() kernelapi.Description {
	return kernelapi.Description{Name: "blocking", Priority: 200, Kernels: []kernelapi.Kernel{kernelapi.Unary("relu", func(_, _ []float32) {
		b.running.Store(true)
		b.entered <- struct{}{}
		<-b.proceed
		b.running.Store(false)
	})}}
}

func (b *blocking) Close() error {
	b.closedUnderIt.Store(b.running.Load())
	return nil
}

func TestRunDoesNotWaitBehindClose(t *testing.T) {
	backend := newBlocking()
	rt := open(t, opkit.WithBackend(backend))
	b := rt.NewBuilder()
	p, x := must(b.Build(t.Context(), b.Relu(b.Input("x", attr.Float32, 1)))), opkit.Input("x", floats(t, rt, []float32{1}))
	done := make(chan error)
	go func() { done <- errorOf(p.Run(t.Context(), x)) }()
	<-backend.entered
	go func() { p.Close(); done <- nil }()
	eventually(t, "the Program refuses new work", func() bool {
		_, err := p.Plan(t.Context(), x)
		return err != nil && strings.Contains(err.Error(), "closed")
	})
	wantError(t, errorOf(p.Run(t.Context(), x)), opkit.ErrInvalid, "closed")
	close(backend.proceed)
	if err := errors.Join(<-done, <-done); err != nil {
		t.Error(err)
	}
}

func TestLinkedBackendIsClosedAfterItsKernels(t *testing.T) {
	backend := newBlocking()
	rt := open(t, opkit.WithBackend(backend))
	x, done := floats(t, rt, []float32{1}), make(chan error)
	go func() { done <- errorOf(rt.Relu(t.Context(), x)) }()
	<-backend.entered
	go func() { done <- rt.Close() }()
	eventually(t, "the Runtime is closing", func() bool { return errors.Is(x.ReadBytes(func([]byte) {}), opkit.ErrClosed) })
	time.Sleep(20 * time.Millisecond) // for a Close that does not wait to get there
	close(backend.proceed)
	if err := errors.Join(<-done, <-done); err != nil || backend.closedUnderIt.Load() {
		t.Errorf("got %v; closed under its kernel: %v", err, backend.closedUnderIt.Load())
	}
}

func TestLinkedInferMetaCanDoNoHarm(t *testing.T) {
	rt := open(t, opkit.WithBackend(kernelapi.Description{
		Name: "careless", Kernels: []kernelapi.Kernel{{Op: "halve", DType: attr.Float32, Run: func(*kernelapi.Call) error { return nil }}},
		Ops: []kernelapi.CustomOp{{Op: meta.Op{
			Name: "halve", Inputs: []meta.Input{{Name: "x"}}, Outputs: []meta.Output{{Name: "out"}},
			Infer: func(c *meta.Call) error {
				c.Out[0] = *c.In[0]
				c.Out[0].Dims[0] /= 2
				return nil
			},
		}}},
	}))
	x := floats(t, rt, make([]float32, 4))
	for range 2 {
		if out := must(rt.Run(t.Context(), "halve", opkit.Input("x", x)))[0]; out.Len() != 2 || x.Len() != 4 {
			t.Errorf("got %v from what is now %v", out.Meta(), x.Meta())
		}
	}
	_, err := rt.Run(t.Context(), "halve", opkit.Input("x", must(opkit.FromValue(rt, float32(1)))))
	wantError(t, err, opkit.ErrInvalid, "halve", "Infer panicked")
}

func TestCachesCountAgainstTheBudgetAndGiveWay(t *testing.T) {
	const budget = 16 << 20
	rt, ctx := open(t, opkit.WithMemoryBudget(budget), opkit.WithBackend(native.New())), t.Context()
	build := func() *opkit.Program {
		b, weight := rt.NewBuilder(), must(rt.Full(ctx, []int{1024, 1024}, 1))
		defer weight.Release()
		return must(b.Build(ctx, b.MatMul(b.Input("x", attr.Float32, meta.Unknown, 1024), b.Constant(weight))))
	}
	p, x := build(), must(rt.Full(ctx, []int{64, 1024}, 1))
	run := func() {
		out := must(p.Run(ctx, opkit.Input("x", x)))[0]
		defer out.Release()
		if memory := rt.Stats().Memory; must(opkit.Values[float32](out))[0] != 1024 || memory.InUse+memory.Cached > budget {
			t.Errorf("got %v, with %+v", out, memory)
		}
	}
	run()
	warm := rt.Stats().Memory.Cached
	large := must(rt.Empty(ctx, []int{(budget - rt.Stats().Memory.InUse - 1<<19) / 4}))
	run()
	if left := rt.Stats().Memory.Cached; warm == 0 || left > 1<<19 {
		t.Errorf("%d bytes were cached, and %d still are", warm, left)
	}
	large.Release()
	x.Release()
	p = build() // and the first is dropped without Close
	p = nil
	eventually(t, "dropped Programs have given everything back", func() bool {
		runtime.GC()
		memory := rt.Stats().Memory
		return memory.InUse+memory.Cached == 0
	})
}

// Memory is what can be counted; BenchmarkLargePrograms times the same graphs.
func TestLargeProgramsTakeLinearMemory(t *testing.T) {
	for name, write := range largePrograms {
		var allocated [2]uint64
		for i, nodes := range []int{500, 5000} {
			rt := open(t)
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			buildAndRun(t, rt, nodes, write)
			runtime.ReadMemStats(&after)
			allocated[i] = after.TotalAlloc - before.TotalAlloc
		}
		if allocated[1] > 20*allocated[0] {
			t.Errorf("%s: ten times the nodes took %d bytes, from %d", name, allocated[1], allocated[0])
		}
	}
}

type largeProgram func(b *opkit.Builder, nodes int, t *opkit.Tensor, input func() opkit.Value) opkit.Value

var largePrograms = map[string]largeProgram{
	"a shared constant": func(b *opkit.Builder, nodes int, t *opkit.Tensor, input func() opkit.Value) opkit.Value {
		v := input()
		for range nodes {
			v = b.Add(v, b.Constant(t))
		}
		return v
	},
	"many inputs": func(b *opkit.Builder, nodes int, _ *opkit.Tensor, input func() opkit.Value) opkit.Value {
		v := input()
		for range nodes {
			v = b.Add(v, input())
		}
		return v
	},
	"many live values and gaps": func(b *opkit.Builder, nodes int, _ *opkit.Tensor, input func() opkit.Value) opkit.Value {
		live := []opkit.Value{input()}
		for i := range nodes / 2 {
			live = append(live, b.Sum(b.Expand(live[0], []int{16 * (1 + i%7)}), opkit.Attr("keepdim", true)))
		}
		return b.Concat(live)
	},
	"many segments": func(b *opkit.Builder, nodes int, _ *opkit.Tensor, input func() opkit.Value) opkit.Value {
		v := input()
		for range nodes {
			v = b.Scale(v, 0, opkit.Attr("scale", v))
		}
		return v
	},
}

func buildAndRun(t testing.TB, rt *opkit.Runtime, nodes int, write largeProgram) {
	b, one := rt.NewBuilder(), floats(t, rt, []float32{1})
	var inputs []opkit.Arg
	p := must(b.Build(t.Context(), write(b, nodes, one, func() opkit.Value {
		name := strconv.Itoa(len(inputs))
		inputs = append(inputs, opkit.Input(name, one))
		return b.Input(name, attr.Float32, 1)
	})))
	defer p.Close()
	must(p.Run(t.Context(), inputs...))
}

func BenchmarkLargePrograms(b *testing.B) {
	for name, write := range largePrograms {
		for _, nodes := range []int{10_000, 100_000} {
			b.Run(name+"/"+strconv.Itoa(nodes), func(b *testing.B) {
				for rt := open(b); b.Loop(); {
					buildAndRun(b, rt, nodes, write)
				}
			})
		}
	}
}
