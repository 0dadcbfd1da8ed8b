package ops

import (
	"math"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/importer/compose"
	"github.com/opkit/opkit/paddle/internal/lower"
)

func detectionOps() lower.Family {
	return lower.Family{
		"yolo_box (x img_size)":                    yoloBox,
		"multiclass_nms3 (bboxes scores rois_num)": multiclassNMS,
	}
}

// yoloBox decodes, for each anchor and cell, a centre, a size, a confidence and the scores of the classes.
func yoloBox(b *builder, n *node) {
	if n.Ignore("iou_aware_factor"); n.Bool("iou_aware") {
		n.Refuse("iou_aware is not supported")
	}
	x, anchors, width, stretch := n.In("x"), n.Ints("anchors"), 5+n.Int("class_num"), n.Float("scale_x_y")
	asFloats := func(v value) value { return b.Cast(v, x.Meta().DType) }
	cells := b.Transpose(inBlocks(b, x, []int{0, 1, -1, 2, 3}, []int{1, width, width, 1, 1}), []int{0, 1, 3, 4, 2})
	field := func(start, end int) value { return b.Slice(cells, []int{4}, []int{start}, []int{end}) }

	// Each of these has an x and a y along its last axis.
	rows, columns := compose.CountUpTo(b, compose.AxisLength(b, x, 2)), compose.CountUpTo(b, compose.AxisLength(b, x, 3))
	corner := asFloats(stacked(b, broadcast(b, []value{columns, b.Unsqueeze(rows, []int{1})}), -1))
	image := b.Reshape(asFloats(b.Flip(n.In("img_size"), []int{1})), []int{0, 1, 1, 1, 2})
	cell := b.Divide(image, asFloats(compose.DimsAt(b, x, 3, 2)))
	centre := b.Multiply(b.Add(corner, b.Scale(b.Sigmoid(field(0, 2)), stretch, opkit.Attr("bias", (1-stretch)/2))), cell)
	halfAnchor := b.Scale(b.Reshape(asFloats(compose.Ints(b, anchors...)), []int{-1, 1, 1, 2}), 0.5/n.Float("downsample_ratio"))
	half := b.Multiply(b.Multiply(b.Exp(field(2, 4)), halfAnchor), cell)
	low, high, zero := b.Subtract(centre, half), b.Add(centre, half), compose.Like(b, x, 0)
	if n.Bool("clip_bbox") {
		low, high = b.Maximum(low, zero), b.Minimum(high, b.Subtract(image, compose.Like(b, x, 1)))
	}

	confidence := b.Sigmoid(field(4, 5))
	unlikely := b.LessThan(confidence, like(n, "conf_thresh", x))
	n.Return(b.Concat([]value{low, high}, opkit.Attr("axis", 4)), b.Multiply(b.Sigmoid(field(5, width)), confidence))
	n.Rewrite(func(v value) value { return b.Flatten(b.Where(unlikely, zero, v), 1, 3) })
}

// multiclassNMS gives rows of a class, a score and a box; the number of each row's box; and how many rows each image has.
func multiclassNMS(b *builder, n *node) {
	if n.Has("rois_num") || n.Rank("scores") != 3 || n.Float("nms_eta") != 1 || !n.Bool("normalized") {
		n.Refuse("it is supported only for boxes that all classes share, with normalized set and an nms_eta of 1")
	}
	boxes, scores, keep := n.In("bboxes"), n.In("scores"), n.Int("keep_top_k")
	none, count := compose.Like(b, scores, math.Inf(-1)), compose.AxisLength(b, scores, 2)
	classes := b.Unsqueeze(compose.CountUpTo(b, compose.AxisLength(b, scores, 1)), []int{1})
	candidates := b.Where(b.Equal(classes, n.Number("background_label", attr.Int64)), none, onlyTheBest(b, scores, none, n.Int("nms_top_k")))
	perClass := count
	if keep >= 0 {
		perClass = compose.Scalar(b, attr.Int64, keep)
	}
	picks, found := b.NonMaxSuppression(boxes, candidates, 0, n.Float("nms_threshold"),
		opkit.Attr("max_per_class", perClass), n.Attr("score_threshold", "score_threshold"))
	picks = compose.KeepFound(b, picks, 0, found)

	picked := b.ScatterND(expandedLike(b, none, scores), picks, b.GatherND(scores, picks))
	kept := compose.ReshapeExactly(b, onlyTheBest(b, b.Flatten(picked, 1, 2), none, keep), b.Shape(scores))
	picks = b.GatherND(picks, compose.NonZero(b, b.GreaterThan(b.GatherND(kept, picks), none)))

	columns := b.Split(picks, []int{1, 1, 1}, 1)
	image, class, box, sideBySide := columns[0], columns[1], columns[2], opkit.Attr("axis", 1)
	rows := b.Concat([]value{
		b.Cast(class, scores.Meta().DType), b.Unsqueeze(b.GatherND(scores, picks), []int{1}), b.GatherND(boxes, b.Concat([]value{image, box}, sideBySide)),
	}, sideBySide)
	inImage := b.Equal(image, compose.CountUpTo(b, compose.AxisLength(b, scores, 0)))
	n.Return(rows, b.Add(b.Multiply(image, count), box), b.Sum(inImage, opkit.Attr("axis", 0)))
}

// onlyTheBest makes all but the highest scores along the last axis none. A negative count keeps all.
func onlyTheBest(b *builder, scores, none value, count int) value {
	rest := expandedLike(b, none, scores)
	if count < 0 {
		return scores
	} else if count == 0 {
		return rest
	}
	length := b.Gather(b.Shape(scores), compose.Scalar(b, attr.Int64, -1))
	best, places := b.TopK(scores, 0, opkit.Attr("k", b.Minimum(length, compose.Scalar(b, attr.Int64, count))))
	return b.PutAlongAxis(rest, places, best, -1)
}
