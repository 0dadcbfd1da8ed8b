package opkit

import (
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
	linear := node{op: "linear", in: []valueID{n.in[0], n.in[1], absent}, out: n.out}
	copy(linear.in, n.in)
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
