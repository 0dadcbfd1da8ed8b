package opkit

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/opkit/opkit/internal/arena"
)

// storage is the memory that a tensor shares with its views.
type storage struct {
	*arena.Block
	damage   atomic.Pointer[[]damage] // nil when there is none
	mutation sync.Mutex               // held to replace damage
	inLanes  atomic.Bool              // a call in a lane may be using it
}

// joinLanes tells Release to mind the lanes.
func (s *storage) joinLanes() {
	if !s.inLanes.Load() {
		s.inLanes.Store(true)
	}
}

// damage is a range of bytes that a failed call may have written in part.
type damage struct {
	lo, hi int
	cause  error
	// settled, unless nil, is closed once the backend has stopped writing.
	settled <-chan struct{}
}

func (rt *Runtime) allocate(size int) (*storage, error) {
	block, err := rt.arena.Alloc(size)
	if err == nil {
		return &storage{Block: block}, nil
	}
	if over, ok := errors.AsType[*arena.BudgetError](err); ok {
		return nil, (*BudgetError)(over)
	} else if errors.Is(err, arena.ErrClosed) {
		return nil, ErrClosed
	}
	return nil, err
}

func (t *Tensor) damages(yield func(damage) bool) {
	if all := t.store.damage.Load(); all != nil {
		for _, d := range *all {
			if t.overlaps(d.lo, d.hi) && !yield(d) {
				return
			}
		}
	}
}

func (t *Tensor) overlaps(lo, hi int) bool {
	return max(lo, t.offset) < min(hi, t.offset+len(t.data))
}

// checkWhole reports whether t can be read.
func (t *Tensor) checkWhole() error {
	for d := range t.damages {
		return fmt.Errorf("%w, and must be rewritten first; that failure was: %s", ErrDamaged, d.cause.Error())
	}
	return nil
}

// awaitSettled waits until no abandoned call can write over what goes into t next.
func (t *Tensor) awaitSettled(ctx context.Context) error {
	for d := range t.damages {
		if d.settled != nil {
			select {
			case <-d.settled:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	return nil
}

func (t *Tensor) markDamaged(cause error, settled <-chan struct{}) {
	t.replaceDamage(damage{t.offset, t.offset + len(t.data), cause, settled})
}

func (t *Tensor) markWhole() {
	if t.store.damage.Load() != nil {
		t.replaceDamage()
	}
}

// replaceDamage forgets the damage within t, and records the new.
func (t *Tensor) replaceDamage(kept ...damage) {
	t.store.mutation.Lock()
	defer t.store.mutation.Unlock()
	if all := t.store.damage.Load(); all != nil {
		for _, d := range *all {
			before, after := d, d
			before.hi, after.lo = min(d.hi, t.offset), max(d.lo, t.offset+len(t.data))
			for _, part := range []damage{before, after} {
				if part.lo < part.hi {
					kept = append(kept, part)
				}
			}
		}
	}
	if len(kept) == 0 {
		t.store.damage.Store(nil)
	} else {
		t.store.damage.Store(&kept)
	}
}

func (s *storage) dropOwner(l *lanes) {
	if s.inLanes.Load() {
		l.afterCalls(s.DropOwner)
	} else {
		s.DropOwner()
	}
}
