package ops

import (
	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/importer/compose"
	"github.com/opkit/opkit/onnx/internal/lower"
)

// fusedAttentionOps are those that ONNX Runtime's optimisers put into files.
func fusedAttentionOps() lower.Table {
	return lower.Table{
		"com.microsoft:Attention":           projectedAttention,
		"com.microsoft:QAttention":          quantizedAttention,
		"com.microsoft:MultiHeadAttention":  multiHeadAttention,
		"com.microsoft:GroupQueryAttention": groupQueryAttention,
	}
}

// thirds cuts the last axis of x into equal parts for the queries, keys and values.
func thirds(b *builder, x value) []value {
	shape := append(make([]int, len(shapeOf(x))-1), 3, -1)
	parts := b.Split(b.Reshape(x, shape), []int{1, 1, 1}, -2)
	for i, part := range parts {
		parts[i] = b.Squeeze(part, []int{-2})
	}
	return parts
}

// lowerKeys adds mask_filter_value to the scores of the keys that a mask leaves out. It has a flag for each
// key, or for each query and key, or is the end of each sequence's keys and then perhaps the start of each.
func (a *attending) lowerKeys(b *builder, n *node, mask value) {
	penalty := compose.Scalar(b, attr.Float32, n.Float("mask_filter_value", -10000))
	if !given(mask) {
		return
	}
	var kept value
	switch rank := len(shapeOf(mask)); rank {
	case 1:
		sequences, keys := positionsOf(b, a.q, 0), positionsOf(b, a.k, 1)
		batch := lengthOf(b, a.q, 0)
		hasStarts := b.Cast(b.Equal(lengthOf(b, mask, 0), b.Scale(batch, 2)), attr.Int64)
		starts := b.Multiply(forBatch(b, b.Gather(mask, b.Add(sequences, b.Multiply(batch, hasStarts)))), hasStarts)
		kept = b.LogicalAnd(b.LessThan(keys, forBatch(b, b.Gather(mask, sequences))), b.GreaterEqual(keys, starts))
	case 2, 3:
		kept = b.Unsqueeze(b.GreaterThan(mask, compose.Like(b, mask, 0)), compose.AxesBetween(1, 5-rank))
	default:
		n.Refuse("only masks of rank 1 to 3 are supported")
	}
	a.bias = plus(b, a.bias, compose.AsDType(b, b.Where(kept, compose.Like(b, penalty, 0), penalty), a.q.Meta().DType))
}

func projectedAttention(b *builder, n *node) {
	const mask, past, scoreBias = 3, 4, 5
	attendToSelf(b, n, b.Linear(n.In(0), n.In(1), n.Optional(2)), n.Optional(mask), n.Optional(past), n.Optional(scoreBias))
}

func quantizedAttention(b *builder, n *node) {
	const bias, mask, past = 2, 5, 8
	product := floatProduct(b, quantity{n.In(0), n.In(3), n.Optional(6)}, quantity{n.In(1), n.In(4), n.Optional(7)})
	attendToSelf(b, n, compose.AsDType(b, b.Add(product, n.In(bias)), n.DType(bias)), n.Optional(mask), n.Optional(past), value{})
}

// attendToSelf takes the queries, keys and values side by side, and a past with the keys and values stacked.
func attendToSelf(b *builder, n *node, projected, mask, past, scoreBias value) {
	n.Require("num_heads")
	if n.Ignore("rotary_embedding_dim"); n.Bool("do_rotary", false) || n.Bool("past_present_share_buffer", false) {
		n.Refuse("do_rotary and past_present_share_buffer are not supported")
	}
	var parts []value
	if sizes := n.Ints("qkv_hidden_sizes"); len(sizes) == 3 {
		parts = b.Split(projected, sizes, -1)
	} else {
		parts = thirds(b, projected)
	}
	heads := n.Int("num_heads", 0)
	a := attending{q: splitHeads(b, n, parts[0], heads), bias: scoreBias, scale: n.Float("scale", 0), causal: n.Bool("unidirectional", false)}
	var presentKey, presentValue, present value
	a.k, presentKey = extendCache(b, rowOf(b, past, 0), splitHeads(b, n, parts[1], heads))
	a.v, presentValue = extendCache(b, rowOf(b, past, 1), splitHeads(b, n, parts[2], heads))
	if n.Wants(1) {
		present = b.Concat([]value{b.Unsqueeze(presentKey, []int{0}), b.Unsqueeze(presentValue, []int{0})})
	}
	a.lowerKeys(b, n, mask)
	n.Return(b.Flatten(a.output(b), 2, 3), present)
}

func multiHeadAttention(b *builder, n *node) {
	const bias, mask, scoreBias, pastKey, pastValue = 3, 4, 5, 6, 7
	n.Require("num_heads")
	if n.Rank(0) != 3 || !n.Given(2) {
		n.Refuse("packed queries, keys and values are not supported")
	}
	heads, biases := n.Int("num_heads", 0), make([]value, 3)
	if n.Given(bias) { // the queries' and the keys' are equally long
		width := lengthOf(b, n.In(0), 2)
		bounds := []value{compose.Ints(b, 0), width, b.Scale(width, 2), lengthOf(b, n.In(bias), 0)}
		for i := range biases {
			biases[i] = b.Slice(n.In(bias), []int{0}, []int{0}, []int{0}, opkit.Attr("starts", bounds[i]), opkit.Attr("ends", bounds[i+1]))
		}
	}
	byToken := func(i int) value {
		if n.Rank(i) == 4 { // a cache, which has its bias already
			return swapHeads(b, n.In(i))
		}
		return splitHeads(b, n, plus(b, n.In(i), biases[i]), heads)
	}
	a := attending{q: byToken(0), bias: n.Optional(scoreBias), scale: n.Float("scale", 0)}
	var presentKey, presentValue, offset value
	a.k, presentKey = extendCache(b, n.Optional(pastKey), byToken(1))
	a.v, presentValue = extendCache(b, n.Optional(pastValue), byToken(2))
	a.lowerKeys(b, n, n.Optional(mask))
	causal := n.Bool("unidirectional", false)
	if causal && n.Given(pastKey) {
		offset, causal = lengthOf(b, n.In(pastKey), 2), false
		a.within(b, offset, -1, 0)
	}
	n.Return(b.Flatten(a.output(b, opkit.Attr("causal", causal)), 2, 3), presentKey, presentValue)
}

