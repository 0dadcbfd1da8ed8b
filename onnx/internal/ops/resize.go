package ops

import (
	"math"
	"slices"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/importer/compose"
	"github.com/opkit/opkit/onnx/internal/lower"
)

func resizeOps() lower.Table { return lower.Table{"Resize": resize, "Upsample": upsample} }

// interpolate blends integers as floats, and rounds the result.
func interpolate(b *builder, x value, method string, args ...opkit.Arg) value {
	dtype := x.Meta().DType
	args = append(args, opkit.Attr("interp_method", method))
	if method == "nearest" || !dtype.IsInteger() {
		return b.Interpolate(x, args...)
	}
	exact := attr.Float64
	if dtype.Size() <= 2 {
		exact = attr.Float32
	}
	return b.Cast(b.Round(b.Interpolate(b.Cast(x, exact), args...)), dtype)
}

// upsample serves Resize at opset 10 too, which may also shrink.
func upsample(b *builder, n *node) {
	x, method := n.In(0), n.Choice("mode", "nearest", "linear", "bilinear")
	if method == "bilinear" {
		method = "linear"
	}
	n.Expect(compose.Ranked(n.DType(0), n.Rank(0)))
	var scales []float64
	switch {
	case n.Has("height_scale"):
		scales = []float64{1, 1, n.Float("height_scale", 1), n.Float("width_scale", 1)}
	case n.Has("scales"):
		scales = n.Floats("scales")
	default:
		scales = n.ConstFloats(1)
	}
	if len(scales) != n.Rank(0) {
		n.Invalid("it has %d scales for an input of rank %d", len(scales), n.Rank(0))
	}
	by := func(x value, rounding string, scales []float64) value {
		return interpolate(b, x, method, opkit.Attr("scale", scales), opkit.Attr("coordinate_mode", "asymmetric"), opkit.Attr("nearest_mode", rounding))
	}
	// The nearest element is the next one on an axis that shrinks, and the previous on one that grows.
	if method == "nearest" && slices.Min(scales) < 1 {
		shrinking := slices.Clone(scales)
		for i, scale := range scales {
			shrinking[i], scales[i] = min(scale, 1), max(scale, 1)
		}
		x = by(x, "ceil", shrinking)
	}
	n.Return(by(x, "floor", scales))
}

func resize(b *builder, n *node) {
	const roi, scales, sizes = 1, 2, 3
	if n.Version < 11 {
		upsample(b, n)
		return
	}
	x, method := n.In(0), n.Choice("mode", "nearest", "linear", "cubic")
	coordinates, policy := resizeCoordinates(n), n.Choice("keep_aspect_ratio_policy", "stretch", "not_larger", "not_smaller")
	axes := n.Ints("axes", compose.AxesBetween(0, n.Rank(0))...)
	args := []opkit.Arg{
		opkit.Attr("axes", axes), opkit.Attr("coordinate_mode", coordinates),
		opkit.Attr("nearest_mode", n.Choice("nearest_mode", "round_prefer_floor", "round_prefer_ceil", "floor", "ceil")),
		opkit.Attr("cubic_coefficient", n.Float("cubic_coeff_a", -0.75)), opkit.Attr("extrapolation_value", n.Float("extrapolation_value", 0)),
		opkit.Attr("antialias", n.Bool("antialias", false)), opkit.Attr("exclude_outside", n.Bool("exclude_outside", false)),
	}
	n.Expect(compose.Ranked(n.DType(0), n.Rank(0)))
	if n.IgnoreInput(roi, scales, sizes); coordinates == "crop" {
		whole := slices.Concat(make([]float64, len(axes)), slices.Repeat([]float64{1}, len(axes)))
		if n.Given(roi) && n.Dim(roi, 0) > 0 {
			whole = n.ConstFloats(roi)
		}
		args = append(args, opkit.Attr("roi", whole))
	}
	switch bySizes := n.Given(sizes) && (!n.Given(scales) || slices.Equal(shapeOf(n.In(scales)), []int{0}) || n.Dim(sizes, 0) > 0); {
	case !bySizes:
		factors := n.ConstFloats(scales)
		if coordinates == "align_corners" && n.Version == 19 {
			refuseFractionalLengths(n, axes, factors)
		}
		args = append(args, opkit.Attr("scale", factors))
	case policy == "stretch":
		args = append(args, opkit.Attr("out_size", b.Reshape(n.In(sizes), []int{len(axes)})))
	default:
		args = append(args, keepingAspect(n, axes, n.ConstInts(sizes), policy == "not_larger")...)
	}
	n.Return(interpolate(b, x, method, args...))
}

func resizeCoordinates(n *node) string {
	switch mode := n.Choice("coordinate_transformation_mode", "half_pixel",
		"half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"); mode {
	case "tf_half_pixel_for_nn":
		return "asymmetric_centres"
	case "tf_crop_and_resize":
		return "crop"
	default:
		return mode
	}
}

// refuseFractionalLengths is for the opset whose published cases align the corners by the length
// before it is rounded down. The standard's text, its later cases and ONNX Runtime use the length after.
func refuseFractionalLengths(n *node, axes []int, scales []float64) {
	for i, scale := range scales {
		if scale == math.Floor(scale) {
			continue
		}
		if length := float32(n.Dim(0, axes[i])) * float32(scale); length != float32(int(length)) {
			n.Refuse("align_corners with a scale that gives a fractional length is not supported at opset 19: releases of the standard disagree on it; give sizes")
		}
	}
}

// keepingAspect scales all axes alike, so that they just fit within sizes or just cover them.
func keepingAspect(n *node, axes, sizes []int, within bool) []opkit.Arg {
	if len(sizes) != len(axes) {
		n.Invalid("it has %d sizes for %d axes", len(sizes), len(axes))
	}
	var scale float32
	for i, axis := range axes {
		if ratio := float32(sizes[i]) / float32(n.Dim(0, axis)); i == 0 || within == (ratio < scale) {
			scale = ratio
		}
	}
	for i, axis := range axes {
		sizes[i] = int(math.Round(float64(scale * float32(n.Dim(0, axis)))))
	}
	return []opkit.Arg{opkit.Attr("out_size", sizes), opkit.Attr("scale", slices.Repeat([]float64{float64(scale)}, len(axes)))}
}
