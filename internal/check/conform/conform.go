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

	"github.com/opkit/opkit/internal/check/cases"
	"github.com/opkit/opkit/internal/check/compare"
	"github.com/opkit/opkit/internal/kernel/engine"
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
	// ended is closed once the last call into it has returned. It returns
	// how the process ended, if there was one.
	Abandon(ended <-chan struct{}) string
	Close() error
}

// Checker checks one kernel at a time.
type Checker struct {
	Backend   Backend
	Reference []kernelapi.Kernel
	Seed      uint64
	Timeout   time.Duration // of one run
	// Bundled holds exact ops to the reference's bits, even those with a bound,
	// and every op to the same bits however it is run.
	Bundled bool
	// Choose, if set, picks the cases of a kernel for a standard op.
	Choose func(op *meta.Op, k *engine.Kernel) ([]*cases.Case, error)
	// Named, if set, has cases to replay: the only ones of a custom op to run, and
	// not to be shrunk.
	Named []string

	described *engine.Description
	ops       map[string]*meta.Op
	constants uint64 // how many have been numbered
}

// NoCases is the Skipped of a kernel that no case reaches.
const NoCases = "no cases"

// ErrUnsupported says that the CPU lacks a feature that a backend needs.
var ErrUnsupported = errors.New("cannot run on this CPU")

// Outcome is the result of checking one kernel.
type Outcome struct {
	Passed, Declined int      // cases
	Failure          *Failure // of the smallest case that fails
	Skipped          string   // why no case ran
	// Unchecked counts the recorded calls that have no expected outputs, and WhyUnchecked is about the last.
	Unchecked    int
	WhyUnchecked string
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
	if kernel.Withdrawn != "" {
		return Outcome{Skipped: "withdrawn: " + kernel.Withdrawn}, nil
	}
	op := k.ops[kernel.Op]
	// A backend that was built before an op became standard means the host program's op of that name.
	if op == nil || op.Since > 0 && !kernel.Standard {
		return Outcome{Skipped: undefined(kernel.Op)}, nil
	}
	trials, err := k.trials(ctx, op, kernel)
	var lastRefusal error
	for i := 0; i < len(trials) && err == nil; i++ {
		if err := trials[i].CheckSize(); err != nil && trials[i].Recorded {
			outcome.leaveUnchecked(err)
			continue
		}
		s := session{Checker: k, runner: runner, kernel: index, c: trials[i].Fill(k.Seed)}
		if kernel.Standard {
			s.c = compare.Narrow(kernel.Precision, s.c)
		}
		switch err = s.check(ctx, trials[i].expect); {
		case err == nil:
			outcome.Passed++
		case errors.As(err, new(*engine.DeclinedError)):
			outcome.Declined++
			lastRefusal, err = err, nil
		case s.drewBadValues(err, trials[i].expect):
			outcome.leaveUnchecked(fmt.Errorf("the op refuses the values that were drawn for %s", s.c.Text))
			err = nil
		case errors.As(err, &outcome.Failure) && len(k.Named) == 0:
			err = s.shrink(ctx, outcome.Failure, trials[i].expect)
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
	case outcome.Unchecked > 0:
		outcome.Skipped = "none of its calls could be checked: " + outcome.WhyUnchecked
	case !kernel.Standard && len(k.Named) == 0:
		outcome.Skipped = fmt.Sprintf("%s: none of the Cases of its op is for %v", NoCases, kernel.DType)
	default:
		outcome.Skipped = NoCases
	}
	return outcome, err
}

func (k *Checker) trials(ctx context.Context, op *meta.Op, kernel *engine.Kernel) (trials []trial, err error) {
	if i := slices.IndexFunc(k.described.Ops, func(o kernelapi.CustomOp) bool { return o.Name == op.Name }); i >= 0 {
		return k.customTrials(ctx, &k.described.Ops[i], kernel)
	}
	var all []*cases.Case
	if k.Choose == nil {
		all = cases.For(op, kernel.DType, kernel.Layout)
	} else if all, err = k.Choose(op, kernel); err != nil {
		return nil, err
	}
	expect := func(c *cases.Case) (*compare.Expected, error) {
		return compare.ExpectAt(kernel.Precision, c, k.Reference, k.Bundled)
	}
	for _, c := range all {
		if c.SuitsKernel(kernel) {
			trials = append(trials, trial{c, expect})
		}
	}
	return trials, nil
}

func (k *Checker) customTrials(ctx context.Context, op *kernelapi.CustomOp, kernel *engine.Kernel) (trials []trial, err error) {
	for i := range op.Cases {
		given := &op.Cases[i]
		name := cmp.Or(given.Name, fmt.Sprint("#", i))
		if len(k.Named) > 0 && !slices.Contains(k.Named, name) {
			continue
		}
		// A custom op's Infer is the backend's code too.
		var c *cases.Case
		fault, err := k.await(ctx, func(context.Context) error {
			return engine.Protect("Infer", func() (err error) { c, err = cases.New(&op.Op, given.In, given.Attrs); return err })
		})
		if err != nil {
			return nil, &Failure{Fault: cmp.Or(fault, BadCase), Case: &cases.Case{Op: &op.Op, Text: name}, Err: fmt.Errorf("in the op's InferMeta: %w", err)}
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
