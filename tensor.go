package opkit

import (
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/memory/tensor"
	"github.com/opkit/opkit/meta"
)

// Tensor is a dense, row-major array in a Runtime's memory. Like a slice, it
// may be read by many goroutines at once, or written by one.
type Tensor tensor.Tensor

func (t *Tensor) inner() *tensor.Tensor { return (*tensor.Tensor)(t) }

func (t *Tensor) meta() *meta.Tensor { return t.inner().Meta() }

func outer(tensors []*tensor.Tensor) []*Tensor {
	return convert(tensors, func(t *tensor.Tensor) *Tensor { return (*Tensor)(t) })
}

func convert[From, To any](from []From, one func(From) To) []To {
	if len(from) == 0 {
		return nil
	}
	to := make([]To, len(from))
	for i := range from {
		to[i] = one(from[i])
	}
	return to
}

// Release gives up the tensor. Its memory is reused once its views and the calls
// that use it are gone too. A tensor that is merely dropped is released by the
// garbage collector, later. Releasing again, or releasing nil, does nothing.
func (t *Tensor) Release() { t.inner().Release() }

// Meta describes the tensor. A nil Tensor has the zero description.
func (t *Tensor) Meta() meta.Tensor {
	if t == nil {
		return meta.Tensor{}
	}
	return t.meta().Clone()
}

// DType is the type of the elements.
func (t *Tensor) DType() attr.DataType {
	if t == nil {
		return attr.Undefined
	}
	return t.meta().DType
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
	return t.meta().Len()
}

// Place names the backend that the tensor prefers, or "cpu" if it has no preference.
func (t *Tensor) Place() attr.Place {
	if t == nil || t.inner().Prefer() == "" {
		return attr.CPU()
	}
	return attr.Place{Name: t.inner().Prefer()}
}

// SetLayout relabels the tensor, and moves no data. TransferLayout does that.
func (t *Tensor) SetLayout(layout attr.Layout) error {
	if t == nil {
		return t.inner().Alive()
	}
	if !layout.Valid() || layout == attr.AnyLayout {
		return meta.Invalidf("layout", "a tensor cannot have the layout %v; want one such as NCHW or NHWC", layout)
	}
	t.meta().Layout = layout
	return nil
}

// SetLoD checks lod against the tensor's rows, and keeps a copy.
func (t *Tensor) SetLoD(lod meta.LoD) error {
	if t == nil {
		return t.inner().Alive()
	}
	if err := lod.Check(t.meta().Dims); err != nil {
		return err
	}
	t.meta().LoD = meta.Tensor{LoD: lod}.Clone().LoD
	return nil
}

// Rows returns rows i to j-1 of the first axis, sharing t's memory. The result
// works as an input and as the target of Into.
func (t *Tensor) Rows(i, j int) (*Tensor, error) {
	if err := t.inner().Alive(); err != nil {
		return nil, err
	}
	if t.meta().Rank() == 0 || i < 0 || j < i || j > t.meta().Dims[0] {
		return nil, meta.Invalidf("", "%v has no rows [%d, %d)", *t.meta(), i, j)
	}
	var m meta.Tensor
	m.Set(t.meta().DType, t.meta().Layout, t.meta().Dims...)
	m.Dims[0] = j - i
	rows, err := t.inner().View(i*meta.Product(m.Dims[1:])*m.DType.Size(), &m)
	return (*Tensor)(rows), err
}
