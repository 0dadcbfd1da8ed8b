package ops

import (
	"slices"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/importer/compose"
	"github.com/opkit/opkit/paddle/internal/lower"
)

func networkOps() lower.Family {
	return lower.Family{
		"conv2d depthwise_conv2d (input filter)":                             channelsFirst(convolution("conv2d")),
		"conv3d (input filter)":                                              channelsFirst(convolution("conv3d")),
		"conv2d_transpose depthwise_conv2d_transpose (x filter output_size)": channelsFirst(transposedConvolution("conv2d_transpose")),
		"conv3d_transpose (x filter)":                                        channelsFirst(transposedConvolution("conv3d_transpose")),
		"pool2d pool3d (x kernel_size)":                                      channelsFirst(same),
		"max_pool2d_with_index":                                              maxPoolWithIndex,
		"max_pool3d_with_index":                                              same,
		"batch_norm sync_batch_norm (x mean variance scale bias)":            channelsFirst(formula(batchNorm)),
		"group_norm (x scale bias)":                                          channelsFirst(formula(groupNorm)),
		"instance_norm (x scale bias)":                                       formula(instanceNorm),
		"rnn (x pre_state weight_list sequence_length dropout_state_in)":     recurrent,
	}
}

func hasChannelsLast(n *node) bool {
	return lower.Choose(n, "data_format", map[string]bool{
		"AnyLayout": false, "NC": false, "NCL": false, "NCW": false, "NCHW": false, "NCDHW": false,
		"NLC": true, "NWC": true, "NHWC": true, "NDHWC": true,
	})
}

// channelsFirst transposes around an op that has its channels last. The passes choose the layout that runs, and cancel those.
func channelsFirst(f lower.Func) lower.Func {
	return func(b *builder, n *node) {
		rank := n.Rank(n.First())
		if !hasChannelsLast(n) || rank < 3 {
			f(b, n)
			return
		}
		n.Replace(n.First(), compose.ChannelsFirst(b, n.In(n.First()), rank))
		f(b, n)
		n.Rewrite(func(y value) value { return compose.ChannelsLast(b, y, rank) })
	}
}

func convolution(ours string) lower.Func {
	return func(_ *builder, n *node) {
		algorithm := n.String("padding_algorithm")
		if algorithm == "SAME" {
			n.Ignore("dilations") // as Paddle does
		}
		n.Return(n.Call(ours, opkit.Attr("padding_algorithm", algorithm))...)
	}
}

func transposedConvolution(ours string) lower.Func {
	return func(b *builder, n *node) {
		if !lower.Choose(n, "padding_algorithm", map[string]bool{"EXPLICIT": true, "VALID": false, "SAME": false}) {
			n.Ignore("paddings")
		}
		var args []opkit.Arg
		if n.String("padding_algorithm") == "SAME" {
			n.Ignore("dilations") // as Paddle does
			args = append(args, opkit.Attr("paddings", samePaddings(b, n)), opkit.Attr("strides", n.Ints("strides")))
		}
		n.Return(n.Call(ours, args...)...)
	}
}

// samePaddings gives those of a forward convolution of x, which Paddle uses for a transposed one too.
func samePaddings(b *builder, n *node) value {
	spatial, strides, one := compose.AxesBetween(2, n.Rank("x")), compose.Ints(b, n.Ints("strides")...), compose.Ints(b, 1)
	inLastStep := b.Add(b.Remainder(b.Subtract(compose.DimsAt(b, n.In("x"), spatial...), one), strides), one)
	total := b.Maximum(b.Subtract(compose.DimsAt(b, n.In("filter"), spatial...), inLastStep), compose.Ints(b, 0))
	before := b.Divide(total, compose.Ints(b, 2))
	return b.Flatten(stacked(b, []value{before, b.Subtract(total, before)}, 1), 0, 1)
}

func maxPoolWithIndex(b *builder, n *node) {
	if !n.Wants(1) {
		n.Return(n.Call("pool2d", opkit.Attr("pooling_type", "max"))...)
		return
	}
	inDepth := func(name string, first int) opkit.Arg { return opkit.Attr(name, slices.Insert(n.Ints(name), 0, first)) }
	n.Replace("x", b.Unsqueeze(n.In("x"), []int{2}))
	n.Return(n.Call("max_pool3d_with_index", inDepth("kernel_size", 1), inDepth("strides", 1), inDepth("paddings", 0))...)
	n.Rewrite(func(y value) value { return b.Squeeze(y, []int{2}) })
}

func batchNorm(b *builder, n *node, x value) value {
	n.Ignore("momentum")
	testing, learning, global := n.Bool("is_test"), n.Bool("trainable_statistics"), n.Bool("use_global_stats")
	if !global && (!testing || learning) {
		n.Refuse("it uses the statistics of each batch; call eval() before saving")
	}
	in := func(name string) value { return compose.AsDType(b, n.Optional(name), x.Meta().DType) }
	return b.BatchNorm(x, in("mean"), in("variance"), in("scale"), in("bias"), n.Attr("epsilon", "epsilon"))
}

func groupNorm(b *builder, n *node, x value) value {
	groups := b.Reshape(x, []int{0, n.Int("groups"), -1})
	return scaledByChannel(b, n, compose.ReshapeExactly(b, normalisedFromAxis2(b, n, groups), b.Shape(x)))
}

func instanceNorm(b *builder, n *node, x value) value {
	return scaledByChannel(b, n, normalisedFromAxis2(b, n, x))
}

func normalisedFromAxis2(b *builder, n *node, x value) value {
	return b.LayerNorm(x, value{}, value{}, opkit.Attr("begin_norm_axis", 2), n.Attr("epsilon", "epsilon"))
}

func scaledByChannel(b *builder, n *node, x value) value {
	if scale := n.Optional("scale"); given(scale) {
		x = b.Multiply(x, compose.WithTrailingAxes(b, scale, n.Rank("x")-2))
	}
	if bias := n.Optional("bias"); given(bias) {
		x = b.Add(x, compose.WithTrailingAxes(b, bias, n.Rank("x")-2))
	}
	return x
}
