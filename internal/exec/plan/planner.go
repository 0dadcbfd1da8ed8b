package plan

import (
	"context"
	"errors"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/exec/graph"
	"github.com/opkit/opkit/internal/exec/resolve"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/registry"
)

// errCut says that a node cannot be planned until the steps before it have run.
// The steps that it has added by then are dead, so nothing needs undoing.
var errCut = errors.New("the segment ends here")

// ErrNotRepeatable refuses the op of a Service.
var ErrNotRepeatable = meta.Invalidf("", "it runs in the host and is never repeated, so it cannot be part of a Program")

// planner turns nodes into a segment's steps.
type planner struct {
	*Segment
	values   []Value
	shuffles map[resolve.BufferID]shuffle

	// These are of the last node that had to be cut within its body.
	callee    *graph.Graph
	arguments []graph.ValueID
}

// operand returns a value's operand. One from before the segment becomes its input.
func (p *planner) operand(in *scope, id graph.ValueID) resolve.Operand {
	o, planned := in.lookUp(id)
	if planned {
		return o
	}
	switch c := in.Values[id].Constant; {
	case c == nil:
		v, buffer := &p.values[id], resolve.Buffer{Home: resolve.InInput, Index: len(p.Inputs)}
		if v.Known {
			buffer.Known, buffer.Data = true, v.Tensor.Data()
		}
		o, p.Inputs = p.NewOperand(v.Meta, v.prefer(), buffer), append(p.Inputs, Input{Value: id})
	case c.Tensor == nil:
		o = p.NewOperand(&in.Values[id].Meta, "", resolve.Buffer{Known: true, Data: c.Literal})
	default:
		o = p.NewOperand(c.Tensor.Meta(), c.Tensor.Prefer(), resolve.Buffer{Home: resolve.InConstant, Known: true, Data: c.Tensor.Data(), Constant: c.Tensor})
		o.Constant = c.ID
	}
	in.set(id, o)
	return o
}

func (p *planner) operands(in *scope, ids []graph.ValueID) []resolve.Operand {
	operands := p.Operands(len(ids))
	for i, id := range ids {
		operands[i] = p.operand(in, id)
	}
	return operands
}

// read returns the elements of the values that a node reads, or errCut.
func (p *planner) read(in *scope, n *graph.Node) ([]attr.Literal, error) {
	operands := p.operands(in, n.Reads)
	for _, o := range operands {
		if b := &p.Buffers[o.Buffer]; o.Present() && !b.Known && (b.Home != resolve.InInput || p.values[p.Inputs[b.Index].Value].Tensor == nil) {
			return nil, errCut
		}
	}
	var literals []attr.Literal
	for _, o := range operands {
		b := &p.Buffers[o.Buffer]
		if o.Present() && !b.Known {
			p.Inputs[b.Index].Read = true
			b.Known, b.Data = true, p.values[p.Inputs[b.Index].Value].Tensor.Data()
		}
		literals = append(literals, attr.Literal{Type: o.DType, Dims: o.Dims, Data: b.Data})
	}
	return literals, nil
}

// addNodeOf plans the i-th of a graph's nodes, or of a fused node's parts. Its steps get an Origin that
// is a hash of the way to it, and so is the same in another plan, whichever kernels that chooses.
func (p *planner) addNodeOf(ctx context.Context, in *scope, nodes []graph.Node, i int) error {
	const prime = 16777619
	outer, refusals := p.Origin, p.Refusals
	p.Origin = outer*prime + uint32(i) + 1
	p.Refusals = p.declines.apply(p.Origin, refusals)
	err := p.addNode(ctx, in, &nodes[i])
	p.Origin, p.Refusals = outer, refusals
	return err
}

func (p *planner) addNode(ctx context.Context, in *scope, n *graph.Node) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	p.callee = nil
	reads, err := p.read(in, n)
	var out []resolve.Operand
	switch {
	case err != nil:
	case n.Kind == graph.Loop:
		err = errCut
	case n.Kind == graph.If:
		out, err = p.addBranch(ctx, in, n, reads[0])
	case n.Kind == graph.Deferred:
		out, err = p.addDeferred(ctx, in, n, reads)
	case n.Parts != nil:
		return p.addFused(ctx, in, n, reads)
	default:
		out, err = p.addOp(ctx, in, n, reads)
	}
	if err != nil {
		return err
	}
	return in.define(n, out)
}

