package pass

import (
	"context"
	"math"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/exec/graph"
	"github.com/opkit/opkit/meta"
)

type (
	node  = graph.Node
	value = graph.ValueID
)

// A rule looks at a node, and at those before it. It may define the node's outputs
// anew, or replace them, and then reports that it has. It leaves dead nodes behind.
type rule func(r *rewriter, n *node) bool

// A rewriter writes a graph's nodes again, one after another.
type rewriter struct {
	*graph.Graph
	ctx   context.Context //nolint:containedctx // it lasts for one pass
	env   *Env
	facts []facts // by value
}

type facts struct {
	maker    int   // its node's place in Nodes, plus one
	uses     int   // by live nodes, and as an output
	standIn  value // the value itself, unless it has been replaced
	output   bool  // of the graph
	lacksLoD bool  // in every run
	fixed    bool  // a pass computes it from constants
}

// byRules returns a pass that tries the rules on each node, until one applies.
func byRules(rules ...rule) func(context.Context, *graph.Graph, *Env) {
	return func(ctx context.Context, g *graph.Graph, env *Env) {
		g.Walk(func(g *graph.Graph) { rewrite(ctx, g, env, rules...) })
	}
}

func rewrite(ctx context.Context, g *graph.Graph, env *Env, rules ...rule) {
	r := &rewriter{Graph: g, ctx: ctx, env: env, facts: make([]facts, len(g.Values))}
	for id, uses := range g.UseCounts() {
		r.facts[id] = facts{uses: uses, standIn: value(id), lacksLoD: g.Values[id].Constant != nil && g.Values[id].Meta.LoD == nil}
	}
	for _, id := range g.Outputs {
		r.facts[id].output = true
	}
	old := g.Nodes
	g.Nodes = make([]node, 0, len(old))
	for i := range old {
		n := &old[i]
		r.rename(n)
		r.place(n)
		for j := 0; j < len(rules) && n.Pure && !rules[j](r, n); j++ {
		}
	}
	g.Outputs = r.renamed(g.Outputs)
}

func (r *rewriter) rename(n *node) {
	n.In, n.Reads, n.Held = r.renamed(n.In), r.renamed(n.Reads), r.renamed(n.Held)
	for _, body := range n.Bodies {
		body.Captures = r.renamed(body.Captures)
	}
	r.renameParts(n, nil)
}

// renameParts leaves alone the values that parts give each other. The graph may have those too, and replace its own.
func (r *rewriter) renameParts(n *node, inner []value) {
	for i := range n.Parts {
		part := &n.Parts[i]
		for _, ids := range [...][]value{part.In, part.Reads, part.Held} {
			for at, id := range ids {
				if id != graph.Absent && !slices.Contains(inner, id) {
					ids[at] = r.facts[id].standIn
				}
			}
		}
		r.renameParts(part, inner)
		inner = append(inner, part.Out...)
	}
}

func (r *rewriter) renamed(ids []value) []value {
	for i, id := range ids {
		if id != graph.Absent {
			ids[i] = r.facts[id].standIn
		}
	}
	return ids
}

// dropsLoD has the ops whose outputs never have one, among those that the passes care about.
var dropsLoD = map[string]bool{"transpose": true, "conv2d": true, "conv2d_transpose": true, "pool2d": true}

// lodSource returns the input whose LoD the outputs of a standard op may have, or Absent.
func lodSource(n *node) value {
	switch {
	case dropsLoD[n.Op] || convolvesBytes(n) || len(n.In) == 0:
		return graph.Absent
	case n.Op == "where":
		return n.In[1]
	}
	return n.In[0]
}

func (r *rewriter) place(n *node) {
	r.Nodes = append(r.Nodes, *n)
	lacksLoD := n.Pure && (lodSource(n) == graph.Absent || r.facts[lodSource(n)].lacksLoD)
	fixed := n.Inserted && !slices.ContainsFunc(n.In, func(id value) bool { return !r.isFixed(id) })
	for _, id := range n.Out {
		r.facts[id].maker, r.facts[id].lacksLoD, r.facts[id].fixed = len(r.Nodes), lacksLoD, fixed
	}
}

// add appends a node. If its outputs have a node already, it takes that one's place.
func (r *rewriter) add(n node) {
	replaced := r.facts[n.Out[0]].maker
	if r.place(&n); r.counts(&n) {
		r.countUses(&n, 1)
	}
	if replaced > 0 {
		old := &r.Nodes[replaced-1]
		if r.counts(old) {
			r.countUses(old, -1)
		}
		old.Out = nil
	}
}

