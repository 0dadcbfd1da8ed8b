package attr

import (
	"errors"
	"reflect"
)

// TensorRef is a tensor whose contents fill a Scalar or an IntArray. It is
// read anew at each call. The host's Tensor and Literal implement it.
type TensorRef interface {
	DType() DataType
	Shape() []int
	// ReadBytes lends the elements, little-endian and in row-major order, to
	// read. A tensor that has no contents yet returns ErrNoData.
	ReadBytes(read func(data []byte)) error
}

// ErrNoData is returned by a TensorRef that is only a description, as while a
// graph is being built. Each of its values then reads as -1.
var ErrNoData = errors.New("the tensor has no data yet")

// MaxListLen is the most items that a list attribute may hold.
const MaxListLen = 1 << 20

// ScalarFromTensor reads the only element of t, which may have any rank.
func ScalarFromTensor(t TensorRef) (Scalar, error) {
	count, err := countOf(t)
	if err != nil {
		return Scalar{}, err
	}
	if count != 1 {
		return Scalar{}, invalidf("a Scalar needs a tensor of one element, not one of shape %v", Ints(t.Shape()...))
	}
	values, err := readScalars(t, 1)
	if err != nil {
		return Scalar{}, err
	}
	return values[0], nil
}

// IntArrayFromTensors reads every element of one int32 or int64 tensor, or the
// only element of each of several.
func IntArrayFromTensors(tensors ...TensorRef) (IntArray, error) {
	array := IntArray{FromTensor: true}
	for _, t := range tensors {
		count, err := countOf(t)
		switch {
		case err != nil:
			return IntArray{}, err
		case t.DType() != Int32 && t.DType() != Int64:
			return IntArray{}, invalidf("an IntArray needs an int32 or int64 tensor, not %v", t.DType())
		case len(tensors) > 1 && count != 1:
			return IntArray{}, invalidf("an IntArray made of several tensors needs one element in each, not %d", count)
		}
		values, err := readScalars(t, count)
		if err != nil {
			return IntArray{}, err
		}
		for _, v := range values {
			array.Values = append(array.Values, int(v.re))
		}
	}
	return array, nil
}

func isNil(t TensorRef) bool {
	v := reflect.ValueOf(t)
	return t == nil || v.Kind() == reflect.Pointer && v.IsNil()
}

func countOf(t TensorRef) (int, error) {
	if isNil(t) {
		return 0, invalidf("the tensor is nil")
	}
	count := 1
	for _, dim := range t.Shape() {
		if dim < 0 {
			return 0, invalidf("a tensor of shape %v has an unknown number of elements", Ints(t.Shape()...))
		}
		count = min(count*min(dim, MaxListLen+1), MaxListLen+1)
	}
	if count > MaxListLen {
		return 0, invalidf("a tensor of shape %v is too large for an attribute; the limit is %d elements", Ints(t.Shape()...), MaxListLen)
	}
	return count, nil
}

func readScalars(t TensorRef, count int) ([]Scalar, error) {
	dtype, values, whole := t.DType(), make([]Scalar, count), false
	err := t.ReadBytes(func(data []byte) {
		whole = dtype.Size() > 0 && len(data) == count*dtype.Size()
		for i := 0; whole && i < count; i++ {
			values[i] = ScalarAt(dtype, data, i)
		}
	})
	unknown := errors.Is(err, ErrNoData)
	switch {
	case err != nil && !unknown:
		return nil, err
	case !whole && !unknown:
		return nil, invalidf("the tensor's bytes are not %d elements of %v", count, dtype)
	}
	for i := range values {
		if unknown {
			values[i] = ScalarOf(-1)
		}
		values[i].fromTensor = true
	}
	return values, nil
}
