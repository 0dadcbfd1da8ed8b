package tensor

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/opkit/opkit/internal/memory/arena"
	"github.com/opkit/opkit/meta"
)

// Heap makes tensors in an arena.
type Heap struct {
	Arena *arena.Arena

	closed atomic.Bool
	slots  slots
	stays  atomic.Int64 // -1 once Close and every Stay have left
}

// New returns a tensor with arbitrary contents.
func (h *Heap) New(ctx context.Context, m *meta.Tensor, prefer string) (*Tensor, error) {
	block, err := h.allocate(ctx, Size(m))
	if err != nil {
		return nil, err
	}
	return h.adopt(&storage{Block: block}, 0, m, prefer), nil
}

// Copy returns a new tensor that holds data.
func (h *Heap) Copy(ctx context.Context, m *meta.Tensor, prefer string, data []byte) (*Tensor, error) {
	t, err := h.New(ctx, m, prefer)
	if err != nil {
		return nil, err
	}
	if err := t.Write(func(own []byte) error { return CopyBytes(ctx, own, data) }); err != nil {
		t.Release()
		return nil, err
	}
	return t, nil
}

// CopyBytes is copy, but a long one ends with its context.
func CopyBytes(ctx context.Context, dst, src []byte) error {
	const piece = 16 << 20
	for ; len(src) > piece; dst, src = dst[piece:], src[piece:] {
		if err := ctx.Err(); err != nil {
			return err
		}
		copy(dst, src[:piece])
	}
	copy(dst, src)
	return nil
}

func (h *Heap) allocate(ctx context.Context, size int) (*arena.Block, error) {
	if h.Closed() {
		return nil, ErrClosed
	}
	block, err := h.Arena.AllocContext(ctx, size)
	if err != nil && errors.Is(err, arena.ErrClosed) {
		err = ErrClosed
	}
	return block, err
}

// Stay keeps Close from freeing the blocks that have owners, until Leave. That
// spares a long run a hold on each of its tensors. It reports false after Shut.
func (h *Heap) Stay() bool {
	for !h.Closed() {
		if n := h.stays.Load(); n >= 0 && h.stays.CompareAndSwap(n, n+1) {
			return true
		}
	}
	return false
}

// Leave ends a Stay.
func (h *Heap) Leave() { _ = h.Close() } // A run has no use for an error from munmap.

// Closed reports whether Shut has been called.
func (h *Heap) Closed() bool { return h.closed.Load() }

// Shut makes every tensor unusable, and waits for the calls that are in slots.
// It reports whether this was its first call, which Close must then follow.
func (h *Heap) Shut() bool {
	if h.closed.Swap(true) {
		return false
	}
	h.slots.awaitCalls()
	return true
}

// Close frees the memory, or leaves that to the last Stay or hold.
func (h *Heap) Close() error {
	if h.stays.Add(-1) < 0 {
		return h.Arena.Close()
	}
	return nil
}

// Holds keeps blocks from being freed. The zero value holds none.
type Holds struct{ blocks []*arena.Block }

// Add holds t's block, even if t is released, as long as anybody has the block.
func (h *Holds) Add(t *Tensor) error {
	if !t.store.Hold() {
		return t.whyGone()
	}
	h.blocks = append(h.blocks, t.store.Block)
	return nil
}

// Scratch returns memory that only this hold keeps.
func (h *Holds) Scratch(ctx context.Context, from *Heap, size int) ([]byte, error) {
	block, err := from.allocate(ctx, size)
	if err != nil {
		return nil, err
	}
	defer block.DropOwner()
	if !block.Hold() {
		return nil, ErrClosed
	}
	h.blocks = append(h.blocks, block)
	return block.Bytes(), nil
}

// Len counts the holds.
func (h *Holds) Len() int { return len(h.blocks) }

// Truncate ends all but the first n holds.
func (h *Holds) Truncate(n int) {
	for i := len(h.blocks) - 1; i >= n; i-- {
		h.blocks[i].Unhold()
		h.blocks = h.blocks[:i]
	}
}

// EndAfter hands the holds over to a goroutine, which ends them once settled is closed.
func (h *Holds) EndAfter(settled <-chan struct{}) {
	handed := *h
	*h = Holds{}
	go func() {
		<-settled
		handed.Truncate(0)
	}()
}
