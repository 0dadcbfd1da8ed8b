package ops

import (
	"slices"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/importer/compose"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/onnx/internal/lower"
)

// arrangeOps are the ops that move, pick and order elements. Shapes stay Values
// throughout, so that one lowering serves both fixed and free dims.
func arrangeOps() lower.Table {
	return join(reshapingOps(), slicingOps(), fillingOps(), indexingOps(), searchingOps(), lower.Table{"TfIdfVectorizer": tfIdfVectorizer})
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
	list = compose.AsDType(b, n.In(i), attr.Int64)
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
	return compose.Ints(b, ints...), len(ints)
}

// countUpTo is the vector of int64 from 0 up to end, which has one element.
func countUpTo(b *builder, end value) value {
	return b.Arange(0, end, opkit.Attr("dtype", attr.Int64))
}

// alongAxis makes a vector one axis of a tensor whose other dims are 1.
func alongAxis(b *builder, vector value, axis, rank int) value {
	return b.Unsqueeze(vector, slices.Delete(compose.AxesBetween(0, rank), axis, axis+1))
}

// expectRankOfInput says that each output has the dtype and rank of the first input.
func expectRankOfInput(n *node) {
	n.Expect(slices.Repeat([]meta.Tensor{compose.Ranked(n.DType(0), n.Rank(0))}, n.Outputs())...)
}
