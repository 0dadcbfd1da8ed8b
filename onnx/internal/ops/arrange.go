package ops

import (
	"slices"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/onnx/internal/lower"
)

// arrangeOps are the ops that move, pick and order elements. Shapes stay Values
// throughout, so that one lowering serves both fixed and free dims.
func arrangeOps() lower.Table {
	return join(reshapingOps(), slicingOps(), fillingOps(), indexingOps(), searchingOps(), lower.Table{"TfIdfVectorizer": tfIdfVectorizer})
}

// dimsAt is a vector of some dims of x. It is a constant if those are known, whatever the others are.
func dimsAt(b *builder, x value, axes ...int) value {
	all, dims := x.Meta().Dims, make([]int, len(axes))
	for i, axis := range axes {
		dims[i] = all[axis]
	}
	switch {
	case !slices.Contains(dims, meta.Unknown):
		return lower.Ints(b, dims...)
	case slices.Equal(axes, axesBetween(0, len(all))):
		return b.Shape(x)
	}
	return b.Gather(b.Shape(x), lower.Ints(b, axes...))
}

// axesBetween lists the axes from first up to end.
func axesBetween(first, end int) (axes []int) {
	for axis := first; axis < end; axis++ {
		axes = append(axes, axis)
	}
	return axes
}

// checkedAxes counts each of axes from the start, in place.
func checkedAxes(n *node, axes []int, rank int) []int {
	for i, axis := range axes {
		if axes[i] = n.Axis(axis, rank); slices.Contains(axes[:i], axes[i]) {
			n.Invalid("it names axis %d twice", axes[i])
		}
	}
	return axes
}

// listInput returns input i as a vector of int64, and its length. It waits only for that length.
func listInput(b *builder, n *node, i int) (list value, length int) {
	list = asDType(b, n.In(i), attr.Int64)
	if n.Rank(i) == 0 {
		return b.Unsqueeze(list, []int{0}), 1
	} else if n.Rank(i) > 1 {
		n.Invalid("input %d has rank %d; want a vector", i, n.Rank(i))
	}
	return list, n.Dim(i, 0)
}

// listOrInput is listInput for a list that was an attribute before opset since.
func listOrInput(b *builder, n *node, name string, i, since int) (list value, length int) {
	if n.Version >= since {
		return listInput(b, n, i)
	}
	n.Require(name)
	ints := n.Ints(name)
	return lower.Ints(b, ints...), len(ints)
}

// countUpTo is the vector of int64 from 0 up to end, which has one element.
func countUpTo(b *builder, end value) value {
	return b.Arange(0, end, opkit.Attr("dtype", attr.Int64))
}

// alongAxis makes a vector one axis of a tensor whose other dims are 1.
func alongAxis(b *builder, vector value, axis, rank int) value {
	return b.Unsqueeze(vector, slices.Delete(axesBetween(0, rank), axis, axis+1))
}

// reshapeExactly takes a 0 in shape for a dim of 0.
func reshapeExactly(b *builder, x, shape value) value {
	return b.Reshape(x, nil, opkit.Attr("shape", shape), opkit.Attr("allow_zero", true))
}

// expectRankOfInput says that each output has the dtype and rank of the first input.
func expectRankOfInput(n *node) {
	n.Expect(slices.Repeat([]meta.Tensor{lower.Ranked(n.DType(0), n.Rank(0))}, n.Outputs())...)
}
