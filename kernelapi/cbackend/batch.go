//go:build unix

package cbackend

// #include "opkit_glue.h"
import "C"

import (
	"errors"
	"strings"
	"unsafe"

	"github.com/opkit/opkit/kernelapi"
)

// compiler is a backend with a compile function. One without must lack the method, or hosts would offer it batches.
type compiler struct {
	*backend
	compile *C.opkit_compile_function
	context unsafe.Pointer
}

func (c compiler) Compile(batch *kernelapi.Batch) (kernelapi.Executable, error) {
	f := enter(&kernelapi.Call{In: batch.In, Env: batch.Steps[0].Call.Env}, c.context)
	defer f.leave()
	entered := []*frame{f}
	steps := alloc[*C.opkit_step](&f.memory, len(batch.Steps))
	for i := range steps {
		step := &batch.Steps[i]
		call := enter(&step.Call, c.context)
		defer call.leave()
		entered, steps[i] = append(entered, call), allocOne[C.opkit_step](&f.memory)
		*steps[i] = C.opkit_step{
			struct_size: C.sizeof_opkit_step, kernel: c.kernel(&f.memory, step.Kernel), call: call.c,
			reads: f.memory.ints(step.Reads), writes: f.memory.ints(step.Writes),
		}
	}
	shown := allocOne[C.opkit_batch](&f.memory)
	*shown = C.opkit_batch{
		struct_size: C.sizeof_opkit_batch, steps: &steps[0], step_count: C.int64_t(len(steps)),
		out: f.memory.ints(batch.Out), out_count: C.int64_t(len(batch.Out)),
	}

	made := &C.opkit_executable{struct_size: C.sizeof_opkit_executable}
	status := C.call_compile(c.compile, f.c, shown, made)
	for _, step := range entered[1:] {
		f.failure.CompareAndSwap(nil, step.failure.Load())
	}
	if f.note(status) == 0 && made.run == nil {
		f.fail(errors.New("compile gave an executable with no run function"))
	}
	if f.status() != 0 {
		if made.context != nil {
			C.call_release(made.release, made.context)
		}
		return nil, f.result(status)
	}
	e := &executable{c: made, run: bind(made.run, made.context)}
	for _, call := range entered {
		e.forms, call.temporary = append(e.forms, call.temporary...), nil
	}
	return e, nil
}

// kernel returns a copy of k as C declared it.
func (b *backend) kernel(m *memory, k kernelapi.Kernel) *C.opkit_kernel {
	c := allocOne[C.opkit_kernel](m)
	*c = b.declared[keyOf(k)]
	c.struct_size, c.op = C.sizeof_opkit_kernel, m.text(k.Op)
	c.extensions, c.features = m.text(strings.Join(k.Extensions, " ")), m.text(strings.Join(k.Features, " "))
	return c
}

type executable struct {
	c     *C.opkit_executable
	run   func(*kernelapi.Call) error
	forms []*form // that it made of tensors that are no constants, so that no cache has them
}

func (e *executable) Run(call *kernelapi.Call) error { return e.run(call) }

func (e *executable) PackedSize() int {
	size := int(e.c.bytes)
	for _, p := range e.forms {
		size += p.PackedSize()
	}
	return size
}

func (e *executable) Release() {
	C.call_release(e.c.release, e.c.context)
	release(e.forms)
}
