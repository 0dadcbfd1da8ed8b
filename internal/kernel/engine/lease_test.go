package engine_test

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/kernel/workers"
	"github.com/opkit/opkit/kernelapi"
)

// foreign is a packed form that stands for C memory.
type foreign struct {
	live  *atomic.Int64
	freed atomic.Bool
}

func (f *foreign) PackedSize() int { return 100 }

func (f *foreign) ReleasePacked() {
	f.freed.Store(true)
	f.live.Add(-1)
}

// packingEngine has one kernel, which packs its input, calls meanwhile, and wants the form to have outlasted that.
func packingEngine(t *testing.T, live *atomic.Int64, meanwhile func(*engine.Engine)) (e *engine.Engine) {
	pool := workers.New(1)
	t.Cleanup(pool.Close)
	e, err := engine.New(kernelapi.Description{Name: "packer", Kernels: []kernelapi.Kernel{{Op: "relu", DType: attr.Float32, Run: func(c *kernelapi.Call) error {
		form, _ := kernelapi.Packed(c, c.In[0], "foreign", func() *foreign { live.Add(1); return &foreign{live: live} })
		if meanwhile(e); form.freed.Load() {
			t.Error("the form was released while a kernel had it")
		}
		return nil
	}}}}, pool)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func runOnConstant(t *testing.T, e *engine.Engine, request *engine.Request) {
	in, out := kernelapi.NewTensor([]float32{1}, 1), kernelapi.NewTensor([]float32{0}, 1)
	in.Constant = 7
	request.Steps = []engine.Step{{Call: kernelapi.Call{Op: "relu", In: []kernelapi.Tensor{in}, Out: []kernelapi.Tensor{out}}}}
	if err := e.Run(t.Context(), request); err != nil {
		t.Error(err)
	}
}

func TestPackedFormsAreReleased(t *testing.T) {
	nothing, forget := func(*engine.Engine) {}, func(e *engine.Engine) { e.Forget([]uint64{7}) }
	for name, c := range map[string]struct {
		request          *engine.Request
		meanwhile, after func(*engine.Engine)
		want             int64
	}{
		"kept":                  {new(engine.Request), nothing, nothing, 1},
		"forgotten":             {new(engine.Request), nothing, forget, 0},
		"forgotten during use":  {new(engine.Request), forget, nothing, 0},
		"closed":                {new(engine.Request), nothing, func(e *engine.Engine) { _ = e.Close() }, 0},
		"with no room":          {&engine.Request{Metered: true, Room: 99}, nothing, nothing, 0},
		"made in a guarded run": {&engine.Request{Guard: true}, nothing, nothing, 0},
	} {
		var live atomic.Int64
		e := packingEngine(t, &live, c.meanwhile)
		runOnConstant(t, e, c.request)
		if c.after(e); live.Load() != c.want {
			t.Errorf("%s: %d forms are left; want %d", name, live.Load(), c.want)
		}
	}
}

func TestFormsAreReleasedOnceUnderContention(t *testing.T) {
	var live atomic.Int64
	e := packingEngine(t, &live, func(*engine.Engine) {})
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			for range 2000 {
				runOnConstant(t, e, new(engine.Request))
				e.Forget([]uint64{7})
			}
		})
	}
	if callers.Wait(); live.Load() != 0 {
		t.Errorf("%d forms are left", live.Load())
	}
}

func TestAMiswiredBatchIsRefused(t *testing.T) {
	e, x := packingEngine(t, new(atomic.Int64), nil), []kernelapi.Tensor{kernelapi.NewTensor([]float32{1}, 1)}
	for name, batch := range map[string]*engine.Batch{
		"too few reads":            {Fixed: []bool{false}},
		"too many reads":           {Fixed: []bool{false}, Reads: []int{0, 0}},
		"a read of its own output": {Fixed: []bool{false}, Reads: []int{1}},
		"an input that is unread":  {Fixed: []bool{false, false}, Reads: []int{0}},
		"an input as an output":    {Fixed: []bool{false}, Reads: []int{0}, Out: []int{0}},
		"an output that is none":   {Fixed: []bool{false}, Reads: []int{0}, Out: []int{2}},
	} {
		err := e.Run(t.Context(), &engine.Request{Batch: batch, Steps: []engine.Step{{Call: kernelapi.Call{In: x, Out: x}}}})
		if err == nil || !strings.Contains(err.Error(), "do not fit its steps") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestBatchOnlyKernelsNeedACompiler(t *testing.T) {
	for want, k := range map[string]kernelapi.Kernel{
		"nothing that compiles": {Op: "add", DType: attr.Float32, BatchOnly: true},
		"would never be called": {Op: "add", DType: attr.Float32, BatchOnly: true, Run: func(*kernelapi.Call) error { return nil }},
	} {
		if _, err := engine.New(kernelapi.Description{Name: "bad", Kernels: []kernelapi.Kernel{k}}, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want %q", err, want)
		}
	}
}
