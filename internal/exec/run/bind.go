package run

import (
	"context"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/exec/plan"
	"github.com/opkit/opkit/internal/exec/resolve"
	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/memory/tensor"
	"github.com/opkit/opkit/meta"
)

// briefWork is the most work that a call may do from a slot, where it delays every Release.
const briefWork = 4096

// resolvedCall is the plan of one call.
type resolvedCall struct {
	plan.Plan
	key      callKey
	op       *meta.Op
	in       []resolve.Operand // follows Args.In
	specs    []*meta.Input     // likewise
	first    int               // which of them is the op's first input
	out      []resolve.Operand
	requests []engine.Step
	served   *resolve.Step // if a Service runs the op
	brief    bool          // small, and in the host
}

// resolveCall makes the plan of a call, and remembers it if it can.
func (r *Run) resolveCall(ctx context.Context) (*resolvedCall, error) {
	if slices.ContainsFunc(r.Named, func(in Named) bool { return in.Meta != nil }) {
		return nil, r.invalidf("", "an input is only described; InputMeta serves Infer and Explain")
	}
	c := r.placeFor()
	call, err := r.bind(c, meta.Config{Runtime: true})
	if err != nil {
		return nil, err
	}
	c.Explanation = r.Explanation
	if c.out, err = c.Add(ctx, call); err != nil {
		return nil, err
	}
	results := c.out
	if last := len(c.Steps) - 1; last >= 0 && c.Steps[last].Route.Serve != nil {
		c.served, c.Steps, results = new(c.Steps[last]), c.Steps[:last], nil
		for i, id := range c.served.In {
			results = append(results, resolve.Operand{Tensor: c.served.Call.In[i].Tensor, Buffer: id})
		}
		results = slices.DeleteFunc(results, func(o resolve.Operand) bool { return c.Buffers[o.Buffer].Home != resolve.InWorkspace })
	}
	if err := c.Place(results); err != nil {
		return nil, err
	}
	c.requests = c.AppendRequests(c.requests[:0])
	c.brief = len(c.Steps) == 1 && len(c.out) == 1 && c.served == nil && c.Steps[0].Route.Backend.Linked && c.Work <= briefWork
	r.remember(c)
	return c, nil
}

// bind empties c, looks the op up, and puts the inputs in its order.
func (r *Run) bind(c *resolvedCall, config meta.Config) (call resolve.Call, err error) {
	c.Reset(r.options())
	c.key.table, c.served, c.specs = nil, nil, c.specs[:0]
	if r.byName {
		call.Entry, err = r.table.Lookup(r.op)
	} else {
		call.Entry, err = r.table.Standard(r.op)
	}
	if err != nil {
		return call, err
	}
	op, positional := call.Entry.Op, len(r.In)-len(r.Named)
	c.op, c.in = op, c.Operands(len(r.In))
	call.Attrs, call.In = r.Attrs, c.Operands(len(op.Inputs) + len(r.In))[:max(len(op.Inputs), positional)]
	for i, t := range r.In {
		at, named := i, Named{}
		if i >= positional {
			named = r.Named[i-positional]
			switch at = op.InputIndex(named.Name); {
			case at < 0:
				return call, r.invalidf("", "there is no input %q; the op takes %s", named.Name, op.Signature())
			case call.In[at].Present() && !op.Inputs[at].List:
				return call, r.invalidf(named.Name, "this input is given twice")
			case call.In[at].Present():
				at, call.In = len(call.In), call.In[:len(call.In)+1]
			}
		}
		c.specs = append(c.specs, op.InputAt(at))
		if c.in[i], err = r.describe(c, i, t, named.Meta, config); err != nil {
			return call, r.blame(c.specs[i].Name, err)
		}
		if call.In[at] = c.in[i]; at == 0 {
			c.first = i
		}
	}
	return call, nil
}

// describe returns the operand of the call's i-th input, which is a tensor, a description or absent.
func (r *Run) describe(c *resolvedCall, i int, t *tensor.Tensor, m *meta.Tensor, config meta.Config) (none resolve.Operand, _ error) {
	buffer := resolve.Buffer{Home: resolve.InInput, Index: i}
	switch {
	case t != nil:
		err := t.AliveIn(r.host.Heap)
		if err == nil && !c.specs[i].MetaOnly {
			err = t.Whole()
		}
		return c.NewOperand(t.Meta(), t.Prefer(), buffer), err
	case m == nil:
		return none, nil
	case m.UnknownRank:
		return none, meta.Invalidf("", "an input's rank must be known")
	}
	if err := m.Check(config); err != nil {
		return none, err
	}
	o := c.NewOperand(m, "", buffer)
	if o.Layout == attr.AnyLayout {
		o.Layout = attr.NCHW
	}
	return o, m.LoD.Check(m.Dims)
}
