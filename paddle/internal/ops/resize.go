package ops

import (
	"github.com/opkit/opkit"
	"github.com/opkit/opkit/paddle/internal/lower"
)

func resizeOps() lower.Family {
	return lower.Family{
		"nearest_interp linear_interp bilinear_interp trilinear_interp bicubic_interp (x out_size size_tensor scale_tensor)": channelsFirst(formula(resize)),
	}
}

func resize(b *builder, n *node, x value) value {
	method := lower.Choose(n, "interp_method", map[string]string{
		"nearest": "nearest", "linear": "linear", "bilinear": "linear", "trilinear": "linear", "bicubic": "cubic",
	})
	mode, rounding, shifts := "half_pixel", "floor", n.Int("align_mode") == 0
	switch {
	case n.Bool("align_corners"):
		mode, rounding = "align_corners", "round_prefer_ceil"
	case method == "nearest" || method == "linear" && !shifts:
		mode = "asymmetric"
	case n.Name() == "bilinear_interp":
		mode = "pytorch_half_pixel" // it alone takes the first pixel for an output of one
	}
	return b.Interpolate(x, newSize(b, n), opkit.Attr("interp_method", method), opkit.Attr("coordinate_mode", mode), opkit.Attr("nearest_mode", rounding))
}

// newSize takes the first of the five ways to give it.
func newSize(b *builder, n *node) opkit.Arg {
	n.Ignore("size_tensor", "out_size", "scale_tensor", "scale", "out_d", "out_h", "out_w")
	axes := n.Rank("x") - 2
	for _, name := range []string{"size_tensor", "out_size"} {
		if n.Has(name) {
			return n.Attr("out_size", name)
		}
	}
	if n.Has("scale_tensor") {
		return opkit.Attr("scale", b.Expand(b.Flatten(n.In("scale_tensor"), 0, -1), []int{axes}))
	} else if scales := n.Floats("scale"); len(scales) > 0 && scales[0] > 0 {
		return opkit.Attr("scale", scales[:axes])
	}
	return opkit.Attr("out_size", []int{n.Int("out_d"), n.Int("out_h"), n.Int("out_w")}[3-axes:])
}
