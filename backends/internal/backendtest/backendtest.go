// Package backendtest tests the bundled backends by calling their kernels directly.
package backendtest

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/generic"
	"github.com/opkit/opkit/internal/check/cases"
	"github.com/opkit/opkit/internal/check/conform"
	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/kernel/guard"
	"github.com/opkit/opkit/internal/standard"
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
	check(t, backend, func(k kernelapi.Kernel) bool { return len(ops) == 0 || slices.Contains(ops, k.Op) }, cases.For)
}

// CheckLines is Check for cases written as in package cases, such as
// "N={0..300} x=[$N] y=[$N]", on all of backend's kernels for op that they suit.
func CheckLines(t *testing.T, backend kernelapi.Backend, op string, lines ...string) {
	t.Helper()
	of := func(op *meta.Op, dtype attr.DataType, layout attr.Layout) []*cases.Case {
		return cases.Of(op, dtype, layout, lines...)
	}
	defined := definition(t, op)
	check(t, backend, func(k kernelapi.Kernel) bool { return k.Op == op && len(of(defined, k.DType, k.Layout)) > 0 }, of)
}

func check(t *testing.T, backend kernelapi.Backend, wanted func(kernelapi.Kernel) bool, casesOf func(*meta.Op, attr.DataType, attr.Layout) []*cases.Case) {
	t.Helper()
	kernels, reference := backend.Describe().Kernels, generic.New().Describe().Kernels
	if !slices.ContainsFunc(kernels, wanted) {
		t.Fatal("there are no kernels to check")
	}
	choose := func(op *meta.Op, k *engine.Kernel) ([]*cases.Case, error) { //nolint:unparam // the type of Choose
		return slices.DeleteFunc(casesOf(op, k.DType, k.Layout), func(c *cases.Case) bool { return testing.Short() && c.Work > shortWork }), nil
	}
	for _, k := range kernels {
		if !wanted(k) {
			continue
		}
		t.Run(k.Op+"/"+k.DType.String(), func(t *testing.T) {
			t.Parallel()
			alone, err := conform.Link(kernelapi.Description{Name: "bundled", Kernels: []kernelapi.Kernel{k}})
			if err != nil {
				t.Fatal(err)
			}
			defer alone.Close()
			checker := conform.Checker{Backend: alone, Reference: reference, Seed: 1, Timeout: 5 * time.Minute, Bundled: true, Choose: choose}
			switch outcome, err := checker.Kernel(t.Context(), 0); {
			case err != nil:
				t.Fatal(err)
			case outcome.Failure != nil:
				t.Fatal(outcome.Failure)
			case outcome.Skipped != "" && testing.Short():
				t.Skip(outcome.Skipped)
			case outcome.Skipped != "":
				t.Fatal(outcome.Skipped)
			}
		})
	}
}

func definition(t testing.TB, name string) *meta.Op {
	t.Helper()
	op := standard.Ops()[name]
	if op == nil {
		t.Fatalf("there is no op %q", name)
	}
	return op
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
func Threads(n int) kernelapi.Env { return &guard.Env{Count: n} }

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
		return Prepared{}, err
	}
	return Prepared{c.Allocate(), kernel}, nil
}
