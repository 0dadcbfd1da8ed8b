package ops

import (
	"slices"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/importer/compose"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/onnx/internal/lower"
)

func normOps() lower.Table {
	return lower.Table{
		"BatchNormalization":           batchNormalization,
		"LayerNormalization":           layerNormalization,
		"RMSNormalization":             rmsNormalization,
		"SimplifiedLayerNormalization": rmsNormalization, // ONNX Runtime's, though in the standard's domain
		"InstanceNormalization":        instanceNormalization,
		"GroupNormalization":           groupNormalization,
		"MeanVarianceNormalization":    meanVarianceNormalization,
		"LpNormalization":              lpNormalization,
		"LRN":                          localResponseNormalization,

		"com.microsoft:SimplifiedLayerNormalization":     rmsNormalization,
		"com.microsoft:SkipLayerNormalization":           skipLayerNormalization,
		"com.microsoft:SkipSimplifiedLayerNormalization": skipRMSNormalization,
		"com.microsoft:EmbedLayerNormalization":          embedLayerNormalization,
	}
}

func epsilonArg(n *node, otherwise float32) opkit.Arg {
	return opkit.Attr("epsilon", n.Float("epsilon", otherwise))
}

// moments gives the mean and the variance over some axes, which they keep.
func moments(b *builder, x value, axes []int) (mean, variance value) {
	x = compose.AsDType(b, x, atLeastFloat32(x))
	mean = meanOver(b, x, axes)
	centred := b.Subtract(x, mean)
	return mean, meanOver(b, b.Multiply(centred, centred), axes)
}

func batchNormalization(b *builder, n *node) {
	n.Ignore("consumed_inputs", "is_test")
	training, momentum := n.Bool("training_mode", n.Version < 14 && (n.Wants(1) || n.Wants(2))), n.Float("momentum", 0.9)
	x, dtype := n.In(0), n.DType(0)
	if dtype != n.DType(1) || dtype != n.DType(3) {
		dtype = atLeastFloat32(x)
	}
	planes := compose.AsDType(b, x, dtype)
	switch rank := n.Rank(0); {
	case !n.Bool("spatial", true) && n.Rank(1) > 1:
		planes = b.Flatten(planes, 1, -1)
	case rank == 1:
		planes = b.Unsqueeze(planes, []int{1})
	case rank > 5:
		planes = b.Flatten(planes, 2, -1)
	}
	vector := func(v value) value {
		if len(shapeOf(v)) != 1 {
			v = b.Flatten(v, 0, -1)
		}
		return compose.AsDType(b, v, dtype)
	}
	mean, variance, outputs := n.In(3), n.In(4), []value{{}}
	if training {
		mean, variance = moments(b, planes, append([]int{0}, compose.AxesBetween(2, len(shapeOf(planes)))...))
		for i, current := range []value{mean, variance} {
			running := n.In(3 + i)
			outputs = append(outputs, compose.AsDType(b, b.Add(b.Scale(running, momentum), b.Scale(shapedLike(b, current, running), 1-momentum)), n.DType(3+i)))
		}
	}
	y := b.BatchNorm(planes, vector(mean), vector(variance), vector(n.In(1)), vector(n.In(2)), epsilonArg(n, 1e-5))
	if len(shapeOf(planes)) != n.Rank(0) {
		y = shapedLike(b, y, x)
	}
	outputs[0] = compose.AsDType(b, y, n.DType(0))
	n.Return(outputs...)
}

// coversAxes reports whether a scale or bias surely has one value for each element of x from an axis on.
func coversAxes(v, x value, axis int) bool {
	return !given(v) || v.Meta().DType == x.Meta().DType && slices.EqualFunc(shapeOf(v), shapeOf(x)[axis:], func(have, want int) bool {
		return have > 1 && want == meta.Unknown || have == want && have != meta.Unknown
	})
}

func layerNormalization(b *builder, n *node) {
	x, scale, bias, rank := n.In(0), n.In(1), n.Optional(2), n.Rank(0)
	axis, epsilon, stashed := n.Axis(n.Int("axis", -1), rank), n.Float("epsilon", 1e-5), n.ElementType("stash_type", attr.Float32)
	args := []opkit.Arg{opkit.Attr("epsilon", epsilon), opkit.Attr("begin_norm_axis", axis)}
	var y, mean, inverse value
	if coversAxes(scale, x, axis) && coversAxes(bias, x, axis) {
		y = b.LayerNorm(x, scale, bias, args...)
	} else {
		y = compose.AsDType(b, plus(b, b.Multiply(b.LayerNorm(x, value{}, value{}, args...), scale), bias), n.DType(1))
	}
	if n.Wants(1) || n.Wants(2) {
		var variance value
		mean, variance = moments(b, x, compose.AxesBetween(axis, rank))
		inverse = b.Rsqrt(b.Scale(variance, 1, opkit.Attr("bias", epsilon)))
	}
	n.Return(y, compose.AsDType(b, mean, stashed), compose.AsDType(b, inverse, stashed))
}

func rmsNormalization(b *builder, n *node) {
	x, scale, rank := n.In(0), n.In(1), n.Rank(0)
	axis, epsilon, stashed := n.Axis(n.Int("axis", -1), rank), n.Float("epsilon", 1e-5), n.ElementType("stash_type", attr.Float32)
	if axis == rank-1 && coversAxes(scale, x, axis) && !n.Wants(1) {
		n.Return(b.RMSNorm(x, scale, opkit.Attr("epsilon", epsilon)))
		return
	}
	x = compose.AsDType(b, x, atLeastFloat32(x))
	inverse := b.Rsqrt(b.Scale(meanOver(b, b.Multiply(x, x), compose.AxesBetween(axis, rank)), 1, opkit.Attr("bias", epsilon)))
	n.Return(compose.AsDType(b, b.Multiply(b.Multiply(x, inverse), scale), n.DType(1)), compose.AsDType(b, inverse, stashed))
}

