package conform

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/check/cases"
	"github.com/opkit/opkit/internal/check/compare"
	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/kernelapi"
)

// check runs the case in every variant. The first must give the expected
// outputs, and the others are compared with the first.
func (s *session) check(ctx context.Context, expect func(*cases.Case) (*compare.Expected, error)) error {
	var first []kernelapi.Tensor
	var expected *compare.Expected
	for i, v := range variants(s.c, &s.described.Kernels[s.kernel]) {
		out, err := s.outputs(ctx, v)
		switch {
		case err != nil:
			return err
		case s.c.Fails:
		case i > 0:
			if difference := s.same(first, out); difference != nil {
				if err := s.judge(ctx, v, clone(out), expected, difference); err != nil {
					return err
				}
			}
		default:
			if expected, err = expect(s.c); err != nil {
				return s.fail(BadCase, v, fmt.Errorf("the reference gives no outputs: %w", err))
			}
			if err := expected.Check(out); err != nil {
				return s.fail(blameValues(v, err), v, err)
			}
			first = clone(out)
		}
	}
	return nil
}

func clone(tensors []kernelapi.Tensor) []kernelapi.Tensor {
	tensors = slices.Clone(tensors)
	for i := range tensors {
		tensors[i].Data = slices.Clone(tensors[i].Data)
	}
	return tensors
}

// shrink looks for smaller shapes on which the kernel shows the same fault.
func (s *session) shrink(ctx context.Context, failure *Failure, expect func(*cases.Case) (*compare.Expected, error)) *Failure {
	tries := 100
	for shrunk := !fatal(failure) && !failure.Case.Fails; shrunk; {
		shrunk = false
		for c := range failure.Case.Smaller() {
			if tries--; tries < 0 || ctx.Err() != nil {
				break
			}
			if !c.Suits(s.described.Kernels[s.kernel].Extensions) {
				continue
			}
			s.c = compare.Narrow(s.described.Kernels[s.kernel].Precision, c.Fill(s.Seed))
			expected, err := expect(s.c)
			if err != nil {
				continue // such as an index that no longer fits
			}
			smaller, failed := errors.AsType[*Failure](s.check(ctx, func(*cases.Case) (*compare.Expected, error) { return expected, nil }))
			if failed && fatal(smaller) {
				return failure
			}
			if shrunk = failed && smaller.Fault == failure.Fault; shrunk {
				failure = smaller
				break
			}
		}
	}
	return failure
}

// outputs runs the case, and checks everything but the values of its outputs.
func (s *session) outputs(ctx context.Context, v variant) ([]kernelapi.Tensor, error) {
	call, err := s.run(ctx, v)
	_, refused := errors.AsType[*engine.KernelError](err)
	switch {
	case refused && s.c.Fails:
		return nil, nil
	case refused:
		return nil, s.fail(KernelError, v, err)
	case err != nil:
		return nil, err
	case s.c.Fails:
		return nil, s.fail(MissingError, v, errors.New("the kernel returned no error for data that the op refuses"))
	}
	for i, t := range call.In {
		if i != v.overwrites && t.Data != nil {
			if err := compare.Bits(s.c.Op.InputAt(i).Name, s.c.In[i], t); err != nil {
				return nil, s.fail(ChangedInput, v, err)
			}
		}
	}
	return call.Out, nil
}

func (s *session) same(want, got []kernelapi.Tensor) (err error) {
	for i := 0; i < len(want) && err == nil; i++ {
		err = compare.Bits(compare.OutputName(s.c.Op, i), want[i], got[i])
	}
	return err
}

// judge finds out why v gave other outputs than the first variant did. Within an
// op's bound they may depend on alignment or packing, but never on the threads.
func (s *session) judge(ctx context.Context, v variant, out []kernelapi.Tensor, expected *compare.Expected, difference error) error {
	if blameValues(v, difference) == Unwritten {
		return s.fail(Unwritten, v, difference)
	}
	alone := v
	alone.threads = 1
	serial, err := s.outputs(ctx, alone)
	if err != nil {
		return err
	}
	if err := s.same(serial, out); err != nil {
		return s.fail(Threads, v, fmt.Errorf("compared with a run on 1 thread, %w", err))
	}
	difference = fmt.Errorf("compared with a plain run, %w", difference)
	switch {
	case !s.Bundled && expected.Check(out) == nil:
		return nil
	case v.overwrites != none && !s.c.Op.InPlace:
		return s.fail(WrongInPlace, v, difference)
	}
	return s.fail(Unrepeatable, v, difference)
}

func blameValues(v variant, difference error) Fault {
	d, ok := errors.AsType[*compare.Difference](difference)
	if !ok {
		return WrongValue
	}
	unwritten, nan := v.overwrites == none, true
	for _, m := range d.First {
		actual := m.Actual.AppendBytes(nil)
		unwritten = unwritten && bytes.Count(actual, []byte{v.poison}) == len(actual)
		nan = nan && isNaN(m.Expected) != isNaN(m.Actual)
	}
	switch {
	case unwritten:
		return Unwritten
	case nan:
		return WrongNaN
	}
	return WrongValue
}

func isNaN(s attr.Scalar) bool { return math.IsNaN(real(s.Complex())) || math.IsNaN(imag(s.Complex())) }
