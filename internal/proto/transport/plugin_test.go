package transport_test

import (
	"errors"
	"fmt"
	"math/bits"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/cpu"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/generic"
	"github.com/opkit/opkit/backends/native"
	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/memory/shm"
	"github.com/opkit/opkit/internal/plugin/launch"
	"github.com/opkit/opkit/internal/proto/handshake"
	"github.com/opkit/opkit/internal/proto/transport"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/kernelapi/serve"
	"github.com/opkit/opkit/meta"
)

// The test binary is also the plugin.
func TestMain(m *testing.M) {
	if os.Getenv(handshake.CookieKey) != "" {
		serve.Serve(withdrawing{testBackend()})
		return
	}
	os.Exit(m.Run())
}

type withdrawing struct{ kernelapi.Description }

func (withdrawing) Withdraw(k kernelapi.Kernel) error {
	if k.Op == "withdrawn" {
		return errors.New("no\x1b library")
	}
	return nil
}

// A sizedForm counts the packs so far, and claims to take formSize bytes.
type sizedForm float32

const formSize = 1000

func (sizedForm) PackedSize() int { return formSize }

// lateConstant is what the kernel "late" packs, as -1, after a while.
const lateConstant = 99

// testBackend has the real float32 add, and kernels that misbehave. Those that
// take long first set their output to 1, which a host with shared memory can see.
func testBackend() kernelapi.Description {
	var packs, infers, crowd atomic.Int64
	out := func(c *kernelapi.Call) []float32 { return kernelapi.Values[float32](c.Out[0]) }
	d := kernelapi.Description{Name: "test", Version: "1\x1b[31m"}
	source := native.New()
	if runtime.GOARCH == "amd64" && !cpu.X86.HasAVX2 {
		source = generic.New()
	}
	for _, k := range source.Describe().Kernels {
		if k.Op == "add" && k.DType == attr.Float32 {
			d.Kernels = append(d.Kernels, k)
		}
	}
	add := func(op string, run func(*kernelapi.Call) error) *kernelapi.Kernel {
		d.Kernels = append(d.Kernels, kernelapi.Kernel{Op: op, DType: attr.Float32, Run: run})
		return &d.Kernels[len(d.Kernels)-1]
	}
	add("fail", func(*kernelapi.Call) error { return errors.New("bad\x1b index\xff") })
	add("panic", func(c *kernelapi.Call) error {
		c.Parallel(8, 1, func(int, int) { panic("boom") })
		return nil
	})
	add("decline", func(*kernelapi.Call) error { return nil }).Accept = func(c *kernelapi.Call) error {
		if c.Out[0].Len() > 1 {
			return errors.New("too large")
		}
		return nil
	}
	add("exit", func(*kernelapi.Call) error { os.Exit(3); return nil })
	add("hang", func(c *kernelapi.Call) error { out(c)[0] = 1; time.Sleep(time.Hour); return nil })
	add("slow", func(c *kernelapi.Call) error {
		out(c)[0] = 1
		c.Parallel(1<<20, 1, func(int, int) { time.Sleep(time.Millisecond) })
		return nil
	})
	add("pack", func(c *kernelapi.Call) error {
		out(c)[0], _ = kernelapi.Packed(c, c.In[0], "form", func() float32 { return float32(packs.Add(1)) })
		return nil
	})
	add("late", func(c *kernelapi.Call) error {
		out(c)[0] = 1
		time.Sleep(200 * time.Millisecond)
		kernelapi.Packed(c, kernelapi.Tensor{Constant: lateConstant}, "form", func() float32 { return -1 })
		return nil
	})
	packSized := func(c *kernelapi.Call) {
		form, _ := kernelapi.Packed(c, c.In[0], "sized", func() sizedForm { return sizedForm(packs.Add(1)) })
		out(c)[0] = float32(form)
	}
	add("sized", func(c *kernelapi.Call) error { packSized(c); return nil })
	add("sized_slow", func(c *kernelapi.Call) error {
		packSized(c)
		c.Parallel(1<<20, 1, func(int, int) { time.Sleep(time.Millisecond) })
		return nil
	})
	add("crowd", func(c *kernelapi.Call) error {
		out(c)[0] = float32(crowd.Add(1))
		time.Sleep(2 * time.Millisecond)
		crowd.Add(-1)
		return nil
	})
	add("cores", func(c *kernelapi.Call) error { out(c)[0] = float32(allowedCores()); return nil })
	add("withdrawn", func(*kernelapi.Call) error { return nil })
	add("matmul", func(*kernelapi.Call) error { return nil }).MinWork = 512
	report := func(c *kernelapi.Call) error { return errors.New(fmt.Sprint(c.Attrs)) }
	add("scale", report)
	add("undefined", report)
	add("count", func(c *kernelapi.Call) error { out(c)[0] = float32(len(c.Attrs.Ints("list"))); return nil })

	// The last dim of the output counts the calls of Infer.
	d.Ops = []kernelapi.CustomOp{{Op: meta.Op{
		Name: "stack", Inputs: []meta.Input{{Name: "x"}}, Outputs: []meta.Output{{Name: "out"}},
		Attrs: []meta.Attr{meta.Optional("times", int64(-2), "how many")},
		Work:  func(*meta.Call) int { return 77 },
		Infer: func(c *meta.Call) error {
			times := c.Attrs.Int("times")
			if times == 0 {
				return meta.Invalidf("times", "got 0; want any other number")
			}
			times = max(times, -times)
			c.Attrs.Set("times", attr.Of(int64(times)))
			c.Out[0].Set(c.In[0].DType, attr.NCHW, times, c.In[0].Len(), int(infers.Add(1)))
			return nil
		},
	}}}
	return d
}

