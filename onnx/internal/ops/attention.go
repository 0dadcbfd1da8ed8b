package ops

import (
	"cmp"
	"math"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/importer/compose"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/onnx/internal/lower"
)

func attentionOps() lower.Table {
	return lower.Table{"Attention": attention, "RotaryEmbedding": rotaryEmbedding, "com.microsoft:RotaryEmbedding": runtimeRotaryEmbedding}
}

func attention(b *builder, n *node) {
	const mask, pastKey, pastValue, validKeys = 3, 4, 5, 6
	n.Ignore("softmax_precision", "q_num_heads", "kv_num_heads") // softmax is never in less than float32
	causal, left, right := n.Bool("is_causal", false), n.Int("left_window_size", -1), n.Int("right_window_size", -1)
	byToken := func(i int, heads string) value {
		if n.Rank(i) == 4 {
			return swapHeads(b, n.In(i))
		}
		return splitHeads(b, n, n.In(i), n.Int(heads, 0))
	}
	a := attending{q: byToken(0, "q_num_heads"), scale: n.Float("scale", 0), softcap: max(n.Float("softcap", 0), 0)}
	if n.Has("scale") && a.scale == 0 {
		a.q = b.Scale(a.q, 0)
	}
	var presentKey, presentValue, offset, shown value
	a.k, presentKey = extendCache(b, n.Optional(pastKey), byToken(1, "kv_num_heads"))
	a.v, presentValue = extendCache(b, n.Optional(pastValue), byToken(2, "kv_num_heads"))
	if n.Given(mask) && n.DType(mask) == attr.Bool {
		a.visible = lengthenMask(b, n.In(mask), a.k, false)
	} else if n.Given(mask) {
		a.bias = lengthenMask(b, compose.AsDType(b, n.In(mask), n.DType(0)), a.k, math.Inf(-1))
	}
	if n.Given(validKeys) {
		offset = b.Subtract(n.In(validKeys), lengthOf(b, a.q, 1))
		a.onlyWhere(b, b.LessThan(positionsOf(b, a.k, 1), forBatch(b, n.In(validKeys))))
	}
	if n.Given(pastKey) {
		offset = lengthOf(b, n.In(pastKey), 2)
	}
	stage := shownStage(n, a.softcap != 0, n.Given(mask) || n.Given(validKeys) || causal)
	plainCausal := causal && !given(offset) && a.softcap == 0 && !n.Wants(3) // which our op does without a mask
	if causal && !plainCausal {
		right = 0
	}
	a.within(b, offset, left, right)
	y := a.output(b, opkit.Attr("causal", plainCausal))
	if n.Rank(0) == 4 {
		y = swapHeads(b, y)
	} else {
		y = b.Flatten(y, 2, 3)
	}
	if n.Wants(3) {
		shown = compose.AsDType(b, a.stages(b)[stage], n.DType(0))
	}
	n.Return(y, presentKey, presentValue, shown)
}

// lengthenMask hides the keys beyond the end of a mask.
func lengthenMask(b *builder, mask, keys value, hidden any) value {
	dims := shapeOf(mask)
	if len(dims) == 0 || dims[len(dims)-1] == shapeOf(keys)[1] && shapeOf(keys)[1] != meta.Unknown {
		return mask
	}
	missing := b.Maximum(b.Subtract(lengthOf(b, keys, 1), lengthOf(b, mask, -1)), compose.Ints(b, 0))
	paddings := b.Concat([]value{compose.Ints(b, make([]int, 2*len(dims)-1)...), missing})
	return b.Pad(mask, nil, opkit.Attr("paddings", paddings), opkit.Attr("pad_value", hidden))
}

// shownStage says which scores the fourth output has. Opsets 23 and 24 were first published
// with the mask before the cap, and stages 1 and 2 numbered to match, and were then amended.
func shownStage(n *node, capped, masked bool) int {
	stage := n.Int("qk_matmul_output_mode", afterProduct)
	switch {
	case stage < afterProduct || stage > afterSoftmax:
		n.Invalid("qk_matmul_output_mode is %d; want 0 to 3", stage)
	case n.Version > 24 || !n.Wants(3):
	case stage == afterSoftcap && !capped: // which has a use only by the first numbering
		return afterMask
	case stage == afterMask && capped && masked:
		n.Refuse("qk_matmul_output_mode=2 with both a mask and softcap is not supported before opset 25: releases of the standard disagree on their order")
	}
	return stage
}

func readRotation(n *node, cos int) rotation {
	return rotation{n.In(cos), n.In(cos + 1), n.Int("rotary_embedding_dim", 0), n.Bool("interleaved", false)}
}

func rotaryEmbedding(b *builder, n *node) {
	x, r, heads := n.In(0), readRotation(n, 1), n.Int("num_heads", 0)
	if n.Given(3) {
		r.lookUp(b, n.In(3))
	}
	if n.Rank(0) == 4 {
		n.Return(r.apply(b, x, 1))
	} else {
		n.Return(b.Flatten(r.apply(b, splitHeads(b, n, x, heads), 2), 2, 3))
	}
}

func runtimeRotaryEmbedding(b *builder, n *node) {
	if n.Bool("is_packed_batching", false) || n.Float("scale", 1) != 1 {
		n.Refuse("is_packed_batching and scale are not supported")
	}
	x, positions, r, heads := n.In(0), n.In(1), readRotation(n, 2), n.Int("num_heads", 0)
	n.Expect(x.Meta())
	if n.Rank(1) < 2 { // the first position alone
		positions = b.Unsqueeze(b.Add(positionsOf(b, x, -2), positions), []int{0})
	}
	r.lookUp(b, positions)
	switch {
	case n.Rank(0) == 4:
		n.Return(r.apply(b, x, 1))
	case heads > 0:
		n.Return(b.Flatten(r.apply(b, splitHeads(b, n, x, heads), 2), 2, 3))
	default:
		n.Return(b.Flatten(r.apply(b, b.Reshape(x, []int{0, 0, -1, cmp.Or(r.width, 2*n.Dim(2, -1))}), 2), 2, 3))
	}
}
