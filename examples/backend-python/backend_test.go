//go:build unix

// These tests run Python backends as real processes, under a real host.
package backendpython_test

import (
	"bufio"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
)

const (
	example  = "./opkit-backend-numpy"
	awkward  = "testdata/opkit-backend-awkward"
	patience = time.Minute
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// needPython lets plugins import this checkout's module.
func needPython(t *testing.T) {
	t.Helper()
	out, err := exec.Command("python3", "-c", "import grpc, grpc_health, ml_dtypes, numpy").CombinedOutput()
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatalf("%v\n%s", err, out)
	} else if err != nil {
		t.Skipf("it needs python3 with the packages in .ci/requirements.txt: %v\n%s", err, out)
	}
	t.Setenv("PYTHONPATH", must(filepath.Abs("../../python")))
}

// open starts a host that watches the folder that it returns.
func open(t *testing.T, options ...opkit.Option) (rt *opkit.Runtime, folder string) {
	t.Helper()
	needPython(t)
	folder = t.TempDir()
	rt = must(opkit.Open(t.Context(), append(options, opkit.WithBackendFolders(folder),
		opkit.WithPluginEnv("OPKIT_TEST_FOLDER="+folder), opkit.WithStartTimeout(patience), opkit.WithFreezeTimeout(patience))...))
	t.Cleanup(func() { _ = rt.Close() })
	return rt, folder
}

func write(t *testing.T, path string, content []byte) {
	t.Helper()
	if err := os.WriteFile(path, content, 0o755); err != nil {
		t.Fatal(err)
	}
}

func await(t *testing.T, rt *opkit.Runtime, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s; the backends are %+v", what, rt.Backends())
		}
	}
}

func best(rt *opkit.Runtime) opkit.BackendInfo { return rt.Backends()[0] }

func wantValues(t *testing.T, got *opkit.Tensor, want ...float32) {
	t.Helper()
	if values := must(opkit.Values[float32](got)); !slices.Equal(values, want) {
		t.Errorf("got %v; want %v", values, want)
	}
}

func TestExamplePassesOpsctlTest(t *testing.T) {
	needPython(t)
	opsctl := filepath.Join(t.TempDir(), "opsctl")
	if out, err := exec.Command("go", "build", "-C", "../..", "-o", opsctl, "./cmd/opsctl").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for _, level := range []string{"shared", "inline"} {
		t.Run(level, func(t *testing.T) {
			t.Parallel()
			test := exec.Command(opsctl, "test", "--backend", example)
			test.Env = append(os.Environ(), "OPKIT_BACKEND_PATH=", "OPKIT_TRANSPORT="+level)
			if out, err := test.CombinedOutput(); err != nil || !strings.Contains(string(out), "6 kernels passed, 0 failed, 0 skipped") {
				t.Errorf("%v\n%s", err, out)
			}
		})
	}
}

func TestExampleHotLoads(t *testing.T) {
	rt, folder := open(t)
	ctx, x := t.Context(), must(opkit.FromSlice(rt, []float32{1, 2, 6, 7}, 4))
	write(t, filepath.Join(folder, example), must(os.ReadFile(example)))
	await(t, rt, "the new file to serve", func() bool { return best(rt).Name == "numpy" && best(rt).State == opkit.StateReady })
	if level := best(rt).Transport; level != "shared" {
		t.Errorf("the level is %s; want shared", level)
	}

	var why opkit.Explanation
	wantValues(t, must(rt.Add(ctx, x, x, opkit.Report(&why))), 2, 4, 12, 14)
	if why.Backend != "numpy" {
		t.Errorf("add ran on %s; want numpy", why.Backend)
	}
	wantValues(t, must(rt.MatMul(ctx, x, x, opkit.Report(&why))), 90)
	if why.Backend != "builtin" {
		t.Errorf("a product of vectors ran on %s; want numpy to decline it", why.Backend)
	}
	_, err := rt.Run(ctx, "moving_average", opkit.Input("x", x), opkit.Attr("window", 0))
	if e, ok := errors.AsType[*meta.ArgError](err); !ok || e.Arg != "window" {
		t.Errorf("got %v; want window to be refused", err)
	}

	// A Program infers with an unknown dim, probes, and sends several steps at once.
	b := rt.NewBuilder()
	in := b.Input("x", attr.Float32, meta.Unknown)
	averages := b.Call(t.Context(), "moving_average", []opkit.Value{b.Add(in, in)}, opkit.Attr("window", 3))[0]
	program := must(b.Build(ctx, averages, b.MatMul(averages, averages)))
	defer program.Close()
	outputs := must(program.Run(ctx, opkit.Input("x", x)))
	wantValues(t, outputs[0], 6, 10)
	wantValues(t, outputs[1], 136)
}

