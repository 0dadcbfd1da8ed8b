// Package goslice reads a tensor from Go's slices and arrays, nested to any depth.
package goslice

import (
	"reflect"
	"unsafe"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
)

var dtypes = map[reflect.Kind]attr.DataType{
	reflect.Bool: attr.Bool, reflect.Int: attr.Int64, reflect.Uint: attr.Uint64,
	reflect.Int8: attr.Int8, reflect.Int16: attr.Int16, reflect.Int32: attr.Int32, reflect.Int64: attr.Int64,
	reflect.Uint8: attr.Uint8, reflect.Uint16: attr.Uint16, reflect.Uint32: attr.Uint32, reflect.Uint64: attr.Uint64,
	reflect.Float32: attr.Float32, reflect.Float64: attr.Float64, reflect.Complex64: attr.Complex64, reflect.Complex128: attr.Complex128,
}

var halves = map[reflect.Type]attr.DataType{reflect.TypeFor[attr.F16](): attr.Float16, reflect.TypeFor[attr.BF16](): attr.BFloat16}

// Read describes the tensor that values make, and returns a function that fills in its bytes.
// Unless dims is empty, it replaces their shape.
func Read(values any, dims []int) (m meta.Tensor, fill func(data []byte) error, err error) {
	element, v := reflect.TypeOf(values), reflect.ValueOf(values)
	for first := v; isList(element) && m.Rank() <= attr.MaxRank; element = element.Elem() {
		length := 0
		if first.IsValid() {
			length = first.Len()
		}
		if m.Dims = append(m.Dims, length); length > 0 {
			first = first.Index(0)
		} else {
			first = reflect.Value{}
		}
	}
	if m.DType = halves[element]; m.DType == attr.Undefined && element != nil {
		m.DType = dtypes[element.Kind()]
	}
	if m.DType == attr.Undefined || int(element.Size()) != m.DType.Size() {
		return m, nil, meta.Invalidf("", "got a value of type %T; want numbers or bools, in slices up to %d deep", values, attr.MaxRank)
	}
	nested := m.Dims
	if err := m.Check(meta.Config{Runtime: true}); err != nil {
		return m, nil, err
	}
	if len(dims) > 0 {
		count := m.Len()
		m.Dims = dims
		if err := m.Check(meta.Config{Runtime: true}); err != nil {
			return m, nil, err
		} else if m.Len() != count {
			return m, nil, meta.Invalidf("", "%v has %d elements, but the values are %d", m, m.Len(), count)
		}
	}
	return m, func(data []byte) error {
		flat := reflect.SliceAt(element, unsafe.Pointer(unsafe.SliceData(data)), m.Len())
		return flatten(flat, v, nested, nil)
	}, nil
}

func isList(t reflect.Type) bool {
	return t != nil && (t.Kind() == reflect.Slice || t.Kind() == reflect.Array)
}

// flatten copies v, which is at the given indices of the whole, to flat.
func flatten(flat, v reflect.Value, dims, at []int) error {
	switch {
	case len(dims) == 0:
		flat.Index(0).Set(v)
	case v.Len() != dims[0]:
		return meta.Invalidf("", "the row at %v has a length of %d, but the first has %d", attr.Ints(at...), v.Len(), dims[0])
	case len(dims) == 1:
		reflect.Copy(flat, v)
	default:
		stride := meta.Product(dims[1:])
		at = append(at, 0)
		for i := range dims[0] {
			at[len(at)-1] = i
			if err := flatten(flat.Slice(i*stride, (i+1)*stride), v.Index(i), dims[1:], at); err != nil {
				return err
			}
		}
	}
	return nil
}
