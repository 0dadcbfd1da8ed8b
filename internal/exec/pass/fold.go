package pass

import (
	"context"
	"slices"

	"github.com/opkit/opkit/internal/exec/graph"
	"github.com/opkit/opkit/internal/memory/tensor"
)

const (
	// mostGrowth lets 4-bit weights become float32.
	mostGrowth = 8
	// spareBytes is what all of a Program's folded values may take beyond that, as tables of positions do.
	spareBytes = 16 << 20
)

// foldConstants runs, once, the nodes whose inputs are all constants. One that fails is left
// for a run to meet, and so is one that gives an output of the Program, which each run must write anyway.
func foldConstants(ctx context.Context, g *graph.Graph, env *Env) {
	if env.Evaluate == nil {
		return
	}
	f := folder{env: env, uses: constantUses(g), spare: spareBytes}
	outputs := make([]bool, len(g.Values))
	for _, id := range g.Outputs {
		outputs[id] = true
	}
	f.fold(ctx, g, func(id graph.ValueID) bool { return outputs[id] })
}

type folder struct {
	env   *Env
	uses  map[*graph.Constant]int // so that a weight goes as soon as its folded form replaces it
	spare int
}

func (f *folder) fold(ctx context.Context, g *graph.Graph, stays func(graph.ValueID) bool) {
	uses, kept := g.UseCounts(), g.Nodes[:0]
	for _, n := range g.Nodes {
		for _, body := range n.Bodies {
			f.foldBody(ctx, g, body)
		}
		// Only a plan can tell whether a fused node stands for its parts, and what their labels are.
		if !n.Pure || n.Parts != nil || slices.ContainsFunc(n.Out, stays) || !f.foldNode(ctx, g, &n, uses) {
			kept = append(kept, n)
		}
	}
	g.Nodes = kept
}

// foldBody first makes the constants that the body captures its own.
func (f *folder) foldBody(ctx context.Context, g *graph.Graph, body *graph.Body) {
	uses := body.UseCounts()
	keepCaptures(body, func(inner, outer graph.ValueID) bool {
		c := g.Values[outer].Constant
		if c != nil {
			body.Values[inner] = g.Values[outer]
			f.uses[c] += uses[inner] - 1
		}
		return c == nil
	})
	f.fold(ctx, &body.Graph, func(graph.ValueID) bool { return false })
}

func (f *folder) foldNode(ctx context.Context, g *graph.Graph, n *graph.Node, uses []int) bool {
	if id := n.Out[0]; len(n.Out) == 1 && g.Values[id].Known != nil {
		if t, err := f.env.Copy(ctx, &g.Values[id].Meta, g.Values[id].Known); err == nil {
			f.settle(g, n, []*tensor.Tensor{t}, uses)
			return true
		}
	}
	allowed := 0
	for id := range n.Uses {
		c := g.Values[id].Constant
		if c == nil {
			return false
		}
		allowed += mostGrowth * len(c.Tensor.Data())
	}
	out, err := f.env.Evaluate(ctx, n, tensorsOf(g, n.In), tensorsOf(g, n.Reads), allowed+f.spare)
	if err != nil || len(out) != len(n.Out) {
		return false
	}
	f.spare -= max(f.settle(g, n, out, uses)-allowed, 0)
	return true
}

// settle makes constants of n's outputs, and returns their size.
func (f *folder) settle(g *graph.Graph, n *graph.Node, out []*tensor.Tensor, uses []int) (made int) {
	for i, id := range n.Out {
		c := &graph.Constant{Tensor: out[i]}
		g.Values[id], f.uses[c] = graph.Value{Meta: *out[i].Meta(), Constant: c}, uses[id]
		made += len(out[i].Data())
	}
	for id := range n.Uses {
		if c := g.Values[id].Constant; c != nil {
			if f.uses[c]--; f.uses[c] == 0 {
				c.Tensor.Release()
			}
		}
	}
	return made
}

func tensorsOf(g *graph.Graph, ids []graph.ValueID) []*tensor.Tensor {
	tensors := make([]*tensor.Tensor, len(ids))
	for i, id := range ids {
		if id != graph.Absent {
			tensors[i] = g.Values[id].Constant.Tensor
		}
	}
	return tensors
}
