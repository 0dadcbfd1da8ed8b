package opkit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/plugin/supervise"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/registry"
)

// errRetired says that a backend was replaced or unloaded after it was chosen.
var errRetired = supervise.ErrRetired

// dispatch runs the call on the best kernel. While kernels decline it, or their
// backends are lost, it moves on to the next best.
func (f *frame) dispatch(ctx context.Context) error {
	var lost *BackendLostError
	if failed := f.failed; failed.err != nil {
		f.failed = failedAttempt{}
		f.count(failed.choice, failed.err, time.Time{})
		if err := f.prepareOutputs(); err != nil {
			return err
		}
		if err := f.ruleOut(failed.choice.Kernel, failed.err, &lost); err != nil {
			return err
		}
	}
	for {
		choice, err := f.entry.Select(&f.query)
		if err != nil {
			if lost != nil {
				return lost
			}
			return err
		}
		if f.report != nil {
			*f.report = f.explanation(choice)
		}
		if choice.Convert {
			return f.runConverted(ctx, choice.Kernel)
		}
		if choice.Kernel.Handle.(*route).serve == nil {
			if err := f.prepareOutputs(); err != nil {
				return err
			}
		}
		if err = f.attempt(ctx, choice); err == nil {
			f.choice = choice
			return nil
		}
		if err = f.ruleOut(choice.Kernel, err, &lost); err != nil {
			return err
		}
		if err := f.refreshTable(); err != nil {
			return err
		}
	}
}

// attempt runs one kernel, and counts the call.
func (f *frame) attempt(ctx context.Context, choice registry.Choice) (err error) {
	r := choice.Kernel.Handle.(*route)
	var start time.Time
	if f.rt.config.hook != nil {
		start = time.Now()
	}
	if r.serve != nil {
		err = f.runInHost(ctx, r)
	} else {
		err = f.cross(ctx, r)
	}
	f.count(choice, err, start)
	return err
}

func (f *frame) count(choice registry.Choice, err error, start time.Time) {
	if _, declined := err.(*engine.DeclinedError); declined || err == errRetired { //nolint:errorlint // neither is ever wrapped
		return
	}
	choice.Kernel.Handle.(*route).counter.record(f.shard, choice.Fallback, err != nil)
	if f.rt.config.hook != nil {
		f.rt.config.hook(CallInfo{
			Op: choice.Kernel.Op, Backend: choice.Kernel.Backend, DType: choice.Kernel.DType,
			Duration: time.Since(start), Fallback: choice.Fallback, Err: err,
		})
	}
}

// cross hands the call to a backend. The tensors of a probe have no data.
func (f *frame) cross(ctx context.Context, r *route) error {
	if f.request.Steps == nil {
		f.request.Steps = make([]engine.Step, 1)
	}
	step := &f.request.Steps[0]
	step.Kernel, f.request.Work = r.kernel, f.query.Work
	c := &step.Call
	c.Op, c.Attrs = f.call.Op.Name, f.call.Attrs
	c.In, c.Out = resized(c.In, len(f.in)), resized(c.Out, len(f.call.Out))
	for i, m := range f.call.In {
		switch in := &c.In[i]; {
		case m == nil:
			*in = kernelapi.Tensor{}
		case f.request.Probe || f.call.Op.InputAt(i).MetaOnly:
			in.Tensor, in.Data = *m, nil
		default:
			in.Tensor, in.Data = *m, f.in[i].data
		}
	}
	for i := range c.Out {
		if c.Out[i].Tensor, c.Out[i].Data = f.call.Out[i], nil; !f.request.Probe {
			c.Out[i].Data = f.out[i].data
		}
	}
	return r.backend.run(ctx, &f.request)
}

func resized[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

// ruleOut deals with a failed attempt. It returns nil if another kernel may be
// tried, and otherwise the error for the caller.
func (f *frame) ruleOut(kernel *registry.Kernel, failure error, lost **BackendLostError) error {
	if errors.Is(failure, errRetired) {
		return nil
	}
	if f.hostServed {
		return fmt.Errorf("%s: %w", kernel.Op, failure)
	}
	switch e := failure.(type) { //nolint:errorlint // runners return these bare, and a kernel's own error may wrap anything
	case *engine.DeclinedError:
		f.query.Refusals = append(f.query.Refusals, registry.Refusal{Backend: kernel.Backend, Kernel: kernel, Reason: "it declines the call: " + e.Reason})
		return nil
	case *engine.LostError:
		*lost = &BackendLostError{Op: kernel.Op, Backend: kernel.Backend, Err: e.Cause, whyFinal: "no other has the kernel"}
		if e.Started {
			f.markTargets(*lost, nil)
		}
		switch {
		case f.query.Pin != "":
			(*lost).whyFinal = "the call is pinned to it"
		case e.Started && f.overwritesInput():
			(*lost).whyFinal = cannotRepeat
		default:
			f.query.Refusals = append(f.query.Refusals, registry.Refusal{Backend: kernel.Backend, Reason: "it was lost during the call"})
			return nil
		}
		return *lost
	case *engine.AbandonedError:
		f.markTargets(e.Cause, e.Done)
		f.holdUntil(e.Done)
		return fmt.Errorf("%s on %s: %w", kernel.Op, kernel.Backend, e.Cause)
	case *engine.KernelError:
		failure = kernelError(kernel, e)
	default:
		failure = fmt.Errorf("%s on %s: %w", kernel.Op, kernel.Backend, failure)
	}
	f.markTargets(failure, nil)
	return failure
}

func kernelError(kernel *registry.Kernel, e *engine.KernelError) error {
	return &KernelError{Op: kernel.Op, Backend: kernel.Backend, Panicked: e.Panicked, Stack: e.Stack, Err: e}
}

func (f *frame) markTargets(cause error, settled <-chan struct{}) {
	if !f.request.Probe {
		for _, dst := range f.into {
			dst.markDamaged(cause, settled)
		}
	}
}

// holdUntil keeps the call's memory from reuse while a backend may still touch it.
func (f *frame) holdUntil(settled <-chan struct{}) {
	held := f.held
	f.held = nil
	go func() {
		<-settled
		for _, block := range held {
			block.Unhold()
		}
	}()
}

// refreshTable picks up the backends as they are now.
func (f *frame) refreshTable() error {
	if f.rt.closed.Load() {
		return ErrClosed
	}
	f.table = f.rt.registry.Table()
	entry, err := f.table.Lookup(f.call.Op.Name)
	if err != nil {
		return err
	}
	if f.entry = entry; entry.Op != f.call.Op {
		return errRetired // and with it the definition that the call was checked against
	}
	return nil
}
