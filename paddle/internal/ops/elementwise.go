package ops

import (
	"math"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/importer/compose"
	"github.com/opkit/opkit/paddle/internal/lower"
)

func elementwiseOps() lower.Family {
	return lower.Family{
		"logical_and logical_or logical_xor (x y)": inResultType(same),
		"logical_not": inResultType(same),

		"scale (x scale)":            formula(scale),
		"clip (x min max)":           formula(func(b *builder, n *node, x value) value { return clip(b, n, x, "min", "max") }),
		"hardtanh":                   formula(func(b *builder, n *node, x value) value { return clip(b, n, x, "t_min", "t_max") }),
		"relu6":                      formula(func(b *builder, _ *node, x value) value { return b.Clip(x, 0, 6) }),
		"square":                     formula(func(b *builder, _ *node, x value) value { return b.Multiply(x, x) }),
		"increment":                  formula(func(b *builder, n *node, x value) value { return b.Add(x, like(n, "value", x)) }),
		"log2":                       inResultType(formula(logarithm(math.Log2E))),
		"log10":                      inResultType(formula(logarithm(math.Log10E))),
		"logsigmoid":                 formula(func(b *builder, _ *node, x value) value { return b.Scale(b.Softplus(b.Scale(x, -1)), -1) }),
		"tanh_shrink":                formula(func(b *builder, _ *node, x value) value { return b.Subtract(x, b.Tanh(x)) }),
		"softsign":                   formula(softsign),
		"stanh":                      formula(scaledTanh),
		"mish":                       formula(mish),
		"selu":                       formula(selu),
		"celu":                       formula(celu),
		"hardshrink":                 formula(hardShrink),
		"softshrink":                 formula(softShrink),
		"thresholded_relu":           formula(thresholdedRelu),
		"prelu (x alpha)":            formula(prelu),
		"dropout (x seed_tensor p)":  formula(dropout),
		"masked_fill (x mask value)": formula(maskedFill),
		"add_n":                      sumOfList,
	}
}

// like gives an argument that is one number, in the dtype of x.
func like(n *node, name string, x value) value { return n.Number(name, x.Meta().DType) }

func scale(b *builder, n *node, x value) value {
	factor, bias := like(n, "scale", x), like(n, "bias", x)
	if _, known := factor.Known(); known {
		return n.Call("scale", opkit.Attr("scale", factor), opkit.Attr("bias", bias))[0]
	} else if n.Bool("bias_after_scale") { // as an attribute, each new factor would need a new plan
		return b.Add(b.Multiply(x, factor), bias)
	}
	return b.Multiply(b.Add(x, bias), factor)
}

func clip(b *builder, n *node, x value, lowest, highest string) value {
	low, high := like(n, lowest, x), like(n, highest, x)
	_, lowKnown := low.Known()
	if _, highKnown := high.Known(); lowKnown && highKnown {
		return b.Clip(x, 0, 0, opkit.Attr("min", low), opkit.Attr("max", high))
	}
	return b.Minimum(b.Maximum(x, low), high)
}

func logarithm(ofE float64) func(*builder, *node, value) value {
	return func(b *builder, _ *node, x value) value { return b.Scale(b.Log(x), ofE) }
}

func softsign(b *builder, _ *node, x value) value {
	return b.Divide(x, b.Add(b.Abs(x), compose.Like(b, x, 1)))
}

func scaledTanh(b *builder, n *node, x value) value {
	return b.Scale(b.Tanh(b.Scale(x, n.Float("scale_a"))), n.Float("scale_b"))
}

func mish(b *builder, n *node, x value) value {
	return b.Multiply(x, b.Tanh(b.Softplus(x, n.Attr("threshold", "lambda"))))
}

func selu(b *builder, n *node, x value) value {
	return b.Scale(b.Elu(x, n.Attr("alpha", "alpha")), n.Float("scale"))
}

func celu(b *builder, n *node, x value) value {
	alpha := like(n, "alpha", x)
	return b.Where(b.LessThan(x, compose.Like(b, x, 0)), b.Multiply(b.Expm1(b.Divide(x, alpha)), alpha), x)
}

func hardShrink(b *builder, n *node, x value) value {
	return b.Where(b.LessEqual(b.Abs(x), like(n, "threshold", x)), compose.Like(b, x, 0), x)
}

func softShrink(b *builder, n *node, x value) value {
	return b.Subtract(x, b.Clip(x, -n.Float("threshold"), n.Float("threshold")))
}

func thresholdedRelu(b *builder, n *node, x value) value {
	return b.Where(b.GreaterThan(x, like(n, "threshold", x)), x, like(n, "value", x))
}

func prelu(b *builder, n *node, x value) value {
	alpha, last := n.In("alpha"), hasChannelsLast(n)
	if lower.Choose(n, "mode", map[string]bool{"channel": true, "all": false, "element": false}) {
		if alpha = b.Flatten(alpha, 0, -1); !last {
			alpha = compose.WithTrailingAxes(b, alpha, n.Rank("x")-2)
		}
	} else if n.String("mode") == "all" {
		alpha = compose.AsSingle(b, alpha)
	}
	return b.PRelu(x, alpha)
}

func dropout(b *builder, n *node, x value) value {
	n.Ignore("seed_tensor", "p", "is_test", "seed", "fix_seed")
	if lower.Choose(n, "mode", map[string]bool{"downgrade_in_infer": true, "upscale_in_train": false}) {
		return b.Scale(x, 1-n.Float("p"))
	}
	return x
}

func maskedFill(b *builder, n *node, x value) value {
	return b.Where(n.In("mask"), compose.AsDType(b, n.In("value"), x.Meta().DType), x)
}

func sumOfList(b *builder, n *node) {
	terms := n.List("x")
	for _, term := range terms[1:] {
		terms[0] = b.Add(terms[0], term)
	}
	n.Return(terms[0])
}
