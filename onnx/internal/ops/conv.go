package ops

import (
	"slices"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/importer/compose"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/onnx/internal/lower"
)

func convOps() lower.Table {
	return lower.Table{
		"Conv":                    func(b *builder, n *node) { n.Return(conv(b, n)) },
		"ConvTranspose":           convTranspose,
		"CausalConvWithState":     causalConvWithState,
		"Col2Im":                  col2Im,
		"com.microsoft:FusedConv": fusedConv,
	}
}

func conv(b *builder, n *node) value {
	x, filters, bias, groups := n.In(0), n.In(1), n.Optional(2), n.Int("group", 1)
	w := filterWindow(n, x, filters)
	n.Expect(compose.Ranked(n.DType(0), n.Rank(0)))
	w.padSame(n, x)
	return w.convolve(b, x, filters, bias, groups)
}

func (w *window) convolve(b *builder, x, filters, bias value, groups int) value {
	axes, op := 2, b.Conv2D
	if len(w.taps) == 3 {
		axes, op = 3, b.Conv3D
	}
	return w.lifted(b, x, axes, func(x value, w *window) value {
		return op(x, liftAxes(b, filters, axes), bias, w.args(opkit.Attr("dilations", w.dilations), opkit.Attr("groups", groups))...)
	})
}

func fusedConv(b *builder, n *node) {
	name := n.Choice("activation", "", "Relu", "Tanh", "Sigmoid", "LeakyRelu", "Clip", "HardSigmoid", "HardSwish")
	params := n.Floats("activation_params")
	if want := map[string]int{"LeakyRelu": 1, "Clip": 2, "HardSigmoid": 2}[name]; len(params) < want {
		n.Invalid("activation_params has %d values; want %d for %s", len(params), want, name)
	}
	y := plus(b, conv(b, n), n.Optional(3))
	switch name {
	case "Relu":
		y = b.Relu(y)
	case "Tanh":
		y = b.Tanh(y)
	case "Sigmoid":
		y = b.Sigmoid(y)
	case "LeakyRelu":
		y = b.LeakyRelu(y, params[0])
	case "Clip":
		y = b.Clip(y, params[0], params[1])
	case "HardSigmoid":
		y = b.HardSigmoid(y, opkit.Attr("slope", params[0]), opkit.Attr("offset", params[1]))
	case "HardSwish":
		y = b.HardSwish(y)
	}
	n.Return(y)
}

func convTranspose(b *builder, n *node) {
	x, filters, bias, groups := n.In(0), n.In(1), n.Optional(2), n.Int("group", 1)
	w := filterWindow(n, x, filters)
	count := len(w.taps)
	extra, size := sizesAttr(n, "output_padding", count, 0), n.Ints("output_shape")
	if len(size) == count+2 {
		size = size[2:]
	} else if len(size) != count && len(size) > 0 {
		n.Invalid("output_shape has %d values; want %d", len(size), count)
	}
	n.Expect(compose.Ranked(n.DType(0), n.Rank(0)))
	if len(size) > 0 || w.same() && slices.Contains(w.taps, meta.Unknown) {
		waitForDims(n)
	}
	for i := range count {
		if len(size) > 0 {
			w.share(i, (n.Dim(0, 2+i)-1)*w.strides[i]+extra[i]+w.extent(i)-size[i])
		} else if w.same() {
			w.share(i, extra[i]+w.extent(i)-w.strides[i])
		}
	}
	w.auto = "NOTSET"
	axes, op := 2, b.Conv2DTranspose
	if count == 3 {
		axes, op = 3, b.Conv3DTranspose
	}
	if count == 1 {
		if extra = []int{0, extra[0]}; len(size) > 0 {
			size = []int{1, size[0]}
		}
	}
	n.Return(w.lifted(b, x, axes, func(x value, w *window) value {
		return op(x, liftAxes(b, filters, axes), bias, w.args(
			opkit.Attr("dilations", w.dilations), opkit.Attr("groups", groups), opkit.Attr("output_padding", extra), opkit.Attr("output_size", size),
		)...)
	}))
}

func causalConvWithState(b *builder, n *node) {
	x, filters, bias, past := n.In(0), n.In(1), n.Optional(2), n.Optional(3)
	activation, dilation := n.Choice("activation", "none", "silu", "swish"), n.Int("dilation", 1)
	n.Expect(x.Meta(), compose.Ranked(n.DType(0), 3))
	w := window{taps: []int{n.Dim(1, 2)}, strides: []int{1}, dilations: []int{dilation}, before: []int{0}, after: []int{0}}
	history := w.extent(0) - 1
	var joined value
	if given(past) {
		joined = b.Concat([]value{past, x}, opkit.Attr("axis", 2))
	} else {
		joined = b.Pad(x, []int{0, 0, 0, 0, history, 0})
	}
	y := w.convolve(b, joined, filters, bias, n.Dim(1, 0))
	if activation != "none" {
		y = b.Silu(y)
	}
	n.Return(y, b.Slice(joined, []int{2}, []int{-history}, []int{min(history, 1) << 62}))
}

func col2Im(b *builder, n *node) {
	x, size, taps := n.In(0), n.In(1), n.In(2)
	axes := n.Dim(1, 0)
	if axes < 1 || axes > 3 {
		n.Refuse("only 1 to 3 spatial axes are supported")
	}
	n.Return(b.Fold(x, nil, nil, opkit.Attr("output_sizes", size), opkit.Attr("kernel_sizes", b.Reshape(taps, []int{axes})),
		opkit.Attr("strides", sizesAttr(n, "strides", axes, 1)), opkit.Attr("dilations", sizesAttr(n, "dilations", axes, 1)),
		opkit.Attr("paddings", sizesAttr(n, "pads", 2*axes, 0))))
}
