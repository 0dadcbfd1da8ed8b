package trial

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/check/cases"
	"github.com/opkit/opkit/internal/check/compare"
	"github.com/opkit/opkit/internal/format/callfile"
	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/kernelapi"
)

// ErrUndecided says that a call counts neither for the candidate nor against it.
var ErrUndecided = errors.New("the call decides nothing")

// Failure is a call that the candidate got wrong, or did not survive.
type Failure struct {
	Sample *Sample
	Err    error
}

func (f *Failure) Error() string {
	return callfile.Describe(f.Sample.Definition, &f.Sample.Call) + ": " + f.Err.Error()
}

// Examiner runs samples on a candidate, one at a time, and judges the results.
type Examiner struct {
	Runner      engine.Runner
	Description *engine.Description
	// Memory returns bytes that the candidate can reach, valid until the next use.
	Memory    func(size int) ([]byte, error)
	Reference []kernelapi.Kernel
	Precision attr.DataType // the least that the host allows
	Patience  time.Duration // for an answer, beyond a multiple of the serving kernel's time

	constants uint64 // the last number given to one
}

// Examine returns how long the candidate's kernel took. Its error is a *Failure, matches ErrUndecided, or is
// context.Canceled. After the first or the last, the candidate may still be using its memory.
func (e *Examiner) Examine(ctx context.Context, s *Sample) (time.Duration, error) {
	took, err := e.examine(ctx, s)
	switch {
	case err == nil || errors.Is(err, ErrUndecided):
		return took, err
	case ctx.Err() != nil && errors.Is(context.Cause(ctx), context.Canceled):
		return 0, ctx.Err()
	case ctx.Err() != nil: // as when the candidate was seen to die before the call came back
		err = context.Cause(ctx)
	}
	return 0, &Failure{s, err}
}

func (e *Examiner) examine(ctx context.Context, s *Sample) (time.Duration, error) {
	c, err := e.caseOf(s)
	if err != nil {
		return 0, err
	}
	why := errors.New("the backend has no kernel for it")
	for _, index := range e.kernelsFor(s.Key, c) {
		step, err := e.run(ctx, index, c, s.Elapsed)
		if _, declined := errors.AsType[*engine.DeclinedError](err); declined {
			why = err
			continue
		} else if _, refused := errors.AsType[*engine.KernelError](err); refused && s.Standard {
			return 0, apart(ctx, func() error { return e.judgeError(c, err) })
		} else if err != nil {
			return 0, err
		}
		return step.Elapsed, e.judge(ctx, s, c, &e.Description.Kernels[index], &step.Call)
	}
	return 0, fmt.Errorf("%w: %w", ErrUndecided, why)
}

// own returns the candidate's definition of the sample's op, if it has one.
func (e *Examiner) own(key Key) *kernelapi.CustomOp {
	if i := slices.IndexFunc(e.Description.Ops, func(op kernelapi.CustomOp) bool { return op.Name == key.Op }); i >= 0 && !key.Standard {
		return &e.Description.Ops[i]
	}
	return nil
}

// caseOf infers the call anew, since the candidate may define its own op differently.
func (e *Examiner) caseOf(s *Sample) (*cases.Case, error) {
	op, own := s.Definition, e.own(s.Key)
	if own != nil {
		op = &own.Op
	}
	c, err := cases.New(op, s.Call.In, s.given())
	if err == nil && len(c.Out) != len(s.Call.Out) {
		err = fmt.Errorf("it gives %d outputs; expected %d", len(c.Out), len(s.Call.Out))
	}
	for i := 0; err == nil && i < len(c.Out); i++ {
		if got, want := c.Out[i], s.Call.Out[i].Tensor; got.DType != want.DType || !slices.Equal(got.Dims, want.Dims) {
			err = fmt.Errorf("it gives %v; expected %v", got, want)
		}
	}
	if err != nil && own == nil {
		err = fmt.Errorf("%w: %w", ErrUndecided, err)
	}
	return c, err
}

