package opkit_test

import (
	"context"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/check/testplugin"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// The device lacks transpose and abs, which so end a batch.
var deviceOps = strings.Fields("add subtract multiply matmul linear relu gelu cast clip concat uniform")

func linkDevice(t *testing.T, least int, options ...opkit.Option) (*opkit.Runtime, *testplugin.Compiler) {
	device := &testplugin.Compiler{Name: "device", Ops: deviceOps, Least: least}
	return open(t, append(options, opkit.WithBackend(device))...), device
}

func plugDevice(t *testing.T, b testplugin.Behaviour, options ...opkit.Option) (rt *opkit.Runtime, folder string) {
	t.Setenv("OPKIT_CACHE_DIR", t.TempDir())
	b.Name, b.Batches, folder = "device", deviceOps, t.TempDir()
	testplugin.Install(t, folder, b)
	rt = open(t, append(options, opkit.WithBackendFolders(folder), opkit.WithStartTimeout(time.Minute), opkit.WithFreezeTimeout(time.Minute))...)
	if info := rt.Backends()[0]; info.State != opkit.StateReady {
		t.Fatalf("got %+v", info)
	}
	return rt, folder
}

// squares builds h·h + h, where h = relu(x - weight), for x of any length.
func squares(t *testing.T, rt *opkit.Runtime, weight *opkit.Tensor) *opkit.Program {
	b := rt.NewBuilder()
	h := b.Relu(b.Subtract(b.Input("x", attr.Float32, meta.Unknown, 1), b.Constant(weight)))
	p := must(b.Build(t.Context(), b.Add(b.Multiply(h, h), h)))
	t.Cleanup(p.Close)
	return p
}

func column(t *testing.T, rt *opkit.Runtime, values ...float32) opkit.Arg {
	return opkit.Input("x", floats(t, rt, values, len(values), 1))
}

func backendsOf(plan opkit.Plan) string {
	var steps []string
	for _, s := range plan.Steps {
		steps = append(steps, s.Op+"@"+s.Backend)
	}
	return strings.Join(steps, " ")
}

// fixSeed is for a test that asserts what its random cases reached, which must not be left to luck.
func fixSeed(t *testing.T) {
	seed := flag.Lookup("rapid.seed").Value
	if before := seed.String(); before == "0" {
		t.Cleanup(func() { _ = seed.Set(before) })
		_ = seed.Set("1")
	}
}

func TestBatchesEqualEagerCalls(t *testing.T) {
	fixSeed(t)
	t.Run("linked", func(t *testing.T) {
		rt, device := linkDevice(t, 2)
		rapid.Check(t, func(r *rapid.T) { checkRandomProgram(r, rt) })
		if shown, compiled := device.Shown.Load(), device.Compiled.Load(); compiled == 0 || compiled == shown || device.Live.Load() != 0 {
			t.Errorf("it compiled %d of %d batches, and holds %d things; want some, and nothing", compiled, shown, device.Live.Load())
		}
	})
	for _, level := range []string{"", "shared", "inline"} {
		t.Run("plugin "+level, func(t *testing.T) {
			rt, _ := plugDevice(t, testplugin.Behaviour{Least: 2}, opkit.WithTransport(level))
			rapid.Check(t, func(r *rapid.T) { checkRandomProgram(r, rt) })
			if !slices.ContainsFunc(rt.Stats().Calls, func(c opkit.CallStats) bool { return c.Backend == "device" && c.Op == "add" && c.Calls > 0 }) {
				t.Error("no batch had an add")
			}
		})
	}
}

func TestABatchIsCompiledOnceAndReleased(t *testing.T) {
	rt, device := linkDevice(t, 1)
	var last *kernelapi.Batch
	device.OnCompile = func(b *kernelapi.Batch) {
		if last = b; b.In[0].Data != nil || kernelapi.Values[float32](b.In[1])[4095] != 1 {
			t.Error("want the elements of the weight alone")
		}
	}
	p := squares(t, rt, must(rt.Full(t.Context(), []int{1, 5000}, 1)))
	var callers sync.WaitGroup
	run := func(x ...float32) {
		wantValues[float32](t, must(rt.Max(t.Context(), must(p.Run(t.Context(), column(t, rt, x...)))[0])), 6)
	}
	run(3)
	run(3, 0)
	for range 4 {
		callers.Go(func() { run(3); run(0, 3) })
	}
	callers.Wait()
	if compiled, runs, uploads := device.Compiled.Load(), device.Runs.Load(), device.Uploads.Load(); compiled != 2 || runs != 10 || uploads != 1 {
		t.Errorf("it compiled %d batches, made %d runs and %d uploads; want 2, 10 and 1", compiled, runs, uploads)
	}
	reads := [][]int{{0, 1}, {2}, {3, 3}, {4, 3}}
	if !slices.EqualFunc(last.Steps, reads, func(s kernelapi.Step, want []int) bool { return slices.Equal(s.Reads, want) }) || !slices.Equal(last.Out, []int{5}) {
		t.Errorf("it was shown %+v", last)
	}
	if p.Close(); device.Live.Load() != 0 || rt.Stats().Memory.Cached != 0 {
		t.Errorf("after Close it holds %d things, and the host %+v", device.Live.Load(), rt.Stats().Memory)
	}
}

func TestADeclinedBatchLeavesTheOthers(t *testing.T) {
	rt, device := linkDevice(t, 3)
	b := rt.NewBuilder()
	x := b.Input("x", attr.Float32, 2, 2)
	long := b.Abs(b.Add(b.Multiply(b.Relu(x), x), x)) // all the steps are parts of one fused node
	p := must(b.Build(t.Context(), b.Relu(b.Subtract(long, x))))
	defer p.Close()
	in := opkit.Input("x", floats(t, rt, []float32{1, 2, 3, -4}, 2, 2))
	for range 2 {
		wantValues[float32](t, must(p.Run(t.Context(), in))[0], 1, 4, 9, 8)
	}
	plan := must(p.Plan(t.Context(), in))
	if got, want := backendsOf(plan), "relu@device multiply@device add@device abs@builtin subtract@builtin relu@device"; got != want {
		t.Fatalf("got %s; want %s", got, want)
	}
	if reason := plan.Steps[4].Reason; reason != "device: it declines the batch: it is too short" {
		t.Errorf("the reason is %q", reason)
	}
	if shown, compiled := device.Shown.Load(), device.Compiled.Load(); shown != 3 || compiled != 1 {
		t.Errorf("it was shown %d batches and compiled %d; want the long one, the short one and its relu, once each", shown, compiled)
	}
}

func TestSomeCallsAreNeverInABatch(t *testing.T) {
	rt, _ := linkDevice(t, 1)
	ctx, x := t.Context(), floats(t, rt, []float32{1, 2})
	wantValues[float32](t, must(rt.Add(ctx, x, x)), 2, 4)
	_, err := rt.Add(ctx, x, x, opkit.Pin("device"))
	wantError(t, err, opkit.ErrNotFound, "only within a batch")

	b := rt.NewBuilder()
	p := must(b.Build(ctx, b.Relu(b.Uniform([]int{64}))))
	defer p.Close()
	first, second := must(p.Run(ctx))[0], must(p.Run(ctx))[0]
	if got := backendsOf(must(p.Plan(ctx))); got != "uniform@builtin relu@device" || contents(first) == contents(second) {
		t.Errorf("want a new seed in each run; the steps are %s", got)
	}
}

func TestAnErrorInABatchFailsOnlyThatRun(t *testing.T) {
	rt, device := linkDevice(t, 1)
	p, cause := squares(t, rt, floats(t, rt, []float32{1})), errors.New("the device is full")
	device.OnRun = func(*kernelapi.Call) error { return cause }
	_, err := p.Run(t.Context(), column(t, rt, 3))
	wantError(t, err, cause, "Program on device")
	device.OnRun = nil
	wantValues[float32](t, must(p.Run(t.Context(), column(t, rt, 3)))[0], 6)
}

func TestACancelledCompilationIsTriedAgain(t *testing.T) {
	rt, device := linkDevice(t, 1)
	ctx, cancel := context.WithCancel(t.Context())
	p := squares(t, rt, floats(t, rt, []float32{1}))
	device.OnCompile = func(b *kernelapi.Batch) {
		cancel()
		b.Steps[0].Call.Parallel(1000, 1, func(int, int) {})
	}
	_, err := p.Run(ctx, column(t, rt, 3))
	wantError(t, err, context.Canceled)
	wantValues[float32](t, must(p.Run(t.Context(), column(t, rt, 3)))[0], 6)
	if shown, compiled, runs := device.Shown.Load(), device.Compiled.Load(), device.Runs.Load(); shown != 2 || compiled != 1 || runs != 1 {
		t.Errorf("it was shown %d batches, compiled %d and ran %d; want 2, 1 and 1", shown, compiled, runs)
	}
}

func TestCompiledBatchesLiveWithinTheBudget(t *testing.T) {
	const budget = 8 << 20
	rt, device := linkDevice(t, 1, opkit.WithMemoryBudget(budget))
	device.Size = 3 << 20
	p := squares(t, rt, must(rt.Full(t.Context(), []int{1, 5000}, 1)))
	run := func(rows int) {
		out := must(p.Run(t.Context(), column(t, rt, slices.Repeat([]float32{3}, rows)...)))[0]
		wantValues(t, out, slices.Repeat([]float32{6}, rows*5000)...)
		out.Release()
	}
	for i := range 12 {
		run(1 + i%4)
	}
	if live := device.Live.Load(); live != 3 {
		t.Errorf("it holds %d things; want the two batches that fit, and the weight", live)
	}
	// A tensor takes everything back in the middle of a run, which must not notice.
	device.OnRun = func(*kernelapi.Call) error {
		large, err := rt.Full(t.Context(), []int{(budget - 256<<10) / 4}, 0)
		large.Release()
		return err
	}
	if run(1); device.Live.Load() > 1 {
		t.Errorf("it still holds %d things; want at most the weight", device.Live.Load())
	}
	device.OnRun = nil
	run(1)
	if p.Close(); device.Live.Load() != 0 {
		t.Errorf("after Close it holds %d things", device.Live.Load())
	}
}

func TestNoRunIsLostWithACompiler(t *testing.T) {
	t.Run("while it runs", func(t *testing.T) {
		rt, _ := plugDevice(t, testplugin.Behaviour{})
		p := squares(t, rt, floats(t, rt, []float32{testplugin.Crash}))
		wantValues[float32](t, must(p.Run(t.Context(), column(t, rt, testplugin.Crash, testplugin.Crash+64)))[0], 0, 64*64+64)
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
			steps := backendsOf(must(p.Profile(t.Context(), column(t, rt, 0, 0))))
			if rt.Backends()[0].Restarts == 1 && strings.Count(steps, "@device") == 4 {
				break
			} else if time.Now().After(deadline) {
				t.Fatalf("the steps are still %s; the backends are %+v", steps, rt.Backends())
			}
		}
	})
	t.Run("while it compiles", func(t *testing.T) {
		rt, folder := plugDevice(t, testplugin.Behaviour{AlwaysDies: true})
		p := squares(t, rt, floats(t, rt, []float32{1}))
		must(0, os.WriteFile(filepath.Join(folder, testplugin.Die), nil, 0o600))
		wantValues[float32](t, must(p.Run(t.Context(), column(t, rt, 3)))[0], 6)
		if !slices.ContainsFunc(rt.Stats().Calls, func(c opkit.CallStats) bool { return c.Backend == "builtin" && c.Fallbacks > 0 }) {
			t.Errorf("nothing fell back: %+v", rt.Stats().Calls)
		}
		if !slices.Contains(rt.Stats().Calls, opkit.CallStats{Backend: "device", Op: "Program", Calls: 1, Errors: 1}) {
			t.Errorf("the loss was not counted: %+v", rt.Stats().Calls)
		}
	})
}

func TestABatchTooLongForTheMailboxStaysWhole(t *testing.T) {
	const steps = 12_000
	rt, folder := plugDevice(t, testplugin.Behaviour{Counted: true}, opkit.WithoutQuickCheck(), opkit.WithoutPasses("all"))
	b := rt.NewBuilder()
	x := b.Input("x", attr.Float32, 1, 1)
	sum := x
	for range steps {
		sum = b.Add(sum, x)
	}
	p := must(b.Build(t.Context(), sum))
	defer p.Close()
	wantValues[float32](t, must(p.Run(t.Context(), column(t, rt, 1)))[0], steps+1)
	if calls := must(os.ReadFile(filepath.Join(folder, testplugin.Calls))); len(calls) != 2 {
		t.Errorf("it got %d calls; want one to compile and one to run", len(calls))
	}
}
