package ops

import (
	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/importer/compose"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/onnx/internal/lower"
)

func searchingOps() lower.Table {
	return lower.Table{
		"TopK": topK, "Compress": compress, "Unique": unique, "NonMaxSuppression": nonMaxSuppression,
		"NonZero": func(b *builder, n *node) { n.Return(b.Transpose(compose.NonZero(b, n.In(0)), []int{1, 0})) },
	}
}

func topK(b *builder, n *node) {
	n.Ignore("sorted") // the best always comes first
	axis, largest := n.Int("axis", -1), n.Bool("largest", true)
	x, axis := n.In(0), n.Axis(axis, n.Rank(0))
	values, indices := x.Meta(), x.Meta()
	values.Dims[axis], indices.Dims[axis], indices.DType = meta.Unknown, meta.Unknown, attr.Int64
	n.Expect(values, indices)
	var k int
	if n.Version < 10 {
		n.Require("k")
		k = n.Int("k", 0)
	} else {
		k = n.ConstInt(1)
	}
	if k == 0 {
		none := b.Slice(x, []int{axis}, []int{0}, []int{0})
		n.Return(none, b.Cast(none, attr.Int64))
		return
	}
	n.Return(b.TopK(x, k, opkit.Attr("axis", axis), opkit.Attr("largest", largest)))
}

func compress(b *builder, n *node) {
	axis, x := n.Int("axis", 0), n.In(0)
	if !n.Has("axis") {
		x = b.Flatten(x, 0, -1)
	}
	if n.Rank(1) != 1 {
		n.Invalid("the condition has rank %d; want a vector", n.Rank(1))
	}
	n.Return(b.Gather(x, b.Squeeze(compose.NonZero(b, n.In(1)), []int{1}), opkit.Attr("axis", axis)))
}

func unique(b *builder, n *node) {
	axis, args := n.Int("axis", 0), []opkit.Arg{opkit.Attr("sorted", n.Bool("sorted", true))}
	if n.Has("axis") {
		args = append(args, opkit.Attr("axis", []int{axis}))
	}
	distinct, firsts, inverse, counts, found := b.Unique(n.In(0), args...)
	n.Return(compose.KeepFound(b, distinct, axis, found), compose.KeepFound(b, firsts, 0, found), inverse, compose.KeepFound(b, counts, 0, found))
}

func nonMaxSuppression(b *builder, n *node) {
	args := []opkit.Arg{opkit.Attr("centered", n.Bool("center_point_box", false))}
	if n.Given(2) {
		args = append(args, opkit.Attr("max_per_class", b.Relu(n.In(2))))
	}
	if n.Given(3) {
		args = append(args, opkit.Attr("iou_threshold", n.In(3)))
	}
	if n.Given(4) {
		args = append(args, opkit.Attr("score_threshold", n.In(4)))
	}
	picked, found := b.NonMaxSuppression(n.In(0), n.In(1), 0, 0, args...)
	n.Return(compose.KeepFound(b, picked, 0, found))
}
