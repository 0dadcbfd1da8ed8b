package opkit

import (
	"context"
	"errors"
	"fmt"

	"github.com/opkit/opkit/internal/kernel/engine"
)

// maxLosses is how often one call may see its only backend die. It may be the call that kills it.
const maxLosses = 3

// outlast reports whether a call that failed with *err should start again from the top: its op's definition has been
// replaced, or only one plugin can take it, and that has been restarted. It waits for the restart, and replaces *err
// if the wait fails.
func (f *frame) outlast(ctx context.Context, op string, losses *int, err *error) bool {
	retired := errors.Is(*err, errRetired)
	call, lostInCall := errors.AsType[*BackendLostError](*err)
	loss, lostInInfer := errors.AsType[*engine.LostError](*err)
	if lostInInfer {
		*err = &BackendLostError{Op: op, Backend: loss.Backend, Err: loss.Cause, whyFinal: "with it the op's InferMeta"}
	}
	lost := lostInCall || lostInInfer
	switch {
	case ctx == nil:
		return false
	case (lost || errors.Is(*err, ErrNotFound)) && f.rt.closed.Load(): // Close stopped the backend
		*err = ErrClosed
		return false
	case retired:
	case f.query.Pin != "" || lostInCall && call.whyFinal == cannotRepeat:
		return false
	case lost:
		if *losses++; *losses == maxLosses {
			return false
		}
	case !errors.Is(*err, ErrNotFound):
		return false
	}
	switch waiting := f.rt.backends.supervisor.AwaitRestart(ctx, op); {
	case f.rt.closed.Load():
		*err = ErrClosed
		return false
	case waiting != nil:
		*err = fmt.Errorf("%s: waiting for its backend to restart: %w", op, waiting)
		return false
	}
	return lost || retired || f.table != f.rt.registry.Table()
}

// persist asks a question about an op, again if it has to outlast a restart.
func persist[T any](ctx context.Context, rt *Runtime, op string, ask func(*frame) (T, error)) (none T, err error) {
	if err := rt.checkUse(ctx); err != nil {
		return none, err
	}
	for losses := 0; ; {
		f := rt.frames.Get().(*frame)
		answer, err := ask(f)
		again := err != nil && f.outlast(ctx, op, &losses, &err)
		if f.finish(); !again {
			return answer, err
		}
	}
}
