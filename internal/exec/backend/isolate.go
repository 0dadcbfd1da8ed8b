package backend

import (
	"fmt"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/meta"
)

// isolated returns a linked op whose functions can do no more harm than a
// plugin's: they work on copies, their answers are checked, and a panic is an error.
func isolated(op *meta.Op) *meta.Op {
	safe := *op
	safe.Since = 0
	safe.Infer = func(c *meta.Call) error {
		own := copyOf(c, op)
		if err := engine.Protect("Infer", func() error { return op.Infer(own) }); err != nil {
			return err
		}
		return adoptAnswer(c, own)
	}
	if op.Work != nil {
		safe.Work = func(c *meta.Call) (work int) {
			// An estimate cannot fail: without one, the call counts as small.
			_ = engine.Protect("Work", func() error { work = op.Work(copyOf(c, op)); return nil })
			return work
		}
	}
	return &safe
}

func copyOf(c *meta.Call, op *meta.Op) *meta.Call {
	own := *c
	own.Op, own.In, own.Attrs, own.Out = op, make([]*meta.Tensor, len(c.In)), slices.Clone(c.Attrs), make([]meta.Tensor, len(c.Out))
	for i, t := range c.In {
		if t != nil {
			own.In[i] = new(t.Clone())
		}
	}
	for i, a := range own.Attrs {
		if a.Value.Kind() == attr.KindIntArray {
			list := meta.AttrAs[attr.IntArray](c.Attrs, a.Name)
			list.Values = slices.Clone(list.Values)
			own.Attrs[i].Value = attr.Of(list)
		}
	}
	for i := range c.Out {
		own.Out[i] = c.Out[i].Clone()
	}
	return &own
}

func adoptAnswer(c, answer *meta.Call) error {
	if len(answer.Out) != len(c.Op.Outputs) && !slices.ContainsFunc(c.Op.Outputs, func(o meta.Output) bool { return o.List }) {
		return fmt.Errorf("its Infer described %d outputs; want %d", len(answer.Out), len(c.Op.Outputs))
	}
	for i, a := range c.Attrs {
		value := answer.Attrs.Lookup(a.Name)
		if value == nil || value.Kind() != a.Value.Kind() {
			return fmt.Errorf("its Infer left the attribute %s without a value of kind %v", a.Name, a.Value.Kind())
		}
		c.Attrs[i].Value = *value
	}
	c.SetOutputCount(len(answer.Out))
	for i, out := range answer.Out {
		if err := out.LoD.Check(out.Dims); err != nil {
			return err
		}
		c.Out[i] = out.Clone()
	}
	return nil
}
