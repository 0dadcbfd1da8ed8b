package pass

import (
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/exec/graph"
)

// fuseProduct folds a bias or an activation into the matrix product before it,
// which saves a pass over its output and stays within the bounds of the ops.
func fuseProduct(r *rewriter, n *node) bool {
	for side := 0; side < min(len(n.In), 2) && r.isPlain(n); side++ {
		product := r.madeBy(n.In[side], "matmul", "linear")
		if product == nil || !r.usedOnce(n.In[side]) {
			continue
		}
		linear, ok := r.asLinear(product)
		switch {
		case !ok || linear.Attrs.Text("activation") != "none":
			continue
		case n.Op == "add" && linear.In[2] == graph.Absent && r.isRowOf(n.In[1-side], n.In[side]):
			linear.In[2] = n.In[1-side]
		case n.Op == "relu", n.Op == "silu", n.Op == "gelu" && !n.Attrs.Bool("approximate"):
			linear.Attrs.Set("activation", attr.Of(n.Op))
		default:
			continue
		}
		r.add(fused(linear, edited(product), edited(n)))
		return true
	}
	return false
}

// shareTransposedWeight keeps folding from making a second copy of a table, such as the
// embeddings that a language model also multiplies by.
func shareTransposedWeight(r *rewriter, n *node) bool {
	if n.Op != "matmul" || !r.isPlain(n) {
		return false
	}
	turn := r.madeBy(n.In[1], "transpose")
	if turn == nil || !r.isConstant(turn.In[0]) || r.usedOnce(turn.In[0]) || !slices.Equal(turn.Attrs.Ints("perm"), []int{1, 0}) {
		return false
	}
	product := edited(n, with("transpose_y", !n.Attrs.Bool("transpose_y")))
	product.In[1] = turn.In[0]
	r.add(product)
	return true
}

// asLinear returns a copy of a matmul or a linear as the latter, if it is one.
func (r *rewriter) asLinear(n *node) (node, bool) {
	if n.Op == "linear" {
		return edited(n), true
	}
	linear := call(n.Label, "linear", n.In, with("transpose_weight", n.Attrs.Bool("transpose_y")))
	return linear, r.meta(n.In[0]).DType.IsFloat() && r.rank(n.In[0]) >= 2 && r.rank(n.In[1]) == 2 && !n.Attrs.Bool("transpose_x")
}
