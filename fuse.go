package opkit

import (
	"context"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
)

// fuse folds a bias and an activation into the matrix product before them,
// which saves a pass over its output and stays within the bounds of the ops.
func (g *graph) fuse() {
	uses := g.prune()
	products := map[valueID]node{} // those with one user, each as a linear
	for i := range g.nodes {
		n := &g.nodes[i]
		for side, id := range n.in {
			if product, ok := products[id]; ok && g.absorb(&product, n, side) {
				product.parts = append(slices.Clip(product.parts), *n)
				*n = product
				break
			}
		}
		if product, ok := g.asLinear(n); ok && uses[n.out[0]] == 1 {
			products[n.out[0]] = product
		}
	}
	g.prune()
}

// asLinear returns a copy of n as a linear with no activation, if it is one.
func (g *graph) asLinear(n *node) (node, bool) {
	if n.op != "linear" && n.op != "matmul" {
		return node{}, false
	}
	x, weight := &g.values[n.in[0]], &g.values[n.in[1]]
	linear := node{op: "linear", in: []valueID{n.in[0], n.in[1], absent}, out: n.out, parts: n.parts}
	copy(linear.in, n.in)
	if n.parts == nil {
		linear.parts = []node{*n}
	}
	if n.op == "linear" {
		linear.attrs = slices.Clone(n.attrs)
		return linear, n.attrs.Text("activation") == "none"
	}
	linear.attrs = meta.Attrs{
		{Name: "transpose_weight", Value: attr.Of(n.attrs.Bool("transpose_y"))},
		{Name: "activation", Value: attr.Of("none")},
	}
	return linear, x.DType.IsFloat() && x.Rank() >= 2 && weight.Rank() == 2 && !n.attrs.Bool("transpose_x")
}

// absorb makes product do the work of its user too, if it can. The product is
// the user's input number side.
func (g *graph) absorb(product, user *node, side int) bool {
	switch {
	case user.op == "add" && product.in[2] == absent:
		bias, out := &g.values[user.in[1-side]], &g.values[product.out[0]]
		if width := out.Dims[out.Rank()-1]; width == meta.Unknown || !slices.Equal(bias.Dims, []int{width}) {
			return false
		}
		product.in[2] = user.in[1-side]
	case user.op == "relu", user.op == "silu", user.op == "gelu" && !user.attrs.Bool("approximate"):
		product.attrs.Set("activation", attr.Of(user.op))
	default:
		return false
	}
	product.out = user.out
	return true
}

// staysFused reports whether a fused node may stand for its parts. It may not
// take the product away from a backend that has no linear, nor pass on a LoD that they drop.
func (p *planner) staysFused(ctx context.Context, n *node) bool {
	if p.values[n.in[0]].LoD != nil {
		return false
	}
	product, err := p.backendFor(ctx, &n.parts[0], *p.options)
	if err == nil {
		_, err = p.backendFor(ctx, n, planOptions{product, p.options.refusals})
	}
	return err == nil
}

func (p *planner) backendFor(ctx context.Context, n *node, options planOptions) (string, error) {
	f := p.rt.frames.Get().(*frame)
	defer f.finish()
	if err := f.bindOperands(ctx, n.op, p.inputsOf(n), n.attrs); err != nil {
		return "", err
	}
	choice, err := f.chooseStep(ctx, options)
	if err != nil {
		return "", err
	}
	return choice.Kernel.Backend, nil
}
