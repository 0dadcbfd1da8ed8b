//go:build unix

package cbackend

// #include "opkit_glue.h"
import "C"

import (
	"errors"
	"fmt"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

//export opkit_add_op
func opkit_add_op(c *C.opkit_backend, op *C.const_opkit_op) {
	describe(c, func(b *backend) error {
		from, err := readStruct("opkit_op", op)
		if err != nil {
			return err
		}
		b.Ops = append(b.Ops, kernelapi.CustomOp{Op: meta.Op{
			Name: C.GoString(from.name), Doc: C.GoString(from.doc), Example: C.GoString(from.example),
			DTypeFrom: C.GoString(from.dtype_from), Infer: bindInfer(from.infer, from.context),
			Elementwise: from.flags&C.OPKIT_ELEMENTWISE != 0, KeepsAxes: from.flags&C.OPKIT_KEEPS_AXES != 0, Random: from.flags&C.OPKIT_RANDOM != 0,
		}})
		return checkFlags("op", from.name, from.flags, C.OPKIT_ELEMENTWISE|C.OPKIT_KEEPS_AXES|C.OPKIT_RANDOM)
	})
}

func checkFlags(what string, name *C.char, flags, allowed C.uint64_t) error {
	if flags&^allowed != 0 {
		return fmt.Errorf("%s %s has the flags %#x, which no %[1]s can have", what, C.GoString(name), flags&^allowed)
	}
	return nil
}

// describeOp adds to the latest op.
func describeOp(c *C.opkit_backend, add func(*kernelapi.CustomOp) error) {
	describe(c, func(b *backend) error {
		if len(b.Ops) == 0 {
			return errors.New("an op's inputs, attributes, outputs and cases must follow its opkit_add_op")
		}
		op := &b.Ops[len(b.Ops)-1]
		if err := add(op); err != nil {
			return fmt.Errorf("op %s: %w", op.Name, err)
		}
		return nil
	})
}

//export opkit_add_input
func opkit_add_input(c *C.opkit_backend, name, doc *C.const_char, flags C.uint64_t) {
	describeOp(c, func(op *kernelapi.CustomOp) error {
		op.Inputs = append(op.Inputs, meta.Input{
			Name: C.GoString(name), Doc: C.GoString(doc),
			Optional: flags&C.OPKIT_OPTIONAL != 0, List: flags&C.OPKIT_LIST != 0, MetaOnly: flags&C.OPKIT_META_ONLY != 0,
			Promote: flags&C.OPKIT_PROMOTE != 0, KeepsAxes: flags&C.OPKIT_KEEPS_AXES != 0,
		})
		return checkFlags("input", name, flags, C.OPKIT_OPTIONAL|C.OPKIT_LIST|C.OPKIT_META_ONLY|C.OPKIT_PROMOTE|C.OPKIT_KEEPS_AXES)
	})
}

//export opkit_add_attr
func opkit_add_attr(c *C.opkit_backend, name, doc *C.const_char, kind C.int32_t, defaultValue *C.const_char) {
	describeOp(c, func(op *kernelapi.CustomOp) (err error) {
		a := meta.Attr{Name: C.GoString(name), Doc: C.GoString(doc), Kind: attr.Kind(kind)}
		if C.int32_t(a.Kind) != kind {
			return fmt.Errorf("attribute %s: %d is not a kind of attribute", a.Name, kind)
		}
		if defaultValue != nil {
			if a.Default, err = attr.Parse(a.Kind, C.GoString(defaultValue)); err != nil {
				return fmt.Errorf("the default of %s: %w", a.Name, err)
			}
		}
		op.Attrs = append(op.Attrs, a)
		return nil
	})
}

//export opkit_add_output
func opkit_add_output(c *C.opkit_backend, name, doc *C.const_char, flags C.uint64_t) {
	describeOp(c, func(op *kernelapi.CustomOp) error {
		op.Outputs = append(op.Outputs, meta.Output{Name: C.GoString(name), Doc: C.GoString(doc), List: flags&C.OPKIT_LIST != 0})
		return checkFlags("output", name, flags, C.OPKIT_LIST)
	})
}

//export opkit_add_case
func opkit_add_case(c *C.opkit_backend, arguments, outputs *C.const_char, absTolerance, relTolerance C.double) {
	describeOp(c, func(op *kernelapi.CustomOp) error {
		parsed, err := parseCase(&op.Op, words(arguments), words(outputs))
		if err != nil {
			return fmt.Errorf("the case %q: %w", C.GoString(arguments), err)
		}
		parsed.AbsTolerance, parsed.RelTolerance = float64(absTolerance), float64(relTolerance)
		op.Cases = append(op.Cases, parsed)
		return nil
	})
}
