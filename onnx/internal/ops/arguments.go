package ops

import (
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/importer/compose"
	"github.com/opkit/opkit/meta"
)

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

// expectRankOfInput says that each output has the dtype and rank of the first input.
func expectRankOfInput(n *node) {
	n.Expect(slices.Repeat([]meta.Tensor{compose.Ranked(n.DType(0), n.Rank(0))}, n.Outputs())...)
}

// inChannelsFirst applies f to x with its channels after the batch, if channels_last says that they are not.
func inChannelsFirst(b *builder, n *node, x value, f func(x value) value) value {
	if !n.Bool("channels_last", false) {
		return f(x)
	}
	rank := len(shapeOf(x))
	return compose.ChannelsLast(b, f(compose.ChannelsFirst(b, x, rank)), rank)
}
