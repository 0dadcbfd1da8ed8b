package ops

import (
	"maps"
	"slices"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/importer/compose"
	"github.com/opkit/opkit/onnx/internal/lower"
)

func activationOps() lower.Table {
	table := lower.Table{
		"PRelu": prelu,
		"Gelu":  func(b *builder, n *node) { n.Return(gelu(b, n)) },
		"GeGLU": func(b *builder, n *node) { n.Return(b.Multiply(gelu(b, n), n.Any(1))) },
		"SwiGLU": func(b *builder, n *node) {
			alpha := n.Float("alpha", 1)
			n.Return(b.Multiply(swish(b, n.In(0), alpha), n.In(1)))
		},
		"Softmax":    alongSoftmaxAxis(func(b *builder, x value, axis int) value { return b.Softmax(x, opkit.Attr("axis", axis)) }),
		"LogSoftmax": alongSoftmaxAxis(func(b *builder, x value, axis int) value { return b.LogSoftmax(x, opkit.Attr("axis", axis)) }),
		"Hardmax":    alongSoftmaxAxis(hardmax),

		"com.microsoft:Gelu":     func(b *builder, n *node) { n.Return(b.Gelu(n.Any(0))) },
		"com.microsoft:BiasGelu": func(b *builder, n *node) { n.Return(b.Gelu(b.Add(n.Any(0), n.Any(1)))) },
		"com.microsoft:FastGelu": fastGelu,
		"com.microsoft:QuickGelu": func(b *builder, n *node) {
			alpha := n.Float("alpha", 1.702)
			n.Return(swish(b, n.In(0), alpha))
		},
	}
	for name, formula := range activationFormulas {
		table[name] = func(b *builder, n *node) { n.Return(formula(b, n.In(0), n.Float)) }
	}
	return table
}

// An activationFormula reads its attributes through setting, since a fused op spells them differently.
type activationFormula func(b *builder, x value, setting settingReader) value

type settingReader = func(name string, otherwise float32) float64

func withoutSettings(method unaryMethod) activationFormula {
	return func(b *builder, x value, _ settingReader) value { return method(b, x) }
}

var activationFormulas = map[string]activationFormula{
	"Relu":      withoutSettings((*builder).Relu),
	"Sigmoid":   withoutSettings((*builder).Sigmoid),
	"Tanh":      withoutSettings((*builder).Tanh),
	"HardSwish": withoutSettings((*builder).HardSwish),
	"Softplus":  func(b *builder, x value, _ settingReader) value { return softplus(b, x) },
	"Swish":     func(b *builder, x value, setting settingReader) value { return swish(b, x, setting("alpha", 1)) },
	"LeakyRelu": func(b *builder, x value, setting settingReader) value { return b.LeakyRelu(x, setting("alpha", 0.01)) },
	"HardSigmoid": func(b *builder, x value, setting settingReader) value {
		return b.HardSigmoid(x, opkit.Attr("slope", setting("alpha", 0.2)), opkit.Attr("offset", setting("beta", 0.5)))
	},
	"Elu": func(b *builder, x value, setting settingReader) value {
		return b.Elu(x, opkit.Attr("alpha", setting("alpha", 1)))
	},
	"Selu": inSteps(func(b *builder, x value, setting settingReader) value {
		return b.Scale(b.Elu(x, opkit.Attr("alpha", setting("alpha", 1.6732632))), setting("gamma", 1.050701))
	}),
	"Celu": inSteps(func(b *builder, x value, setting settingReader) value {
		alpha := compose.Like(b, x, setting("alpha", 1))
		return b.Where(b.GreaterThan(x, compose.Like(b, x, 0)), x, b.Multiply(b.Expm1(b.Divide(x, alpha)), alpha))
	}),
	"ThresholdedRelu": inSteps(func(b *builder, x value, setting settingReader) value {
		return b.Where(b.GreaterThan(x, compose.Like(b, x, setting("alpha", 1))), x, compose.Like(b, x, 0))
	}),
	"Shrink": inSteps(func(b *builder, x value, setting settingReader) value {
		lambda, bias := setting("lambd", 0.5), compose.Like(b, x, setting("bias", 0))
		above := b.Where(b.GreaterThan(x, compose.Like(b, x, lambda)), b.Subtract(x, bias), compose.Like(b, x, 0))
		return b.Where(b.LessThan(x, compose.Like(b, x, -lambda)), b.Add(x, bias), above)
	}),
	"Softsign": inSteps(func(b *builder, x value, _ settingReader) value {
		return b.Divide(x, b.Add(b.Abs(x), compose.Like(b, x, 1)))
	}),
	"Mish": inSteps(func(b *builder, x value, _ settingReader) value { return b.Multiply(x, b.Tanh(softplus(b, x))) }),
}

