package run

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/opkit/opkit/internal/exec/backend"
	"github.com/opkit/opkit/internal/exec/plan"
	"github.com/opkit/opkit/internal/exec/resolve"
	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/memory/tensor"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/registry"
)

const (
	// maxLosses is how often one call may see its only backend die. It may be the call that kills it.
	maxLosses = 3

	// Work above longWork waits for a backend that is coming back, rather than take many times
	// longer on builtin and starve the restart. It waits about as long as builtin would take.
	longWork        = 8 << 20
	patiencePerWork = 8 * time.Nanosecond
	mostPatience    = time.Second
)

// history is what the failed attempts at a call, or at one segment, have taught.
type history struct {
	refusals []registry.Refusal
	lost     *BackendLostError // the last backend that died under it
	losses   int
	recorded bool // one got as far as running, so a recording has its calls
	waited   bool // for a better backend; that is once in a whole run
}

// persist makes attempts until one succeeds, or shouldRetry gives up. Everything that chooses
// or runs a kernel goes through it. An attempt starts from its inputs, and uses r.table.
func (r *Run) persist(ctx context.Context, attempt func() error) (err error) {
	if ctx == nil {
		return ErrNilContext
	}
	for failures := 0; ; failures++ {
		if r.table = r.host.Backends.Table(); r.table == nil {
			return ErrOpening
		}
		if err = tensor.ErrClosed; !r.host.Heap.Closed() {
			err = attempt()
		}
		if err == nil || !r.shouldRetry(ctx, &err) {
			if r.seeds = r.seeds[:0]; failures > 0 || err != nil {
				r.history = history{waited: r.history.waited}
			}
			return err
		}
	}
}

// shouldRetry decides what a failed attempt means, and waits for a restart if that would help.
// When it gives up, it leaves the caller's error in *err.
func (r *Run) shouldRetry(ctx context.Context, err *error) (again bool) {
	if final, ok := errors.AsType[*finalError](*err); ok {
		*err = final.error
		return false
	} else if failure, ok := errors.AsType[*backend.Failure](*err); ok {
		*err = r.judgeFailure(failure)
	} else if yield, ok := errors.AsType[*yieldError](*err); ok {
		*err = r.awaitBetter(ctx, yield)
	} else {
		*err = r.judgeResolution(ctx, *err)
	}
	if *err != nil && r.host.Heap.Closed() && !errors.As(*err, new(*KernelError)) {
		*err = tensor.ErrClosed // Close stopped the backend
	}
	return *err == nil
}

// finalError is one that no attempt may follow, whatever it wraps.
type finalError struct{ error }

// judgeFailure deals with what a backend answered. It returns nil if another attempt may be made.
func (r *Run) judgeFailure(f *backend.Failure) (err error) {
	kernel := f.Kernel
	switch e := f.Err.(type) { //nolint:errorlint // runners return these bare, and a kernel's own error may wrap anything
	case *engine.DeclinedError:
		r.history.refusals = append(r.history.refusals, resolve.Declined(kernel, e))
		return nil
	case *engine.LostError:
		lost := &BackendLostError{Op: f.Op, Backend: kernel.Backend, Err: e.Cause, whyFinal: "no other has the kernel"}
		switch {
		case r.Pin == kernel.Backend:
			lost.whyFinal = "the call is pinned to it"
		case r.wrote && r.overwrites:
			lost.whyFinal = "the call overwrites what it reads, so it cannot be repeated"
		default:
			r.history.lost = lost
			r.history.refusals = append(r.history.refusals, registry.Refusal{Backend: kernel.Backend, Reason: "it was lost during the call"})
			return nil
		}
		err = lost
	case *engine.AbandonedError:
		err = fmt.Errorf("%s on %s: %w", f.Op, kernel.Backend, e.Cause)
	case *engine.KernelError:
		err = &KernelError{Op: f.Op, Backend: kernel.Backend, Panicked: e.Panicked, Stack: e.Stack, Err: e}
	default:
		if errors.Is(e, backend.ErrRetired) {
			return nil
		}
		err = fmt.Errorf("%s on %s: %w", f.Op, kernel.Backend, e)
	}
	if f.Label != "" {
		err = fmt.Errorf("%s: %w", f.Label, err)
	}
	return err
}

// judgeResolution deals with an attempt that reached no kernel. If only one plugin has the
// op's kernel or its InferMeta, and that is being restarted, it waits, and returns nil.
func (r *Run) judgeResolution(ctx context.Context, err error) error {
	var op string
	lost := r.history.lost
	if miss, ok := errors.AsType[*registry.NotFoundError](err); ok {
		op = miss.Key.Op
	} else if inferring, ok := errors.AsType[*meta.ArgError](err); !ok {
		return err
	} else if loss, ok := errors.AsType[*engine.LostError](err); ok {
		op, lost = inferring.Op, &BackendLostError{Op: inferring.Op, Backend: loss.Backend, Err: loss.Cause, whyFinal: "with it the op's InferMeta"}
	} else if errors.Is(err, backend.ErrRetired) {
		return nil
	} else {
		return err
	}
	if lost != nil {
		err = lost
		r.history.losses++
	}
	if r.Pin != "" || r.history.losses == maxLosses {
		return err
	}
	if waiting := r.host.Backends.Supervisor.AwaitRestart(ctx, op); waiting != nil {
		return fmt.Errorf("%s: waiting for its backend to restart: %w", op, waiting)
	}
	if lost == nil && r.table == r.host.Backends.Table() {
		return err
	}
	r.history.refusals, r.history.lost = nil, nil
	return nil
}

// yieldError ends an attempt, before anything has run, so that it can wait for the backend that op would have had.
type yieldError struct {
	op   string
	work int
}

func (*yieldError) Error() string { return "a better backend is being restarted" }

// yield returns a *yieldError if p is long, and falls back because a backend has died.
func (r *Run) yield(p *plan.Plan) error {
	if p.Work < longWork || r.history.waited || r.history.lost == nil && !r.host.Backends.Restarting() {
		return nil
	}
	var heaviest *resolve.Step
	for i := range p.Steps {
		if s := &p.Steps[i]; s.Choice.Fallback && (heaviest == nil || s.Query.Work > heaviest.Query.Work) {
			heaviest = s
		}
	}
	if heaviest == nil {
		return nil
	}
	return &yieldError{heaviest.Call.Op, p.Work}
}

// awaitBetter waits briefly for a restart. It keeps half of the caller's time for doing without.
func (r *Run) awaitBetter(ctx context.Context, yield *yieldError) error {
	patience := min(time.Duration(yield.work), mostPatience/patiencePerWork) * patiencePerWork
	if deadline, ok := ctx.Deadline(); ok {
		patience = min(patience, time.Until(deadline)/2)
	}
	briefly, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if r.history.waited = true; r.host.Backends.Supervisor.AwaitRestart(briefly, yield.op) == nil {
		r.history.refusals, r.history.lost = nil, nil
	}
	return nil
}
