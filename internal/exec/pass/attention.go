package pass

import (
	"math"
	"slices"

	"github.com/opkit/opkit/internal/exec/graph"
)

// hidden is a score so low that the true one is lost if it is added, and that softmax gives it no weight.
const hidden = -1e20

// swapHeads takes [batch, heads, tokens, dim] to [batch, tokens, heads, dim], and back.
var swapHeads = []int{0, 2, 1, 3}

// A spelledAttention is what has been found of softmax(scale·q·kᵀ + mask)·v.
type spelledAttention struct {
	q, k       value
	transposed bool // k is [..., dim, keys]
	scale      float64
	masks      []maskStep // in the order in which they are applied
}

// A maskStep adds a term to the scores, or else overwrites some with fill.
type maskStep struct {
	term, condition, fill value
	keepsWhereTrue        bool
}

func recognizeAttention(r *rewriter, n *node) bool {
	if n.Op != "matmul" {
		return false
	}
	var a spelledAttention
	softmax := opIf("softmax", func(m *match, n *node) bool {
		return n.Attrs.Int("axis") == -1 || n.Attrs.Int("axis") == m.rank(n.In[0])-1
	}, a.scores)
	// PyTorch gives zeros for a query that sees no key, as attention does.
	guarded := op("where", op("isnan", x), isZero, func(m *match, v value) bool { return x(m, v) && softmax(m, v) })
	m, ok := r.find(n, opIf("matmul", isUntransposed, either(softmax, guarded)))
	if !ok || !(math.Abs(a.scale) <= math.MaxFloat32) || a.scale == 0 {
		return false
	}
	rank, out := r.rank(n.Out[0]), n.Out[0]
	if rank != 3 && (rank != 4 || !r.facts[out].lacksLoD) || r.rank(a.q) != rank || r.rank(a.k) != rank || r.rank(n.In[1]) != rank {
		return false
	}
	parts := m.parts()
	inner := r.newValue(*r.meta(out))
	substitute(&parts[len(parts)-1], out, inner)

	axes := []int{0, 1, 3} // a matrix is one head
	after := r.giving(call(n.Label, "unsqueeze", []value{inner}, withInts("axis", 2)), r.meta(out).DType, sourceMeta(r.meta(out), axes, 4).Dims)
	if rank == 4 {
		axes, after = swapHeads, r.transposeNode(n.Label, inner, swapHeads)
	}
	r.add(fused(a.write(r, n, axes), append(parts, after)...))

	back := call(n.Label, "squeeze", after.Out, withInts("axis", 2))
	if rank == 4 {
		back = r.transposeNode(n.Label, after.Out[0], swapHeads)
	}
	back.Out = []value{out}
	r.add(back)
	return true
}

func isUntransposed(_ *match, n *node) bool {
	return !n.Attrs.Bool("transpose_x") && !n.Attrs.Bool("transpose_y")
}

func isZero(m *match, v value) bool {
	number, ok := m.rewriter.number(v)
	return ok && number == 0
}

// scores is the pattern of what softmax takes.
func (a *spelledAttention) scores(m *match, v value) bool {
	return either(a.product, a.plusMask, a.overwritten)(m, v)
}

func (a *spelledAttention) product(m *match, v value) bool {
	v, scale := m.unscaled(v)
	n := m.cover(v, "matmul")
	if n == nil || n.Attrs.Bool("transpose_x") {
		return false
	}
	q, qScale := m.unscaled(n.In[0])
	k, kScale := m.unscaled(n.In[1])
	*a = spelledAttention{q: q, k: k, transposed: !n.Attrs.Bool("transpose_y"), scale: scale * qScale * kScale}
	return true
}

// mostNodes in a match keeps the search through sums short.
const mostNodes = 8

func (a *spelledAttention) plusMask(m *match, v value) bool {
	n := m.cover(v, "add")
	for side := 0; n != nil && side < 2 && len(m.covered) < mostNodes; side++ {
		if m.usedOnce(n.In[side]) && m.rank(n.In[side]) == m.rank(v) && m.try(a.scores, n.In[side]) {
			a.masks = append(a.masks, maskStep{term: n.In[1-side]})
			return true
		}
	}
	return false
}

