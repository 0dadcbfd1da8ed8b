package pass

import (
	"context"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/exec/graph"
	"github.com/opkit/opkit/internal/standard"
	"github.com/opkit/opkit/meta"
)

// A chain is a set of elementwise nodes of which only the last gives anything to the rest of the graph.
type chain struct {
	members       []value // their outputs, the last first
	head          value   // the output of a product or convolution that only the members use, or Absent
	steps, inputs int     // at most
}

// fuseChains runs each chain in one pass over memory, as part of its head if it has one.
func fuseChains(ctx context.Context, g *graph.Graph, env *Env) {
	g.Walk(func(g *graph.Graph) {
		chains := (&rewriter{Graph: g}).findChains()
		rewrite(ctx, g, env, func(r *rewriter, n *node) bool {
			c := chains[n.Out[0]]
			return c != nil && r.fuseChain(c, n)
		})
	})
}

// findChains returns the chains by their results. It goes backward, so that it has seen all of a value's users.
func (r *rewriter) findChains() map[value]*chain {
	chains, user, outside := map[value]*chain{}, make([]*chain, len(r.Values)), new(chain)
	for _, id := range r.Outputs {
		user[id] = outside
	}
	for i := len(r.Nodes) - 1; i >= 0; i-- {
		n := &r.Nodes[i]
		own, id := outside, n.Out[0]
		c, steps, leads := user[id], r.stepsOf(n), r.canLead(n)
		joins := (steps > 0 || leads) && c != nil && c != outside && r.spans(id, c.members[0])
		switch {
		case leads && joins && c.head == graph.Absent && c.steps < meta.MaxFormulaSteps:
			c.head, c.steps = id, c.steps+1
		case leads:
			chains[id] = &chain{head: id}
		case joins && c.steps+steps <= meta.MaxFormulaSteps && c.inputs+r.tensorInputs(n)-1 <= meta.MaxFormulaInputs:
			own, c.members, c.steps, c.inputs = c, append(c.members, id), c.steps+steps, c.inputs+r.tensorInputs(n)-1
		case steps > 0:
			own = &chain{members: []value{id}, head: graph.Absent, steps: steps, inputs: r.tensorInputs(n)}
			chains[id] = own
		}
		for in := range n.Uses {
			if user[in] == nil {
				user[in] = own
			} else if user[in] != own {
				user[in] = outside
			}
		}
	}
	return chains
}

func (r *rewriter) canLead(n *node) bool {
	if n.Op != "conv2d" && n.Op != "matmul" && n.Op != "linear" || !r.takesOneFloat(n) {
		return false
	}
	if n.Op == "conv2d" {
		return true
	}
	_, ok := r.asLinear(n)
	return ok
}

// takesOneFloat reports whether n is plain, and all of its tensors are float32, or all float64.
func (r *rewriter) takesOneFloat(n *node) bool {
	dtype := r.meta(n.Out[0]).DType
	return (dtype == attr.Float32 || dtype == attr.Float64) && r.isPlain(n) &&
		!slices.ContainsFunc(n.In, func(id value) bool { return id != graph.Absent && r.meta(id).DType != dtype })
}

// stepsOf is the number of steps that n takes in a formula, or 0 if it cannot be in one.
func (r *rewriter) stepsOf(n *node) int {
	if !n.Pure || !standard.Ops()[n.Op].Elementwise || !r.takesOneFloat(n) {
		return 0
	}
	var f formula
	f.write(n, make([]meta.FormulaArg, 2))
	return len(f.Steps)
}

func (r *rewriter) tensorInputs(n *node) (count int) {
	for side := range n.In {
		if _, ok := r.numberAt(n, side); !ok {
			count++
		}
	}
	return count
}

// numberAt returns an input that a formula can hold as a number.
func (r *rewriter) numberAt(n *node, side int) (float64, bool) {
	if len(n.In) != 2 {
		return 0, false
	}
	number, other, ok := r.numberBeside(n, side)
	return number, ok && !r.isConstant(other)
}

func (r *rewriter) fuseChain(c *chain, last *node) bool {
	var (
		f      formula
		parts  []node
		inputs []value
		args   = map[value]meta.FormulaArg{}
	)
	if c.head != graph.Absent {
		parts, inputs = append(parts, edited(r.maker(c.head))), append(inputs, c.head)
		args[c.head] = f.activation(&parts[0], meta.FormulaArg{Kind: meta.InputArg})
	}
	for _, id := range slices.Backward(c.members) {
		n := edited(r.maker(id))
		in := make([]meta.FormulaArg, 2)
		for side, x := range n.In {
			if number, ok := r.numberAt(&n, side); ok {
				in[side] = numberArg(number)
				continue
			} else if _, seen := args[x]; !seen {
				args[x], inputs = meta.FormulaArg{Kind: meta.InputArg, Index: len(inputs)}, append(inputs, x)
			}
			in[side] = args[x]
		}
		args[id], parts = f.write(&n, in), append(parts, n)
	}
	text := with("formula", f.text(r.meta(last.Out[0]).DType))
	switch first := &parts[0]; {
	case len(inputs) > meta.MaxFormulaInputs:
		return false
	case c.head == graph.Absent && len(parts) > 1:
		r.add(fused(call(last.Label, "fused_elementwise", inputs, text), parts...))
	case first.Op == "conv2d" && (len(parts) > 1 || r.isConstant(first.In[1])): // alone, it may still gain by Winograd's method
		r.add(fused(call(first.Label, "fused_conv2d", slices.Concat(first.In, inputs[1:]), append(slices.Clone(first.Attrs), text)...), parts...))
	case c.head != graph.Absent && len(parts) > 1:
		linear, _ := r.asLinear(first)
		transposed := with("transpose_weight", linear.Attrs.Bool("transpose_weight"))
		r.add(fused(call(first.Label, "fused_linear", slices.Concat(linear.In, inputs[1:]), transposed, text), parts...))
	default:
		return false
	}
	return true
}
