package ops

import (
	"math"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/importer/compose"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/onnx/internal/lower"
)

func elementwiseOps() lower.Table {
	table := lower.Table{
		"Neg":      func(b *builder, n *node) { n.Return(b.Scale(n.Any(0), -1)) },
		"Erf":      erf,
		"IsInf":    isInf,
		"Pow":      pow,
		"Mod":      mod,
		"BitShift": bitShift,
		"Clip":     clip,
		"Where":    func(b *builder, n *node) { n.Return(b.Where(n.Any(0), n.Any(1), n.Any(2))) },
		"Max":      func(b *builder, n *node) { n.Return(foldInputs(b, n, (*builder).Maximum)) },
		"Min":      func(b *builder, n *node) { n.Return(foldInputs(b, n, (*builder).Minimum)) },
		"Sum":      func(b *builder, n *node) { n.Return(foldInputs(b, n, (*builder).Add)) },
		"Mean":     meanOfInputs,
		"Cast":     cast,
		"CastLike": castLike,
		"BitCast":  bitCast,
	}
	for name, method := range map[string]unaryMethod{
		"Abs": (*builder).Abs, "Sign": (*builder).Sign, "Reciprocal": (*builder).Reciprocal, "Sqrt": (*builder).Sqrt,
		"Floor": (*builder).Floor, "Ceil": (*builder).Ceil, "Round": (*builder).Round,
		"Exp": (*builder).Exp, "Expm1": (*builder).Expm1, "Log": (*builder).Log, "Log1p": (*builder).Log1p,
		"Sin": (*builder).Sin, "Cos": (*builder).Cos, "Tan": (*builder).Tan,
		"Asin": (*builder).Asin, "Acos": (*builder).Acos, "Atan": (*builder).Atan,
		"Sinh": (*builder).Sinh, "Cosh": (*builder).Cosh,
		"Asinh": (*builder).Asinh, "Acosh": (*builder).Acosh, "Atanh": (*builder).Atanh,
		"IsNaN": (*builder).IsNaN, "Not": (*builder).LogicalNot, "BitwiseNot": (*builder).BitwiseNot,
	} {
		table[name] = func(b *builder, n *node) { n.Return(method(b, n.Any(0))) }
	}
	for name, method := range map[string]binaryMethod{
		"Add": (*builder).Add, "Sub": (*builder).Subtract, "Mul": (*builder).Multiply, "Div": (*builder).Divide,
		"Equal": (*builder).Equal, "Less": (*builder).LessThan, "Greater": (*builder).GreaterThan,
		"LessOrEqual": (*builder).LessEqual, "GreaterOrEqual": (*builder).GreaterEqual,
		"And": (*builder).LogicalAnd, "Or": (*builder).LogicalOr, "Xor": (*builder).LogicalXor,
		"BitwiseAnd": (*builder).BitwiseAnd, "BitwiseOr": (*builder).BitwiseOr, "BitwiseXor": (*builder).BitwiseXor,
	} {
		table[name] = func(b *builder, n *node) { n.Return(method(b, n.Any(0), secondOperand(b, n))) }
	}
	return table
}

// secondOperand returns input 1, ready to broadcast. Before opset 7, an attribute
// could align it with any axis of input 0.
func secondOperand(b *builder, n *node) value {
	if n.Version >= 7 {
		return n.Any(1)
	}
	if axis := n.Int("axis", 0); n.Bool("broadcast", false) && n.Has("axis") && n.Rank(1) > 0 {
		return compose.WithTrailingAxes(b, n.In(1), n.Rank(0)-n.Axis(axis, n.Rank(0))-n.Rank(1))
	}
	return n.Any(1)
}

func foldInputs(b *builder, n *node, join binaryMethod) value {
	total := n.Any(0)
	for i := 1; i < n.Inputs(); i++ {
		total = join(b, total, n.Any(i))
	}
	return total
}

func meanOfInputs(b *builder, n *node) {
	dtype := n.DType(0)
	working := workingFloat(dtype)
	sum := foldInputs(b, n, func(b *builder, x, y value, _ ...opkit.Arg) value {
		return b.Add(compose.AsDType(b, x, working), compose.AsDType(b, y, working))
	})
	n.Return(compose.AsDType(b, b.Divide(sum, compose.Scalar(b, working, n.Inputs())), dtype))
}

