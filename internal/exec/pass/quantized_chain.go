package pass

import (
	"context"
	"math"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/exec/graph"
	"github.com/opkit/opkit/meta"
)

// The most steps that a formula takes to quantise a value, and to dequantise one.
const quantizeSteps, dequantizeSteps = 5, 2

// finishLayers has each quantised layer do the elementwise work after it. Unlike other chains, that
// may quantise and dequantise, and each such step still rounds and saturates as it does alone.
func finishLayers(ctx context.Context, g *graph.Graph, env *Env) {
	g.Walk(func(g *graph.Graph) {
		finishes := (&rewriter{Graph: g}).findFinishes()
		if len(finishes) == 0 {
			return
		}
		rewrite(ctx, g, env, func(r *rewriter, n *node) bool {
			members := finishes[n.Out[0]]
			return members != nil && r.finishLayer(members)
		})
	})
}

// findFinishes returns, by the last of them, the outputs of a layer and of the nodes that it can take in.
func (r *rewriter) findFinishes() map[value][]value {
	if !slices.ContainsFunc(r.Nodes, func(n node) bool { return r.isBareLayer(&n) }) {
		return nil
	}
	users := make([][]int, len(r.Values))
	for i := range r.Nodes {
		for id := range r.Nodes[i].Uses {
			users[id] = append(users[id], i)
		}
	}
	for _, id := range r.Outputs {
		users[id] = append(users[id], len(r.Nodes))
	}
	finishes, taken := map[value][]value{}, make([]bool, len(r.Values))
	for i := range r.Nodes {
		if !r.isBareLayer(&r.Nodes[i]) {
			continue
		}
		if members := r.growFinish(&r.Nodes[i], users, taken); len(members) > 1 {
			finishes[members[len(members)-1]] = members
			for _, id := range members {
				taken[id] = true
			}
		}
	}
	return finishes
}

// growFinish takes the users of a layer's values in running order, and keeps the most of them whose only result is the last one's.
func (r *rewriter) growFinish(layer *node, users [][]int, taken []bool) []value {
	members, waiting := []value{layer.Out[0]}, slices.Clone(users[layer.Out[0]])
	kept, steps, inputs := 1, 0, 1
	for len(waiting) > 0 {
		next := slices.Min(waiting)
		if next == len(r.Nodes) {
			break
		}
		n := &r.Nodes[next]
		cost := r.stepsOf(n)
		if _, ok := r.byteCoding(n); ok && layer.Op != "block_quantized_linear" {
			if cost = dequantizeSteps; n.Op == "quantize_linear" {
				cost = quantizeSteps
			}
		} else if cost > 0 {
			for side, id := range n.In {
				if _, isNumber := r.numberAt(n, side); !isNumber && !slices.Contains(members, id) {
					cost, inputs = cost+dequantizeSteps, inputs+1
				}
			}
		}
		if cost == 0 || taken[n.Out[0]] || !r.spans(members[0], n.Out[0]) || inputs > meta.MaxFormulaInputs ||
			steps > meta.MaxFormulaSteps || steps+cost > meta.MaxFormulaSteps && n.Op != "quantize_linear" {
			break
		}
		members, steps = append(members, n.Out[0]), steps+cost
		waiting = slices.DeleteFunc(waiting, func(at int) bool { return at == next })
		if len(waiting) == 0 && n.Op != "dequantize_linear" { // bytes are the cheaper thing to pass on
			kept = len(members)
		}
		waiting = append(waiting, users[n.Out[0]]...)
	}
	return members[:kept]
}

// A finish is a layer's formula as it is written.
type finish struct {
	formula
	parts    []node
	operands []value
	args     map[value]meta.FormulaArg
	zeros    map[value]int // what must be added to the arg of a quantised value
}

func (r *rewriter) finishLayer(members []value) bool {
	layer := edited(r.maker(members[0]))
	f := finish{parts: []node{edited(&layer)}, args: map[value]meta.FormulaArg{members[0]: {Kind: meta.InputArg}}, zeros: map[value]int{}}
	for i, id := range members[1:] {
		n := edited(r.maker(id))
		switch c, codes := r.byteCoding(&n); {
		case !codes:
			f.args[id] = f.write(&n, f.argsOf(r, &n, layer.Op != "block_quantized_linear"))
		case n.Op == "dequantize_linear":
			f.args[id] = f.dequantize(f.args[n.In[0]], c.zero-f.zeros[n.In[0]], c.scale)
		case i < len(members)-2:
			f.args[id], f.zeros[id] = f.quantize(f.args[n.In[0]], c), c.zero
		default:
			if last := len(f.Steps) - 1; last >= 0 && f.Steps[last].Op == "relu" && c.zero == c.lowest() {
				f.Steps = f.Steps[:last] // saturating does the same
			}
			layer = edited(&layer, with("dtype", c.dtype), with("out_scale", c.scale), with("out_zero_point", int64(c.zero)))
		}
		f.parts = append(f.parts, n)
	}
	if len(f.operands) > 0 {
		layer.In = append(layer.In[:len(layer.In)-1], f.operands...)
	}
	r.add(fused(edited(&layer, with("formula", f.text(attr.Float32))), f.parts...))
	return true
}

// argsOf returns those of an elementwise node. If the layer takes bytes, an operand that is dequantised stays in them.
func (f *finish) argsOf(r *rewriter, n *node, takesBytes bool) []meta.FormulaArg {
	in := make([]meta.FormulaArg, 2)
	for side, id := range slices.Clone(n.In) {
		arg, seen := f.args[id]
		if number, ok := r.numberAt(n, side); ok {
			arg = numberArg(number)
		} else if !seen {
			f.operands = append(f.operands, id)
			arg = meta.FormulaArg{Kind: meta.InputArg, Index: len(f.operands)}
			if made := r.madeBy(id, "dequantize_linear"); made != nil && takesBytes {
				arg = f.takeBytes(r, n, edited(made), arg)
			}
		}
		in[side] = arg
	}
	return in
}

// takeBytes makes the last operand the input of dequantize, if it can, and gives user a copy of that node.
func (f *finish) takeBytes(r *rewriter, user *node, dequantize node, operand meta.FormulaArg) meta.FormulaArg {
	c, ok := r.byteCoding(&dequantize)
	if !ok {
		return operand
	}
	shared := dequantize.Out[0]
	dequantize.Out[0] = r.newValue(*r.meta(shared))
	substitute(user, shared, dequantize.Out[0])
	f.parts, f.operands[len(f.operands)-1] = append(f.parts, dequantize), dequantize.In[0]
	return f.dequantize(operand, c.zero, c.scale)
}

// quantize gives the quantised value less its zero point.
func (f *finish) quantize(x meta.FormulaArg, c byteCoding) meta.FormulaArg {
	const rounder = 0x1.8p23 // a float32 of this size has no fraction
	lowest := float64(c.lowest() - c.zero)
	x = f.clip(f.step("divide", x, numberArg(c.scale)), lowest, lowest+math.MaxUint8)
	return f.step("subtract", f.step("add", x, numberArg(rounder)), numberArg(rounder))
}

func (f *finish) dequantize(x meta.FormulaArg, zero int, scale float64) meta.FormulaArg {
	if zero != 0 {
		x = f.step("subtract", x, numberArg(float64(zero)))
	}
	return f.step("multiply", x, numberArg(scale))
}