func TestKilledMidCall(t *testing.T) {
	rt, folder := open(t, opkit.WithoutQuickCheck())
	pid := must(rt.Load(t.Context(), awkward)).Pid
	x, result := must(opkit.FromSlice(rt, []float32{-1, 5}, 2)), make(chan error, 1)
	var y *opkit.Tensor
	go func() {
		var err error
		y, err = rt.Relu(t.Context(), x)
		result <- err
	}()
	await(t, rt, "the kernel to start", func() bool { _, err := os.Stat(filepath.Join(folder, "entered")); return err == nil })
	if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	write(t, filepath.Join(folder, "released"), nil)
	if err := <-result; err != nil {
		t.Fatalf("the call was lost: %v", err)
	}
	wantValues(t, y, 0, 5)
	await(t, rt, "a restart", func() bool { return best(rt).Restarts == 1 && best(rt).State == opkit.StateReady })
	wantValues(t, must(rt.Relu(t.Context(), x, opkit.Pin("awkward"))), 0, 5)
}

func TestAwkwardKernels(t *testing.T) {
	for _, level := range []string{"shared", "inline"} {
		t.Run(level, func(t *testing.T) {
			rt, _ := open(t, opkit.WithoutQuickCheck(), opkit.WithTransport(level))
			ctx, pid := t.Context(), must(rt.Load(t.Context(), awkward)).Pid
			x := must(opkit.FromSlice(rt, []float32{1, 2}, 2))
			for how, want := range map[string]string{
				"raise": `ValueError: bad \udcff`, "exit": "SystemExit: 3", "refuse": "the data is bad",
				"return": "out[...] = result", "overwrite": "read-only", "infer": "KeyError: 'in the definition'",
			} {
				_, err := rt.Run(ctx, "misbehave", opkit.Input("x", x), opkit.Attr("how", how))
				if err == nil || !strings.Contains(err.Error(), want) {
					t.Errorf("%s: got %v; want %q", how, err, want)
				}
				e, fromKernel := errors.AsType[*opkit.KernelError](err)
				if bug := fromKernel && e.Panicked && strings.Contains(e.Stack, "Traceback"); bug != (how != "refuse" && how != "infer") {
					t.Errorf("%s: got %#v, which misjudges whether the kernel has a bug", how, err)
				}
			}
			wantValues(t, must(rt.Run(ctx, "misbehave", opkit.Input("x", x), opkit.Attr("how", "print")))[0], 1, 2)
			wantValues(t, must(rt.FullLike(ctx, x, 0.5, opkit.Pin("awkward"))), 0.5, 0.5)
			shifted := must(rt.Run(ctx, "shift_each", opkit.Input("xs", x), opkit.Input("xs", x), opkit.Attr("by", []float64{10, 20})))
			wantValues(t, shifted[0], 11, 12)
			wantValues(t, shifted[1], 21, 22)
			if now := best(rt); now.Pid != pid {
				t.Errorf("the process did not survive: %+v", now)
			}
		})
	}
}

func TestAttach(t *testing.T) {
	rt, _ := open(t)
	plugin := exec.Command(example, "--debug")
	stdout := must(plugin.StdoutPipe())
	if err := plugin.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() {
		if err := errors.Join(plugin.Process.Signal(syscall.SIGTERM), plugin.Wait()); err != nil {
			t.Errorf("stopping the plugin: %v", err)
		}
	}()
	must(rt.Attach(t.Context(), strings.TrimSpace(must(bufio.NewReader(stdout).ReadString('\n')))))
	x := must(opkit.FromSlice(rt, []float32{1, 2}, 2))
	wantValues(t, must(rt.Add(t.Context(), x, x, opkit.Pin("numpy"))), 2, 4)
}