// replace has all that uses old use another value.
func (r *rewriter) replace(old, with value) {
	uses := r.facts[old].uses
	r.count(with, uses)
	r.count(old, -uses)
	r.facts[old].standIn = with
	r.facts[with].output = r.facts[with].output || r.facts[old].output
}

// counts reports whether n's inputs count as used. One with several outputs is never taken for dead.
func (r *rewriter) counts(n *node) bool {
	return len(n.Out) > 1 || len(n.Out) == 1 && r.facts[n.Out[0]].uses > 0
}

func (r *rewriter) countUses(n *node, change int) {
	for id := range n.Uses {
		r.count(id, change)
	}
}

func (r *rewriter) count(id value, change int) {
	before := r.facts[id].uses
	r.facts[id].uses += change
	if n := r.maker(id); n != nil && len(n.Out) == 1 && change != 0 {
		if before == 0 {
			r.countUses(n, 1)
		} else if before+change == 0 {
			r.countUses(n, -1)
		}
	}
}

// maker returns the node that gives a value, or nil. It is valid until the next is added.
func (r *rewriter) maker(id value) *node {
	if id == graph.Absent || r.facts[id].maker == 0 {
		return nil
	}
	return &r.Nodes[r.facts[id].maker-1]
}

// madeBy returns the node that gives a value, if that is a plain use of one of the ops.
func (r *rewriter) madeBy(id value, ops ...string) *node {
	if n := r.maker(id); n != nil && slices.Contains(ops, n.Op) && r.isPlain(n) {
		return n
	}
	return nil
}

// isPlain reports whether n is a standard op with fixed attributes, on values of known rank and dtype.
func (r *rewriter) isPlain(n *node) bool { return len(n.Reads) == 0 && r.isRanked(n) }

func (r *rewriter) isRanked(n *node) bool {
	unranked := func(id value) bool {
		return id != graph.Absent && (r.meta(id).UnknownRank || r.meta(id).DType == attr.Undefined)
	}
	return n.Pure && !slices.ContainsFunc(n.In, unranked) && !slices.ContainsFunc(n.Out, unranked)
}

func (r *rewriter) usedOnce(id value) bool { return r.facts[id].uses == 1 }

func (r *rewriter) meta(id value) *meta.Tensor { return &r.Values[id].Meta }

func (r *rewriter) rank(id value) int { return r.meta(id).Rank() }

func (r *rewriter) newValue(m meta.Tensor) value {
	id := r.AddValue(m)
	r.facts = append(r.facts, facts{standIn: id})
	return id
}

// constant returns the elements of a constant that has no labels for a rewrite to keep.
func (r *rewriter) constant(id value) (data []byte, ok bool) {
	if id == graph.Absent || r.Values[id].Constant == nil {
		return nil, false
	}
	t := r.Values[id].Constant.Tensor
	if t == nil {
		return r.Values[id].Constant.Literal, true
	}
	if m := t.Meta(); t.Prefer() != "" || m.LoD != nil || m.Layout != attr.NCHW || t.Whole() != nil {
		return nil, false
	}
	return t.Data(), true
}

func (r *rewriter) isConstant(id value) bool {
	_, ok := r.constant(id)
	return ok
}

// isFixed reports whether a value is absent, a constant, or one that a pass computes from constants.
func (r *rewriter) isFixed(id value) bool {
	return id == graph.Absent || r.facts[id].fixed || r.isConstant(id)
}

// number returns the one element of a constant float.
func (r *rewriter) number(id value) (float64, bool) {
	data, ok := r.constant(id)
	if !ok || r.meta(id).Len() != 1 || !r.meta(id).DType.IsFloat() {
		return 0, false
	}
	return attr.ScalarAt(r.meta(id).DType, data, 0).Float(), true
}

func (r *rewriter) isFinite(id value) bool {
	data, ok := r.constant(id)
	for i := 0; ok && i < r.meta(id).Len(); i++ {
		ok = math.Abs(attr.ScalarAt(r.meta(id).DType, data, i).Float()) <= math.MaxFloat64
	}
	return ok
}

// spans reports whether x is as large as out, as far as can be known.
func (r *rewriter) spans(x, out value) bool {
	return slices.EqualFunc(r.meta(x).Dims, r.meta(out).Dims, func(have, want int) bool { return have != 1 || want == 1 })
}
