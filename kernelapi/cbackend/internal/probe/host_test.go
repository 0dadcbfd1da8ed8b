//go:build cgo && unix

package probe

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
)

// The counts of testdata/probe.h.
const (
	formsMade = iota
	formsReleased
	compiled
	stepsCompiled
	executablesReleased
	loopsEntered
	loopsLeft
)

func count(t *testing.T, rt *opkit.Runtime, which int) int {
	return int(must(opkit.Values[float32](must(rt.Run(t.Context(), "probe.counts"))[0]))[which])
}

// await is for what a backend does after its host has moved on.
func await(t *testing.T, rt *opkit.Runtime, which, want int) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); count(t, rt, which) != want; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("count %d is %d; want %d", which, count(t, rt, which), want)
		}
	}
}

func vector(rt *opkit.Runtime, values ...float32) *opkit.Tensor {
	return must(opkit.FromSlice(rt, values))
}

func holds(t *testing.T, got *opkit.Tensor, want ...float32) {
	t.Helper()
	if !slices.Equal(must(opkit.Values[float32](got)), want) {
		t.Errorf("got %v; want %v", got, want)
	}
}

func TestAFailureEndsOnlyItsCall(t *testing.T) {
	rt := open(t, "")
	x := opkit.Input("x", vector(rt, 1))
	for how, want := range map[string]string{
		"status":        "it returned the status 7 without calling opkit_fail",
		"piece":         "piece 5",
		"name":          `the op has no attribute "strides"`,
		"kind":          "attribute how: ",
		"form":          "out of memory",
		"empty form":    `the form "f" was made with no data`,
		"input":         "the call has no input 1",
		"output":        "only an op's infer can describe an output",
		"no output":     "did not describe output 0",
		"second output": "the call has no output 1",
		"rank":          "output 0: got the rank 10; want 0 to 9",
	} {
		if _, err := rt.Run(t.Context(), "probe.misuse", x, opkit.Attr("how", how)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v; want %s", how, err, want)
		}
	}
	_, err := rt.Run(t.Context(), "probe.copies", opkit.Input("x", must(opkit.FromValue(rt, float32(1)))))
	if !errors.Is(err, opkit.ErrInvalid) || !strings.Contains(err.Error(), "probe.copies: x 0 is 0-d") {
		t.Errorf("got %v", err)
	}
	if b := rt.Backends()[0]; b.Name != "probe" || b.Crashes != 0 {
		t.Errorf("got %+v", b)
	}
}

func TestACancelledKernelReturnsThroughC(t *testing.T) {
	rt := open(t, "", opkit.WithThreads(4))
	for i, how := range []string{"poll", "loop"} {
		ctx, cancel := context.WithCancel(t.Context())
		ended := make(chan error)
		go func() {
			_, err := rt.Run(ctx, "probe.misuse", opkit.Input("x", vector(rt, 1)), opkit.Attr("how", how))
			ended <- err
		}()
		await(t, rt, loopsEntered, i+1)
		cancel()
		if err := <-ended; !errors.Is(err, context.Canceled) {
			t.Errorf("%s: got %v", how, err)
		}
		await(t, rt, loopsLeft, i+1)
	}
}

func TestFormsAreMadeOnceAndReleased(t *testing.T) {
	closed := filepath.Join(t.TempDir(), "closed")
	ctx, rt := t.Context(), open(t, "", opkit.WithoutQuickCheck(), opkit.WithPluginEnv("OPKIT_PROBE_CLOSED="+closed))
	x, weight := opkit.Input("x", vector(rt, 1, 2)), vector(rt, 10, 20)
	holds(t, must(rt.Run(ctx, "probe.reverse", x, opkit.Input("weight", weight)))[0], 21, 12)
	if made, released := count(t, rt, formsMade), count(t, rt, formsReleased); made != 1 || released != 1 {
		t.Errorf("a single call made %d forms and released %d", made, released)
	}

	build := func() *opkit.Program {
		b := rt.NewBuilder()
		return must(b.Build(ctx, b.Call(ctx, "probe.reverse", []opkit.Value{b.Input("x", attr.Float32, 2), b.Constant(weight)})...))
	}
	program := build()
	await(t, rt, formsMade, 2)
	for range 3 {
		holds(t, must(program.Run(ctx, x))[0], 21, 12)
	}
	if made, released := count(t, rt, formsMade), count(t, rt, formsReleased); made != 2 || released != 1 {
		t.Errorf("with a Program open, %d forms were made and %d released", made, released)
	}
	program.Close()
	await(t, rt, formsReleased, 2)

	holds(t, must(build().Run(ctx, x))[0], 21, 12)
	must(0, rt.Close())
	if text, err := os.ReadFile(closed); string(text) != "0 forms left" {
		t.Errorf("close saw %q, %v", text, err)
	}
}

func TestAFailedStartGivesItsReason(t *testing.T) {
	path := probe(t, "start")
	rt := must(opkit.Open(t.Context(), opkit.WithBackendFolders()))
	defer rt.Close()
	if _, err := rt.Load(t.Context(), path); err == nil || !strings.Contains(err.Error(), "no device in slot 3") {
		t.Errorf("got %v", err)
	}
}

func TestAKernelFromALaterHeaderIsTaken(t *testing.T) {
	if plain, later := open(t, "").Backends()[0], open(t, "later header").Backends()[0]; later.Kernels != plain.Kernels+1 {
		t.Errorf("got %d kernels, and %d without it", later.Kernels, plain.Kernels)
	}
}
