package generic

import (
	"math"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/pace"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/kernelapi"
)

// queryBlock queries have their scores in memory at a time, on each thread.
const queryBlock = 32

func attentionKernel[T float]() kernelapi.Kernel {
	return kernelapi.Kernel{
		Op: "attention", DType: attr.DataTypeOf[T](), Run: attention[T],
		Extensions: []string{"grouped_heads", "causal_from_end", "heads_first"},
	}
}

func attention[T float](c *kernelapi.Call) error {
	q, k, v := c.In[0], c.In[1], c.In[2]
	batches, queries, heads := q.Dims[0], q.Dims[1], q.Dims[2]
	keys, keyHeads, keysOf := k.Dims[1], k.Dims[2], headOf[T]
	if c.Attrs.Bool("heads_first") {
		keys, keyHeads, keysOf = keyHeads, keys, leadingHeadOf[T]
	}
	if keys == 0 || len(c.Out[0].Data) == 0 {
		return fillWith(c, attr.ScalarOf(0))
	}
	ahead := keys
	switch {
	case c.Attrs.Bool("causal_from_end"):
		ahead = keys - queries
	case c.Attrs.Bool("causal"):
		ahead = 0
	}
	blocks, most, group := ceilDiv(queries, queryBlock), min(queries, queryBlock), heads/keyHeads
	c.Parallel(batches*heads*blocks, grainFor(most*keys*max(q.Dims[3], v.Dims[3], 4)/4), func(lo, hi int) {
		a := attender[T]{
			multiplier: multiplier[T]{addDots: realDots[T], meter: pace.Meter{Call: c}},
			scale:      c.Attrs.Float("scale"), ahead: ahead,
			scores: scratch.Make[T](most * keys), weights: scratch.Make[float64](keys),
		}
		for item := lo; item < hi; item++ {
			batch, head, first := item/blocks/heads, item/blocks%heads, item%blocks*queryBlock
			a.keys, a.values, a.mask = keysOf(k, batch, head/group), keysOf(v, batch, head/group), maskOf[T](c.In[3], batch, head)
			a.attend(headOf[T](c.Out[0], batch, head).rowsFrom(first, queryBlock), headOf[T](q, batch, head).rowsFrom(first, queryBlock), first)
		}
	})
	return nil
}

// An attender is one thread's work on one head.
type attender[T float] struct {
	multiplier[T]
	keys, values, mask matrix[T]
	scale              float64
	ahead              int // query i sees the keys up to i + ahead
	scores             []T
	weights            []float64
}

// seenBy counts the keys that a query sees.
func (a *attender[T]) seenBy(query int) int { return min(max(query+a.ahead+1, 0), a.keys.rows) }

// attend sets out to the results of a block of queries, which starts with query first.
func (a *attender[T]) attend(out, queries matrix[T], first int) {
	seenByAll, seen := a.seenBy(first), a.seenBy(first+queries.rows-1)
	scores := denseMatrix(a.scores, queries.rows, seen)
	a.multiply(scores, queries, a.keys.rowsFrom(0, seen))
	for i := range scores.rows {
		a.weigh(scores.row(i), first+i)
	}
	if a.allFinite(a.values.rowsFrom(seenByAll, seen-seenByAll)) {
		a.multiply(out, scores, a.values.rowsFrom(0, seen).transposed())
		return
	}
	// A weight of 0 does not hide a NaN or an infinity, so each query takes only its own values.
	for i := range scores.rows {
		n := a.seenBy(first + i)
		a.multiply(out.rowsFrom(i, 1), scores.rowsFrom(i, 1).columnsFrom(0, n), a.values.rowsFrom(0, n).transposed())
	}
}

// weigh turns a query's scores into weights.
func (a *attender[T]) weigh(scores []T, query int) {
	row := wideRow{call: a.meter.Call, x: a.weights[:a.seenBy(query)]}
	for lo, hi := range pace.Spans(row.call, len(row.x)) {
		for j := lo; j < hi; j++ {
			row.x[j] = float64(float64(scores[j])*a.scale) + float64(*a.mask.at(query, j))
		}
	}
	if len(row.x) == 0 || math.IsInf(row.largest(), -1) {
		clear(scores)
		return
	}
	row.softmax()
	for lo, hi := range pace.Spans(row.call, len(row.x)) {
		toReal(row.x[lo:hi], scores[lo:hi])
	}
	clear(scores[len(row.x):])
	a.meter.Count(len(scores))
}

func (a *attender[T]) allFinite(m matrix[T]) bool {
	for i := range m.rows {
		for part := range pace.Chunks(a.meter.Call, m.row(i)) {
			if slices.ContainsFunc(part, func(v T) bool { return !(math.Abs(float64(v)) <= math.MaxFloat64) }) {
				return false
			}
		}
	}
	return true
}

// headOf views one head of a [batch, tokens, heads, dim] tensor, with a row for each token.
func headOf[T float](t kernelapi.Tensor, batch, head int) matrix[T] {
	tokens, heads, dim := t.Dims[1], t.Dims[2], t.Dims[3]
	return matrix[T]{kernelapi.Values[T](t), tokens, dim, heads * dim, 1}.from((batch*tokens*heads + head) * dim)
}

// leadingHeadOf is headOf for a [batch, heads, tokens, dim] tensor.
func leadingHeadOf[T float](t kernelapi.Tensor, batch, head int) matrix[T] {
	heads, tokens, dim := t.Dims[1], t.Dims[2], t.Dims[3]
	return denseMatrix(kernelapi.Values[T](t), tokens, dim).from((batch*heads + head) * tokens * dim)
}

// maskOf views what is added to one head's scores, with a step of 0 wherever it repeats.
func maskOf[T float](mask kernelapi.Tensor, batch, head int) matrix[T] {
	if !mask.Present() {
		return matrix[T]{data: []T{0}}
	}
	var steps [4]int
	step := 1
	for i, dim := range slices.Backward(mask.Dims) {
		if dim != 1 {
			steps[4-mask.Rank()+i] = step
		}
		step *= dim
	}
	return matrix[T]{data: kernelapi.Values[T](mask), rowStep: steps[2], columnStep: steps[3]}.from(batch*steps[0] + head*steps[1])
}

func tileAttention(c *kernelapi.Call, axis int) []int {
	const batch, tokens, heads = 0, 1, 2
	mask := c.In[3].Rank() - 4 // where [batch, heads, queries, keys] would start in the mask
	switch axis {
	case batch:
		return []int{batch, batch, batch, mask}
	case heads:
		keyHeads := heads
		if c.Attrs.Bool("heads_first") {
			keyHeads = tokens
		}
		// A part of a group would lose its place among the keys' heads.
		return onlyIf(!c.Attrs.Bool("grouped_heads") || c.In[1].Dims[keyHeads] == 1, heads, keyHeads, keyHeads, mask+1)
	}
	// A causal query must keep its number.
	return onlyIf(axis == tokens && !c.Attrs.Bool("causal"), tokens, uncut, uncut, mask+2)
}
