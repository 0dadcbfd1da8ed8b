//go:build unix

package supervise_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/check/testplugin"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// first returns the first element of a call's first output.
func first(outputs []*opkit.Tensor, err error) (float32, error) {
	if err != nil {
		return 0, err
	}
	defer outputs[0].Release()
	return must(opkit.Values[float32](outputs[0]))[0], nil
}

func (h *host) shift(values ...float32) (float32, error) {
	x := h.tensor(values...)
	defer x.Release()
	return first(h.Run(h.t.Context(), "shift", opkit.Input("x", x)))
}

func (h *host) shiftProgram() func(float32) (float32, error) {
	b := h.NewBuilder()
	program := must(b.Build(h.t.Context(), b.Call(h.t.Context(), "shift", []opkit.Value{b.Input("x", attr.Float32, 1)})...))
	h.t.Cleanup(program.Close)
	return func(v float32) (float32, error) {
		return first(program.Run(h.t.Context(), opkit.Input("x", h.tensor(v))))
	}
}

func TestAnOpComesAndGoesWithItsBackend(t *testing.T) {
	t.Parallel()
	h := newHost(t, nil, opkit.WithoutWatching())
	for _, offset := range []float32{1, 2} {
		must(h.Load(t.Context(), testplugin.Install(t, h.dir, behaviour{Name: "a", Op: "shift", Offset: offset})))
		if got := must(h.shift(10)); got != 10+offset {
			t.Errorf("got %v", got)
		}
		wantText(t, must(h.Op("shift")).Doc, fmt.Sprint(offset))
	}
	check(t, h.Unload(t.Context(), "a"))
	if _, err := h.shift(10); !errors.Is(err, opkit.ErrNotFound) {
		t.Errorf("got %v", err)
	}
}

func TestAnOpsCallsWaitOutARestart(t *testing.T) {
	eachTransport(t, func(t *testing.T, level opkit.Option) {
		h := newHost(t, []behaviour{{Name: "a", Op: "shift", Offset: 1}}, level)
		for _, shift := range []func(float32) (float32, error){func(v float32) (float32, error) { return h.shift(v) }, h.shiftProgram()} {
			inFlight := h.hold(func() error {
				_, err := shift(testplugin.Hold)
				return err
			})
			h.signal("a", syscall.SIGKILL)
			h.await(opkit.EventCrashed)
			h.touch(testplugin.Release)
			must(h.Infer(t.Context(), "shift", opkit.Input("x", h.tensor(1, 2, 3))))
			check(t, <-inFlight)
			check(t, errors.Join(os.Remove(h.dir+"/"+testplugin.Release), os.Remove(h.dir+"/"+testplugin.Entered)))
		}
		if _, err := h.shift(testplugin.Crash); !errors.As(err, new(*opkit.BackendLostError)) {
			t.Errorf("a poisonous call got %v", err)
		}
		if got := must(h.shift(1)); got != 2 {
			t.Errorf("got %v", got)
		}
	})
}

func TestASlowInferMetaEndsWithItsCaller(t *testing.T) {
	t.Parallel()
	h := newHost(t, []behaviour{{Name: "a", Op: "shift"}})
	h.touch(testplugin.Stall)
	x := opkit.Input("x", h.tensor(1, 2)) // a shape that the quick check has not asked about
	for name, ask := range map[string]func(context.Context) error{
		"Run":   func(ctx context.Context) error { _, err := h.Run(ctx, "shift", x); return err },
		"Infer": func(ctx context.Context) error { _, err := h.Infer(ctx, "shift", x); return err },
		"Call": func(ctx context.Context) error {
			b := h.NewBuilder()
			_, err := b.Build(t.Context(), b.Call(ctx, "shift", []opkit.Value{b.Input("x", attr.Float32, 2)})...)
			return err
		},
	} {
		ctx, cancel := context.WithCancel(t.Context())
		inFlight := h.hold(func() error { return ask(ctx) })
		cancel()
		if err := <-inFlight; !errors.Is(err, context.Canceled) || errors.Is(err, opkit.ErrInvalid) {
			t.Errorf("%s got %v", name, err)
		}
	}

	inFlight := h.hold(func() error {
		_, err := h.Run(t.Context(), "shift", opkit.Input("x", h.tensor(1, 2)), opkit.Pin("a"))
		return err
	})
	h.signal("a", syscall.SIGKILL)
	if lost, ok := errors.AsType[*opkit.BackendLostError](<-inFlight); !ok || lost.Backend != "a" {
		t.Errorf("a pinned call that lost its InferMeta got %v", lost)
	}
}

