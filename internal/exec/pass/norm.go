package pass

import (
	"math"
	"slices"

	"github.com/opkit/opkit/internal/exec/graph"
	"github.com/opkit/opkit/meta"
)

var (
	centred      = op("subtract", x, meanOfRows(x))
	spelledLayer = overRootMeanSquare(centred)
	spelledRMS   = overRootMeanSquare(x)
)

// meanOfRows matches a mean that keeps the last axis as a dim of 1.
func meanOfRows(p pattern) pattern {
	return opIf("mean", func(m *match, n *node) bool {
		axes := n.Attrs.Ints("axis")
		return n.Attrs.Bool("keepdim") && len(axes) == 1 && (axes[0] == -1 || axes[0] == m.rank(n.In[0])-1)
	}, p)
}

// overRootMeanSquare matches p/sqrt(mean(p²) + epsilon).
func overRootMeanSquare(p pattern) pattern {
	variance := plusAny(meanOfRows(monomial(1, p, 2)))
	root := op("sqrt", variance)
	one := func(m *match, v value) bool {
		number, ok := m.rewriter.number(v)
		return ok && number == 1 && m.rank(v) <= 1
	}
	return either(
		op("divide", p, root),
		commuting("multiply", p, either(op("rsqrt", variance), op("reciprocal", root), op("divide", one, root))),
	)
}

func recognizeNorm(r *rewriter, n *node) bool {
	if n.Op != "divide" && n.Op != "multiply" {
		return false
	}
	if m, ok := r.find(n, spelledLayer); ok && isEpsilon(m.number) {
		return m.become(call(n.Label, "layer_norm", []value{m.bound[varX]}, with("epsilon", m.number), with("begin_norm_axis", int64(-1))))
	}
	for side, scale := range n.In {
		scaled := opIf("multiply", func(m *match, n *node) bool { return spelledRMS(m, n.In[1-side]) })
		if m, ok := r.find(n, scaled); ok && isEpsilon(m.number) && r.isRowOf(scale, m.bound[varX]) {
			return m.become(call(n.Label, "rms_norm", []value{m.bound[varX], scale}, with("epsilon", m.number)))
		}
	}
	return false
}

func isEpsilon(number float64) bool { return number >= 0 && number <= math.MaxFloat32 }

// isRowOf reports whether v is a vector with one value for each element along the last axis of x.
// Where that dim is unknown, InferMeta checks it in each plan.
func (r *rewriter) isRowOf(v, x value) bool {
	row, dims := r.meta(v), r.meta(x).Dims
	return row.DType == r.meta(x).DType && row.Rank() == 1 && len(dims) > 0 && row.Dims[0] != meta.Unknown &&
		(row.Dims[0] == dims[len(dims)-1] || row.Dims[0] > 1 && dims[len(dims)-1] == meta.Unknown)
}

// scaleNorm gives a layer norm the scale and the bias that follow it.
func scaleNorm(r *rewriter, n *node) bool {
	slot := 1 + slices.Index([]string{"multiply", "add"}, n.Op)
	for side := 0; slot > 0 && side < 2 && r.isPlain(n); side++ {
		norm := r.madeBy(n.In[side], "layer_norm")
		if norm == nil || !r.usedOnce(n.In[side]) || norm.In[slot] != graph.Absent || norm.In[2] != graph.Absent {
			continue
		}
		if axis := norm.Attrs.Int("begin_norm_axis"); (axis == -1 || axis == r.rank(norm.In[0])-1) && r.isRowOf(n.In[1-side], norm.In[0]) {
			scaled := edited(norm)
			scaled.In[slot] = n.In[1-side]
			r.add(fused(scaled, edited(norm), edited(n)))
			return true
		}
	}
	return false
}
