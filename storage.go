package opkit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/opkit/opkit/internal/memory/arena"
)

// storage is the memory that a tensor shares with its views.
type storage struct {
	*arena.Block
	damage   atomic.Pointer[[]damage] // nil when there is none
	mutation sync.Mutex               // held to replace damage or frozen
	frozen   atomic.Pointer[[]span]   // the parts that are constants of Programs; nil when there are none
	inLanes  atomic.Bool              // a call in a lane may be using it
}

// joinLanes tells Release to mind the lanes.
func (s *storage) joinLanes() {
	if !s.inLanes.Load() {
		s.inLanes.Store(true)
	}
}

// span is a range of a storage's bytes.
type span struct{ lo, hi int }

func (t *Tensor) span() span { return span{t.offset, t.offset + len(t.data)} }

// damage is what a failed call may have written in part.
type damage struct {
	span
	cause error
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
			if t.overlaps(d.span) && !yield(d) {
				return
			}
		}
	}
}

func (t *Tensor) overlaps(s span) bool {
	return max(s.lo, t.offset) < min(s.hi, t.offset+len(t.data))
}

// checkWhole reports whether t can be read.
func (t *Tensor) checkWhole() error {
	for d := range t.damages {
		return fmt.Errorf("%w, and must be rewritten first; that failure was: %s", ErrDamaged, d.cause.Error())
	}
	return nil
}

// pristine reports whether no part of the storage is damaged or frozen.
func (s *storage) pristine() bool { return s.damage.Load() == nil && s.frozen.Load() == nil }

// awaitWritable refuses a constant, and waits until no abandoned call can write
// over what goes into t next.
func (t *Tensor) awaitWritable(ctx context.Context) error {
	if frozen := t.store.frozen.Load(); frozen != nil && slices.ContainsFunc(*frozen, t.overlaps) {
		return fmt.Errorf("%w: the tensor is a constant of a Program, and cannot be written until that is closed", ErrInvalid)
	}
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
	t.replaceDamage(damage{t.span(), cause, settled})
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

// freeze keeps t's bytes from being written, until thaw.
func (t *Tensor) freeze() {
	t.store.mutation.Lock()
	defer t.store.mutation.Unlock()
	all := []span{t.span()}
	if others := t.store.frozen.Load(); others != nil {
		all = append(all, *others...)
	}
	t.store.frozen.Store(&all)
}

func (t *Tensor) thaw() {
	t.store.mutation.Lock()
	defer t.store.mutation.Unlock()
	all := slices.Clone(*t.store.frozen.Load())
	at := slices.Index(all, t.span())
	if all = slices.Delete(all, at, at+1); len(all) > 0 {
		t.store.frozen.Store(&all)
	} else {
		t.store.frozen.Store(nil)
	}
}