func TestAnOpsCallInPlaceIsNotRepeated(t *testing.T) {
	t.Parallel()
	h := newHost(t, []behaviour{{Name: "a", Op: "shift", Offset: 1}}, opkit.WithTransport("shared"))
	x := h.tensor(0)
	for range 3 {
		check(t, opkit.CopyFrom(x, []float32{0}))
		must(h.Run(t.Context(), "shift", opkit.Input("x", x), opkit.Into(x)))
		check(t, opkit.CopyFrom(x, []float32{testplugin.Crash}))
		if _, err := h.Run(t.Context(), "shift", opkit.Input("x", x), opkit.Into(x)); !errors.As(err, new(*opkit.BackendLostError)) {
			t.Errorf("got %v", err)
		}
		h.await(opkit.EventRestarted)
	}
}

func TestAQuarantinedBackendsOpFails(t *testing.T) {
	t.Parallel()
	h := newHost(t, []behaviour{{Name: "a", Op: "shift", ShortLived: true}})
	h.touch(testplugin.Die)
	h.await(opkit.EventQuarantined)
	_, err := h.shift(1)
	wantText(t, err, testplugin.LastWords)
}

func TestTwoOwnersOfAnOpAreBothNamed(t *testing.T) {
	t.Parallel()
	linked := kernelapi.Description{Name: "mine", Ops: []kernelapi.CustomOp{{Op: meta.Op{
		Name: "mine", Doc: "does nothing.", Outputs: []meta.Output{{Name: "out"}}, Infer: func(*meta.Call) error { return nil },
	}}}}
	h := newHost(t, []behaviour{{Name: "a", Op: "shift"}, {Name: "b", Op: "shift", Offset: 5}, {Name: "c", Op: "mine"}, {Name: "d", Op: "scale"}},
		opkit.WithBackend(linked))
	wantText(t, h.want("b", opkit.StateRefused).Reason, "shift", "backend a", "backend b")
	wantText(t, h.want("c", opkit.StateRefused).Reason, "backend c", "backend mine")
	wantText(t, h.want("d", opkit.StateRefused).Reason, "scale", "backend d", "opkit itself")
	check(t, h.Unload(t.Context(), "a"))
	if h.await(opkit.EventLoaded); must(h.shift(1)) != 6 {
		t.Error("the other owner did not take over")
	}

	twin := linked
	twin.Name = "twin"
	_, err := opkit.Open(t.Context(), opkit.WithBackend(linked), opkit.WithBackend(twin))
	wantText(t, err, "backend mine", "backend twin")
}

func TestACustomOpKeepsTheNameOfALaterStandardOp(t *testing.T) {
	t.Parallel()
	h := newHost(t, []behaviour{{Name: "a", Op: "flatten", Offset: 1}})
	h.want("a", opkit.StateReady)
	if got := must(first(h.Run(t.Context(), "flatten", opkit.Input("x", h.tensor(1))))); got != 2 {
		t.Errorf("got %v", got)
	}
}

func TestNoCallIsLostUnderFaults(t *testing.T) {
	eachTransport(t, func(t *testing.T, level opkit.Option) {
		h := newHost(t, []behaviour{{Name: "a", Op: "shift", Offset: 1}, {Name: "b"}}, level, opkit.WithoutWatching())
		var stop atomic.Bool
		var callers sync.WaitGroup
		defer callers.Wait()
		defer stop.Store(true)
		var progress [4]atomic.Int64
		program, half, sum := h.shiftProgram(), h.tensor(0.5), h.tensor(0)
		for kind, call := range []func(n int) (float32, error){
			func(int) (float32, error) {
				_, err := h.add(t.Context(), 1)
				return 1, err
			},
			func(n int) (float32, error) { return h.shift(make([]float32, 1+n%500)...) }, // new shapes need InferMeta
			func(int) (float32, error) { return program(0) },
			func(int) (float32, error) {
				cleared := opkit.CopyFrom(sum, []float32{0})
				if _, err := h.Add(t.Context(), half, half, opkit.Into(sum)); err != nil || cleared != nil {
					return 0, errors.Join(cleared, err)
				}
				return must(opkit.Values[float32](sum))[0], nil
			},
		} {
			callers.Go(func() {
				for n := 0; !stop.Load(); n++ {
					if got, err := call(n); got != 1 || err != nil {
						t.Errorf("caller %d got %v, %v", kind, got, err)
					}
					progress[kind].Add(1)
				}
			})
		}

		random := rand.New(rand.NewPCG(1, 2))
		for range 5 {
			name := []string{"a", "b"}[random.IntN(2)]
			h.signal(name, []syscall.Signal{syscall.SIGKILL, syscall.SIGSEGV}[random.IntN(2)])
			h.await(opkit.EventRestarted)
			check(t, h.Unload(t.Context(), "b"))
			must(h.Reload(t.Context(), "a"))
			must(h.Reload(t.Context(), "b"))
			for i := range progress {
				before := progress[i].Load()
				eventually(t, "every caller has moved on", func() bool { return progress[i].Load() > before })
			}
		}
	})
}
