package conform

import (
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/opkit/opkit/internal/cases"
	"github.com/opkit/opkit/internal/compare"
	"github.com/opkit/opkit/internal/guard"
	"github.com/opkit/opkit/kernelapi"
)

// Direct is a Target that calls a backend's kernels itself, on guard pages.
type Direct struct {
	Kernels []kernelapi.Kernel
	memory  guard.Set
}

// Close frees the guard pages.
func (d *Direct) Close() { d.memory.Close() }

// Run implements Target.
func (d *Direct) Run(c *cases.Case, v Variant) (call *kernelapi.Call, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = &Failure{Fault: Panic, Err: fmt.Errorf("%v", cause)}
		}
	}()
	kernel, err := c.Kernel(d.Kernels)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDeclined, err)
	}
	if call, err = d.place(c, v); err != nil {
		return nil, err
	}
	call.Env = &Env{Count: v.Threads}
	if v.Constant {
		for i := range call.In {
			call.In[i].Constant = uint64(i + 1)
		}
		// The run that is checked then uses whatever this one packs.
		if err := d.memory.Run(func() error { return kernel.Run(call) }); err != nil {
			return nil, err
		}
		for _, out := range call.Out {
			guard.Fill(out.Data, v.Poison)
		}
	}
	return call, d.memory.Run(func() error { return kernel.Run(call) })
}

func (d *Direct) place(c *cases.Case, v Variant) (call *kernelapi.Call, err error) {
	d.memory.Reset()
	call = c.Call()
	for i, t := range call.In {
		if t.Data == nil {
			continue
		}
		if call.In[i].Data, err = d.memory.Alloc(c.Op.InputAt(i).Name, len(t.Data), t.DType.Size(), v.Placement); err != nil {
			return nil, err
		}
		copy(call.In[i].Data, t.Data)
	}
	for i, t := range call.Out {
		if i == 0 && v.Overwrites != None {
			call.Out[0].Data = call.In[v.Overwrites].Data
			continue
		}
		if call.Out[i].Data, err = d.memory.Alloc(compare.OutputName(c.Op, i), cases.Size(&t.Tensor), t.DType.Size(), v.Placement); err != nil {
			return nil, err
		}
		guard.Fill(call.Out[i].Data, v.Poison)
	}
	return call, nil
}

// Env is a plain kernelapi.Env, which starts goroutines for each Parallel.
type Env struct {
	Count  int // of threads
	packed sync.Map
}

// Threads implements kernelapi.Env.
func (e *Env) Threads() int { return e.Count }

// Parallel implements kernelapi.Env. With several threads it takes the last
// piece first, which shows up a kernel that counts on their order.
func (e *Env) Parallel(n, grain int, body func(lo, hi int)) {
	if e.Count == 1 {
		new(kernelapi.Call).Parallel(n, grain, body)
		return
	}
	var left atomic.Int64
	left.Store(int64((n + grain - 1) / grain))
	panics := make([]any, e.Count)
	var threads sync.WaitGroup
	for thread := range e.Count {
		threads.Go(func() {
			debug.SetPanicOnFault(true)
			defer func() { panics[thread] = recover() }()
			for piece := left.Add(-1); piece >= 0; piece = left.Add(-1) {
				lo := int(piece) * grain
				body(lo, min(lo+grain, n))
			}
		})
	}
	threads.Wait()
	if i := slices.IndexFunc(panics, func(cause any) bool { return cause != nil }); i >= 0 {
		panic(panics[i])
	}
}

// Packed implements kernelapi.Env.
func (e *Env) Packed(constant uint64, form string, pack func() any) any {
	type key struct {
		constant uint64
		form     string
	}
	once, _ := e.packed.LoadOrStore(key{constant, form}, sync.OnceValue(pack))
	return once.(func() any)()
}
