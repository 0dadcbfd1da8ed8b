// Package tensor says who holds which memory of the arena, and in what state it is.
//
// A Tensor and its views own a block together. Touch a Tensor's bytes only
// while the block cannot go: under a hold, inside a Slot, or as its owner
// during a Heap's Stay.
package tensor

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/memory/arena"
	"github.com/opkit/opkit/meta"
)

// The reasons why a Tensor cannot be used.
var (
	ErrClosed   = errors.New("the runtime is closed")
	ErrReleased = errors.New("the tensor has been released")
	ErrDamaged  = errors.New("the tensor was left half written")
	errNil      = fmt.Errorf("%w: the tensor is nil", attr.ErrInvalid)
	errForeign  = meta.Invalidf("", "the tensor belongs to another Runtime")
)

// Tensor is a described range of a block. It has no exported fields, since
// the host API's Tensor is defined as one.
type Tensor struct {
	heap     *Heap
	store    *storage
	data     []byte
	offset   int // of data within store
	meta     meta.Tensor
	prefer   string
	released atomic.Bool
	cleanup  runtime.Cleanup
}

// adopt makes a Tensor of one of store's owners.
func (h *Heap) adopt(store *storage, offset int, m *meta.Tensor, prefer string) *Tensor {
	end := offset + Size(m)
	t := &Tensor{heap: h, store: store, data: store.Bytes()[offset:end:end], offset: offset, meta: m.Clone(), prefer: prefer}
	t.cleanup = runtime.AddCleanup(t, (*arena.Block).DropOwner, store.Block)
	return t
}

// Size is the number of bytes in the tensor that m describes.
func Size(m *meta.Tensor) int { return m.Len() * m.DType.Size() }

// Meta describes t. Only whoever may write t may change the labels.
func (t *Tensor) Meta() *meta.Tensor { return &t.meta }

// Prefer names the backend to try first, if any.
func (t *Tensor) Prefer() string { return t.prefer }

// Data returns t's bytes.
func (t *Tensor) Data() []byte { return t.data }

// Relabel gives t the layout and LoD of like. It writes nothing if nothing differs.
func (t *Tensor) Relabel(like *meta.Tensor, prefer string) {
	if t.meta.Layout != like.Layout || t.meta.LoD != nil || like.LoD != nil || len(t.prefer)+len(prefer) > 0 {
		t.meta.Layout, t.meta.LoD, t.prefer = like.Layout, like.LoD, prefer
	}
}

// View returns another owner of t's memory, from the given byte on. The caller
// must have checked that t is alive, or hold it.
func (t *Tensor) View(offset int, m *meta.Tensor) (*Tensor, error) {
	if t.heap.Closed() || !t.store.AddOwner() {
		return nil, t.whyGone()
	}
	return t.heap.adopt(t.store, t.offset+offset, m, t.prefer), nil
}

// Release gives up t's share of its block. Releasing again, or releasing nil, does nothing.
func (t *Tensor) Release() {
	if t == nil || t.store == nil || t.released.Swap(true) {
		return
	}
	t.cleanup.Stop()
	if t.store.inSlots.Load() {
		t.heap.slots.afterCalls(t.store.DropOwner)
	} else {
		t.store.DropOwner()
	}
}

// Alive returns why t cannot be used at all, or nil.
func (t *Tensor) Alive() error {
	if t == nil || t.store == nil || t.released.Load() || t.heap.Closed() {
		return t.whyGone()
	}
	return nil
}

// AliveIn is Alive for a tensor that must also belong to h.
func (t *Tensor) AliveIn(h *Heap) error {
	if err := t.Alive(); err != nil || t.heap == h {
		return err
	}
	return errForeign
}

// Sound reports, faster than AliveIn and Whole can, that neither has anything to say
// about t, unless h is closed.
func (t *Tensor) Sound(h *Heap) bool {
	return t != nil && t.heap == h && !t.released.Load() && t.store.damage.Load() == nil
}

func (t *Tensor) whyGone() error {
	switch {
	case t == nil || t.store == nil:
		return errNil
	case t.heap.Closed():
		return ErrClosed
	}
	return ErrReleased
}

func (t *Tensor) hold() error {
	if err := t.Alive(); err != nil || t.store.Hold() {
		return err
	}
	return t.whyGone()
}

// Read lends t's bytes to read.
func (t *Tensor) Read(read func(data []byte)) error {
	if err := t.hold(); err != nil {
		return err
	}
	defer t.store.Unhold()
	if err := t.Whole(); err != nil {
		return err
	}
	read(t.data)
	return nil
}

// Write lends t's bytes to write, which must rewrite them all. If it fails, t is damaged.
func (t *Tensor) Write(write func(data []byte) error) error {
	if err := t.hold(); err != nil {
		return err
	}
	defer t.store.Unhold()
	// The wait is bounded: a backend that outstays its grace period is killed.
	if err := t.AwaitWritable(context.Background()); err != nil {
		return err
	}
	if err := write(t.data); err != nil {
		t.MarkDamaged(err, nil)
		return err
	}
	t.MarkWhole()
	return nil
}
