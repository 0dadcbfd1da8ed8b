package ops

import (
	"slices"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/importer/compose"
)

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
	return compose.CountUpTo(b, b.Squeeze(lengthOf(b, x, axis), []int{0}))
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

// alongAxis makes a vector one axis of a tensor whose other dims are 1.
func alongAxis(b *builder, vector value, axis, rank int) value {
	return b.Unsqueeze(vector, slices.Delete(compose.AxesBetween(0, rank), axis, axis+1))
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