// EntryOf finds a node's op in a table.
func EntryOf(table *registry.Table, n *graph.Node) (*registry.Entry, error) {
	if n.Custom {
		return table.Lookup(n.Op)
	}
	return table.Standard(n.Op)
}

// AttrsOf returns a node's attributes, with those that it reads from values.
func AttrsOf(op *meta.Op, n *graph.Node, reads []attr.Literal) (meta.Attrs, error) {
	attrs := slices.Clip(n.Attrs)
	for i, name := range n.ReadAs {
		value, err := resolve.AttrFrom(op, name, reads[i])
		if err != nil {
			return nil, err
		}
		attrs = append(attrs, meta.NamedAttr{Name: name, Value: value})
	}
	return attrs, nil
}

func (p *planner) addOp(ctx context.Context, in *scope, n *graph.Node, reads []attr.Literal) (out []resolve.Operand, err error) {
	call := resolve.Call{In: p.operands(in, n.In), Read: n.ReadAs, Label: n.Label, Inserted: n.Inserted}
	// An output of the graph needs a step or a copy in each run anyway.
	call.Foldable = n.Pure && (!in.top || in.LastUse[n.Out[0]] < len(in.Nodes))
	if call.Entry, err = EntryOf(p.Table, n); err == nil {
		call.Attrs, err = AttrsOf(call.Entry.Op, n, reads)
	}
	mayShare := n.Inserted || call.Foldable && p.Pin == "" // a pin asks for a kernel
	switch {
	case err != nil:
	case mayShare && n.Op == "transpose" && len(reads) == 0:
		out, err = p.addTranspose(ctx, call)
	default:
		if out, err = p.Add(ctx, call); err == nil && mayShare && len(call.In) > 0 {
			p.shareBytes(n.Op, &call.In[0], &out[0])
		}
	}
	// The Builder could not check an op whose inputs it knew nothing of.
	if last := len(p.Steps) - 1; err == nil && last >= 0 && p.Steps[last].Route.Serve != nil {
		err = call.Entry.Op.Blame("", ErrNotRepeatable)
	}
	return out, n.Blame(err)
}

func (p *planner) addBranch(ctx context.Context, in *scope, n *graph.Node, condition attr.Literal) ([]resolve.Operand, error) {
	if condition.Type != attr.Bool || len(condition.Data) != 1 {
		return nil, n.Blame(meta.Invalidf("", "If: the condition is %v; want one bool", meta.Tensor{DType: condition.Type, Dims: condition.Dims}))
	}
	body := n.Bodies[0]
	if condition.Data[0] == 0 {
		body = n.Bodies[1]
	}
	if body.Err != nil {
		return nil, body.Err
	}
	return p.addInLine(ctx, in, &body.Graph, body.Captures)
}

func (p *planner) addDeferred(ctx context.Context, in *scope, n *graph.Node, reads []attr.Literal) ([]resolve.Operand, error) {
	described := make([]meta.Tensor, len(n.In))
	for i, o := range p.operands(in, n.In) {
		described[i] = o.Tensor
	}
	body, err := n.Write(described, reads)
	if err != nil {
		return nil, err
	}
	return p.addInLine(ctx, in, body, n.In)
}

// addInLine plans a body as part of this segment, unless it has to be cut.
func (p *planner) addInLine(ctx context.Context, outer *scope, body *graph.Graph, arguments []graph.ValueID) ([]resolve.Operand, error) {
	inner := openScope(body, false)
	defer inner.close()
	for i, o := range p.operands(outer, arguments) {
		inner.set(body.Inputs[i], o)
	}
	for i := range body.Nodes {
		if err := p.addNodeOf(ctx, inner, body.Nodes, i); err != nil {
			p.callee, p.arguments = body, arguments
			return nil, err
		}
	}
	return p.operands(inner, body.Outputs), nil
}
