// Package kerneltest is the conformance kit: it checks every kernel that a
// backend declares. A backend's test is one line,
//
//	func TestConformance(t *testing.T) { kerneltest.Check(t, backend()) }
//
// and opsctl test runs the same checks on a plugin file.
//
// Each kernel runs on seeded cases, with no other backend to fall back on. An
// exact op must match the generic backend bit for bit. An op with an error bound
// must be within that bound of generic's result in float64. A kernel of reduced
// precision has the wider bound that kernelapi.Kernel states. The kernels of a
// custom op run on the op's own cases.
//
// Every case is run with several thread counts, on misaligned data, in place if the
// op allows that, and next to guard pages, which catch accesses out of bounds.
// A kernelapi.Compiler is also checked on random graphs. The Result of that check
// has the Op "(batches)".
package kerneltest

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/generic"
	"github.com/opkit/opkit/internal/check/cases"
	"github.com/opkit/opkit/internal/check/conform"
	"github.com/opkit/opkit/internal/check/conform/process"
	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// DefaultTimeout is how long one run of a case may take, unless Options say otherwise.
const DefaultTimeout = 20 * time.Second

// ErrUnsupported matches, with errors.Is, the error of a run on a CPU that lacks a feature that the backend needs.
var ErrUnsupported = conform.ErrUnsupported

// Options choose what to run. The zero Options run everything.
type Options struct {
	Ops  []string // the ops whose kernels to check; none means all
	Seed uint64   // for the random values of the inputs
	// Case, if set, is run instead of the kit's own cases. It is written as in Failure.Case, and
	// Ops must then name exactly one op. Only the kernels that can take the case are checked.
	Case string
	// Cases are further cases, each like Case.
	Cases []string
	// Calls, unless nil, is the text of a file that a host has recorded with opkit.WithRecording. Its calls are run
	// instead of the kit's own cases, and so are the parts of its fused calls. Only the kernels that can take one of
	// them are checked, and it is an error if there are none. A custom op has no reference, so it keeps its own cases.
	Calls   []byte
	Timeout time.Duration // the time after which one run of a case counts as a hang
	// Progress, if set, is called with each kernel's result as soon as that is known.
	Progress func(result Result, done, total int)
}

// Run checks a backend in this process. A panic or a hang counts as a failure of
// that kernel. A kernel that ends its process ends this one: RunFile survives that.
//
// Failed checks are in the Report. An error means that the kit could not run,
// or not to the end; the Report then holds the results so far.
func Run(ctx context.Context, backend kernelapi.Backend, options Options) (*Report, error) {
	linked, err := conform.Link(backend)
	if err != nil {
		return &Report{}, err
	}
	defer linked.Close()
	return run(ctx, linked, "", options)
}

// RunFile is Run for a plugin program, in any language. It starts the plugin,
// and starts it again after each crash or hang. The path may also be the
// address of a plugin that was started with --debug.
func RunFile(ctx context.Context, path string, options Options) (*Report, error) {
	plugin, err := process.Open(path)
	if err != nil {
		return &Report{}, err
	}
	defer plugin.Close()
	return run(ctx, plugin, path, options)
}

