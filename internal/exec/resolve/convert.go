package resolve

import (
	"context"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
)

// promote casts the inputs that must have a common dtype.
func (r *Resolver) promote(ctx context.Context, c *inferred, a *attempt) (err error) {
	for i := range c.In {
		in, spec := &c.In[i], c.Entry.Op.InputAt(i)
		if !spec.Promote || !in.Present() || in.DType == c.promoted {
			continue
		}
		if a.explanation != nil {
			a.inserted = append(a.inserted, "cast "+spec.Name+" from "+in.DType.String()+" to "+c.promoted.String())
		}
		if *in, err = r.insert(ctx, c, "cast", *in, "dtype", attr.Of(c.promoted)); err != nil {
			return err
		}
	}
	return nil
}

// insert adds an op that c needs but the user did not ask for.
func (r *Resolver) insert(ctx context.Context, c *inferred, op string, x Operand, name string, value attr.Attribute) (Operand, error) {
	entry, err := r.Table.Standard(op)
	if err != nil {
		return Operand{}, err
	}
	call := Call{Entry: entry, In: r.operands.take(1), Attrs: r.attrs.take(1), Label: c.Label, Foldable: c.Foldable, Inserted: true}
	call.In[0], call.Attrs[0] = x, meta.NamedAttr{Name: name, Value: value}
	out, err := r.Add(ctx, call)
	if err != nil {
		return Operand{}, err
	}
	return out[0], nil
}

// convertible reports whether the call means the same in the other of NCHW and
// NHWC, once its rank-4 tensors are transposed.
func convertible(c *meta.Call) bool {
	if c.Op.KeepsAxes || c.KeyLayout != attr.NCHW && c.KeyLayout != attr.NHWC {
		return false
	}
	images := 0
	for i, t := range c.In {
		switch {
		case t == nil || c.Op.InputAt(i).KeepsAxes:
		case t.Rank() == 4:
			images++
		case broadcasts(c.Op, i) && (t.Len() != 1 || t.Rank() > 4):
			return false // it broadcasts along axes that would move
		}
	}
	return images > 0
}

// broadcasts reports whether an op's i-th input is broadcast to its output.
func broadcasts(op *meta.Op, i int) bool {
	return op.Elementwise || op.InputAt(i).Name == "operands" && op.AttrIndex("formula") >= 0
}

// addConverted reaches a kernel for another layout: it converts the inputs, runs
// the op on them, and converts the outputs back.
func (r *Resolver) addConverted(ctx context.Context, c *inferred, to attr.Layout, a *attempt) ([]Operand, error) {
	op, from := c.Entry.Op, c.query.Layout
	if a.convertedFrom != attr.AnyLayout && len(a.refusals) == a.refusalsThen {
		return nil, op.Blame("", meta.Invalidf("", "no kernel takes %v, and converting the inputs does not change the call's layout", from))
	}
	standIn := c.Call
	standIn.Attrs = slices.Clone(c.Attrs)
	if op.AttrIndex(op.LayoutFrom) >= 0 {
		standIn.Attrs = append(standIn.Attrs, meta.NamedAttr{Name: op.LayoutFrom, Value: attr.Of(to)})
	}
	for i := range standIn.In {
		if in := &standIn.In[i]; in.Present() && !op.InputAt(i).KeepsAxes {
			if err := r.transfer(ctx, c, in, from, to); err != nil {
				return nil, err
			}
		}
	}
	a.convertedFrom, a.refusalsThen = from, len(a.refusals)
	results, err := r.add(ctx, standIn, a)
	if err != nil {
		return nil, err
	}
	for i := range c.out {
		if i < len(results) {
			if err := r.transfer(ctx, c, &results[i], to, from); err != nil {
				return nil, err
			}
		}
		if len(results) != len(c.out) || !slices.Equal(results[i].Dims, c.out[i].Dims) {
			return nil, op.Blame("", meta.Invalidf("", "output %d depends on the layout", i))
		}
		c.out[i].Buffer = results[i].Buffer
	}
	return c.out, nil
}

// transfer takes x to be in the layout from, whatever its label. What is not an image is only relabelled.
func (r *Resolver) transfer(ctx context.Context, c *inferred, x *Operand, from, to attr.Layout) (err error) {
	if x.Layout = to; x.Rank() == 4 {
		x.Layout = from
		*x, err = r.insert(ctx, c, "transfer_layout", *x, "layout", attr.Of(to))
	}
	return err
}
