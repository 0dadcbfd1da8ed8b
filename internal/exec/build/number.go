package build

import (
	"slices"

	"github.com/opkit/opkit/internal/exec/graph"
	"github.com/opkit/opkit/internal/exec/operand"
	"github.com/opkit/opkit/meta"
)

// Number returns a Value that each op which takes it turns into a constant.
func (b *Builder) Number(number any) Value {
	if number == nil {
		return b.Fail(meta.Invalidf("", "a Number is nil"))
	}
	return Value{scope: b.scope, id: graph.Absent, number: &number}
}

// fitNumbers replaces the numbers among an op's inputs with constants.
func (b *Builder) fitNumbers(op *meta.Op, inputs []Value) error {
	if len(op.Inputs) == 0 || !slices.ContainsFunc(inputs, func(v Value) bool { return v.number != nil }) {
		return nil
	}
	given := make([]operand.Input, len(inputs))
	for i, v := range inputs {
		if v.number != nil {
			given[i].Number = *v.number
		} else if v.scope != nil {
			given[i].Tensor = new(v.Meta())
		}
	}
	for i := range given {
		if given[i].Number == nil {
			continue
		}
		m, data, err := operand.Fit(op, given, i)
		if err != nil {
			return err
		}
		inputs[i] = b.literal(m, data)
	}
	return b.err
}
