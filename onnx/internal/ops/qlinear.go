package ops

import (
	"github.com/opkit/opkit"
	"github.com/opkit/opkit/onnx/internal/lower"
)

// qLinearOps are ONNX Runtime's ops that dequantise their inputs, and quantise what a float op makes of them.
func qLinearOps() lower.Table {
	unary := func(f func(b *builder, n *node, x value) value) lower.Func {
		return func(b *builder, n *node) { returnQuantized(b, n, f(b, n, dequantizeAt(b, n, 0)), 3, 0) }
	}
	binary := func(f func(b *builder, x, y value, args ...opkit.Arg) value) lower.Func {
		return func(b *builder, n *node) {
			returnQuantized(b, n, f(b, dequantizeAt(b, n, 0), dequantizeAt(b, n, 3)), 6, 0)
		}
	}
	return lower.Table{
		"com.microsoft:QLinearAdd":       binary((*builder).Add),
		"com.microsoft:QLinearMul":       binary((*builder).Multiply),
		"com.microsoft:QLinearSigmoid":   unary(func(b *builder, _ *node, x value) value { return b.Sigmoid(x) }),
		"com.microsoft:QLinearLeakyRelu": unary(func(b *builder, n *node, x value) value { return b.LeakyRelu(x, n.Float("alpha", 0.01)) }),
		"com.microsoft:QLinearSoftmax":   unary(qLinearSoftmax),
		"com.microsoft:QLinearAveragePool": unary(func(b *builder, n *node, x value) value {
			return inChannelsFirst(b, n, x, func(x value) value { return averagePool(b, n, x) })
		}),
		"com.microsoft:QLinearGlobalAveragePool": unary(func(b *builder, n *node, x value) value {
			return inChannelsFirst(b, n, x, func(x value) value { return globalPool(b, x, "avg") })
		}),
		"com.microsoft:QLinearConcat": qLinearConcat,
		"com.microsoft:QLinearWhere": func(b *builder, n *node) {
			returnQuantized(b, n, b.Where(n.In(0), dequantizeAt(b, n, 1), dequantizeAt(b, n, 4)), 7, 1)
		},
	}
}

func dequantizeAt(b *builder, n *node, i int) value {
	q := quantityAt(n, i)
	return b.DequantizeLinear(q.integers, q.scale, q.zero)
}

// returnQuantized quantises y by the inputs from scale on, to the dtype of input like.
func returnQuantized(b *builder, n *node, y value, scale, like int) {
	n.Return(b.QuantizeLinear(y, n.In(scale), n.Optional(scale+1), opkit.Attr("dtype", n.DType(like))))
}

func qLinearSoftmax(b *builder, n *node, x value) value {
	axis := n.Axis(n.Int("axis", -1), n.Rank(0))
	if n.Int("opset", 13) < 13 { // over all axes from that one on
		return shapedLike(b, b.Softmax(b.Flatten(x, axis, -1)), x)
	}
	return b.Softmax(x, opkit.Attr("axis", axis))
}

func qLinearConcat(b *builder, n *node) {
	n.Require("axis")
	var parts []value
	for i := 2; i < n.Inputs(); i += 3 {
		parts = append(parts, dequantizeAt(b, n, i))
	}
	returnQuantized(b, n, b.Concat(parts, opkit.Attr("axis", n.Int("axis", 0))), 0, 2)
}
