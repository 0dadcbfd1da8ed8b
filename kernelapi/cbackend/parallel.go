//go:build unix

package cbackend

// #include "opkit_glue.h"
import "C"

import (
	"fmt"
	"unsafe"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/kernelapi"
)

// elementwiseGrain is a few microseconds of work for a simple loop.
const elementwiseGrain = 16 << 10

//export opkit_stopped
func opkit_stopped(call *C.opkit_call) C.int {
	f := frameOf(call)
	return f.try(func() error {
		if f.Env != nil {
			f.Env.Parallel(1, 1, func(_, _ int) {}) // which panics if the call has been cancelled
		}
		return nil
	})
}

//export opkit_parallel
func opkit_parallel(call *C.opkit_call, n, grain C.int64_t, body *C.opkit_piece_function, context unsafe.Pointer) C.int {
	f := frameOf(call)
	return f.try(func() error {
		f.Parallel(int(n), int(grain), func(lo, hi int) {
			if f.status() == 0 {
				f.note(C.call_piece(body, call, context, C.int64_t(lo), C.int64_t(hi)))
			}
		})
		return nil
	})
}

//export opkit_elementwise
func opkit_elementwise(call *C.opkit_call, body *C.opkit_row_function, context unsafe.Pointer) C.int {
	f := frameOf(call)
	return f.try(func() error {
		walk, err := f.broadcast()
		if err != nil || f.status() != 0 {
			return err
		}
		f.Parallel(f.Out[0].Len(), elementwiseGrain, func(lo, hi int) {
			walk.Rows(lo, hi, func(at, n int, in [kernelapi.MaxOperands]int) {
				row := C.opkit_row{struct_size: C.sizeof_opkit_row, count: C.int64_t(n), out: element(&f.Out[0], at)}
				for i := range f.In {
					row.in[i], row.step[i] = element(&f.In[i], in[i]), C.int64_t(walk.Strides[0][i])
				}
				C.call_row(body, context, row)
			})
		})
		return nil
	})
}

func (f *frame) broadcast() (walk kernelapi.Broadcast, err error) {
	if len(f.In) > kernelapi.MaxOperands || len(f.Out) != 1 {
		return walk, fmt.Errorf("opkit_elementwise takes up to %d inputs and 1 output; the call has %d and %d", kernelapi.MaxOperands, len(f.In), len(f.Out))
	}
	out := f.Out[0].Dims
	var inputs [kernelapi.MaxOperands][]int
	for i := range f.In {
		if inputs[i] = f.In[i].Dims; !broadcasts(inputs[i], out) {
			return walk, fmt.Errorf("opkit_elementwise: input %d has the shape %v, which does not broadcast to %v", i, attr.Ints(inputs[i]...), attr.Ints(out...))
		}
	}
	walk.Init(out, inputs[:len(f.In)]...)
	return walk, nil
}

func broadcasts(from, to []int) bool {
	lead := len(to) - len(from)
	for i, dim := range from {
		if lead < 0 || dim != 1 && dim != to[lead+i] {
			return false
		}
	}
	return true
}

// element is nil for an input that is absent or only described.
func element(t *kernelapi.Tensor, index int) unsafe.Pointer {
	if len(t.Data) == 0 {
		return nil
	}
	return unsafe.Pointer(&t.Data[index*t.DType.Size()])
}
