package compose

import (
	"slices"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
)

// Scalar is a 0-d constant. The number, a Go number or bool or an attr.Scalar, must fit the dtype.
func Scalar(b *opkit.Builder, dtype attr.DataType, number any) opkit.Value {
	s, err := scalarOf(number)
	if err == nil {
		s, err = s.To(dtype)
	}
	if err != nil {
		b.Fail(err)
		return opkit.Value{}
	}
	return b.Literal(attr.Literal{Type: dtype, Data: s.AppendBytes(nil)})
}

func scalarOf(number any) (attr.Scalar, error) {
	a, err := attr.FromAny(number)
	if err == nil {
		a, err = a.To(attr.KindScalar)
	}
	if err != nil {
		return attr.Scalar{}, err
	}
	return attr.As[attr.Scalar](a)
}

// Like is Scalar in the dtype of x.
func Like(b *opkit.Builder, x opkit.Value, number any) opkit.Value {
	return Scalar(b, x.Meta().DType, number)
}

// Ints is a constant vector of int64.
func Ints(b *opkit.Builder, values ...int) opkit.Value {
	wide := make([]int64, len(values))
	for i, v := range values {
		wide[i] = int64(v)
	}
	return Array(b, wide)
}

// Array is a constant that takes over values. With no dims it is a vector.
func Array[T attr.Element](b *opkit.Builder, values []T, dims ...int) opkit.Value {
	if len(dims) == 0 {
		dims = []int{len(values)}
	}
	return b.Literal(attr.Literal{Type: attr.DataTypeOf[T](), Dims: dims, Data: attr.Bytes(values)})
}

// Ranked describes a tensor whose dims are all unknown.
func Ranked(dtype attr.DataType, rank int) meta.Tensor {
	return meta.Tensor{DType: dtype, Layout: attr.NCHW, Dims: slices.Repeat([]int{meta.Unknown}, rank)}
}

// Empty is a constant with no elements, so one of dims must be 0.
func Empty(b *opkit.Builder, dtype attr.DataType, dims ...int) opkit.Value {
	return b.Literal(attr.Literal{Type: dtype, Dims: dims})
}
