package ops

import (
	"slices"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/onnx/internal/lower"
)

func networkOps() lower.Table {
	return join(convOps(), poolOps(), resizeOps(), samplingOps(), normOps(), recurrentOps(), quantizedOps(), packedOps(), codebookOps(), attentionOps(), fusedAttentionOps())
}

func given(v value) bool { return v != value{} }

func shapeOf(x value) []int { return x.Meta().Dims }

// lengthOf is one dim of x as a vector of one int64, so that it need not be known yet.
func lengthOf(b *builder, x value, axis int) value {
	if axis < 0 {
		axis += len(shapeOf(x))
	}
	return b.Slice(b.Shape(x), []int{0}, []int{axis}, []int{axis + 1})
}

// positionsOf counts along an axis of x.
func positionsOf(b *builder, x value, axis int) value {
	return b.Arange(0, 0, opkit.Attr("end", b.Squeeze(lengthOf(b, x, axis), []int{0})), opkit.Attr("dtype", attr.Int64))
}

// shapedLike gives y the shape of x, and keeps the dims of it that are known.
func shapedLike(b *builder, y, x value) value {
	pinned := slices.Clone(shapeOf(x))
	if !slices.ContainsFunc(pinned, func(dim int) bool { return dim < 1 }) {
		return b.Reshape(y, pinned)
	}
	for i, dim := range pinned {
		pinned[i] = max(dim, 0)
	}
	return b.Reshape(b.Reshape(y, nil, opkit.Attr("shape", b.Reshape(b.Shape(x), []int{len(pinned)}))), pinned)
}

// onAxis shapes a vector or a single number to broadcast along one axis of a tensor of the given rank.
func onAxis(b *builder, vector value, axis, rank int) value {
	return b.Reshape(vector, append([]int{-1}, slices.Repeat([]int{1}, rank-axis-1)...))
}

// axisRange lists the axes from first up to end.
func axisRange(first, end int) []int {
	var axes []int
	for axis := first; axis < end; axis++ {
		axes = append(axes, axis)
	}
	return axes
}

// atLeastFloat32 is the dtype in which to spell out a formula, so that it is rounded once.
func atLeastFloat32(x value) attr.DataType {
	if x.Meta().DType == attr.Float64 {
		return attr.Float64
	}
	return attr.Float32
}

// plus adds terms of which either may be absent.
func plus(b *builder, x, y value) value {
	switch {
	case !given(y):
		return x
	case !given(x):
		return y
	}
	return b.Add(x, y)
}

// rowOf picks an index of the first axis, if there is an x.
func rowOf(b *builder, x value, i int) value {
	if !given(x) {
		return x
	}
	return b.Squeeze(b.Slice(x, []int{0}, []int{i}, []int{i + 1}), []int{0})
}

func meanOver(b *builder, x value, axes []int) value {
	return b.Mean(x, opkit.Attr("axis", axes), opkit.Attr("keepdim", true))
}

// inChannelsFirst applies f to x with its channels after the batch, if channels_last says that they are not.
func inChannelsFirst(b *builder, n *node, x value, f func(x value) value) value {
	if !n.Bool("channels_last", false) {
		return f(x)
	}
	rank := len(shapeOf(x))
	y := f(b.Transpose(x, append([]int{0, rank - 1}, axisRange(1, rank-1)...)))
	return b.Transpose(y, slices.Concat([]int{0}, axisRange(2, rank), []int{1}))
}