// erf took integers before opset 13.
func erf(b *builder, n *node) {
	if x := n.In(0); n.DType(0).IsInteger() {
		n.Return(inWorkingFloat(b, x, func(x value) value { return b.Erf(x) }))
	} else {
		n.Return(b.Erf(x))
	}
}

func isInf(b *builder, n *node) {
	switch negative, positive, x := n.Bool("detect_negative", true), n.Bool("detect_positive", true), n.In(0); {
	case negative && positive:
		n.Return(b.IsInf(x))
	case negative:
		n.Return(b.Equal(x, compose.Like(b, x, math.Inf(-1))))
	case positive:
		n.Return(b.Equal(x, compose.Like(b, x, math.Inf(1))))
	default:
		n.Return(b.ZerosLike(x, opkit.Attr("dtype", attr.Bool)))
	}
}

// pow gives the dtype of the base, whatever that of the exponent.
func pow(b *builder, n *node) {
	y := secondOperand(b, n)
	x, dtype, exponentType := n.In(0), n.DType(0), n.DType(1)
	if dtype.IsFloat() && n.Known(1) && n.Rank(1) <= n.Rank(0) && meta.Product(n.Const(1).Dims) == 1 {
		if exponent := n.ConstFloat(1); float64(float32(exponent)) == exponent {
			n.Return(b.Pow(x, exponent))
			return
		}
	}
	common := attr.Float64
	if dtype == exponentType {
		common = dtype
	} else if dtype.IsInteger() && exponentType.IsInteger() {
		common = attr.Int64
	}
	n.Return(compose.AsDType(b, b.ElementwisePow(compose.AsDType(b, x, common), compose.AsDType(b, y, common)), dtype))
}

func mod(b *builder, n *node) {
	if n.Bool("fmod", false) {
		n.Return(b.Fmod(n.Any(0), n.Any(1)))
	} else {
		n.Return(b.Remainder(n.Any(0), n.Any(1)))
	}
}

func bitShift(b *builder, n *node) {
	n.Require("direction")
	if n.Choice("direction", "LEFT", "RIGHT") == "LEFT" {
		n.Return(b.BitwiseLeftShift(n.Any(0), n.Any(1)))
	} else {
		n.Return(b.BitwiseRightShift(n.Any(0), n.Any(1)))
	}
}

// largestFinite is what Clip takes for a float's missing limit.
var largestFinite = map[attr.DataType]float64{
	attr.Float16: 65504, attr.BFloat16: 0x1.fep127, attr.Float32: math.MaxFloat32, attr.Float64: math.MaxFloat64,
}

// clip gives max everywhere if min is above it.
func clip(b *builder, n *node) {
	if n.Version < 11 {
		low, high := n.Float("min", -math.MaxFloat32), n.Float("max", math.MaxFloat32)
		n.Return(b.Clip(n.Any(0), min(low, high), high))
		return
	}
	x := n.In(0)
	widest, isFloat := largestFinite[n.DType(0)]
	if isFloat && n.Known(1, 2) {
		low, high := -widest, widest
		if n.Given(1) {
			low = n.ConstFloat(1)
		}
		if n.Given(2) {
			high = n.ConstFloat(2)
		}
		if low <= high {
			n.Return(b.Clip(x, low, high))
			return
		}
	}
	limit := func(apply binaryMethod, input int, otherwise float64) {
		if n.Given(input) {
			x = apply(b, x, compose.AsSingle(b, n.In(input)))
		} else if isFloat {
			x = apply(b, x, compose.Like(b, x, otherwise))
		}
	}
	limit((*builder).Maximum, 1, -widest)
	limit((*builder).Minimum, 2, widest)
	n.Return(x)
}

// float8Attributes matter only for dtypes that are refused.
var float8Attributes = []string{"saturate", "round_mode"}

func cast(b *builder, n *node) {
	n.Require("to")
	n.Ignore(float8Attributes...)
	dtype := n.ElementType("to", attr.Undefined)
	n.Return(compose.AsDType(b, n.Any(0), dtype))
}

func castLike(b *builder, n *node) {
	n.Ignore(float8Attributes...)
	n.Return(compose.AsDType(b, n.Any(0), n.DType(1)))
}

func bitCast(b *builder, n *node) {
	n.Require("to")
	if dtype := n.ElementType("to", attr.Undefined); dtype == attr.Bool {
		n.Return(b.Cast(b.Bitcast(n.Any(0), attr.Uint8), dtype))
	} else {
		n.Return(b.Bitcast(n.Any(0), dtype))
	}
}
