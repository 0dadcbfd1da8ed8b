package released

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/generic"
	"github.com/opkit/opkit/internal/check/cases"
	"github.com/opkit/opkit/internal/check/compare"
	"github.com/opkit/opkit/internal/check/onnxtext"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/onnx"
)

func open(t *testing.T, folder string, more ...opkit.Option) *opkit.Runtime {
	t.Helper()
	rt, err := opkit.Open(t.Context(), append(more, opkit.WithBackendFolders(folder), opkit.WithStartTimeout(time.Minute), opkit.WithFreezeTimeout(time.Minute))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { rt.Close() })
	return rt
}

var reference = generic.New().Describe().Kernels

// try runs a filled case on a backend, or on any, and compares the result with today's generic kernel.
func try(t *testing.T, rt *opkit.Runtime, c *cases.Case, pin string) error {
	args := []opkit.Arg{opkit.Attrs(c.Given), opkit.Pin(pin)}
	for i, in := range c.In {
		if in.Present() {
			x := must(rt.NewTensor(in.Tensor, func(data []byte) error { copy(data, in.Data); return nil }))
			defer x.Release()
			args = append(args, opkit.Input(c.Op.InputAt(i).Name, x))
		}
	}
	outputs, err := rt.Run(t.Context(), c.Op.Name, args...)
	if err != nil {
		return err
	}
	got := make([]kernelapi.Tensor, len(outputs))
	for i, out := range outputs {
		must(0, out.ReadBytes(func(data []byte) { got[i] = kernelapi.Tensor{Tensor: out.Meta(), Data: slices.Clone(data)} }))
		out.Release()
	}
	return must(compare.Expect(c, reference, true)).Check(got)
}

func TestReleasedPluginsServeTheNewHost(t *testing.T) {
	needRelease(t)
	rt, tried, extended := open(t, then.bin), map[string]int{}, 0
	for _, key := range rt.Kernels() {
		if key.Backend == "builtin" {
			continue
		}
		op := must(rt.Op(key.Op))
		// The later cases also hold kernels to faults that have been fixed since.
		if c := cases.Quick(op, key.DType, key.Layout); c != nil {
			if err := try(t, rt, c, key.Backend); err == nil {
				tried[key.Backend]++
			} else if declined := errors.Is(err, opkit.ErrNotFound) && key.Backend == vector; !declined {
				t.Errorf("%s %s on %s: %v", op.Name, c.Text, key.Backend, err)
			}
		}
		for _, c := range newForms(op, key.DType, key.Layout) {
			extended++
			if err := try(t, rt, c, key.Backend); !errors.Is(err, opkit.ErrNotFound) {
				t.Errorf("%s %s went to %s, which does not know %v: %v", op.Name, c.Text, key.Backend, c.Extensions, err)
			} else if err := try(t, rt, c, ""); err != nil {
				t.Errorf("%s %s: %v", op.Name, c.Text, err)
			}
		}
	}
	if t.Logf("ran %v, and kept %d new forms away", tried, extended); tried["generic"] == 0 || tried[vector] == 0 || extended == 0 {
		t.Errorf("the backends are %+v", rt.Backends())
	}
}

// newForms returns the small cases that use an extension, filled.
func newForms(op *meta.Op, dtype attr.DataType, layout attr.Layout) (found []*cases.Case) {
	if len(op.Extensions) == 0 {
		return nil
	}
	for _, c := range cases.For(op, dtype, layout) {
		if len(c.Extensions) > 0 && !c.Fails && c.Work <= 1<<14 {
			found = append(found, c.Fill(1))
		}
	}
	return found
}

// Shapes and mixes of dtypes stand in no definition, so only the released InferMeta can say which are new.
func TestWhatTheReleaseRefusedIsAnExtension(t *testing.T) {
	needRelease(t)
	must(0, os.CopyFS(filepath.Join(then.tree, "accepts"), os.DirFS("testdata/accepts")))
	program := filepath.Join(t.TempDir(), "accepts")
	if err := then.build(program, "./accepts"); err != nil {
		t.Fatal(err)
	}
	var lines strings.Builder
	for _, op := range slices.DeleteFunc(meta.Ops(), func(op *meta.Op) bool { return op.Since > 0 }) {
		for _, dtype := range op.DTypes.List() {
			for _, c := range cases.For(op, dtype, attr.AnyLayout) {
				if len(c.Extensions) == 0 {
					fmt.Fprintln(&lines, op.Name, dtype, withoutUnusedArguments(c))
				}
			}
		}
	}
	command := exec.Command(program)
	command.Stdin = strings.NewReader(lines.String() + "relu float32 x=[1] unheard_of=1\n")
	refused, err := outputOf(command)
	if err != nil || strings.Count(refused, "\n") != 1 || !strings.Contains(refused, "unheard_of") {
		t.Errorf("want only the last line refused, for unheard_of; got %v\n%s", err, refused)
	}
}