// run checks backend, which opsctl finds at path or, with none, by its name.
func run(ctx context.Context, backend conform.Backend, path string, options Options) (*Report, error) {
	report := &Report{Seed: options.Seed, Results: []Result{}}
	if ctx == nil {
		return report, fmt.Errorf("%w: the context is nil", attr.ErrInvalid)
	}
	_, description, err := backend.Start(ctx)
	if err != nil {
		return report, err
	}
	report.Backend = description.Name
	if options.Case != "" {
		options.Cases = append([]string{options.Case}, options.Cases...)
	}
	chosen, err := options.kernels(description)
	if err != nil {
		return report, err
	}
	checker := conform.Checker{
		Backend: backend, Reference: generic.New().Describe().Kernels,
		Seed: options.Seed, Timeout: cmp.Or(options.Timeout, DefaultTimeout), Named: options.Cases, Choose: ownCases,
	}
	var calls recording
	if len(options.Cases) > 0 {
		checker.Choose = options.namedCases
	} else if options.Calls != nil {
		if calls, err = readRecording(options.Calls, description); err != nil {
			return report, err
		}
		checker.Choose = calls.casesOf
		chosen = slices.DeleteFunc(chosen, func(i int) bool { return !calls.reaches(&description.Kernels[i]) })
	}
	for done, index := range chosen {
		k, start := &description.Kernels[index], time.Now()
		outcome, err := checker.Kernel(ctx, index)
		if err != nil {
			return report, fmt.Errorf("checking %s on %v: %w", k.Op, k.DType, err)
		}
		if (len(options.Cases) > 0 || calls != nil) && outcome == (conform.Outcome{Skipped: conform.NoCases}) {
			continue
		}
		result := report.add(k, outcome, cmp.Or(path, description.Name), time.Since(start))
		if options.Progress != nil {
			options.Progress(result, done+1, len(chosen))
		}
	}
	if calls != nil && len(report.Results) == 0 {
		return report, calls.mismatch(description)
	}
	if description.Compiles && len(options.Cases) == 0 && calls == nil {
		err = report.checkBatches(ctx, &checker, description, chosen, cmp.Or(path, description.Name), options)
	}
	return report, err
}

func ownCases(op *meta.Op, k *engine.Kernel) ([]*cases.Case, error) {
	return append(cases.For(op, k.DType, k.Layout), cases.ModelSized(op, k.DType, k.Layout)...), nil
}

// kernels returns the indices of the kernels to check, by op.
func (o *Options) kernels(d *engine.Description) ([]int, error) {
	switch {
	case len(o.Cases) > 0 && o.Calls != nil:
		return nil, fmt.Errorf("%w: both cases and recorded calls are given; want one or the other", attr.ErrInvalid)
	case len(o.Cases) > 0 && len(o.Ops) != 1:
		return nil, fmt.Errorf("%w: a case belongs to one op, but %d are chosen", attr.ErrInvalid, len(o.Ops))
	case o.Timeout < 0:
		return nil, fmt.Errorf("%w: the timeout is %v; want a positive one", attr.ErrInvalid, o.Timeout)
	}
	var chosen []int
	var ops []string
	for i, k := range d.Kernels {
		if ops = append(ops, k.Op); len(o.Ops) == 0 || slices.Contains(o.Ops, k.Op) {
			chosen = append(chosen, i)
		}
	}
	slices.Sort(ops)
	for _, op := range o.Ops {
		if !slices.Contains(ops, op) {
			return nil, fmt.Errorf("%w: backend %s has no kernel for %q; it has %s", attr.ErrInvalid, d.Name, op, strings.Join(slices.Compact(ops), ", "))
		}
	}
	slices.SortStableFunc(chosen, func(a, b int) int { return strings.Compare(d.Kernels[a].Op, d.Kernels[b].Op) })
	return chosen, nil
}

func (o *Options) namedCases(op *meta.Op, k *engine.Kernel) (all []*cases.Case, err error) {
	for _, line := range o.Cases {
		found, err := namedCase(op, k, line)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

func namedCase(op *meta.Op, k *engine.Kernel, line string) ([]*cases.Case, error) {
	if c, err := cases.Parse(op, k.DType, line); err == nil {
		return slices.DeleteFunc([]*cases.Case{c}, func(c *cases.Case) bool { return !c.Reaches(k.DType, k.Layout) }), nil
	}
	// A case that only other dtypes can take is no mistake.
	var err error
	for _, dtype := range append(op.DTypes.List(), k.DType) {
		if _, err = cases.Parse(op, dtype, line); err == nil {
			return nil, nil
		}
	}
	return nil, err
}
