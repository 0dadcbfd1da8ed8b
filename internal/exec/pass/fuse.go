package pass

import (
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/exec/graph"
	"github.com/opkit/opkit/meta"
)

// fuseProducts folds a bias and an activation into the matrix product before them,
// which saves a pass over its output and stays within the bounds of the ops.
func fuseProducts(g *graph.Graph) {
	uses := g.UseCounts()
	products := map[graph.ValueID]graph.Node{} // those with one user, each as a linear
	for i := range g.Nodes {
		n := &g.Nodes[i]
		if !n.Pure || len(n.Reads) > 0 {
			continue
		}
		for side, id := range n.In {
			if product, ok := products[id]; ok && absorb(g, &product, n, side) {
				product.Parts = append(slices.Clip(product.Parts), *n)
				*n = product
				break
			}
		}
		if product, ok := asLinear(g, n); ok && uses[n.Out[0]] == 1 {
			products[n.Out[0]] = product
		}
	}
}

// asLinear returns a copy of n as a linear with no activation, if it is one.
func asLinear(g *graph.Graph, n *graph.Node) (graph.Node, bool) {
	if n.Op != "linear" && n.Op != "matmul" {
		return graph.Node{}, false
	}
	x, weight := &g.Values[n.In[0]].Meta, &g.Values[n.In[1]].Meta
	linear := *n
	linear.Op, linear.In = "linear", []graph.ValueID{graph.Absent, graph.Absent, graph.Absent}
	copy(linear.In, n.In)
	if n.Parts == nil {
		linear.Parts = []graph.Node{*n}
	}
	if n.Op == "linear" {
		linear.Attrs = slices.Clone(n.Attrs)
		return linear, n.Attrs.Text("activation") == "none"
	}
	linear.Attrs = meta.Attrs{
		{Name: "transpose_weight", Value: attr.Of(n.Attrs.Bool("transpose_y"))},
		{Name: "activation", Value: attr.Of("none")},
	}
	return linear, x.DType.IsFloat() && x.Rank() >= 2 && weight.Rank() == 2 && !n.Attrs.Bool("transpose_x")
}

// absorb makes product do the work of its user too, if it can. The product is
// the user's input number side.
func absorb(g *graph.Graph, product, user *graph.Node, side int) bool {
	switch {
	case user.Op == "add" && product.In[2] == graph.Absent:
		bias, out := &g.Values[user.In[1-side]].Meta, &g.Values[product.Out[0]].Meta
		if out.UnknownRank || bias.DType != out.DType || bias.Rank() != 1 || bias.Dims[0] == meta.Unknown || bias.Dims[0] != out.Dims[out.Rank()-1] {
			return false
		}
		product.In[2] = user.In[1-side]
	case user.Op == "relu", user.Op == "silu", user.Op == "gelu" && !user.Attrs.Bool("approximate"):
		product.Attrs.Set("activation", attr.Of(user.Op))
	default:
		return false
	}
	product.Out = user.Out
	return true
}