func (a *spelledAttention) overwritten(m *match, v value) bool {
	n := m.cover(v, "where")
	for side := 1; n != nil && side < 3 && len(m.covered) < mostNodes; side++ {
		if fill, ok := m.rewriter.number(n.In[3-side]); ok && fill <= hidden && m.rank(n.In[side]) == m.rank(v) && m.try(a.scores, n.In[side]) {
			a.masks = append(a.masks, maskStep{term: graph.Absent, condition: n.In[0], fill: n.In[3-side], keepsWhereTrue: side == 1})
			return true
		}
	}
	return false
}

// write returns the attention that the product last ends. Axes says where those of q go.
func (a *spelledAttention) write(r *rewriter, last *node, axes []int) node {
	arranged := func(x value, axes []int) value {
		return r.arrange(last.Label, view{source: x, axes: upTo(r.rank(x))}, axes, 4)
	}
	rank, v := len(axes), last.In[1]
	k, transposed := a.k, a.transposed
	if turned := r.madeBy(k, "transpose"); transposed && turned != nil && slices.Equal(turned.Attrs.Ints("perm"), []int{0, 1, 3, 2}) {
		k, transposed = turned.In[0], false
	}
	fewKeys, fewValues := r.beforeRepeating(k), r.beforeRepeating(v)
	grouped := !transposed && fewKeys != k && fewValues != v
	if grouped {
		k, v = fewKeys, fewValues
	}
	valueAxes, headsFirst := axes, rank == 4 && r.madeBy(v, "transpose") == nil // as in a cache, which is read where it lies
	if headsFirst {
		valueAxes = upTo(rank)
	}
	keyAxes := valueAxes
	if transposed {
		keyAxes = picked(valueAxes, append(upTo(rank-2), rank-1, rank-2))
	}
	mask := a.mask(r, last.Label)
	if mask != graph.Absent && rank == 3 && r.rank(mask) == 3 {
		mask = arranged(mask, []int{0, 2, 3})
	}
	in := []value{arranged(a.q, axes), arranged(k, keyAxes), arranged(v, valueAxes), mask}
	return call(last.Label, "attention", in, with("scale", a.scale), with("heads_first", headsFirst), with("grouped_heads", grouped))
}

// beforeRepeating returns the keys or values whose heads v has several times each, or else v.
func (r *rewriter) beforeRepeating(v value) value {
	merge := r.maker(v)
	if merge == nil || merge.Op != "reshape" || !r.isRanked(merge) {
		return v
	}
	repeat := r.maker(merge.In[0])
	if repeat == nil || repeat.Op != "expand" || !r.isRanked(repeat) {
		return v
	}
	spread := r.madeBy(repeat.In[0], "unsqueeze")
	if spread == nil || !slices.Equal(spread.Attrs.Ints("axis"), []int{2}) {
		return v
	}
	few, repeated, many := r.meta(spread.In[0]).Dims, r.meta(repeat.Out[0]).Dims, r.meta(v).Dims
	if len(few) != 4 || len(repeated) != 5 || len(many) != 4 || min(few[1], few[3], repeated[2]) < 1 ||
		repeated[1] != few[1] || repeated[4] != few[3] || many[1] != few[1]*repeated[2] || many[3] != few[3] {
		return v
	}
	return spread.In[0]
}

func (a *spelledAttention) mask(r *rewriter, label string) value {
	mask := graph.Absent
	for _, step := range a.masks {
		switch {
		case step.term != graph.Absent && mask == graph.Absent:
			mask = step.term
		case step.term != graph.Absent:
			mask = r.elementwise(label, "add", []value{mask, step.term})
		default:
			if mask == graph.Absent {
				mask = r.full(label, r.meta(a.q).DType, 0)
			}
			in := []value{step.condition, step.fill, mask}
			if step.keepsWhereTrue {
				in = []value{step.condition, mask, step.fill}
			}
			mask = r.elementwise(label, "where", in)
		}
	}
	return mask
}
