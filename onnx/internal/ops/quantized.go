package ops

import (
	"cmp"
	"slices"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/importer/compose"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/onnx/internal/lower"
)

func quantizedOps() lower.Table {
	return join(qLinearOps(), lower.Table{
		"QuantizeLinear": quantizeLinear, "com.microsoft:QuantizeLinear": quantizeLinear,
		"DequantizeLinear": dequantizeLinear, "com.microsoft:DequantizeLinear": dequantizeLinear,
		"QLinearConv": qLinearConv, "com.microsoft:QLinearConv": qLinearConv,
		"DynamicQuantizeLinear": func(b *builder, n *node) {
			q := quantizeToRange(b, n.In(0))
			n.Return(q.integers, q.scale, q.zero)
		},
		"MatMulInteger": func(b *builder, n *node) { n.Return(b.MatMulInteger(n.In(0), n.In(1), n.Optional(2), n.Optional(3))) },
		"ConvInteger": func(b *builder, n *node) {
			n.Return(convInteger(b, n, quantity{n.In(0), value{}, n.Optional(2)}, quantity{n.In(1), value{}, n.Optional(3)}))
		},
		"QLinearMatMul":       qLinearMatMul,
		"com.microsoft:QGemm": qGemm,
		"com.microsoft:DynamicQuantizeMatMul": func(b *builder, n *node) {
			n.Return(plus(b, floatProduct(b, quantizeToRange(b, n.In(0)), quantityAt(n, 1)), n.Optional(4)))
		},
		"com.microsoft:MatMulIntegerToFloat": func(b *builder, n *node) {
			product := floatProduct(b, quantity{n.In(0), n.In(2), n.Optional(4)}, quantity{n.In(1), n.In(3), n.Optional(5)})
			n.Return(compose.AsDType(b, plus(b, product, n.Optional(6)), n.DType(2)))
		},
	})
}

// A quantity is a quantised tensor. Its zero point may be absent.
type quantity struct{ integers, scale, zero value }

// quantityAt reads three inputs in a row.
func quantityAt(n *node, i int) quantity { return quantity{n.In(i), n.In(i + 1), n.Optional(i + 2)} }

func scaleGrouping(n *node) []opkit.Arg {
	return []opkit.Arg{opkit.Attr("quant_axis", n.Int("axis", 1)), opkit.Attr("block_size", n.Int("block_size", 0))}
}

func quantizeLinear(b *builder, n *node) {
	n.Ignore("saturate") // which is for float8
	dtype, bits := n.NarrowType("output_dtype")
	if n.Given(2) {
		dtype, bits = n.DType(2), n.Bits(2)
	} else if dtype == attr.Undefined {
		dtype, bits = attr.Uint8, 8
	}
	precision := n.ElementType("precision", n.DType(1))
	if !precision.IsFloat() {
		precision = attr.Float64
	} else if !n.Has("precision") && n.DType(0) != precision {
		precision = atLeastFloat32(n.In(1))
	}
	n.Return(b.QuantizeLinear(compose.AsDType(b, n.In(0), precision), compose.AsDType(b, n.In(1), precision), n.Optional(2),
		append(scaleGrouping(n), opkit.Attr("dtype", dtype), opkit.Attr("bit_length", bits))...))
}

func dequantizeLinear(b *builder, n *node) {
	q, dtype := quantityAt(n, 0), n.ElementType("output_dtype", n.DType(1))
	if dtype != n.DType(1) {
		q.scale = compose.AsDType(b, q.scale, attr.Float32)
	}
	n.Return(compose.AsDType(b, b.DequantizeLinear(q.integers, q.scale, q.zero, scaleGrouping(n)...), dtype))
}

// quantizeToRange spreads the range of x, with 0 in it, over uint8.
func quantizeToRange(b *builder, x value) quantity {
	var q quantity
	q.integers, q.scale, q.zero = b.DynamicQuantizeLinear(compose.AsDType(b, x, attr.Float32))
	return q
}

// productScale is the scale of a matrix product, in float32. A vector of scales on the left has one for each row.
func productScale(b *builder, left, right quantity) value {
	scale := compose.AsDType(b, left.scale, attr.Float32)
	if dims := shapeOf(scale); len(dims) == 1 && dims[0] != 1 && len(shapeOf(left.integers)) > 1 && len(shapeOf(right.integers)) > 1 {
		scale = b.Unsqueeze(scale, []int{1})
	}
	return b.Multiply(scale, compose.AsDType(b, right.scale, attr.Float32))
}

