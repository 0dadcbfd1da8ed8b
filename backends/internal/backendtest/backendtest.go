// Package backendtest tests the bundled backends by calling their kernels directly.
package backendtest

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/generic"
	"github.com/opkit/opkit/internal/cases"
	"github.com/opkit/opkit/internal/compare"
	"github.com/opkit/opkit/internal/conform"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// shortWork is the largest case that runs under -short.
const shortWork = 1 << 16

// Check runs every kernel of backend, or those of the named ops, on its cases:
// against generic, on guard pages, in place and with several thread counts.
// Each kernel is a subtest, such as add/float32.
func Check(t *testing.T, backend kernelapi.Backend, ops ...string) {
	t.Helper()
	reference := generic.New().Describe().Kernels
	kernels := backend.Describe().Kernels
	if len(ops) > 0 {
		kernels = slices.DeleteFunc(slices.Clone(kernels), func(k kernelapi.Kernel) bool { return !slices.Contains(ops, k.Op) })
	}
	if len(kernels) == 0 {
		t.Fatal("there are no kernels to check")
	}
	for _, k := range kernels {
		t.Run(k.Op+"/"+k.DType.String(), func(t *testing.T) {
			t.Parallel()
			checkKernel(t, k, reference, cases.For(definition(t, k.Op), k.DType, k.Layout))
		})
	}
}

// CheckLines is Check for cases written as in package cases, such as
// "N={0..300} x=[$N] y=[$N]", on all of backend's kernels for op.
func CheckLines(t *testing.T, backend kernelapi.Backend, op string, lines ...string) {
	t.Helper()
	reference, found := generic.New().Describe().Kernels, false
	for _, k := range backend.Describe().Kernels {
		if k.Op != op {
			continue
		}
		if all := cases.Of(definition(t, op), k.DType, k.Layout, lines...); len(all) > 0 {
			found = true
			t.Run(op+"/"+k.DType.String(), func(t *testing.T) { checkKernel(t, k, reference, all) })
		}
	}
	if !found {
		t.Fatalf("no %s kernel suits %q", op, lines)
	}
}

func checkKernel(t *testing.T, k kernelapi.Kernel, reference []kernelapi.Kernel, all []*cases.Case) {
	target := &conform.Direct{Kernels: []kernelapi.Kernel{k}}
	defer target.Close()
	ran := 0
	for _, c := range all {
		if testing.Short() && c.Work > shortWork && ran > 0 {
			break
		}
		if _, err := c.Kernel(target.Kernels); err != nil {
			continue
		}
		c = c.Fill(1)
		if err := conform.Check(target, c, func() (*compare.Expected, error) { return compare.Expect(c, reference, true) }); err != nil {
			t.Fatalf("%s %s\n%v", k.Op, c.Text, err)
		}
		ran++
	}
	if ran == 0 {
		t.Fatalf("the kernel ran none of its %d cases; add some to internal/cases", len(all))
	}
}

func definition(t testing.TB, name string) *meta.Op {
	t.Helper()
	for _, op := range meta.Ops() {
		if op.Name == name {
			return op
		}
	}
	t.Fatalf("there is no op %q", name)
	return nil
}

// Attrs are attributes as ordinary Go values, or as text.
type Attrs map[string]any

// Prepared is a call that can be run again and again, as in a benchmark. It has
// one thread unless its Env is set.
type Prepared struct {
	*kernelapi.Call
	Kernel *kernelapi.Kernel
}

// Run runs the kernel.
func (p Prepared) Run() error { return p.Kernel.Run(p.Call) }

// Threads returns an Env with n threads, and a cache for packed constants.
func Threads(n int) kernelapi.Env { return &conform.Env{Count: n} }

// Run runs op once, and returns its outputs. The zero Tensor is an absent input.
func Run(t testing.TB, backend kernelapi.Backend, op string, attrs Attrs, in ...kernelapi.Tensor) []kernelapi.Tensor {
	t.Helper()
	out, err := Try(t, backend, op, attrs, in...)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

// Try is Run for a call that InferMeta or the kernel may refuse.
func Try(t testing.TB, backend kernelapi.Backend, op string, attrs Attrs, in ...kernelapi.Tensor) ([]kernelapi.Tensor, error) {
	t.Helper()
	given := attr.Map{}
	for name, value := range attrs {
		var err error
		if given[name], err = attr.FromAny(value); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	c, err := cases.New(definition(t, op), in, given)
	if err != nil {
		return nil, err
	}
	p, err := prepare(backend, c)
	if err != nil {
		return nil, err
	}
	return p.Out, p.Run()
}

// Prepare sets up a call from a line of package cases, such as
// "x=[128,384] y=[384]", with seeded inputs. They may be changed before it runs.
func Prepare(t testing.TB, backend kernelapi.Backend, op string, dtype attr.DataType, line string) Prepared {
	t.Helper()
	c, err := cases.Parse(definition(t, op), dtype, line)
	if err != nil {
		t.Fatal(err)
	}
	p, err := prepare(backend, c.Fill(1))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func prepare(backend kernelapi.Backend, c *cases.Case) (Prepared, error) {
	kernel, err := c.Kernel(backend.Describe().Kernels)
	if err != nil {
		return Prepared{}, errors.Join(conform.ErrDeclined, err)
	}
	return Prepared{c.Allocate(), kernel}, nil
}
