package opkit

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/registry"
)

// plan is a Program for one set of input shapes and one table of kernels.
type plan struct {
	table     *registry.Table
	steps     []step
	buffers   []buffer
	outputs   []*operand
	workspace int       // bytes, for all the intermediate values
	requests  sync.Pool // of *[]engine.Step, which follow steps
}

type planOptions struct {
	pin      string
	refusals []registry.Refusal
}

type step struct {
	op      *meta.Op
	in, out []*operand // nil for an absent input
	attrs   meta.Attrs
	work    int
	choice  registry.Choice
	route   *route
}

// operand is a value with its final description, and the buffer that holds it.
type operand struct {
	meta.Tensor
	buffer int
}

func (o *operand) bytes() int { return o.Len() * o.DType.Size() }

// planner turns a graph's nodes into steps.
type planner struct {
	*plan
	rt      *Runtime
	options *planOptions
	values  []*operand // by valueID
}

func newPlan(ctx context.Context, program *Program, inputs []*meta.Tensor, options *planOptions) (*plan, error) {
	g := &program.graph
	p := planner{&plan{}, program.rt, options, make([]*operand, len(g.values))}
	for i, in := range g.inputs {
		p.values[in.value] = p.newOperand(inputs[i], inInput, i)
	}
	for i, c := range g.constants {
		p.values[c.value] = p.newOperand(&c.tensor.meta, inConstant, i)
	}
	if err := p.addNodes(ctx, g.nodes); err != nil {
		return nil, err
	}
	for _, id := range g.outputs {
		p.outputs = append(p.outputs, p.values[id])
	}
	return p.plan, p.placeBuffers()
}

func (p *planner) addNodes(ctx context.Context, nodes []node) error {
	for i := range nodes {
		n := &nodes[i]
		if n.parts != nil && !p.staysFused(ctx, n) {
			if err := p.addNodes(ctx, n.parts); err != nil {
				return err
			}
			continue
		}
		out, err := p.add(ctx, n.op, p.inputsOf(n), n.attrs, *p.options)
		if err != nil {
			return err
		}
		if len(out) != len(n.out) {
			return meta.Invalidf("", "%s: it has %d outputs for these shapes, but had %d when the Program was built", n.op, len(out), len(n.out))
		}
		for j, id := range n.out {
			p.values[id] = out[j]
		}
	}
	return nil
}

func (p *planner) inputsOf(n *node) []*operand {
	in := make([]*operand, len(n.in))
	for i, id := range n.in {
		if id != absent {
			in[i] = p.values[id]
		}
	}
	return in
}

func (p *planner) newOperand(m *meta.Tensor, home bufferHome, index int) *operand {
	o := &operand{m.Clone(), len(p.buffers)}
	p.buffers = append(p.buffers, buffer{home: home, index: index, size: o.bytes()})
	return o
}

// add plans one op, and returns its outputs.
func (p *planner) add(ctx context.Context, op string, in []*operand, attrs meta.Attrs, options planOptions) ([]*operand, error) {
	f := p.rt.frames.Get().(*frame)
	defer f.finish()
	if err := f.bindOperands(ctx, op, in, attrs); err != nil {
		return nil, err
	}
	if f.call.Op.View {
		return []*operand{{f.call.Out[0].Clone(), in[0].buffer}}, nil
	}
	choice, err := f.chooseStep(ctx, options)
	if err != nil {
		return nil, err
	}
	if choice.Convert {
		return p.addConverted(ctx, &f.call, in, attrs, choice.Kernel.Layout, planOptions{options.pin, f.query.Refusals})
	}
	s := step{op: f.call.Op, attrs: slices.Clone(f.call.Attrs), work: f.query.Work, choice: choice, route: choice.Kernel.Handle.(*route)}
	s.in = append(slices.Clone(in), make([]*operand, len(f.call.In)-len(in))...)
	for i := range f.call.Out {
		if f.call.Out[i].UnknownRank {
			return nil, f.invalidf("", "InferMeta left the rank of output %d unknown", i)
		}
		s.out = append(s.out, p.newOperand(&f.call.Out[i], inWorkspace, 0))
	}
	p.steps = append(p.steps, s)
	return s.out, nil
}

func (f *frame) chooseStep(ctx context.Context, options planOptions) (registry.Choice, error) {
	f.query.Pin, f.query.InProgram, f.query.Refusals = options.pin, true, slices.Clone(options.refusals)
	return f.probe(ctx)
}

// bindOperands is bind and infer, for a node whose shapes are known.
func (f *frame) bindOperands(ctx context.Context, op string, in []*operand, attrs meta.Attrs) error {
	if err := f.bind(op, true, nil, nil, nil); err != nil {
		return err
	}
	for _, a := range attrs {
		if err := f.setAttr(a.Name, a.Value); err != nil {
			return err
		}
	}
	positions := make([]valueID, len(in))
	for i := range in {
		if positions[i] = valueID(i); in[i] == nil {
			positions[i] = absent
		}
	}
	if err := f.describeInputs(positions, func(i valueID) *meta.Tensor { return &in[i].Tensor }); err != nil {
		return err
	}
	return f.infer(ctx)
}

// addConverted plans what runConverted does.
func (p *planner) addConverted(ctx context.Context, c *meta.Call, in []*operand, attrs meta.Attrs, to attr.Layout, options planOptions) ([]*operand, error) {
	in, attrs = slices.Clone(in), slices.Clone(attrs)
	var err error
	for i, o := range in {
		if o != nil && o.Rank() == 4 && !c.Op.InputAt(i).KeepsAxes {
			if in[i], err = p.addTransfer(ctx, *o, c.KeyLayout, to); err != nil {
				return nil, err
			}
		}
	}
	if layout := attrs.Lookup(c.Op.LayoutFrom); layout != nil {
		*layout = attr.Of(to)
	}
	converted, err := p.add(ctx, c.Op.Name, in, attrs, options)
	if err != nil {
		return nil, err
	}
	out := make([]*operand, len(converted))
	for i, o := range converted {
		if o.Rank() == 4 {
			if o, err = p.addTransfer(ctx, *o, to, c.KeyLayout); err != nil {
				return nil, err
			}
		}
		if i >= len(c.Out) || !slices.Equal(o.Dims, c.Out[i].Dims) {
			return nil, fmt.Errorf("%w: %s: output %d depends on the layout", ErrInvalid, c.Op.Name, i)
		}
		out[i] = &operand{c.Out[i].Clone(), o.buffer}
	}
	return out, nil
}

func (p *planner) addTransfer(ctx context.Context, o operand, from, to attr.Layout) (*operand, error) {
	o.Layout = from
	out, err := p.add(ctx, "transfer_layout", []*operand{&o}, meta.Attrs{{Name: "layout", Value: attr.Of(to)}}, planOptions{refusals: p.options.refusals})
	if err != nil {
		return nil, err
	}
	return out[0], nil
}

// stretchEnd returns the end of the run of steps, from start, that one backend serves.
func (p *plan) stretchEnd(start int) int {
	end := start + 1
	for end < len(p.steps) && p.steps[end].route.backend == p.steps[start].route.backend {
		end++
	}
	return end
}
