package tensor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/memory/arena"
)

// storage is the memory that a tensor shares with its views.
type storage struct {
	*arena.Block
	damage    atomic.Pointer[[]damage] // nil when there is none
	anyFrozen atomic.Bool
	inSlots   atomic.Bool // a call in a Slot may be using it

	mu     sync.Mutex   // held to replace damage, and for frozen
	frozen map[span]int // how many Programs' constants each part is
}

// span is a range of a storage's bytes.
type span struct{ lo, hi int }

func (t *Tensor) span() span { return span{t.offset, t.offset + len(t.data)} }

func (t *Tensor) overlaps(s span) bool { return max(s.lo, t.offset) < min(s.hi, t.offset+len(t.data)) }

// Shares reports whether some byte belongs to both tensors.
func (t *Tensor) Shares(other *Tensor) bool {
	return other != nil && t.store == other.store && t.overlaps(other.span())
}

// Coincides reports whether both tensors are the same bytes, in the same shape.
func (t *Tensor) Coincides(other *Tensor) bool {
	return t.store == other.store && t.span() == other.span() && slices.Equal(t.meta.Dims, other.meta.Dims)
}

// Apart reports whether each of written shares no byte with another of them, or with any of read.
func Apart(written, read []*Tensor) bool {
	type extent struct {
		span
		written bool
	}
	var few [8]extent
	all := few[:0]
	for i, list := range [...][]*Tensor{written, read} {
		for _, t := range list {
			if lo := t.store.Offset() + t.offset; len(t.data) > 0 {
				all = append(all, extent{span{lo, lo + len(t.data)}, i == 0})
			}
		}
	}
	slices.SortFunc(all, func(a, b extent) int { return cmp.Compare(a.lo, b.lo) })
	var end, writtenEnd int
	for _, e := range all {
		if e.lo < writtenEnd || e.written && e.lo < end {
			return false
		}
		if end = max(end, e.hi); e.written {
			writtenEnd = e.hi
		}
	}
	return true
}

// damage is what a failed call may have written in part.
type damage struct {
	span
	cause error
	// settled, unless nil, is closed once the backend has stopped writing.
	settled <-chan struct{}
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

// Whole returns why t cannot be read, or nil.
func (t *Tensor) Whole() error {
	for d := range t.damages {
		return fmt.Errorf("%w, and must be rewritten first; that failure was: %s", ErrDamaged, d.cause.Error())
	}
	return nil
}

// Pristine reports that AwaitWritable has nothing to refuse or wait for.
func (t *Tensor) Pristine() bool { return t.store.damage.Load() == nil && !t.store.anyFrozen.Load() }

// AwaitWritable refuses a constant, and waits until no abandoned call can write
// over what goes into t next.
func (t *Tensor) AwaitWritable(ctx context.Context) error {
	if t.store.anyFrozen.Load() && t.isFrozen() {
		return fmt.Errorf("%w: the tensor is a constant of a Program, and cannot be written until that is closed", attr.ErrInvalid)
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

// MarkDamaged makes reading t an error. If settled is not nil, a backend may write to t until it is closed.
func (t *Tensor) MarkDamaged(cause error, settled <-chan struct{}) {
	t.replaceDamage(damage{t.span(), cause, settled})
}

// MarkWhole says that t has been rewritten.
func (t *Tensor) MarkWhole() {
	if t.store.damage.Load() != nil {
		t.replaceDamage()
	}
}

// replaceDamage forgets the damage within t, and records the new.
func (t *Tensor) replaceDamage(kept ...damage) {
	t.store.mu.Lock()
	defer t.store.mu.Unlock()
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

// Freeze keeps t's bytes from being written, until Thaw.
func (t *Tensor) Freeze() { t.countFrozen(1) }

// Thaw undoes one Freeze.
func (t *Tensor) Thaw() { t.countFrozen(-1) }

func (t *Tensor) countFrozen(change int) {
	s := t.store
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.frozen == nil {
		s.frozen = map[span]int{}
	}
	if s.frozen[t.span()] += change; s.frozen[t.span()] == 0 {
		delete(s.frozen, t.span())
	}
	s.anyFrozen.Store(len(s.frozen) > 0)
}

func (t *Tensor) isFrozen() bool {
	t.store.mu.Lock()
	defer t.store.mu.Unlock()
	for part := range t.store.frozen {
		if t.overlaps(part) {
			return true
		}
	}
	return false
}
