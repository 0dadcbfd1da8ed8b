// Package conform checks a backend's kernels: it runs each case in several
// ways, and names what went wrong. The conformance kit and the tests of the
// bundled backends share it.
package conform

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/opkit/opkit/internal/cases"
	"github.com/opkit/opkit/internal/compare"
	"github.com/opkit/opkit/internal/engine"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// MostThreads is the thread budget that a Backend needs, whatever the machine has.
const MostThreads = 8

// Backend is the backend under test, linked in or in a process of its own.
type Backend interface {
	// Start returns the running backend, starting it anew after Abandon.
	Start(ctx context.Context) (engine.Runner, *engine.Description, error)
	// Memory returns size bytes that its kernels can reach, valid until the next use.
	Memory(size int) ([]byte, error)
	// Abandon gives up on the running backend, which has crashed or is stuck.
	Abandon()
	Close() error
}

// Checker checks one kernel at a time.
type Checker struct {
	Backend   Backend
	Reference []kernelapi.Kernel
	Seed      uint64
	Timeout   time.Duration // of one run
	// Bundled holds exact ops to the reference's bits, even those with a bound.
	Bundled bool
	// Choose, if set, picks the cases of a kernel for a standard op.
	Choose func(op *meta.Op, k *engine.Kernel) ([]*cases.Case, error)
	// Named, if set, is the only case of a custom op to run.
	Named string

	described *engine.Description
	ops       map[string]*meta.Op
	constants uint64 // how many have been numbered
}

// Outcome is the result of checking one kernel.
type Outcome struct {
	Passed, Declined int      // cases
	Failure          *Failure // of the smallest case that fails
	Skipped          string   // why no case ran
}

// trial is a case, with the means to find its expected outputs.
type trial struct {
	*cases.Case
	expect func(filled *cases.Case) (*compare.Expected, error)
}

// Kernel checks the backend's index-th kernel, up to the first case that fails.
// An error means that checking cannot go on.
func (k *Checker) Kernel(ctx context.Context, index int) (outcome Outcome, err error) {
	runner, described, err := k.Backend.Start(ctx)
	if err != nil {
		return outcome, err
	}
	if described != k.described {
		k.described, k.ops = described, described.Definitions()
	}
	kernel := &described.Kernels[index]
	op := k.ops[kernel.Op]
	if op == nil {
		return Outcome{Skipped: "no cases: neither opkit nor the backend defines this op"}, nil
	}
	trials, err := k.trials(op, kernel)
	var lastRefusal error
	for i := 0; i < len(trials) && err == nil; i++ {
		s := session{Checker: k, runner: runner, kernel: index, c: trials[i].Fill(k.Seed)}
		switch err = s.check(ctx, trials[i].expect); {
		case err == nil:
			outcome.Passed++
		case errors.As(err, new(*engine.DeclinedError)):
			outcome.Declined++
			lastRefusal, err = err, nil
		}
	}
	if ctx.Err() != nil {
		return outcome, ctx.Err()
	}
	switch {
	case errors.As(err, &outcome.Failure):
		return outcome, nil
	case outcome.Passed > 0:
	case outcome.Declined > 0:
		outcome.Skipped = fmt.Sprintf("it took none of its %d cases; the last was %v", outcome.Declined, lastRefusal)
	default:
		outcome.Skipped = "no cases"
	}
	return outcome, err
}

func (k *Checker) trials(op *meta.Op, kernel *engine.Kernel) (trials []trial, err error) {
	if i := slices.IndexFunc(k.described.Ops, func(o kernelapi.CustomOp) bool { return o.Name == op.Name }); i >= 0 {
		return k.customTrials(&k.described.Ops[i], kernel)
	}
	var all []*cases.Case
	if k.Choose == nil {
		all = cases.For(op, kernel.DType, kernel.Layout)
	} else if all, err = k.Choose(op, kernel); err != nil {
		return nil, err
	}
	expect := func(c *cases.Case) (*compare.Expected, error) { return compare.Expect(c, k.Reference, k.Bundled) }
	for _, c := range all {
		if knowsAttrs(kernel, c) {
			trials = append(trials, trial{c, expect})
		}
	}
	return trials, nil
}

// knowsAttrs reports whether a host would offer the case to the kernel.
func knowsAttrs(kernel *engine.Kernel, c *cases.Case) bool {
	for _, a := range c.Op.Attrs {
		if given, ok := c.Given[a.Name]; ok && !kernel.Knows(a.Name) && !given.Equal(a.Default) {
			return false
		}
	}
	return true
}

func (k *Checker) customTrials(op *kernelapi.CustomOp, kernel *engine.Kernel) (trials []trial, err error) {
	for i := range op.Cases {
		given := &op.Cases[i]
		name := cmp.Or(given.Name, fmt.Sprint("#", i))
		if k.Named != "" && name != k.Named {
			continue
		}
		var c *cases.Case
		if err := engine.Protect("Infer", func() (err error) { c, err = cases.New(&op.Op, given.In, given.Attrs); return err }); err != nil {
			k.Backend.Abandon() // in case that has killed it
			return nil, &Failure{Fault: BadCase, Case: &cases.Case{Op: &op.Op, Text: name, In: given.In, Given: given.Attrs}, Err: err}
		}
		c.Text = name
		if !slices.EqualFunc(c.Out, given.Want, func(got meta.Tensor, want kernelapi.Tensor) bool {
			return got.DType == want.DType && slices.Equal(got.Dims, want.Dims)
		}) {
			return nil, &Failure{Fault: WrongShape, Case: c, Err: fmt.Errorf("the op's Infer gives %v; the case wants %v", c.Out, given.Want)}
		}
		if c.Reaches(kernel.DType, kernel.Layout) {
			trials = append(trials, trial{c, func(*cases.Case) (*compare.Expected, error) { return compare.Given(&op.Op, given), nil }})
		}
	}
	slices.SortStableFunc(trials, func(a, b trial) int { return cmp.Compare(a.Work, b.Work) })
	return trials, nil
}
