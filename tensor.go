package opkit

import (
	"fmt"
	"runtime"
	"sync/atomic"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/format/tensortext"
	"github.com/opkit/opkit/internal/memory/arena"
	"github.com/opkit/opkit/meta"
)

// Tensor is a dense, row-major array in a Runtime's memory. Like a slice, it
// may be read by many goroutines at once, or written by one.
type Tensor struct {
	rt     *Runtime
	store  *storage
	data   []byte // touch it only under a hold
	offset int    // of data within store
	meta   meta.Tensor
	prefer string // the backend to try first
	// fingerprint stands for meta and prefer in the key of a shortcut.
	fingerprint uint64
	released    atomic.Bool
	cleanup     runtime.Cleanup
}

// adopt makes a Tensor of one of store's owners.
func (rt *Runtime) adopt(store *storage, offset int, m *meta.Tensor) *Tensor {
	end := offset + m.Len()*m.DType.Size()
	t := &Tensor{rt: rt, store: store, data: store.Bytes()[offset:end:end], offset: offset, meta: m.Clone()}
	t.refingerprint()
	t.cleanup = runtime.AddCleanup(t, (*arena.Block).DropOwner, store.Block)
	return t
}

// newTensor returns a tensor with arbitrary contents.
func (rt *Runtime) newTensor(m *meta.Tensor) (*Tensor, error) {
	store, err := rt.allocate(m.Len() * m.DType.Size())
	if err != nil {
		return nil, err
	}
	return rt.adopt(store, 0, m), nil
}

// view returns a tensor that shares t's memory, from the given byte on.
func (t *Tensor) view(offset int, m *meta.Tensor) (*Tensor, error) {
	if t.released.Load() || !t.store.AddOwner() {
		return nil, t.whyGone()
	}
	v := t.rt.adopt(t.store, t.offset+offset, m)
	v.prefer = t.prefer
	v.refingerprint()
	return v, nil
}

// hold keeps t's memory valid until t.store.Unhold.
func (t *Tensor) hold() error {
	if t == nil || t.store == nil || t.released.Load() || !t.store.Hold() {
		return t.whyGone()
	}
	return nil
}

func (t *Tensor) whyGone() error {
	switch {
	case t == nil || t.store == nil:
		return fmt.Errorf("%w: the tensor is nil", ErrInvalid)
	case t.rt.closed.Load():
		return ErrClosed
	}
	return ErrReleased
}

// Release gives up the tensor. Its memory is reused once its views and the calls
// that use it are gone too. A tensor that is merely dropped is released by the
// garbage collector, later. Releasing again, or releasing nil, does nothing.
func (t *Tensor) Release() {
	if t == nil || t.store == nil || t.released.Swap(true) {
		return
	}
	t.cleanup.Stop()
	t.store.dropOwner(&t.rt.lanes)
}

// Meta describes the tensor. A nil Tensor has the zero description.
func (t *Tensor) Meta() meta.Tensor {
	if t == nil {
		return meta.Tensor{}
	}
	return t.meta.Clone()
}

// DType is the type of the elements.
func (t *Tensor) DType() attr.DataType {
	if t == nil {
		return attr.Undefined
	}
	return t.meta.DType
}

// Shape returns a copy of the dims.
func (t *Tensor) Shape() []int { return t.Meta().Dims }

// Layout says what the axes mean.
func (t *Tensor) Layout() attr.Layout { return t.Meta().Layout }

// LoD returns a copy of the level of detail.
func (t *Tensor) LoD() meta.LoD { return t.Meta().LoD }

// Len is the number of elements.
func (t *Tensor) Len() int {
	if t == nil {
		return 0
	}
	return t.meta.Len()
}

// Place names the backend that the tensor prefers, or "cpu" if it has no preference.
func (t *Tensor) Place() attr.Place {
	if t == nil || t.prefer == "" {
		return attr.CPU()
	}
	return attr.Place{Name: t.prefer}
}

// SetLayout relabels the tensor, and moves no data. TransferLayout does that.
func (t *Tensor) SetLayout(layout attr.Layout) error {
	if t == nil {
		return t.whyGone()
	}
	if !layout.Valid() || layout == attr.AnyLayout {
		return meta.Invalidf("layout", "a tensor cannot have the layout %v; want one such as NCHW or NHWC", layout)
	}
	t.meta.Layout = layout
	t.refingerprint()
	return nil
}

// SetLoD checks lod against the tensor's rows, and keeps a copy.
func (t *Tensor) SetLoD(lod meta.LoD) error {
	if t == nil {
		return t.whyGone()
	}
	if err := lod.Check(t.meta.Dims); err != nil {
		return err
	}
	t.meta.LoD = meta.Tensor{LoD: lod}.Clone().LoD
	t.refingerprint()
	return nil
}

// Rows returns rows i to j-1 of the first axis, sharing t's memory. The result
// works as an input and as the target of Into.
func (t *Tensor) Rows(i, j int) (*Tensor, error) {
	if t == nil {
		return nil, t.whyGone()
	}
	if t.meta.Rank() == 0 || i < 0 || j < i || j > t.meta.Dims[0] {
		return nil, meta.Invalidf("", "%v has no rows [%d, %d)", t.meta, i, j)
	}
	var m meta.Tensor
	m.Set(t.meta.DType, t.meta.Layout, t.meta.Dims...)
	m.Dims[0] = j - i
	return t.view(i*meta.Product(m.Dims[1:])*m.DType.Size(), &m)
}

// String prints the elements as NumPy does, abridged when there are many.
func (t *Tensor) String() (text string) {
	if err := t.ReadBytes(func(data []byte) { text = tensortext.Format(t.meta.DType, t.meta.Dims, data) }); err != nil {
		return "<" + err.Error() + ">"
	}
	return text
}
