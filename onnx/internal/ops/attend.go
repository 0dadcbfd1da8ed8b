package ops

import (
	"math"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/importer/compose"
	"github.com/opkit/opkit/meta"
)

// An attending is what all the attention ops come down to.
type attending struct {
	q, k, v value // [batch, tokens, heads, dim]
	// These broadcast to [batch, heads, queries, keys], and may be absent.
	bias, visible value
	scale         float64 // 0 means 1/sqrt(dim)
	softcap       float64 // 0 means none
	sinks         value   // for each head, a score that takes its share of the softmax but has no value
	// causal lets each query see one key more than the one before, and the last query all of them.
	causal bool
}

// swapHeads exchanges the axes of the tokens and the heads.
func swapHeads(b *builder, x value) value { return b.Transpose(x, []int{0, 2, 1, 3}) }

func splitHeads(b *builder, n *node, x value, heads int) value {
	if heads < 1 || len(shapeOf(x)) != 3 {
		n.Invalid("it splits an input of rank %d into %d heads; want rank 3, and 1 head or more", len(shapeOf(x)), heads)
	}
	if width := shapeOf(x)[2]; width > 0 && width%heads == 0 {
		return b.Reshape(x, []int{0, 0, heads, width / heads})
	}
	return b.Reshape(x, []int{0, 0, heads, -1})
}

// extendCache appends tokens to a past, which has the heads first and may be absent. It gives the whole both ways round.
func extendCache(b *builder, past, tokens value) (all, present value) {
	if !given(past) {
		return tokens, swapHeads(b, tokens)
	}
	present = b.Concat([]value{past, swapHeads(b, tokens)}, opkit.Attr("axis", 2))
	return swapHeads(b, present), present
}

// onlyWhere hides the keys for which a condition fails.
func (a *attending) onlyWhere(b *builder, condition value) {
	if given(a.visible) {
		condition = b.LogicalAnd(a.visible, condition)
	}
	a.visible = condition
}

// forBatch shapes one integer, or one for each sequence, to broadcast with the scores.
func forBatch(b *builder, x value) value { return onAxis(b, compose.AsDType(b, x, attr.Int64), 0, 4) }

// within lets a query see only so many keys to the left and the right of its own place, where -1 means all.
// The first query's place is offset, which may be absent.
func (a *attending) within(b *builder, offset value, left, right int) {
	if left < 0 && right < 0 {
		return
	}
	places := onAxis(b, positionsOf(b, a.q, 1), 2, 4)
	if given(offset) {
		places = b.Add(places, forBatch(b, offset))
	}
	distance := b.Subtract(positionsOf(b, a.k, 1), places)
	if left >= 0 {
		a.onlyWhere(b, b.GreaterEqual(distance, compose.Ints(b, -left)))
	}
	if right >= 0 {
		a.onlyWhere(b, b.LessEqual(distance, compose.Ints(b, right)))
	}
}

// mask is all that is added to the scores, if anything.
func (a *attending) mask(b *builder) value {
	bias := compose.AsDType(b, a.bias, a.q.Meta().DType)
	if !given(a.visible) {
		return bias
	}
	if !given(bias) {
		bias = compose.Like(b, a.q, 0)
	}
	return b.Where(a.visible, bias, compose.Like(b, a.q, math.Inf(-1)))
}

// output is [batch, queries, heads, dim].
func (a *attending) output(b *builder, args ...opkit.Arg) value {
	if a.softcap != 0 || given(a.sinks) {
		weights := a.stages(b)[afterSoftmax]
		return swapHeads(b, compose.AsDType(b, b.MatMul(weights, a.forEachQueryHead(b, a.v)), a.q.Meta().DType))
	}
	if heads := shapeOf(a.q)[2]; heads == meta.Unknown || heads != shapeOf(a.k)[2] {
		args = append(args, opkit.Attr("grouped_heads", true))
	}
	if a.causal {
		args = append(args, opkit.Attr("causal_from_end", true))
	}
	return b.Attention(a.q, a.k, compose.AsDType(b, a.v, a.q.Meta().DType), a.mask(b), append(args, opkit.Attr("scale", a.scale))...)
}

