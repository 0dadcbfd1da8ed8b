// Package operand turns what a caller gives for an input, a plain number or a weight's name, into a tensor.
package operand

import (
	"reflect"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
)

func scalarOf(value any) (attr.Scalar, error) {
	v := reflect.ValueOf(value)
	a, refused := attr.FromAny(value)
	switch {
	case v.Kind() == reflect.Bool:
		return attr.ScalarOf(v.Bool()), nil
	case refused == nil: // what follows is for the caller's own types, such as a `type rate float64`
	case v.CanInt():
		return attr.ScalarOf(v.Int()), nil
	case v.CanUint():
		return attr.ScalarOf(v.Uint()), nil
	case v.CanFloat():
		return attr.ScalarOf(v.Float()), nil
	case v.CanComplex():
		return attr.ScalarOf(v.Complex()), nil
	}
	number, err := attr.As[attr.Scalar](a)
	if err != nil || number.DType() == attr.Undefined {
		return number, meta.Invalidf("", "got a value of type %T; want a tensor, a number or a bool", value)
	}
	return number, nil
}

// Input is an input of a call: a tensor, a number, or neither if it is absent.
type Input struct {
	Tensor *meta.Tensor
	Number any
}

// Fit returns the 0-d tensor that stands for the number at in[i]. As in NumPy, the number's
// Go type does not count: it takes the dtype of the tensor that op promotes it with.
func Fit(op *meta.Op, in []Input, i int) (meta.Tensor, []byte, error) {
	var m meta.Tensor
	number, err := scalarOf(in[i].Number)
	if err == nil {
		m, err = describe(op, in, i, number.DType())
	}
	if err == nil {
		number, err = number.To(m.DType)
	}
	if err != nil {
		return m, nil, op.Blame(op.InputAt(i).Name, err)
	}
	return m, number.AppendBytes(nil), nil
}

func describe(op *meta.Op, in []Input, i int, own attr.DataType) (meta.Tensor, error) {
	m := meta.Tensor{DType: attr.Bool, Layout: attr.NCHW}
	if !op.Elementwise || !op.InputAt(i).Promote {
		return m, meta.Invalidf("", "it must be a tensor; numbers serve only in elementwise ops of two operands, and in where")
	}
	for j, other := range in {
		switch {
		case !op.InputAt(j).Promote:
		case other.Number != nil:
			number, _ := scalarOf(other.Number) // its own turn reports a bad one
			m.DType = widerDefault(m.DType, number.DType())
		case other.Tensor != nil:
			var err error
			m.DType, err = beside(op, own, other.Tensor.DType)
			m.Layout = other.Tensor.Layout
			return m, err
		}
	}
	return m, nil
}

// beside returns the dtype for a number of type own that meets a tensor.
func beside(op *meta.Op, own, tensor attr.DataType) (attr.DataType, error) {
	switch {
	case tensor == attr.Undefined:
		return 0, meta.Invalidf("", "a number takes the dtype of the other operand, which is not known yet; write the op within Defer")
	case own.IsFloat() && tensor.IsInteger() && op.Name == "divide":
		return 0, meta.Invalidf("", "it is a float, but the division of %v drops the fraction; cast the tensor to a float, or give an integer", tensor)
	case own.IsComplex() && tensor == attr.Float64:
		return attr.Complex128, nil
	case own.IsComplex() && tensor.IsFloat():
		return attr.Complex64, nil
	}
	return tensor, nil
}

// widerDefault returns the dtype for numbers that meet no tensor, given that of the earlier ones.
func widerDefault(earlier, own attr.DataType) attr.DataType {
	switch {
	case earlier.IsComplex() || own.IsComplex():
		return attr.Complex64
	case earlier.IsFloat() || own.IsFloat():
		return attr.Float32
	case earlier.IsInteger() || own.IsInteger():
		return attr.Int64
	}
	return attr.Bool
}
