package opkit

import (
	"context"
	"errors"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
)

// NewTensor makes the tensor that m describes. Its layout defaults to NCHW.
// If fill is nil the tensor is zero; otherwise fill must write all of its bytes.
func (rt *Runtime) NewTensor(m meta.Tensor, fill func(data []byte) error) (*Tensor, error) {
	if !rt.opened() {
		return nil, errNotOpened
	}
	if m.Layout == attr.AnyLayout {
		m.Layout = attr.NCHW
	}
	if m.UnknownRank {
		return nil, meta.Invalidf("", "a tensor's rank must be known")
	}
	if err := errors.Join(m.Check(meta.Config{Runtime: true}), m.LoD.Check(m.Dims)); err != nil {
		return nil, err
	}
	t, err := rt.host.Heap.New(context.Background(), &m, "")
	if err != nil {
		return nil, err
	}
	if fill == nil {
		fill = func(data []byte) error { clear(data); return nil }
	}
	if err := t.Write(fill); err != nil {
		t.Release()
		return nil, err
	}
	return (*Tensor)(t), nil
}

// FromSlice copies values into a new tensor with the given dims. With no dims
// it is a vector; FromValue makes a 0-d tensor.
func FromSlice[T attr.Element](rt *Runtime, values []T, dims ...int) (*Tensor, error) {
	if len(dims) == 0 {
		dims = []int{len(values)}
	}
	return fromElements(rt, values, dims)
}

// FromValue makes a 0-d tensor.
func FromValue[T attr.Element](rt *Runtime, value T) (*Tensor, error) {
	return fromElements(rt, []T{value}, nil)
}

func fromElements[T attr.Element](rt *Runtime, values []T, dims []int) (*Tensor, error) {
	m := meta.Tensor{Dims: dims, DType: attr.DataTypeOf[T]()}
	if err := m.Check(meta.Config{Runtime: true}); err != nil {
		return nil, err
	}
	if err := checkElements[T](&m, len(values)); err != nil {
		return nil, err
	}
	return rt.NewTensor(m, func(data []byte) error {
		copy(data, attr.Bytes(values))
		return nil
	})
}

// Values returns a copy of t's elements.
func Values[T attr.Element](t *Tensor) (values []T, err error) {
	err = View(t, func(elements []T) { values = append(make([]T, 0, len(elements)), elements...) })
	return values, err
}

// CopyTo copies t's elements to dst, which must have as many.
func CopyTo[T attr.Element](t *Tensor, dst []T) error {
	if err := checkTensor[T](t, len(dst)); err != nil {
		return err
	}
	return t.ReadBytes(func(data []byte) { copy(attr.Bytes(dst), data) })
}

// CopyFrom overwrites t's elements with src, which must have as many.
func CopyFrom[T attr.Element](t *Tensor, src []T) error {
	if err := checkTensor[T](t, len(src)); err != nil {
		return err
	}
	return t.WriteBytes(func(data []byte) error {
		copy(data, attr.Bytes(src))
		return nil
	})
}

// View lends t's elements to use, which may read them, and change them unless
// t is a Program's constant. The slice must not be kept: the garbage collector
// does not know this memory.
func View[T attr.Element](t *Tensor, use func(elements []T)) error {
	if use == nil {
		return errNilFunction
	}
	if err := checkTensor[T](t, t.Len()); err != nil {
		return err
	}
	return t.ReadBytes(func(data []byte) { use(attr.Elements[T](data)) })
}

// ReadBytes is View for code that handles every dtype.
func (t *Tensor) ReadBytes(read func(data []byte)) error {
	if read == nil {
		return errNilFunction
	}
	return t.inner().Read(read)
}

// WriteBytes lends t's bytes to write, which must rewrite them all. If it
// fails, reading t is an error until it is rewritten.
func (t *Tensor) WriteBytes(write func(data []byte) error) error {
	if write == nil {
		return errNilFunction
	}
	return t.inner().Write(write)
}

func checkTensor[T attr.Element](t *Tensor, count int) error {
	if t.DType() == attr.Undefined {
		return t.inner().Alive()
	}
	return checkElements[T](t.meta(), count)
}

func checkElements[T attr.Element](m *meta.Tensor, count int) error {
	if have := attr.DataTypeOf[T](); have != m.DType {
		return meta.Invalidf("", "the tensor is %v, but the slice holds %v; cast the tensor first", *m, have)
	}
	if count != m.Len() {
		return meta.Invalidf("", "%v has %d elements, but the slice has %d", *m, m.Len(), count)
	}
	return nil
}
