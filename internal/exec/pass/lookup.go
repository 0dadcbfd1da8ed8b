package pass

import (
	"slices"

	"github.com/opkit/opkit/attr"
)

// oneHot is a row of zeros with a 1 at the id x, as JAX and TensorFlow write it. They multiply a table by that.
var oneHot = op("cast", commuting("equal", func(m *match, v value) bool { return m.countsUp(v) && variable(varY)(m, v) }, x))

// lookUpRows picks the rows of a table that a product with one-hot rows would give.
func lookUpRows(r *rewriter, n *node) bool {
	if n.Op != "matmul" {
		return false
	}
	m, ok := r.find(n, opIf("matmul", isUntransposed, oneHot))
	if !ok || r.robs("embedding", n) {
		return false
	}
	ids, table := r.meta(m.bound[varX]).Clone(), r.meta(n.In[1]).Clone()
	last := ids.Rank() - 1
	if last < 1 || ids.Dims[last] != 1 || r.rank(m.bound[varY]) > ids.Rank() || table.Rank() != 2 || !table.DType.IsFloat() || !r.isFinite(n.In[1]) {
		return false
	}
	// An id outside the table gives zeros, so the table gets a row of them at each end.
	rows := table.Dims[0]
	padded := r.insert(r.giving(call(n.Label, "pad", n.In[1:], withInts("paddings", 1, 1, 0, 0)), table.DType, []int{rows + 2, table.Dims[1]}))
	index := r.insert(r.giving(call(n.Label, "squeeze", []value{m.bound[varX]}, withInts("axis", last)), ids.DType, ids.Dims[:last]))
	index = r.elementwise(n.Label, "clip", []value{index}, with("min", attr.ScalarOf(-1)), with("max", attr.ScalarOf(rows)))
	index = r.elementwise(n.Label, "scale", []value{index}, with("bias", attr.ScalarOf(1)))
	lookup := call(n.Label, "embedding", []value{index, padded})
	lookup.Out = slices.Clone(n.Out)
	r.insert(lookup)
	return true
}

// countsUp reports whether v is the constant ids 0, 1, 2... along its last axis.
func (r *rewriter) countsUp(v value) bool {
	data, ok := r.constant(v)
	m := r.meta(v)
	ok = ok && (m.DType == attr.Int32 || m.DType == attr.Int64) && m.Rank() > 0 && m.Len() == m.Dims[m.Rank()-1]
	for i := 0; ok && i < m.Len(); i++ {
		ok = attr.ScalarAt(m.DType, data, i).Float() == float64(i)
	}
	return ok
}
