package kernelapi

import (
	"fmt"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
)

// Call is what a kernel is given. It, and all that it points to, is valid only
// until the kernel returns.
type Call struct {
	Op string
	// In has the op's inputs, in the order of its definition. If the last
	// input is a list, each tensor of the list has an entry of its own.
	In []Tensor
	// Out holds arbitrary bytes at first. The output of an elementwise op may be the
	// same memory as an input of the same shape. No other tensors overlap.
	Out   []Tensor
	Attrs meta.Attrs
	// Env is set by opkit. Without one, as in a unit test, the call has one
	// thread and no cache.
	Env Env
}

// Tensor is a dense, row-major view of a tensor.
type Tensor struct {
	meta.Tensor
	Data []byte // aligned only to the size of an element
	// Constant, unless 0, identifies data that will never change. See Packed.
	Constant uint64
}

// NewTensor returns a Tensor over values, for tests and cases.
func NewTensor[T attr.Element](values []T, dims ...int) Tensor {
	return Tensor{Tensor: meta.Tensor{Dims: dims, DType: attr.DataTypeOf[T](), Layout: attr.NCHW}, Data: attr.Bytes(values)}
}

// Present is false for an optional input that the call leaves out.
func (t *Tensor) Present() bool { return t.DType != attr.Undefined }

// Values returns t's elements, without copying. It panics if they are not Ts.
func Values[T attr.Element](t Tensor) []T {
	if want := attr.DataTypeOf[T](); t.DType != want && t.Present() {
		panic(fmt.Errorf("the kernel reads a %v tensor as %v", t.DType, want))
	}
	return attr.Elements[T](t.Data)
}

// ScalarAttr returns a Scalar attribute as a T. It panics if the value does not
// fit in a T. For the standard ops, the host has already checked that it does.
func ScalarAttr[T attr.Element](c *Call, name string) T {
	v, err := attr.ScalarAs[T](c.Attrs.Scalar(name))
	if err != nil {
		panic(fmt.Errorf("attribute %s: %w", name, err))
	}
	return v
}

// Env is what opkit offers a running kernel, through the methods of Call.
// Backends neither implement nor call it.
type Env interface {
	Threads() int
	Parallel(n, grain int, body func(lo, hi int))
	Packed(constant uint64, form string, pack func() any) any
}

// Threads is the most threads that Parallel will use. No result may depend on it.
func (c *Call) Threads() int {
	if c.Env == nil {
		return 1
	}
	return c.Env.Threads()
}

// Parallel cuts [0, n) into pieces of grain items, the last one shorter, and
// calls body for each, on the backend's threads and in any order. The pieces do
// not depend on the thread count. Aim for 5 to 500 microseconds of work in each.
//
// A panic in body is raised again by Parallel. If the call is cancelled,
// Parallel skips the remaining pieces and unwinds the kernel, as a panic does.
// Passing body costs an allocation. To avoid that for small calls, run the loop directly.
func (c *Call) Parallel(n, grain int, body func(lo, hi int)) {
	grain = max(grain, 1)
	if c.Env != nil && n > grain {
		c.Env.Parallel(n, grain, body)
		return
	}
	for lo := 0; lo < n; lo += grain {
		body(lo, min(lo+grain, n))
	}
}

// Packed caches something that is derived from a Program's constant, such as weights
// reordered for a matrix product. The result is called a packed form, and form is a
// name that tells the forms of one tensor apart. Packed calls pack the first time, and
// the backend keeps the result until the Program is closed. If t is not a constant,
// Packed returns false and does not call pack.
//
// To have the result count against the host's memory budget, make it a PackedSizer.
// To be told when it is dropped, make it a PackedReleaser.
func Packed[T any](c *Call, t Tensor, form string, pack func() T) (packed T, ok bool) {
	if t.Constant == 0 || c.Env == nil {
		return packed, false
	}
	return c.Env.Packed(t.Constant, form, func() any { return pack() }).(T), true
}

// PackedSizer is a packed form that counts against the host's memory budget. When
// memory is short the host drops such a form, and for a time Packed returns false
// for that tensor. The kernel must give bit-identical results either way.
type PackedSizer interface {
	// PackedSize returns the bytes of memory that the form holds.
	PackedSize() int
}

// PackedReleaser is a packed form that holds resources that Go does not collect, such as C memory.
type PackedReleaser interface {
	// ReleasePacked is called once, when the form has been dropped and no call or
	// Executable uses it any more. That is before the backend is closed.
	ReleasePacked()
}