// withoutUnusedArguments is for a case that uses no extension, but may spell out a new attribute's default.
func withoutUnusedArguments(c *cases.Case) string {
	return strings.Join(slices.DeleteFunc(strings.Fields(c.Text), func(word string) bool {
		name, _, _ := strings.Cut(word, "=")
		return slices.ContainsFunc(c.Op.Extensions, func(e meta.Extension) bool { return slices.Contains(e.Arguments, name) })
	}), " ")
}

// The tutorial's leaky_relu has a slope of 0.01, and the standard one a negative_slope.
func TestTutorialKeepsItsLeakyRelu(t *testing.T) {
	needRelease(t)
	for name, v := range map[string]version{"as released": then, "rebuilt": now} {
		t.Run(name, func(t *testing.T) {
			folder := v.tutorial(t)
			rt, ctx := open(t, folder), t.Context()
			x := must(opkit.FromSlice(rt, []float32{-4, 2}))
			want := func(how string, got *opkit.Tensor, first float32) {
				t.Helper()
				if !slices.Equal(must(opkit.Values[float32](got)), []float32{first, 2}) {
					t.Errorf("%s gives %v; want [%v 2]", how, got, first)
				}
			}
			var why opkit.Explanation
			want("the name", must(rt.Run(ctx, "leaky_relu", opkit.Input("x", x), opkit.Attr("slope", 0.25), opkit.Report(&why)))[0], -1)
			if why.Backend != "mine" {
				t.Errorf("the call by name ran on %s", why.Backend)
			}
			want("the typed method", must(rt.LeakyRelu(ctx, x, 0.5)), -2)

			b := rt.NewBuilder()
			in := b.Input("x", attr.Float32, 2)
			p := must(b.Build(ctx, b.Call(ctx, "leaky_relu", []opkit.Value{in}, opkit.Attr("slope", 0.25))[0], b.LeakyRelu(in, 0.5)))
			outputs := must(p.Run(ctx, opkit.Input("x", x)))
			want("the name in a Program", outputs[0], -1)
			want("the typed method in a Program", outputs[1], -2)

			p = must(onnx.LoadBytes(ctx, rt, onnxtext.Model("opset 16\ninput x float32[2]\ny = LeakyRelu x alpha=0.75\noutput y")))
			want("an imported model", must(p.Run(ctx, opkit.Input("x", x)))[0], -3)

			for _, host := range []version{then, now} {
				host.opsctl(t, folder, `"values":[-1,2]`, "run leaky_relu x=[-4,2] slope=0.25 --backend mine --json")
				host.opsctl(t, folder, "2 kernels passed, 0 failed, 0 skipped", "test --backend mine")
			}
		})
	}
}

// opsctl runs v's with the plugins of the folders, and wants it to succeed and print some text.
func (v version) opsctl(t *testing.T, folders, want, line string) string {
	t.Helper()
	command := exec.Command(filepath.Join(v.bin, "opsctl"), strings.Fields(line)...)
	command.Env = append(os.Environ(), "OPKIT_BACKEND_PATH="+folders)
	out, err := outputOf(command)
	if err != nil || !strings.Contains(out, want) {
		t.Errorf("%v: want %s; got %v\n%s", command, want, err, out)
	}
	return out
}

func TestNewPluginsServeTheReleasedHost(t *testing.T) {
	needRelease(t)
	served := then.opsctl(t, now.bin, vector, "list --json")
	for key := range strings.SplitSeq(strings.Trim(then.opsctl(t, then.bin, vector, "list --json"), "[{}]\n"), "},{") {
		if !strings.Contains(served, key) {
			t.Errorf("the released host no longer sees the kernel %s", key)
		}
	}
	for _, transport := range []string{"inline", "shared", "mailbox"} {
		t.Setenv("OPKIT_TRANSPORT", transport)
		for _, backend := range []string{"generic", vector} {
			then.opsctl(t, now.bin, `"values":[[19,22],[43,50]]`, "run matmul x=[[1,2],[3,4]] y=[[5,6],[7,8]] --json --backend "+backend)
		}
	}
	// These ops have grown since, or lie at the end of the table.
	then.opsctl(t, now.bin, " 0 failed", "test --op max --op pool2d --op attention --op zeros_like --backend "+vector)

	// The new plugins have a standard leaky_relu, which that host must not take for the tutorial's.
	folders := now.bin + string(os.PathListSeparator) + then.tutorial(t)
	if keys := then.opsctl(t, folders, `"mine"`, "list leaky_relu --json"); strings.Count(keys, `"backend"`) != 1 {
		t.Errorf("the kernels of leaky_relu are %s", keys)
	}
}
