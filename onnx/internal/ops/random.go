package ops

import (
	"cmp"
	"math"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/importer/compose"
	"github.com/opkit/opkit/onnx/internal/lower"
)

func randomOps() lower.Table {
	return lower.Table{
		"RandomNormal":      drawing(normalDraw, false),
		"RandomNormalLike":  drawing(normalDraw, true),
		"RandomUniform":     drawing(uniformDraw, false),
		"RandomUniformLike": drawing(uniformDraw, true),
		"Bernoulli":         bernoulli,
		"Multinomial":       multinomial,
		"Dropout":           dropout,
	}
}

// seedOf gives a node with a seed the same values on every run. Exporters write 0 for no seed.
func seedOf(seed float64) opkit.Arg { return opkit.Attr("seed", int64(math.Float64bits(seed))) }

// A draw reads the attributes of a distribution, and returns what draws from it.
type draw func(b *builder, n *node) func(args ...opkit.Arg) value

// drawing lowers an op that takes its shape and dtype from attributes, or is like its input.
func drawing(distribution draw, like bool) lower.Func {
	return func(b *builder, n *node) {
		sample, seed, dtype := distribution(b, n), seedOf(n.Float("seed", 0)), n.ElementType("dtype", attr.Undefined)
		var shape any
		if like {
			shape, dtype = b.Shape(n.In(0)), cmp.Or(dtype, n.DType(0))
		} else {
			n.Require("shape")
			shape, dtype = attr.Ints(n.Ints("shape")...), cmp.Or(dtype, attr.Float32)
		}
		n.Return(sample(opkit.Attr("shape", shape), opkit.Attr("dtype", dtype), seed))
	}
}

func normalDraw(b *builder, n *node) func(...opkit.Arg) value {
	mean, std := n.Float("mean", 0), math.Abs(n.Float("scale", 1))
	return func(args ...opkit.Arg) value {
		return b.Gaussian(nil, append(args, opkit.Attr("mean", mean), opkit.Attr("std", std))...)
	}
}

func uniformDraw(b *builder, n *node) func(...opkit.Arg) value {
	low, high := n.Float("low", 0), n.Float("high", 1)
	return func(args ...opkit.Arg) value {
		if low < high {
			return b.Uniform(nil, append(args, opkit.Attr("min", low), opkit.Attr("max", high))...)
		}
		return b.Scale(unitDraw(b, args...), high-low, opkit.Attr("bias", low))
	}
}

// unitDraw draws evenly from 0 up to 1.
func unitDraw(b *builder, args ...opkit.Arg) value {
	return b.Uniform(nil, append(args, opkit.Attr("min", 0), opkit.Attr("max", 1))...)
}

func bernoulli(b *builder, n *node) {
	seed, dtype := seedOf(n.Float("seed", 0)), n.ElementType("dtype", attr.Undefined)
	chance := n.In(0)
	drawn := unitDraw(b, opkit.Attr("shape", b.Shape(chance)), opkit.Attr("dtype", workingFloat(n.DType(0))), seed)
	n.Return(compose.AsDType(b, b.LessThan(drawn, chance), cmp.Or(dtype, n.DType(0))))
}

// multinomial counts, for each draw, the classes whose running share of the chances it has reached.
func multinomial(b *builder, n *node) {
	seed, dtype, samples := seedOf(n.Float("seed", 0)), n.ElementType("dtype", attr.Int32), n.Int("sample_size", 1)
	if n.Rank(0) != 2 {
		n.Invalid("its input has rank %d; want [batch, classes]", n.Rank(0))
	}
	running := b.CumSum(b.Softmax(compose.AsDType(b, n.In(0), attr.Float64)), 1)
	// The last share is then exactly 1, which no draw reaches.
	shares := b.Divide(running, b.Gather(running, compose.Ints(b, -1), opkit.Attr("axis", 1)))
	shape := b.Concat([]value{b.Gather(b.Shape(shares), compose.Ints(b, 0)), compose.Ints(b, samples, 1)})
	drawn := unitDraw(b, opkit.Attr("shape", shape), opkit.Attr("dtype", attr.Float64), seed)
	n.Return(compose.AsDType(b, b.Sum(b.LessEqual(b.Unsqueeze(shares, []int{1}), drawn), opkit.Attr("axis", []int{2})), dtype))
}

func dropout(b *builder, n *node) {
	seed, ratio := seedOf(float64(n.Int("seed", 0))), n.Float("ratio", 0.5)
	training := n.Version < 7 && !n.Bool("is_test", false)
	x, maskType := n.In(0), attr.Bool
	if n.Version < 10 {
		maskType = n.DType(0)
	}
	mask := x.Meta()
	mask.DType = maskType
	n.Expect(x.Meta(), mask)
	if n.Given(2) {
		training = n.ConstFloat(2) != 0
	}
	if !training {
		n.IgnoreInput(1)
		n.Return(x, b.OnesLike(x, opkit.Attr("dtype", maskType)))
		return
	}
	working := workingFloat(n.DType(0))
	share := compose.Scalar(b, working, ratio)
	if n.Given(1) {
		share = compose.AsDType(b, compose.AsSingle(b, n.In(1)), working)
	}
	kept := b.GreaterEqual(unitDraw(b, opkit.Attr("shape", b.Shape(x)), opkit.Attr("dtype", working), seed), share)
	scaled := inWorkingFloat(b, x, func(x value) value {
		return b.Multiply(b.Divide(x, b.Subtract(compose.Like(b, x, 1), share)), b.Cast(kept, working))
	})
	n.Return(scaled, compose.AsDType(b, kept, maskType))
}
