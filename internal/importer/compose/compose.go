// Package compose writes what the lowerings of several formats need: constants, dims as Values, and einsum.
package compose

import (
	"slices"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
)

type (
	builder = opkit.Builder
	value   = opkit.Value
)

// DimsAt is a vector of some dims of x. It is a constant if those are known, whatever the others are.
func DimsAt(b *builder, x value, axes ...int) value {
	all, dims := x.Meta().Dims, make([]int, len(axes))
	for i, axis := range axes {
		dims[i] = all[axis]
	}
	switch {
	case !slices.Contains(dims, meta.Unknown):
		return Ints(b, dims...)
	case slices.Equal(axes, AxesBetween(0, len(all))):
		return b.Shape(x)
	}
	return b.Gather(b.Shape(x), Ints(b, axes...))
}

// AxesBetween lists the axes from first up to end.
func AxesBetween(first, end int) (axes []int) {
	for axis := first; axis < end; axis++ {
		axes = append(axes, axis)
	}
	return axes
}

// ReshapeExactly takes a 0 in shape for a dim of 0.
func ReshapeExactly(b *builder, x, shape value) value {
	return b.Reshape(x, nil, opkit.Attr("shape", shape), opkit.Attr("allow_zero", true))
}

// AsDType casts x, if there is one and it has another dtype.
func AsDType(b *builder, x value, dtype attr.DataType) value {
	if x == (value{}) || x.Meta().DType == dtype {
		return x
	}
	return b.Cast(x, dtype)
}

// MatrixProduct is MatMul for every dtype of number, which it keeps. Integers wrap.
func MatrixProduct(b *builder, x, y value, transposeX, transposeY bool) value {
	dtype := x.Meta().DType
	if dtype.IsInteger() && dtype != attr.Int32 {
		x, y = AsDType(b, x, attr.Int64), AsDType(b, y, attr.Int64)
	}
	return AsDType(b, b.MatMul(x, y, opkit.Attr("transpose_x", transposeX), opkit.Attr("transpose_y", transposeY)), dtype)
}

// AxisLength is the length of an axis of x, as a 0-d int64.
func AxisLength(b *builder, x value, axis int) value {
	if dim := x.Meta().Dims[axis]; dim != meta.Unknown {
		return Scalar(b, attr.Int64, dim)
	}
	return b.Gather(b.Shape(x), Scalar(b, attr.Int64, axis))
}

// WithTrailingAxes appends axes of length 1 to x.
func WithTrailingAxes(b *builder, x value, count int) value {
	if count <= 0 {
		return x
	}
	return b.Unsqueeze(x, slices.Repeat([]int{-1}, count))
}

// AsSingle makes a tensor of one element 0-d. Exporters often give a scalar the shape [1].
func AsSingle(b *builder, x value) value {
	if len(x.Meta().Dims) == 0 {
		return x
	}
	return b.Reshape(x, []int{})
}

// CountUpTo is the vector of int64 from 0 up to end, which has one element.
func CountUpTo(b *builder, end value) value {
	return b.Arange(0, end, opkit.Attr("dtype", attr.Int64))
}

// KeepFound cuts the output of a search to as much as it found.
func KeepFound(b *builder, x value, axis int, found value) value {
	return b.Slice(x, []int{axis}, []int{0}, nil, opkit.Attr("ends", found))
}

// NonZero has a row of indices for each element of x that is not zero.
func NonZero(b *builder, x value) value {
	places, found := b.NonZero(x)
	return KeepFound(b, places, 0, found)
}

// ChannelsFirst moves the last axis of x to just after the batch.
func ChannelsFirst(b *builder, x value, rank int) value {
	return b.Transpose(x, append([]int{0, rank - 1}, AxesBetween(1, rank-1)...))
}

// ChannelsLast undoes ChannelsFirst.
func ChannelsLast(b *builder, x value, rank int) value {
	return b.Transpose(x, slices.Concat([]int{0}, AxesBetween(2, rank), []int{1}))
}
