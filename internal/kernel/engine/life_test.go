package engine_test

import (
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

type closing struct {
	kernelapi.Description
	close func() error
}

func (c closing) Close() error { return c.close() }

func TestCloseWaitsForKernels(t *testing.T) {
	var running atomic.Int32
	entered, release := make(chan struct{}), make(chan struct{})
	e := engineOf(t, closing{
		backendOf("add", func(c *kernelapi.Call) error {
			if len(c.Out) > 0 {
				running.Add(1)
				close(entered)
				<-release
				running.Add(-1)
			}
			return nil
		}),
		func() error {
			if running.Load() > 0 {
				return errors.New("closed under a kernel")
			}
			return nil
		},
	})
	held, results := steps(1), make(chan error)
	held.Steps[0].Call.Out = make([]kernelapi.Tensor, 1)
	go func() { results <- e.Run(t.Context(), held) }()
	<-entered
	go func() { results <- e.Close() }()
	for !errors.Is(e.Run(t.Context(), steps(1)), engine.ErrClosed) {
		runtime.Gosched()
	}
	time.Sleep(10 * time.Millisecond) // for a Close that does not wait to show itself
	close(release)
	if err := errors.Join(<-results, <-results); err != nil {
		t.Error(err)
	}
}

func TestRunAfterClose(t *testing.T) {
	e := engineOf(t, backendOf("add", nothing))
	if err := errors.Join(e.Close(), e.Run(t.Context(), steps(1))); !errors.Is(err, engine.ErrClosed) {
		t.Errorf("got %v", err)
	}
}

type withdrawing struct{ kernelapi.Description }

func (withdrawing) Withdraw(k kernelapi.Kernel) error {
	return map[attr.DataType]error{attr.Float64: errors.New("no doubles")}[k.DType]
}

func TestWithdrawnKernelDeclines(t *testing.T) {
	d := backendOf("add", nothing)
	d.Kernels = append(d.Kernels, kernelapi.Kernel{Op: "add", DType: attr.Float64, Run: nothing})
	e := engineOf(t, withdrawing{d})
	kernels, request := e.Description().Kernels, steps(2)
	if err := e.Start(t.Context()); err != nil || kernels[0].Withdrawn != "" || kernels[1].Withdrawn != "no doubles" {
		t.Fatalf("got %v and the kernels %+v", err, kernels)
	}
	request.Steps[1].Kernel = 1
	if declined, _ := errors.AsType[*engine.DeclinedError](e.Run(t.Context(), request)); declined == nil || declined.Step != 1 {
		t.Errorf("got %+v", declined)
	}
	if d.Kernels[1].Accept != nil {
		t.Error("the backend's own description was changed")
	}
}

func TestInputsThatTheHostLacksAreAbsent(t *testing.T) {
	var got []kernelapi.Tensor
	d := backendOf("acme.mix", func(c *kernelapi.Call) error { got = c.In; return nil })
	d.Ops = []kernelapi.CustomOp{{Op: meta.Op{
		Name: "acme.mix", Inputs: []meta.Input{{Name: "x"}, {Name: "y", Optional: true}, {Name: "z", Optional: true}},
		Outputs: []meta.Output{{Name: "out"}}, Infer: func(*meta.Call) error { return nil },
	}}}
	request, x := steps(1), kernelapi.NewTensor([]float32{1}, 1)
	request.Steps[0].Call.In = []kernelapi.Tensor{x, x, x}[:1]
	if err := engineOf(t, d).Run(t.Context(), request); err != nil || len(got) != 3 || !got[0].Present() || got[1].Present() || got[2].Present() {
		t.Errorf("got %v and the inputs %v", err, got)
	}
}

func TestShortCallPassesLongCallers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var running atomic.Int32
		e := engineOf(t, backendOf("add", func(*kernelapi.Call) error {
			defer running.Add(-1)
			if n, most := int(running.Add(1)), runtime.GOMAXPROCS(0)+1; n > most {
				t.Errorf("%d kernels are running; want at most %d", n, most)
			}
			time.Sleep(10 * time.Millisecond)
			return nil
		}))
		var callers sync.WaitGroup
		for range 100 {
			callers.Go(func() { _ = e.Run(t.Context(), &engine.Request{Steps: make([]engine.Step, 1), Work: 1 << 30}) })
		}
		synctest.Wait()
		if start := time.Now(); e.Run(t.Context(), steps(1)) != nil || time.Since(start) > 10*time.Millisecond {
			t.Errorf("the short call took %v", time.Since(start))
		}
		callers.Wait()
	})
}