// kernelsFor lists the kernels that a host could choose for the case, in the registry's order.
func (e *Examiner) kernelsFor(key Key, c *cases.Case) (indices []int) {
	kernels := e.Description.Kernels
	for i := range kernels {
		k := &kernels[i]
		fits := k.Op == key.Op && k.Standard == key.Standard && c.Reaches(k.DType, k.Layout) && c.SuitsKernel(k)
		if fits && k.Withdrawn == "" && (k.Precision == 0 || k.Precision == e.Precision) {
			indices = append(indices, i)
		}
	}
	rank := func(k *engine.Kernel) []int {
		return []int{int(k.Precision), len(k.Features), int(k.Layout) - int(attr.AnyLayout)}
	}
	slices.SortStableFunc(indices, func(a, b int) int { return slices.Compare(rank(&kernels[b]), rank(&kernels[a])) })
	return indices
}

// judge asks the reference only where the two versions disagree.
func (e *Examiner) judge(ctx context.Context, s *Sample, c *cases.Case, k *engine.Kernel, got *kernelapi.Call) error {
	for i := range got.In {
		if overwritten := i == 0 && c.Op.InPlace; !overwritten && got.In[i].Data != nil {
			if err := compare.Bits(c.Op.InputAt(i).Name, c.In[i], got.In[i]); err != nil {
				return fmt.Errorf("it changed an input: %w", err)
			}
		}
	}
	if s.Served {
		var given []kernelapi.Case
		if own := e.own(s.Key); own != nil {
			given = own.Cases
		}
		if err := compare.Agree(c, given, s.Call.Out, got.Out); err == nil {
			return nil
		} else if !s.Standard {
			return fmt.Errorf("it disagrees with the serving version, and builtin lacks the op: %w", err)
		}
	} else if !s.Standard {
		return fmt.Errorf("%w: there is no result to compare with", ErrUndecided)
	}
	out := slices.Clone(got.Out)
	for i := range out {
		out[i].Data = slices.Clone(out[i].Data)
	}
	return apart(ctx, func() error { return e.judgeResults(c, k.Precision, out) })
}

func (e *Examiner) judgeResults(c *cases.Case, precision attr.DataType, out []kernelapi.Tensor) error {
	expected, err := compare.ExpectAt(precision, compare.Narrow(precision, c), e.Reference, false)
	if err != nil {
		return fmt.Errorf("%w: builtin gives no result: %w", ErrUndecided, err)
	}
	wrong := expected.Check(out)
	if wrong == nil {
		return nil
	}
	// Bounds are written for values of ordinary size, and real calls may have others.
	if own, err := e.runReference(c); err != nil || expected.Check(own) != nil {
		return fmt.Errorf("%w: builtin itself misses the op's bound on these values", ErrUndecided)
	}
	return fmt.Errorf("compared with builtin, %w", wrong)
}

func (e *Examiner) judgeError(c *cases.Case, failure error) error {
	if _, err := e.runReference(c); err != nil {
		return fmt.Errorf("%w: builtin refuses it too: %w", ErrUndecided, err)
	}
	return failure
}

func (e *Examiner) runReference(c *cases.Case) ([]kernelapi.Tensor, error) {
	kernel, err := c.Kernel(e.Reference)
	if err != nil {
		return nil, err
	}
	call := c.Allocate()
	return call.Out, kernel.Run(call)
}

// apart returns when ctx ends, even if the reference, which cannot be stopped, has not.
func apart(ctx context.Context, judge func() error) error {
	verdict := make(chan error, 1)
	go func() {
		var judged error
		if err := engine.Protect("builtin", func() error { judged = judge(); return nil }); err != nil {
			judged = fmt.Errorf("%w: %w", ErrUndecided, err)
		}
		verdict <- judged
	}()
	select {
	case err := <-verdict:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