func integerProduct(b *builder, left, right quantity) value {
	return b.MatMulInteger(left.integers, right.integers, left.zero, right.zero)
}

func floatProduct(b *builder, left, right quantity) value {
	return b.Multiply(b.Cast(integerProduct(b, left, right), attr.Float32), productScale(b, left, right))
}

// requantize turns sums of the given scale into the quantity whose scale and zero point are inputs i and i+1.
func requantize(b *builder, n *node, sums, scale value, i int) value {
	steps := b.Multiply(b.Cast(sums, attr.Float32), b.Divide(scale, compose.AsDType(b, n.In(i), attr.Float32)))
	return b.QuantizeLinear(steps, compose.Scalar(b, attr.Float32, 1), n.In(i+1))
}

func qLinearMatMul(b *builder, n *node) {
	left, right := quantityAt(n, 0), quantityAt(n, 3)
	n.Return(requantize(b, n, integerProduct(b, left, right), productScale(b, left, right), 6))
}

func qGemm(b *builder, n *node) {
	left, right := quantityAt(n, 0), quantityAt(n, 3)
	if n.Bool("transA", false) {
		left.integers = b.Transpose(left.integers, []int{1, 0})
	}
	if n.Bool("transB", false) {
		right.integers = b.Transpose(right.integers, []int{1, 0})
	}
	sums, scale := plus(b, integerProduct(b, left, right), n.Optional(6)), b.Scale(productScale(b, left, right), n.Float("alpha", 1))
	if n.Given(7) {
		n.Return(requantize(b, n, sums, scale, 7))
	} else {
		n.Return(b.Multiply(b.Cast(sums, attr.Float32), scale))
	}
}

func qLinearConv(b *builder, n *node) {
	x, filters, rank := quantityAt(n, 0), quantityAt(n, 3), n.Rank(0)
	n.Expect(compose.Ranked(n.DType(7), rank))
	n.Return(inChannelsFirst(b, n, x.integers, func(planar value) value {
		sums := convInteger(b, n, quantity{planar, x.scale, x.zero}, filters)
		if n.Given(8) {
			sums = b.Add(sums, onAxis(b, n.In(8), 1, rank))
		}
		return requantize(b, n, sums, b.Multiply(x.scale, onAxis(b, filters.scale, 1, rank)), 6)
	}))
}

func convInteger(b *builder, n *node, x, filters quantity) value {
	w, groups := filterWindow(n, x.integers, filters.integers), n.Int("group", 1)
	if n.Type == "ConvInteger" {
		n.Expect(compose.Ranked(attr.Int32, n.Rank(0)))
	}
	w.padSame(n, x.integers)
	if len(w.taps) > 2 {
		return w.convolveInFloats(b, x, filters, groups)
	}
	return w.lifted(b, x.integers, 2, func(images value, w *window) value {
		args := w.args(opkit.Attr("dilations", w.dilations), opkit.Attr("groups", groups))
		return b.Conv2DInteger(images, liftAxes(b, filters.integers, 2), x.zero, filters.zero, args...)
	})
}

// convolveInFloats is exact while no sum can outgrow a float's digits. So float32 takes
// the channels a few at a time, and float64 is for where that cannot be done.
func (w *window) convolveInFloats(b *builder, x, filters quantity, groups int) value {
	const termsInFloat32, mostParts = 1 << 24 / (255 * 255), 256
	dims := shapeOf(filters.integers)
	channels, each, dtype := dims[1], termsInFloat32/cmp.Or(meta.Product(dims[2:]), 1), attr.Float32
	if slices.Contains(dims[1:], meta.Unknown) || channels > each && groups != 1 || channels > each*mostParts {
		dtype = attr.Float64
	}
	centred := func(q quantity) value {
		if !given(q.zero) {
			return b.Cast(q.integers, dtype)
		}
		return b.DequantizeLinear(q.integers, b.OnesLike(q.zero, opkit.Attr("dtype", dtype)), q.zero)
	}
	inputs, weights := []value{centred(x)}, []value{centred(filters)}
	if dtype == attr.Float32 && channels > each {
		sections := append(slices.Repeat([]int{each}, (channels-1)/each), -1)
		inputs, weights = b.Split(inputs[0], sections, 1), b.Split(weights[0], sections, 1)
	}
	var sums value
	for i := range inputs {
		sums = plus(b, sums, b.Cast(w.convolve(b, inputs[i], weights[i], value{}, groups), attr.Int32))
	}
	return sums
}