// The inputs of GroupQueryAttention, after the queries, keys and values.
const (
	gqaPastKey = iota + 3
	gqaPastValue
	gqaLastPositions
	gqaTotalLength
	gqaCos
	gqaSin
	gqaPositions
	gqaScoreBias
	gqaSinks
)

func groupQueryAttention(b *builder, n *node) {
	n.Require("num_heads", "kv_num_heads")
	n.Ignore("qk_norm_epsilon", "q_norm_epsilon", "k_norm_epsilon", "kv_cache_bit_width", "qk_output") // their inputs and outputs are refused
	n.Choice("k_quant_type", "NONE")
	n.Choice("v_quant_type", "NONE")
	if n.Bool("sliding_window_cache", false) {
		n.Refuse("sliding_window_cache is not supported")
	}
	a := attending{bias: n.Optional(gqaScoreBias), scale: n.Float("scale", 0), softcap: n.Float("softcap", 0), sinks: n.Optional(gqaSinks)}
	a.q, a.k, a.v = groupedHeads(b, n)
	if n.Int("smooth_softmax", 0) == 1 && !given(a.sinks) {
		a.sinks = compose.Like(b, a.q, 0)
	}

	// Each sequence has a past of its own length. A first prompt has none, and may be padded at its end.
	lengths := b.Add(b.Flatten(b.Cast(n.In(gqaLastPositions), attr.Int64), 0, -1), compose.Ints(b, 1))
	offsets := b.Maximum(b.Subtract(lengths, lengthOf(b, a.q, 1)), compose.Ints(b, 0))
	places := b.Add(onAxis(b, offsets, 0, 2), positionsOf(b, a.q, 1))
	n.IgnoreInput(gqaCos, gqaSin, gqaPositions)
	if interleaved := n.Bool("rotary_interleaved", false); n.Bool("do_rotary", false) {
		n.Expect(compose.Ranked(n.DType(0), 3), compose.Ranked(n.DType(0), 4), compose.Ranked(n.DType(0), 4))
		r, positions := rotation{n.In(gqaCos), n.In(gqaSin), 2 * n.Dim(gqaCos, -1), interleaved}, places
		if n.Given(gqaPositions) {
			positions = n.In(gqaPositions)
		}
		r.lookUp(b, positions)
		a.q, a.k = r.apply(b, a.q, 2), r.apply(b, a.k, 2)
	}
	total := b.Reshape(b.Cast(n.In(gqaTotalLength), attr.Int64), []int{1})
	presentKey, presentValue := writeCache(b, n.Optional(gqaPastKey), a.k, places, total), writeCache(b, n.Optional(gqaPastValue), a.v, places, total)
	a.k, a.v = swapHeads(b, presentKey), swapHeads(b, presentValue)

	if given(a.bias) {
		a.bias = lengthenMask(b, a.bias, a.k, 0)
	}
	right := -1
	if n.Bool("causal", true) {
		right = 0
	}
	a.within(b, offsets, max(n.Int("local_window_size", -1), 0)-1, right)
	a.onlyWhere(b, b.LessThan(positionsOf(b, a.k, 1), forBatch(b, lengths)))
	n.Return(b.Flatten(a.output(b), 2, 3), presentKey, presentValue)
}

// groupedHeads reads queries, keys and values that are separate, or side by side in the first input.
func groupedHeads(b *builder, n *node) (q, k, v value) {
	heads, shared := n.Int("num_heads", 0), n.Int("kv_num_heads", 0)
	if n.Given(1) {
		return splitHeads(b, n, n.In(0), heads), splitHeads(b, n, n.In(1), shared), splitHeads(b, n, n.In(2), shared)
	}
	parts := b.Split(splitHeads(b, n, n.In(0), heads+2*shared), []int{heads, shared, shared}, 2)
	return parts[0], parts[1], parts[2]
}

// writeCache puts tokens at their places, which are [batch, tokens], in a past that it first lengthens to total.
func writeCache(b *builder, past, tokens, places, total value) value {
	rows := swapHeads(b, tokens)
	if !given(past) {
		return rows
	}
	missing := b.Maximum(b.Subtract(total, lengthOf(b, past, 2)), compose.Ints(b, 0))
	room := b.Pad(past, nil, opkit.Attr("paddings", b.Concat([]value{compose.Ints(b, 0, 0, 0, 0, 0), missing, compose.Ints(b, 0, 0)})))
	index := b.Expand(b.Unsqueeze(places, []int{1, 3}), nil, opkit.Attr("shape", b.Shape(rows)))
	return b.PutAlongAxis(room, index, rows, 2)
}
