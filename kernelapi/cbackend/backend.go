//go:build unix

package cbackend

// #include "opkit_glue.h"
import "C"

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime/cgo"
	"strings"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/kernelapi"
)

// backend is what opkit_describe has described.
type backend struct {
	kernelapi.Description
	start, close func(*kernelapi.Call) error
	declared     map[kernelKey]C.opkit_kernel // whose strings may be gone
	mistakes     error
}

// kernelKey tells a backend's kernels apart.
type kernelKey struct {
	op, features     string
	dtype, precision attr.DataType
	layout           attr.Layout
}

func keyOf(k kernelapi.Kernel) kernelKey {
	return kernelKey{k.Op, strings.Join(k.Features, " "), k.DType, k.Precision, k.Layout}
}

func load() (kernelapi.Backend, error) {
	C.opkit_glue_report_faults()
	b := &backend{declared: map[kernelKey]C.opkit_kernel{}}
	handle := cgo.NewHandle(b)
	defer handle.Delete()
	c := &C.opkit_backend{struct_size: C.sizeof_opkit_backend, internal: C.uintptr_t(handle), priority: kernelapi.PriorityCustom}
	C.opkit_describe(c)
	if b.mistakes != nil {
		return nil, fmt.Errorf("opkit_describe: %w", b.mistakes)
	}
	b.Name, b.Version, b.Priority, b.Features = C.GoString(c.name), C.GoString(c.version), int(c.priority), words(c.features)
	b.start, b.close = bind(c.start, c.context), bind(c.close, c.context)
	if c.compile != nil {
		return compiler{b, c.compile, c.context}, nil
	}
	return b, nil
}

func (b *backend) Start(context.Context) error { return notify(b.start, "") }

func (b *backend) Withdraw(k kernelapi.Kernel) error {
	declared := b.declared[keyOf(k)]
	return notify(bind(declared.withdraw, declared.context), k.Op)
}

func (b *backend) Close() error { return notify(b.close, "") }

// notify calls a function that takes no tensors, if the backend has it.
func notify(function func(*kernelapi.Call) error, op string) error {
	if function == nil {
		return nil
	}
	return function(&kernelapi.Call{Op: op})
}

// describe adds to a description. Its mistakes wait until opkit_describe returns, which spares C the checks.
func describe(c *C.opkit_backend, add func(*backend) error) {
	b := cgo.Handle(c.internal).Value().(*backend)
	b.mistakes = errors.Join(b.mistakes, add(b))
}

//export opkit_add_kernel
func opkit_add_kernel(c *C.opkit_backend, kernel *C.const_opkit_kernel) {
	describe(c, func(b *backend) error {
		from, err := readStruct("opkit_kernel", kernel)
		if err != nil {
			return err
		}
		k := kernelapi.Kernel{
			Op: C.GoString(from.op), MinWork: int(from.min_work), Extensions: words(from.extensions), Features: words(from.features),
			Run: bind(from.run, from.context), Accept: bind(from.accept, from.context), Pack: bind(from.pack, from.context),
			BatchOnly: from.flags&C.OPKIT_BATCH_ONLY != 0,
		}
		var errs [3]error
		k.DType, errs[0] = dataType(int64(from.dtype))
		k.Layout, errs[1] = layout(from.layout)
		k.Precision, errs[2] = dataType(int64(from.precision))
		if err := errors.Join(errs[:]...); err != nil {
			return fmt.Errorf("a kernel for %s: %w", k.Op, err)
		}
		b.Kernels, b.declared[keyOf(k)] = append(b.Kernels, k), from
		return checkFlags("kernel", from.op, from.flags, C.OPKIT_BATCH_ONLY)
	})
}

func words(text *C.char) []string { return strings.Fields(C.GoString(text)) }

func dataType(number int64) (attr.DataType, error) {
	if dtype := attr.DataType(number); number == 0 || int64(dtype) == number && dtype.Size() > 0 {
		return dtype, nil
	}
	return 0, fmt.Errorf("%d is not a dtype", number)
}

func layout(number C.opkit_layout) (attr.Layout, error) {
	if number < 0 || number > math.MaxUint8 || !attr.Layout(number).Valid() {
		return 0, fmt.Errorf("%d is not a layout", number)
	}
	return attr.Layout(number), nil
}
