//go:build unix

package cbackend

// #include "opkit_glue.h"
import "C"

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// bindInfer is bind for an op's infer.
func bindInfer(infer *C.opkit_function, context unsafe.Pointer) func(*meta.Call) error {
	if infer == nil {
		return nil
	}
	return func(c *meta.Call) error {
		call := kernelapi.Call{Op: c.Op.Name, In: make([]kernelapi.Tensor, len(c.In)), Attrs: c.Attrs}
		for i, t := range c.In {
			if t != nil {
				call.In[i].Tensor = *t
			}
		}
		clear(c.Out) // a Call is reused
		f := enter(&call, context)
		defer f.leave()
		f.inferred = c
		if err := f.result(C.call_function(infer, f.c)); err != nil {
			return err
		}
		for i := range c.Out {
			if c.Out[i].DType == attr.Undefined {
				return fmt.Errorf("the op's infer did not describe output %d", i)
			}
		}
		return nil
	}
}

func (f *frame) setOutput(index C.int64_t, t *meta.Tensor) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	c := f.inferred
	if c == nil {
		return errors.New("only an op's infer can describe an output")
	}
	if c.Op.Outputs[0].List && int(index) == len(c.Out) {
		c.SetOutputCount(len(c.Out) + 1)
	}
	if index < 0 || int(index) >= len(c.Out) {
		return fmt.Errorf("the call has no output %d", index)
	}
	c.Out[index].SetLike(t)
	return nil
}

//export opkit_set_output
func opkit_set_output(call *C.opkit_call, output C.int64_t, dtype C.opkit_dtype, label C.opkit_layout, rank C.int64_t, dims *C.const_int64_t) C.int {
	f := frameOf(call)
	return f.try(func() error {
		t := meta.Tensor{UnknownRank: rank == C.OPKIT_UNKNOWN}
		var errs [3]error
		t.DType, errs[0] = dataType(int64(dtype))
		t.Layout, errs[1] = layout(label)
		t.Dims, errs[2] = shape(rank, dims)
		if err := errors.Join(errs[:]...); err != nil {
			return fmt.Errorf("output %d: %w", output, err)
		}
		return f.setOutput(output, &t)
	})
}

func shape(rank C.int64_t, from *C.int64_t) (dims []int, err error) {
	switch {
	case rank < C.OPKIT_UNKNOWN || rank > attr.MaxRank:
		return nil, fmt.Errorf("got the rank %d; want 0 to %d", rank, attr.MaxRank)
	case rank > 0 && from == nil:
		return nil, errors.New("its dims are NULL")
	}
	for _, dim := range unsafe.Slice(from, max(rank, 0)) {
		dims = append(dims, int(dim))
	}
	return dims, nil
}

//export opkit_set_output_like
func opkit_set_output_like(call *C.opkit_call, output, input C.int64_t) C.int {
	f := frameOf(call)
	return f.try(func() error {
		if err := f.checkInput(input); err != nil {
			return err
		}
		return f.setOutput(output, &f.In[input].Tensor)
	})
}
