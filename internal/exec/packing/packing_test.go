package packing_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/exec/packing"
	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/kernel/workers"
	"github.com/opkit/opkit/internal/memory/arena"
	"github.com/opkit/opkit/kernelapi"
)

const budget, formSize = 16 << 20, 4 << 20

// The rig's kernels, by index.
const (
	sized = iota
	unsized
	constantsOnly
	twoForms
)

type form struct{}

func (form) PackedSize() int { return formSize }

type rig struct {
	*packing.Runner
	t               *testing.T
	arena           *arena.Arena
	packs, unpacked atomic.Int64
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t}
	var err error
	r.arena, err = arena.New(budget)
	check(t, err)
	t.Cleanup(func() { check(t, r.arena.Close()) })
	kernel := func(op string, value any, forms ...string) kernelapi.Kernel {
		return kernelapi.Kernel{Op: op, DType: attr.Float32, Run: func(c *kernelapi.Call) error {
			for _, name := range forms {
				if _, ok := kernelapi.Packed(c, c.In[0], name, func() any { r.packs.Add(1); return value }); !ok {
					r.unpacked.Add(1)
				}
			}
			return nil
		}}
	}
	kernels := []kernelapi.Kernel{kernel("a.a", form{}, "one"), kernel("a.b", 0, "one"), kernel("a.c", form{}, "one"), kernel("a.d", form{}, "one", "two")}
	kernels[constantsOnly].Accept = func(c *kernelapi.Call) error {
		if c.In[0].Constant == 0 {
			return errors.New("want a constant")
		}
		return nil
	}
	e, err := engine.New(kernelapi.Description{Name: "test", Kernels: kernels}, workers.New(1))
	check(t, err)
	r.Runner = packing.Charge(e, r.arena)
	return r
}

func requestFor(kernel int, constants ...uint64) *engine.Request {
	request := new(engine.Request)
	for _, constant := range constants {
		request.Steps = append(request.Steps, engine.Step{Kernel: kernel, Call: kernelapi.Call{In: []kernelapi.Tensor{{Constant: constant}}}})
	}
	return request
}

func (r *rig) run(times int, request *engine.Request) {
	r.t.Helper()
	for range times {
		check(r.t, r.Run(r.t.Context(), request))
	}
}

func (r *rig) want(packs int64, forms int) {
	r.t.Helper()
	if r.packs.Load() != packs || r.arena.Cached() != forms*formSize {
		r.t.Errorf("got %d packs and %d bytes on loan; want %d and %d", r.packs.Load(), r.arena.Cached(), packs, forms*formSize)
	}
}

// press takes nearly the whole budget for a tensor.
func (r *rig) press() (release func()) {
	block, err := r.arena.Alloc(budget - formSize/2)
	check(r.t, err)
	return block.DropOwner
}

func TestFormsAreChargedUntilForgottenOrClosed(t *testing.T) {
	r := newRig(t)
	r.run(5, requestFor(sized, 1, 2, 2))
	r.want(2, 2)
	r.run(5, requestFor(twoForms, 2))
	r.want(3, 3)
	r.Forget([]uint64{2})
	r.want(3, 1)
	r.Close()
	r.run(1, requestFor(sized, 3))
	r.want(4, 0)
}

func TestWhatDoesNotFitRunsUnpacked(t *testing.T) {
	r := newRig(t)
	request := requestFor(sized, 1, 2, 3, 4, 5, 6)
	r.run(100, request)
	if r.want(6, 4); r.unpacked.Load() != 2*99 {
		t.Errorf("%d steps ran unpacked; want two in each run but the first", r.unpacked.Load())
	}
	r.Forget([]uint64{1})
	request.Steps = request.Steps[1:]
	r.run(100, request)
	r.want(7, 4)
	for i, step := range request.Steps {
		if step.Call.In[0].Constant != uint64(i+2) {
			t.Errorf("step %d was left with the constant %d", i, step.Call.In[0].Constant)
		}
	}
}

func TestTensorsComeFirst(t *testing.T) {
	r := newRig(t)
	request := requestFor(sized, 1, 2)
	r.run(1, request)
	release := r.press()
	r.run(50, request)
	r.want(2, 0)
	release()
	r.run(50, request)
	r.want(4, 2)
}

func TestPressureThatComesAndGoesDoesNotThrash(t *testing.T) {
	r := newRig(t)
	for range 1000 {
		r.run(1, requestFor(sized, 1))
		r.press()()
	}
	if packs := r.packs.Load(); packs > 6 {
		t.Errorf("1000 runs packed %d times", packs)
	}
}

func TestFormOfUnknownSizeIsNotCharged(t *testing.T) {
	r := newRig(t)
	defer r.press()()
	r.run(10, requestFor(unsized, 1))
	if r.want(1, 0); r.unpacked.Load() != 0 {
		t.Error("the constant was withheld")
	}
}

func TestKernelThatTakesOnlyConstantsStillRuns(t *testing.T) {
	r := newRig(t)
	defer r.press()()
	r.run(3, requestFor(constantsOnly, 1))
	r.want(3, 0)
}

type abandoning struct{ done chan struct{} }

func (abandoning) Forget([]uint64) {}

func (a abandoning) Run(context.Context, *engine.Request) error {
	return &engine.AbandonedError{Cause: context.Canceled, Done: a.done, Holdings: func() []engine.Holding {
		return []engine.Holding{{Constant: 1, Size: formSize}, {Constant: 2, Size: formSize}}
	}}
}

func TestAbandonedRunIsChargedForWhatIsNotForgotten(t *testing.T) {
	r, backend := newRig(t), abandoning{make(chan struct{})}
	r.Runner = packing.Charge(backend, r.arena)
	if err := r.Run(t.Context(), requestFor(sized, 1, 2)); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	r.Forget([]uint64{1})
	close(backend.done)
	for deadline := time.Now().Add(time.Minute); r.arena.Cached() == 0 && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	r.want(0, 1)
}

func TestManyCallersLeaveNoLoanBehind(t *testing.T) {
	r := newRig(t)
	var callers sync.WaitGroup
	for caller := range uint64(8) {
		callers.Go(func() {
			request := requestFor(twoForms, 1+caller%3, 4+caller)
			for range 300 {
				if err := r.Run(t.Context(), request); err != nil {
					t.Error(err)
				}
			}
			r.Forget([]uint64{4 + caller})
		})
	}
	for range 20 {
		r.press()()
	}
	callers.Wait()
	r.Forget([]uint64{1, 2, 3})
	r.want(r.packs.Load(), 0)
}

func TestWarmRunAllocatesNothing(t *testing.T) {
	r := newRig(t)
	for _, request := range []*engine.Request{requestFor(sized, 0), requestFor(sized, 1)} {
		request.Pack = true // which leaves out the test's own kernel
		if n := testing.AllocsPerRun(100, func() { r.run(1, request) }); n != 0 {
			t.Errorf("a run makes %v allocations", n)
		}
	}
}
