//go:build unix

package cbackend

// #include "opkit_glue.h"
import "C"

import (
	"fmt"
	"unsafe"

	"github.com/opkit/opkit/attr"
)

// read gives what convert makes of an attribute, or fails the call and gives zero.
func read[T any](f *frame, name *C.const_char, convert func(attr.Attribute) (T, error)) (value T) {
	f.try(func() error {
		name := C.GoString(name)
		found := f.Attrs.Lookup(name)
		if found == nil {
			return fmt.Errorf("the op has no attribute %q", name)
		}
		converted, err := convert(*found)
		if err != nil {
			return fmt.Errorf("attribute %s: %w", name, err)
		}
		value = converted
		return nil
	})
	return value
}

// as converts between kinds as a host does for a caller.
func as[T attr.Alternative](a attr.Attribute) (value T, err error) {
	if a, err = a.To(attr.Of(value).Kind()); err != nil {
		return value, err
	}
	return attr.As[T](a)
}

func asInt(a attr.Attribute) (int64, error) {
	switch a.Kind() {
	case attr.KindDataType:
		dtype, err := attr.As[attr.DataType](a)
		return int64(dtype), err
	case attr.KindLayout:
		layout, err := attr.As[attr.Layout](a)
		return int64(layout), err
	}
	return as[int64](a)
}

// list copies values for C. Zeros follow them, so that a kernel that has misspelt "strides" and
// indexes the result lives to report its failure.
func list[To C.int64_t | C.double, From int | float64](f *frame, values []From, count *C.int64_t) *To {
	f.mu.Lock()
	defer f.mu.Unlock()
	copied := alloc[To](&f.memory, max(len(values), 2*attr.MaxRank))
	for i, v := range values {
		copied[i] = To(v)
	}
	if count != nil {
		*count = C.int64_t(len(values))
	}
	return &copied[0]
}

//export opkit_attr_int
func opkit_attr_int(call *C.opkit_call, name *C.const_char) C.int64_t {
	return C.int64_t(read(frameOf(call), name, asInt))
}

//export opkit_attr_float
func opkit_attr_float(call *C.opkit_call, name *C.const_char) C.double {
	return C.double(read(frameOf(call), name, as[float64]))
}

//export opkit_attr_text
func opkit_attr_text(call *C.opkit_call, name *C.const_char) *C.const_char {
	f := frameOf(call)
	text := read(f, name, func(a attr.Attribute) (string, error) { return a.String(), nil })
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.memory.text(text)
}

//export opkit_attr_ints
func opkit_attr_ints(call *C.opkit_call, name *C.const_char, count *C.int64_t) *C.const_int64_t {
	f := frameOf(call)
	return list[C.int64_t](f, read(f, name, as[attr.IntArray]).Values, count)
}

//export opkit_attr_floats
func opkit_attr_floats(call *C.opkit_call, name *C.const_char, count *C.int64_t) *C.const_double {
	f := frameOf(call)
	return list[C.double](f, read(f, name, as[[]float64]), count)
}

//export opkit_attr_scalar
func opkit_attr_scalar(call *C.opkit_call, name *C.const_char, dtype C.opkit_dtype, element unsafe.Pointer) C.int {
	f := frameOf(call)
	return f.try(func() error {
		dtype, err := dataType(int64(dtype))
		if err != nil {
			return err
		}
		to := unsafe.Slice((*byte)(element), dtype.Size())
		clear(to)
		copy(to, read(f, name, func(a attr.Attribute) ([]byte, error) {
			scalar, err := as[attr.Scalar](a)
			if err == nil {
				scalar, err = scalar.To(dtype)
			}
			return scalar.AppendBytes(nil), err
		}))
		return nil
	})
}
