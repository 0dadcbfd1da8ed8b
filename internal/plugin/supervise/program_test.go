//go:build unix

package supervise_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/check/testplugin"
)

// adds counts the adds that a backend has completed, alone or in a chain.
func (h *host) adds(backend string) (n uint64) {
	for _, s := range h.Stats().Calls {
		if s.Backend == backend && (s.Op == "add" || s.Op == "fused_elementwise") {
			n += s.Calls - s.Errors
		}
	}
	return n
}

func TestAProgramFollowsItsBackends(t *testing.T) {
	eachTransport(t, func(t *testing.T, level opkit.Option) {
		h := newHost(t, nil, level, opkit.WithoutWatching())
		b := h.NewBuilder()
		sum := b.Add(b.Abs(b.Input("x", attr.Float32, 1)), b.Constant(h.tensor(64)))
		program, target := must(b.Build(t.Context(), b.Multiply(sum, b.Constant(h.tensor(2))))), h.tensor(0)
		defer program.Close()
		run := func(x float32, backend string) error {
			before := h.adds(backend)
			if _, err := program.Run(context.Background(), opkit.Input("x", h.tensor(x)), opkit.Into(target)); err != nil {
				return err
			}
			if got := must(opkit.Values[float32](target)); got[0] != 2*(x+64) || h.adds(backend) != before+1 {
				return fmt.Errorf("for %v on %s, got %v after the calls %+v", x, backend, got, h.Stats().Calls)
			}
			return nil
		}
		check(t, run(1, "builtin"))
		must(h.Load(t.Context(), testplugin.Install(t, h.dir, behaviour{Name: "a"})))
		check(t, run(2, "a"))

		inFlight := h.hold(func() error { return run(testplugin.Hold, "builtin") })
		h.signal("a", syscall.SIGKILL)
		check(t, <-inFlight)
		h.await(opkit.EventRestarted)
		check(t, run(3, "a"))

		inFlight = h.hold(func() error { return run(testplugin.Hold, "a") })
		must(h.Reload(t.Context(), "a"))
		h.touch(testplugin.Release)
		check(t, <-inFlight)
		check(t, run(4, "a"))

		check(t, h.Unload(t.Context(), "a"))
		check(t, run(5, "builtin"))
	})
}

func TestBuildingAProgramWaitsOutARestart(t *testing.T) {
	t.Parallel()
	h := newHost(t, []behaviour{{Name: "a", Op: "shift", Offset: 1}})
	b := h.NewBuilder()
	var outputs []opkit.Value
	var program *opkit.Program
	for _, step := range []func() error{
		func() error {
			outputs = b.Call(t.Context(), "shift", []opkit.Value{b.Input("x", attr.Float32, 2)})
			return nil
		},
		func() (err error) { program, err = b.Build(t.Context(), outputs...); return err },
	} {
		h.touch(testplugin.Stall)
		inInferMeta := h.hold(step)
		h.signal("a", syscall.SIGKILL)
		h.awaitEntry() // until the next process has stalled too
		check(t, os.Remove(filepath.Join(h.dir, testplugin.Stall)))
		check(t, <-inInferMeta)
	}
	defer program.Close()
	if got := must(first(program.Run(t.Context(), opkit.Input("x", h.tensor(1, 2))))); got != 2 {
		t.Errorf("got %v", got)
	}
}

func TestARunThatStartsAgainFollowsItsOpsNewShape(t *testing.T) {
	t.Parallel()
	h := newHost(t, []behaviour{{Name: "a", Op: "shift"}}, opkit.WithoutWatching())
	b, old := h.NewBuilder(), h.want("a", opkit.StateReady)
	program := must(b.Build(t.Context(), b.Call(t.Context(), "shift", []opkit.Value{b.Input("x", attr.Float32, 1, 1)})...))
	defer program.Close()
	var outputs []*opkit.Tensor
	inFlight := h.hold(func() (err error) {
		outputs, err = program.Run(t.Context(), opkit.Input("x", must(opkit.FromSlice(h.Runtime, []float32{testplugin.Hold}, 1, 1))))
		return err
	})
	must(h.Load(t.Context(), testplugin.Install(t, h.dir, behaviour{Name: "a", Op: "shift", Flat: true})))
	check(t, syscall.Kill(old.Pid, syscall.SIGKILL))
	h.awaitEntry() // until the new version has the call
	h.touch(testplugin.Release)
	check(t, <-inFlight)
	if dims := outputs[0].Meta().Dims; len(dims) != 1 {
		t.Errorf("got the dims %v", dims)
	}
}
