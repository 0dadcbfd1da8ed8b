package supervise

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/check/cases"
	"github.com/opkit/opkit/internal/check/compare"
	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/kernel/workers"
	"github.com/opkit/opkit/internal/memory/arena"
	"github.com/opkit/opkit/internal/standard"
	"github.com/opkit/opkit/kernelapi"
)

// errNoCase says that a kernel cannot be checked, so another of its op should be.
var errNoCase = errors.New("the kernel takes no quick case")

// check runs one small case of each variant of each op, on its float32 kernel if it has one. A standard op is compared
// with the reference, and a custom one with its own first case.
func (s *Supervisor) check(ctx context.Context, in *Instance) error {
	kernels, checked := in.Description.Kernels, map[[2]string]bool{}
	for _, float32s := range []bool{true, false} {
		for i := range kernels {
			k := &kernels[i]
			if checked[[2]string{k.Op, k.Variant()}] || k.Withdrawn != "" || float32s != (k.DType == attr.Float32) {
				continue
			}
			workers.StepAside()
			switch err := s.checkKernel(ctx, in, i); {
			case err == nil:
				checked[[2]string{k.Op, k.Variant()}] = true
			case !errors.Is(err, errNoCase):
				return withRemedy(fmt.Errorf("it failed the quick check of %s on %v: %w", k.Op, k.DType, err),
					"run opsctl test on the file for the details")
			}
		}
	}
	return nil
}

func (s *Supervisor) checkKernel(ctx context.Context, in *Instance, index int) error {
	ctx, cancel := context.WithTimeoutCause(ctx, s.StartTimeout, fmt.Errorf("no answer within %v", s.StartTimeout))
	defer cancel()
	spare := context.AfterFunc(ctx, in.process.Kill) // which also ends a custom op's InferMeta
	err := s.runQuickCase(ctx, in, index)
	if !spare() || ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (s *Supervisor) runQuickCase(ctx context.Context, in *Instance, index int) error {
	c, expected, err := s.quickCase(&in.Description, &in.Description.Kernels[index])
	if err != nil {
		return err
	}
	var call *kernelapi.Call
	if block := in.reserve(c.Room()); block != nil {
		defer block.Unhold()
		call = c.PlaceIn(block.Bytes())
	} else {
		call = c.Allocate()
	}
	request := &engine.Request{Steps: []engine.Step{{Kernel: index, Call: *call}}, Work: c.Work}
	switch e := in.Run(ctx, request).(type) { //nolint:errorlint // runners return these bare
	case nil:
		return expected.Check(call.Out)
	case *engine.DeclinedError:
		return errNoCase
	case *engine.AbandonedError:
		<-e.Done
		return e
	default:
		return e
	}
}

// quickCase finds a case of the op that the kernel is for, which may be a custom one with a standard op's name.
func (s *Supervisor) quickCase(d *engine.Description, k *engine.Kernel) (*cases.Case, *compare.Expected, error) {
	if k.Standard {
		return s.standardCase(k)
	}
	i := slices.IndexFunc(d.Ops, func(op kernelapi.CustomOp) bool { return op.Name == k.Op })
	if i < 0 {
		return nil, nil, errNoCase
	}
	op := &d.Ops[i]
	for n := range op.Cases {
		c, err := cases.New(&op.Op, op.Cases[n].In, op.Cases[n].Attrs)
		if err != nil || c.Reaches(k.DType, k.Layout) && c.SuitsKernel(k) {
			return c, compare.Given(&op.Op, &op.Cases[n]), err
		}
	}
	return nil, nil, errNoCase
}

func (s *Supervisor) standardCase(k *engine.Kernel) (*cases.Case, *compare.Expected, error) {
	op := standard.Ops()[k.Op]
	if op == nil {
		return nil, nil, errNoCase
	}
	if c := cases.First(op, k.DType, k.Layout, func(c *cases.Case) bool { return c.SuitsKernel(k) }); c != nil {
		c = compare.Narrow(k.Precision, c)
		if expected, err := compare.ExpectAt(k.Precision, c, s.host.Reference, false); err == nil {
			return c, expected, nil
		}
	}
	return nil, nil, errNoCase
}

// reserve returns a block of the arena, which the caller must Unhold. A full arena is no fault of the backend's: then
// it returns nil, and the tensors travel inline.
func (in *Instance) reserve(size int) *arena.Block {
	if stats := in.memory.Stats(); size > stats.Budget-stats.InUse {
		return nil // at once, since Alloc would collect garbage for each op
	}
	block, err := in.memory.Alloc(size)
	if err != nil || !block.Hold() {
		return nil
	}
	block.DropOwner()
	return block
}