// allowedCores counts the cores that a thread started by this one would get, or gives 0 if the system does not say.
func allowedCores() (n int) {
	status, _ := os.ReadFile("/proc/thread-self/status")
	_, mask, _ := strings.Cut(string(status), "Cpus_allowed:")
	mask, _, _ = strings.Cut(mask, "\n")
	for _, digit := range mask {
		n += bits.OnesCount(uint(max(strings.IndexRune("0123456789abcdef", digit), 0)))
	}
	return n
}

// A rig is a host with one plugin.
type rig struct {
	*transport.Client
	t              testing.TB
	process        *launch.Process
	arena          *shm.Region
	used, prepared int
}

func levels() []transport.Level {
	all := []transport.Level{transport.Inline, transport.Shared, transport.Mailbox}
	return all[:map[string]int{"linux": 3, "darwin": 2, "windows": 1}[runtime.GOOS]]
}

func atEachLevel(t *testing.T, config transport.Config, test func(*testing.T, *rig)) {
	for _, level := range levels() {
		t.Run(level.String(), func(t *testing.T) {
			config.Level = level
			test(t, start(t, config))
		})
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (r *rig) kernel(op string) engine.Kernel {
	return r.Description().Kernels[r.step(op, kernelapi.Tensor{}).Kernel]
}

// launchPlugin gives the plugin every file but those that are withheld.
func launchPlugin(t testing.TB, config transport.Config, withheld ...string) *rig {
	t.Helper()
	const arenaSize = 256 << 20
	arena, err := shm.Create(arenaSize)
	check(t, err)
	t.Cleanup(func() { check(t, arena.Close()) })
	config.Arena = arena
	client, err := transport.New(config)
	check(t, err)
	t.Cleanup(func() { check(t, client.Close()) })
	files := client.Files()
	for _, name := range withheld {
		delete(files, name)
	}
	self, err := os.Executable()
	check(t, err)
	process, err := launch.Start(t.Context(), launch.Spec{
		Path: self, Files: files, Launcher: strings.Fields(os.Getenv("OPKIT_LAUNCHER")), Env: []string{"GORACE=atexit_sleep_ms=0"},
	})
	check(t, err)
	t.Cleanup(func() {
		process.Kill()
		process.Stop()
		if output := process.Exit().Stderr; strings.Contains(output, "race") {
			t.Error(output)
		}
	})
	return &rig{Client: client, t: t, process: process, arena: arena}
}

func start(t testing.TB, config transport.Config, withheld ...string) *rig {
	t.Helper()
	r := launchPlugin(t, config, withheld...)
	check(t, r.Connect(t.Context(), r.process))
	check(t, r.Start(t.Context()))
	return r
}

// tensor makes a vector in the arena, whose element i is i*step.
func (r *rig) tensor(n int, step float32) kernelapi.Tensor {
	for ; r.prepared < r.used+4*n; r.prepared += shm.HugePage {
		check(r.t, r.arena.Prepare(r.prepared, shm.HugePage))
	}
	values := attr.Elements[float32](r.arena.Bytes()[r.used:][:4*n])
	r.used += (4*n + 127) &^ 127
	for i := range values {
		values[i] = float32(i) * step
	}
	return kernelapi.NewTensor(values, n)
}

func (r *rig) step(op string, out kernelapi.Tensor, in ...kernelapi.Tensor) engine.Step {
	kernel := slices.IndexFunc(r.Description().Kernels, func(k engine.Kernel) bool { return k.Op == op })
	return engine.Step{Kernel: kernel, Call: kernelapi.Call{Op: op, In: in, Out: []kernelapi.Tensor{out}}}
}

func request(steps ...engine.Step) *engine.Request {
	return &engine.Request{Steps: steps, Work: steps[0].Call.Out[0].Len()}
}

// add makes a request whose output's element i will be 3*i.
func (r *rig) add(n int) *engine.Request {
	return request(r.step("add", r.tensor(n, 0), r.tensor(n, 1), r.tensor(n, 2)))
}

// alone makes a request of one step, with an output of one element.
func (r *rig) alone(op string) *engine.Request { return request(r.step(op, r.tensor(1, 0))) }

func output(r *engine.Request) []float32 {
	return kernelapi.Values[float32](r.Steps[len(r.Steps)-1].Call.Out[0])
}

func wantRamp(t testing.TB, values []float32, step float32) {
	t.Helper()
	for i, v := range values {
		if want := float32(i) * step; v != want {
			t.Errorf("element %d of %d is %v; want %v", i, len(values), v, want)
			return
		}
	}
}

func errorAs[E error](t testing.TB, err error) E {
	t.Helper()
	e, ok := errors.AsType[E](err)
	if !ok {
		t.Fatalf("got the error %v; want a %T", err, e)
	}
	return e
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until " + what)
		}
	}
}

func (r *rig) dead() bool {
	select {
	case <-r.process.Exited():
		return true
	default:
		return false
	}
}
