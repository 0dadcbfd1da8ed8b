package ops

import (
	"slices"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/importer/compose"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/onnx/internal/lower"
)

func poolOps() lower.Table {
	return lower.Table{
		"MaxPool":           maxPool,
		"AveragePool":       func(b *builder, n *node) { n.Return(averagePool(b, n, n.In(0))) },
		"LpPool":            lpPool,
		"GlobalAveragePool": func(b *builder, n *node) { n.Return(globalPool(b, n.In(0), "avg")) },
		"GlobalMaxPool":     func(b *builder, n *node) { n.Return(globalPool(b, n.In(0), "max")) },
		"GlobalLpPool":      globalLpPool,
		"MaxUnpool":         maxUnpool,
	}
}

// A pooling is a window with what pools add to it.
type pooling struct {
	*window
	overhang, countsPadding bool
}

func readPooling(n *node, x value) pooling {
	n.Require("kernel_shape")
	p := pooling{readWindow(n, spatialAxes(n, x)), n.Bool("ceil_mode", false), n.Bool("count_include_pad", false)}
	p.overhang = p.overhang && !p.same()
	n.Expect(compose.Ranked(n.DType(0), n.Rank(0)), compose.Ranked(attr.Int64, n.Rank(0)))
	p.padSame(n, x)
	return p
}

// suitsPool2D reports whether pool2d, which is faster than pool3d, can do the job.
func (p pooling) suitsPool2D(x value, kind string) bool {
	for i, taps := range p.taps {
		if p.dilations[i] > 1 || max(p.before[i], p.after[i]) >= taps {
			return false
		}
	}
	return len(p.taps) <= 2 && kind != "sum" && x.Meta().DType.IsFloat()
}

func (p pooling) pool(b *builder, x value, kind string) value {
	if dtype := x.Meta().DType; dtype == attr.Int8 || dtype == attr.Uint8 { // float32 holds them all, and has the vector kernels
		return b.Cast(p.pool(b, b.Cast(x, attr.Float32), kind), dtype)
	}
	args := []opkit.Arg{opkit.Attr("ceil_mode", p.overhang), opkit.Attr("exclusive", !p.countsPadding)}
	if p.suitsPool2D(x, kind) {
		return p.lifted(b, x, 2, func(x value, w *window) value { return b.Pool2D(x, w.taps, kind, w.args(args...)...) })
	}
	return p.lifted(b, x, 3, func(x value, w *window) value {
		return b.Pool3D(x, w.taps, kind, w.args(append(args, opkit.Attr("dilations", w.dilations))...)...)
	})
}

func averagePool(b *builder, n *node, x value) value { return readPooling(n, x).pool(b, x, "avg") }

func maxPool(b *builder, n *node) {
	x, byColumns := n.In(0), n.Bool("storage_order", false)
	p := readPooling(n, x)
	if !n.Wants(1) {
		n.Return(p.pool(b, x, "max"))
		return
	}
	dims := n.Dims(0)
	var where value
	y := p.lifted(b, x, 3, func(x value, w *window) (y value) {
		y, where = b.MaxPool3DWithIndex(x, w.taps, w.args(opkit.Attr("dilations", w.dilations), opkit.Attr("ceil_mode", p.overhang))...)
		return y
	})
	where = dropAxes(b, where, len(p.taps))
	if byColumns {
		where = columnMajor(b, where, dims[2:])
	}
	planes := b.Arange(0, meta.Product(dims), opkit.Attr("step", max(meta.Product(dims[2:]), 1)))
	n.Return(y, b.Add(where, b.Reshape(planes, append(dims[:2:2], slices.Repeat([]int{1}, len(p.taps))...))))
}

// columnMajor renumbers the pixels of an image so that its first axis changes fastest.
func columnMajor(b *builder, index value, size []int) value {
	result := compose.Like(b, index, 0)
	for _, length := range slices.Backward(size) {
		result = b.Add(b.Scale(result, length), b.Remainder(index, compose.Like(b, index, length)))
		index = b.FloorDivide(index, compose.Like(b, index, length))
	}
	return result
}

func globalPool(b *builder, x value, kind string) value {
	rank := len(shapeOf(x))
	switch axes := compose.AxesBetween(2, rank); {
	case rank < 3:
		return x
	case rank <= 4:
		return dropAxes(b, b.Pool2D(liftAxes(b, x, 2), nil, kind, opkit.Attr("global_pooling", true)), rank-2)
	case kind == "max":
		return b.Max(x, opkit.Attr("axis", axes), opkit.Attr("keepdim", true))
	default:
		return meanOver(b, x, axes)
	}
}

// pNorm gives the p-th root of what sum makes of the p-th powers of the sizes in x.
func pNorm(b *builder, n *node, x value, p float64, sum func(value) value) value {
	if !(p > 0) {
		n.Invalid("p is %v; want more than 0", p)
	}
	switch x = compose.AsDType(b, x, atLeastFloat32(x)); p {
	case 1:
		return sum(b.Abs(x))
	case 2:
		return b.Sqrt(sum(b.Multiply(x, x)))
	}
	return b.Pow(sum(b.Pow(b.Abs(x), p)), 1/p)
}

func poolPower(n *node) float64 {
	if n.Version < 2 {
		return n.Float("p", 2)
	}
	return float64(n.Int("p", 2))
}

func lpPool(b *builder, n *node) {
	power, p := poolPower(n), readPooling(n, n.In(0))
	n.Return(compose.AsDType(b, pNorm(b, n, n.In(0), power, func(x value) value { return p.pool(b, x, "sum") }), n.DType(0)))
}

func globalLpPool(b *builder, n *node) {
	n.Return(compose.AsDType(b, pNorm(b, n, n.In(0), poolPower(n), func(x value) value {
		if n.Rank(0) < 3 {
			return x
		}
		return b.Sum(x, opkit.Attr("axis", compose.AxesBetween(2, n.Rank(0))), opkit.Attr("keepdim", true))
	}), n.DType(0)))
}

func maxUnpool(b *builder, n *node) {
	n.Require("kernel_shape")
	x, where := n.In(0), n.In(1)
	w := readWindow(n, spatialAxes(n, x))
	n.Expect(compose.Ranked(n.DType(0), n.Rank(0)))
	n.Need(2)
	dims := slices.Clone(n.Dims(0))
	for i, taps := range w.taps {
		dims[2+i] = (dims[2+i]-1)*w.strides[i] + taps - w.before[i] - w.after[i]
	}
	if n.Given(2) {
		if n.Version >= 22 && !slices.Equal(dims, n.ConstInts(2)) {
			n.Refuse("an output_shape other than the inferred one is not supported from opset 22: releases of the standard disagree on what the indices then count")
		}
		dims = n.ConstInts(2)
	}
	zeros := b.Full(dims, 0, opkit.Attr("dtype", n.DType(0)))
	n.Return(b.Reshape(b.PutAlongAxis(b.Flatten(zeros, 0, -1), b.Flatten(where, 0, -1), b.Flatten(x, 0, -1), 0), dims))
}
