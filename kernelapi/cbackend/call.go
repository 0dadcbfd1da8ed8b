//go:build unix

package cbackend

// #include "opkit_glue.h"
import "C"

import (
	"errors"
	"fmt"
	"runtime/cgo"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// A frame is the Go side of an opkit_call.
type frame struct {
	*kernelapi.Call
	c        *C.opkit_call
	inferred *meta.Call // only in an op's infer
	failure  atomic.Pointer[failure]

	mu        sync.Mutex // for the rest, once C has the call and may use it from several threads
	memory    memory
	temporary []*form
}

// A failure is an error, or a panic that waits for C to return, since none may unwind through it.
type failure struct {
	err      error
	panicked any
}

var frames = sync.Pool{New: func() any { return new(frame) }}

// bind makes a Go function of one in C, or nil of NULL.
func bind(function *C.opkit_function, context unsafe.Pointer) func(*kernelapi.Call) error {
	if function == nil {
		return nil
	}
	return func(call *kernelapi.Call) error {
		f := enter(call, context)
		defer f.leave()
		return f.result(C.call_function(function, f.c))
	}
}

func enter(call *kernelapi.Call, context unsafe.Pointer) *frame {
	f := frames.Get().(*frame)
	f.Call, f.c = call, allocOne[C.opkit_call](&f.memory)
	*f.c = C.opkit_call{
		struct_size: C.sizeof_opkit_call, op: f.memory.text(call.Op), context: context,
		in: f.memory.tensors(call.In), in_count: C.int64_t(len(call.In)),
		out: f.memory.tensors(call.Out), out_count: C.int64_t(len(call.Out)),
		threads: C.int64_t(call.Threads()), internal: C.uintptr_t(cgo.NewHandle(f)),
	}
	return f
}

func (f *frame) leave() {
	release(f.temporary)
	cgo.Handle(f.c.internal).Delete()
	f.Call, f.c, f.inferred, f.temporary = nil, nil, nil, nil
	f.failure.Store(nil)
	f.memory.reset()
	frames.Put(f)
}

func frameOf(call *C.opkit_call) *frame { return cgo.Handle(call.internal).Value().(*frame) }

func (m *memory) tensors(from []kernelapi.Tensor) **C.opkit_tensor {
	list := alloc[*C.opkit_tensor](m, len(from))
	for i := range from {
		list[i] = m.tensor(&from[i])
	}
	return unsafe.SliceData(list)
}

func (m *memory) tensor(from *kernelapi.Tensor) *C.opkit_tensor {
	t := allocOne[C.opkit_tensor](m)
	t.struct_size = C.sizeof_opkit_tensor
	if !from.Present() {
		return t
	}
	t.dtype, t.layout = C.opkit_dtype(from.DType), C.opkit_layout(from.Layout)
	t.rank, t.dims, t.count = C.int64_t(from.Rank()), m.ints(from.Dims), C.int64_t(from.Len())
	t.data, t.constant = m.pin(from.Data), C.uint64_t(from.Constant)
	if from.UnknownRank {
		t.rank = C.OPKIT_UNKNOWN
	}
	return t
}

// result is the outcome of a call whose function has returned.
func (f *frame) result(status C.int) error {
	if f.note(status) == 0 {
		return nil
	}
	failure := f.failure.Load()
	if failure.panicked != nil {
		panic(failure.panicked)
	}
	return failure.err
}

// note fails the call if a function in C has returned a status and no reason.
func (f *frame) note(status C.int) C.int {
	if status != 0 && f.status() == 0 {
		f.fail(fmt.Errorf("it returned the status %d without calling opkit_fail", status))
	}
	return f.status()
}

func (f *frame) fail(err error) { f.failure.CompareAndSwap(nil, &failure{err: err}) }

func (f *frame) status() C.int {
	if f.failure.Load() != nil {
		return 1
	}
	return 0
}

// try does what C has asked for, and gives the call's status.
func (f *frame) try(do func() error) (status C.int) {
	defer func() {
		if value := recover(); value != nil {
			f.failure.CompareAndSwap(nil, &failure{panicked: value})
		}
		status = f.status()
	}()
	if err := do(); err != nil {
		f.fail(err)
	}
	return
}

func (f *frame) checkInput(index C.int64_t) error {
	if index < 0 || int(index) >= len(f.In) || !f.In[index].Present() {
		return fmt.Errorf("the call has no input %d", index)
	}
	return nil
}

//export opkit_glue_fail
func opkit_glue_fail(call *C.opkit_call, message *C.char) C.int {
	return frameOf(call).try(func() error { return errors.New(C.GoString(message)) })
}