// inSteps has a formula of several ops round only once.
func inSteps(formula activationFormula) activationFormula {
	return func(b *builder, x value, setting settingReader) value {
		return inWorkingFloat(b, x, func(x value) value { return formula(b, x, setting) })
	}
}

// fusedActivation returns what the attributes of one of ONNX Runtime's fused ops ask for.
func fusedActivation(b *builder, n *node) func(x value) value {
	formula := activationFormulas[n.Choice("activation", "", slices.Collect(maps.Keys(activationFormulas))...)]
	return func(x value) value {
		if formula == nil {
			return x
		}
		return formula(b, x, func(name string, otherwise float32) float64 { return n.Float("activation_"+name, otherwise) })
	}
}

// softplus gives x itself only where float64 too could not tell the difference.
func softplus(b *builder, x value) value { return b.Softplus(x, opkit.Attr("threshold", 40.0)) }

func swish(b *builder, x value, alpha float64) value {
	if alpha == 1 {
		return b.Silu(x)
	}
	return inWorkingFloat(b, x, func(x value) value { return b.Multiply(x, b.Sigmoid(b.Scale(x, alpha))) })
}

func gelu(b *builder, n *node) value {
	tanh := n.Choice("approximate", "none", "tanh") == "tanh"
	return b.Gelu(n.Any(0), opkit.Attr("approximate", tanh))
}

func fastGelu(b *builder, n *node) {
	x := n.Any(0)
	if n.Given(1) {
		x = b.Add(x, n.Any(1))
	}
	n.Return(b.Gelu(x, opkit.Attr("approximate", true)))
}

func prelu(b *builder, n *node) {
	x, slope := n.In(0), n.In(1)
	if n.Version < 7 && n.Rank(1) == 1 { // one for each channel
		slope = compose.WithTrailingAxes(b, slope, n.Rank(0)-2)
	}
	if n.DType(0).IsFloat() {
		n.Return(b.PRelu(x, slope))
	} else {
		n.Return(b.Where(b.LessThan(x, compose.Like(b, x, 0)), b.Multiply(x, slope), x))
	}
}

// alongSoftmaxAxis lowers Softmax and its relatives. Before opset 13, they took all axes from theirs on as one.
func alongSoftmaxAxis(apply func(b *builder, x value, axis int) value) lower.Func {
	return func(b *builder, n *node) {
		merges, axis := n.Version < 13, n.Int("axis", -1)
		if merges {
			axis = n.Int("axis", 1)
		}
		x, axis := n.In(0), n.Axis(axis, n.Rank(0))
		if merges && slices.ContainsFunc(x.Meta().Dims[axis+1:], func(dim int) bool { return dim != 1 }) {
			n.Return(compose.ReshapeExactly(b, apply(b, b.Flatten(x, axis, -1), axis), b.Shape(x)))
		} else {
			n.Return(apply(b, x, axis))
		}
	}
}

// hardmax marks the first largest element. It avoids ArgMax, which refuses an empty axis.
func hardmax(b *builder, x value, axis int) value {
	isLargest := b.Equal(x, reduction{b, []int{axis}, true}.extreme((*builder).Max, x))
	isFirst := b.Equal(b.CumSum(b.Cast(isLargest, attr.Int64), axis), compose.Scalar(b, attr.Int64, 1))
	return b.Cast(b.LogicalAnd(isLargest, isFirst), x.Meta().DType)
}
