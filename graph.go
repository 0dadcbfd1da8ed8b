package opkit

import (
	"context"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
)

// graph is a Program before its shapes are known. Nodes are in running order.
type graph struct {
	values    []meta.Tensor
	inputs    []programInput
	constants []constant
	nodes     []node
	outputs   []valueID
}

// valueID indexes a graph's values.
type valueID int

const absent valueID = -1

type programInput struct {
	name  string
	value valueID
}

type constant struct {
	value  valueID
	tensor *Tensor // a view of the graph's own
	id     uint64  // under which backends cache its packed forms
}

type node struct {
	op      string
	in, out []valueID
	attrs   meta.Attrs // as given: InferMeta may resolve them differently for each shape
	parts   []node     // the nodes that it was fused from, if any
}

func (g *graph) addValue(m meta.Tensor) valueID {
	g.values = append(g.values, m.Clone())
	return valueID(len(g.values) - 1)
}

// addNode checks n, infers its outputs, and appends it after the casts that it needs.
func (g *graph) addNode(ctx context.Context, rt *Runtime, n *node, args []Arg) error {
	_, err := persist(ctx, rt, n.op, func(f *frame) (struct{}, error) {
		n.attrs = nil
		return struct{}{}, g.tryNode(ctx, f, n, args)
	})
	return err
}

func (g *graph) tryNode(ctx context.Context, f *frame, n *node, args []Arg) error {
	for _, arg := range args {
		if arg.kind != argAttr && arg.kind != argAttrs && arg.kind != argNothing {
			return meta.Invalidf("", "%s: an op in a Program takes only attributes; give other options to Run", n.op)
		}
	}
	// The attributes must have their values, as at run time; only dims may be unknown.
	if err := f.bind(n.op, true, nil, nil, args); err != nil {
		return err
	}
	f.call.Runtime = false
	for i := range f.call.Attrs {
		if a := &f.call.Attrs[i]; a.Value.Kind() != attr.KindNone {
			a.Value = detached(a.Value)
			n.attrs = append(n.attrs, *a)
		}
	}
	if err := f.describeInputs(n.in, func(id valueID) *meta.Tensor { return &g.values[id] }); err != nil {
		return err
	}
	if err := f.infer(ctx); err != nil {
		return err
	}
	if err := f.checkProgrammable(); err != nil {
		return err
	}
	for i, id := range n.in {
		if id != absent && g.values[id].DType != f.call.Promoted && f.call.Op.InputAt(i).Promote {
			cast := node{op: "cast", in: []valueID{id}}
			if err := g.addNode(ctx, f.rt, &cast, []Arg{Attr("dtype", f.call.Promoted)}); err != nil {
				return err
			}
			n.in[i] = cast.out[0]
		}
	}
	for _, m := range f.call.Out {
		n.out = append(n.out, g.addValue(m))
	}
	g.nodes = append(g.nodes, *n)
	return nil
}

// detached returns a copy that the caller's slices cannot change. A list that was
// read from a tensor becomes a plain one, so that InferMeta relies on it.
func detached(a attr.Attribute) attr.Attribute {
	if list, err := attr.As[attr.IntArray](a); err == nil {
		return attr.Of(attr.Ints(slices.Clone(list.Values)...))
	}
	if copied, err := attr.Parse(a.Kind(), a.String()); err == nil {
		return copied
	}
	return a
}

// describeInputs gives a bound frame the inputs of a node.
func (f *frame) describeInputs(ids []valueID, describe func(valueID) *meta.Tensor) error {
	op := f.call.Op
	if len(ids) > len(op.Inputs) && (len(op.Inputs) == 0 || !op.Inputs[len(op.Inputs)-1].List) {
		return f.invalidf("", "got %d inputs; the op takes %s", len(ids), op.Signature())
	}
	for i, id := range ids {
		if i == len(f.in) {
			f.in, f.call.In = append(f.in, nil), append(f.call.In, nil)
		}
		if id != absent {
			if f.call.In[i] = describe(id); f.call.In[i].UnknownRank {
				return f.invalidf(op.InputAt(i).Name, "its rank is not known")
			}
		}
	}
	return nil
}

// checkProgrammable refuses what could not be repeated after a failure.
func (f *frame) checkProgrammable() error {
	op := f.call.Op
	if op.View {
		return nil
	}
	if op.InPlace && !op.Inputs[0].MetaOnly {
		return f.invalidf("", "it overwrites what it reads, so it cannot be part of a Program")
	}
	choice, err := f.entry.Select(&f.query)
	if err == nil && choice.Kernel.Handle.(*route).serve != nil {
		return f.invalidf("", "it runs in the host and is never repeated, so it cannot be part of a Program")
	}
	return err
}

// prune drops the nodes and constants that no output depends on, and returns
// how often each value is then used.
func (g *graph) prune() (uses []int) {
	uses = make([]int, len(g.values))
	for _, id := range g.outputs {
		uses[id]++
	}
	var kept []node
	for _, n := range slices.Backward(g.nodes) {
		if !slices.ContainsFunc(n.out, func(id valueID) bool { return uses[id] > 0 }) {
			continue
		}
		kept = append(kept, n)
		for _, id := range n.in {
			if id != absent {
				uses[id]++
			}
		}
	}
	slices.Reverse(kept)
	g.nodes = kept
	g.constants = slices.DeleteFunc(g.constants, func(c constant) bool {
		if uses[c.value] == 0 {
			c.tensor.Release()
		}
		return uses[c.value] == 0
	})
	return uses
}