// normalizePlanes normalises from the third axis on.
func normalizePlanes(b *builder, n *node, x value) value {
	return b.LayerNorm(compose.AsDType(b, x, atLeastFloat32(x)), value{}, value{}, epsilonArg(n, 1e-5), opkit.Attr("begin_norm_axis", 2))
}

// scaleChannels applies the node's second and third inputs along the second axis.
func scaleChannels(b *builder, n *node, x value) value {
	rank := len(shapeOf(x))
	return compose.AsDType(b, b.Add(b.Multiply(x, onAxis(b, n.In(1), 1, rank)), onAxis(b, n.In(2), 1, rank)), n.DType(0))
}

func instanceNormalization(b *builder, n *node) {
	n.Ignore("consumed_inputs")
	n.Return(scaleChannels(b, n, normalizePlanes(b, n, n.In(0))))
}

func groupNormalization(b *builder, n *node) {
	n.Require("num_groups")
	n.Ignore("stash_type")
	x, groups := n.In(0), n.Int("num_groups", 0)
	if groups < 1 {
		n.Invalid("num_groups is %d; want 1 or more", groups)
	}
	if channels := shapeOf(x)[1]; channels != meta.Unknown && channels%groups != 0 {
		n.Invalid("num_groups is %d; want a divisor of the %d channels", groups, channels)
	}
	y := normalizePlanes(b, n, b.Reshape(x, []int{0, groups, -1}))
	if n.Version < 21 { // a scale for each group
		n.Return(shapedLike(b, scaleChannels(b, n, y), x))
	} else {
		n.Return(scaleChannels(b, n, shapedLike(b, y, x)))
	}
}

func meanVarianceNormalization(b *builder, n *node) {
	x := n.In(0)
	mean, variance := moments(b, x, n.Ints("axes", 0, 2, 3))
	deviation := b.Scale(b.Sqrt(variance), 1, opkit.Attr("bias", n.Float("epsilon", 1e-9)))
	n.Return(compose.AsDType(b, b.Divide(b.Subtract(x, mean), deviation), n.DType(0)))
}

func lpNormalization(b *builder, n *node) {
	x, axis := n.In(0), n.Int("axis", -1)
	norm := pNorm(b, n, x, float64(n.Int("p", 2)), func(x value) value {
		return b.Sum(x, opkit.Attr("axis", []int{axis}), opkit.Attr("keepdim", true))
	})
	norm = b.Where(b.Equal(norm, compose.Like(b, norm, 0)), compose.Like(b, norm, 1), norm)
	n.Return(compose.AsDType(b, b.Divide(x, norm), n.DType(0)))
}

// localResponseNormalization pools the squares down an image whose rows are the channels.
func localResponseNormalization(b *builder, n *node) {
	n.Require("size")
	x, size := compose.AsDType(b, n.In(0), atLeastFloat32(n.In(0))), n.Int("size", 0)
	squares := b.Flatten(b.Unsqueeze(b.Multiply(x, x), []int{1, 3}), 3, -1)
	mean := b.Pool2D(squares, []int{size, 1}, "avg", opkit.Attr("paddings", []int{(size - 1) / 2, size / 2, 0, 0}), opkit.Attr("exclusive", false))
	factor := b.Pow(b.Scale(mean, n.Float("alpha", 1e-4), opkit.Attr("bias", n.Float("bias", 1))), -n.Float("beta", 0.75))
	n.Return(compose.AsDType(b, b.Multiply(x, shapedLike(b, factor, x)), n.DType(0)))
}

func skipLayerNormalization(b *builder, n *node) {
	sum := b.Add(plus(b, n.In(0), n.Optional(4)), n.In(1))
	n.Return(b.LayerNorm(sum, n.In(2), n.Optional(3), epsilonArg(n, 1e-12), opkit.Attr("begin_norm_axis", -1)), value{}, value{}, sum)
}

func skipRMSNormalization(b *builder, n *node) {
	sum := b.Add(plus(b, n.In(0), n.Optional(3)), n.In(1))
	n.Return(b.RMSNorm(sum, n.In(2), epsilonArg(n, 1e-12)), value{}, value{}, sum)
}

func embedLayerNormalization(b *builder, n *node) {
	const ids, segments, wordTable, positionTable, segmentTable, scale, bias, mask, positions = 0, 1, 2, 3, 4, 5, 6, 7, 8
	n.Ignore("mask_index_type")
	places := n.Optional(positions)
	if !given(places) {
		places = positionsOf(b, n.In(ids), 1)
	}
	sum := b.Add(b.Embedding(n.In(ids), n.In(wordTable)), b.Embedding(places, n.In(positionTable)))
	if n.Given(segments) {
		sum = b.Add(sum, b.Embedding(n.In(segments), n.In(segmentTable)))
	}
	kept := n.Optional(mask)
	if !given(kept) {
		kept = b.ZerosLike(n.In(ids))
	}
	lengths := b.Sum(b.Equal(kept, compose.Like(b, kept, 1)), opkit.Attr("axis", []int{1}), opkit.Attr("dtype", attr.Int32))
	n.Return(b.LayerNorm(sum, n.In(scale), n.In(bias), epsilonArg(n, 1e-12), opkit.Attr("begin_norm_axis", -1)), lengths, sum)
}