// forEachQueryHead gives keys or values with the heads first, each repeated for its group.
func (a *attending) forEachQueryHead(b *builder, x value) value {
	group := b.FloorDivide(lengthOf(b, a.q, 2), lengthOf(b, x, 2))
	return b.Gather(swapHeads(b, compose.AsDType(b, x, atLeastFloat32(a.q))), b.FloorDivide(positionsOf(b, a.q, 2), group), opkit.Attr("axis", 1))
}

// The stages of the scores, in the order in which the standard numbers them.
const (
	afterProduct = iota
	afterSoftcap
	afterMask
	afterSoftmax
)

// stages spells attention out, in float32 or more, for what our op cannot do or show.
func (a attending) stages(b *builder) (scores [4]value) {
	a.q = compose.AsDType(b, a.q, atLeastFloat32(a.q))
	scale := compose.Like(b, a.q, a.scale)
	if a.scale == 0 {
		scale = b.Rsqrt(b.Cast(lengthOf(b, a.q, 3), a.q.Meta().DType))
	}
	if a.causal {
		a.within(b, b.Subtract(lengthOf(b, a.k, 1), lengthOf(b, a.q, 1)), -1, 0)
	}
	s := b.Multiply(b.MatMul(swapHeads(b, a.q), a.forEachQueryHead(b, a.k), opkit.Attr("transpose_y", true)), scale)
	if scores[afterProduct] = s; a.softcap != 0 {
		s = b.Scale(b.Tanh(b.Scale(s, 1/a.softcap)), a.softcap)
	}
	scores[afterSoftcap], s = s, plus(b, s, a.mask(b))
	lastAxis := []opkit.Arg{opkit.Attr("axis", []int{-1}), opkit.Attr("keepdim", true)}
	largest, weights := b.Max(s, lastAxis...), b.Softmax(s)
	if given(a.sinks) {
		logTotal := b.Subtract(largest, b.Log(b.Max(weights, lastAxis...)))
		weights = b.Multiply(weights, b.Sigmoid(b.Subtract(logTotal, onAxis(b, a.sinks, 1, 4))))
	}
	scores[afterMask], scores[afterSoftmax] = s, b.Where(b.Equal(largest, compose.Like(b, s, math.Inf(-1))), compose.Like(b, s, 0), weights)
	return scores
}

// A rotation turns pairs of each head's first numbers by angles that depend on the token.
type rotation struct {
	cos, sin    value // [batch or 1, tokens, pairs]
	width       int   // of the part that turns; 0 means all
	interleaved bool  // the pairs are neighbours, and not the two halves
}

func (r *rotation) lookUp(b *builder, positions value) {
	r.cos, r.sin = b.Embedding(positions, r.cos), b.Embedding(positions, r.sin)
}

// apply takes an x of rank 4, with its heads on the given axis.
func (r *rotation) apply(b *builder, x value, headAxis int) value {
	var rest []value
	if r.width > 0 && r.width != shapeOf(x)[3] {
		parts := b.Split(x, []int{r.width, -1}, 3)
		x, rest = parts[0], parts[1:]
	}
	pairs, axis := []int{0, 0, 0, 2, -1}, 3
	if r.interleaved {
		pairs, axis = []int{0, 0, 0, -1, 2}, 4
	}
	cos, sin := b.Unsqueeze(r.cos, []int{headAxis, axis}), b.Unsqueeze(r.sin, []int{headAxis, axis})
	halves := b.Split(b.Reshape(x, pairs), []int{1, 1}, axis)
	y := b.Flatten(b.Concat([]value{
		b.Subtract(b.Multiply(halves[0], cos), b.Multiply(halves[1], sin)),
		b.Add(b.Multiply(halves[0], sin), b.Multiply(halves[1], cos)),
	}, opkit.Attr("axis", axis)), 3, 4)
	if y = compose.AsDType(b, y, x.Meta().DType); rest != nil {
		y = b.Concat(append([]value{y}, rest...), opkit.Attr("axis", 3))
	}
	return y
}
