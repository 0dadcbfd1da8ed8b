package ops

import (
	"slices"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/importer/compose"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/paddle/internal/lower"
)

func arrangeOps() lower.Family {
	return lower.Family{
		"squeeze (x axis)":        formula(squeeze),
		"stack":                   stack,
		"split (x sections axis)": func(_ *builder, n *node) { n.ReturnList(n.Call("split")) },
		"split_with_num (x axis)": splitEvenly,
		"unbind unstack":          unstack,
		"expand_as (x y)":         formula(expandAs),
		"broadcast_tensors":       func(b *builder, n *node) { n.ReturnList(broadcast(b, n.List("x"))) },
		"meshgrid":                meshGrid,
		"repeat_interleave":       formula(repeatInterleave),
		"roll (x shifts)":         formula(roll),
		"pad (x pad_value)": formula(func(_ *builder, n *node, x value) value {
			return n.Call("pad", opkit.Attr("pad_value", like(n, "pad_value", x)))[0]
		}),
		"pad3d (x paddings)": formula(pad3D),
		"unfold":             formula(unfold),
		"pixel_shuffle":      channelsFirst(formula(pixelShuffle)),
		"pixel_unshuffle":    channelsFirst(formula(pixelUnshuffle)),
		"channel_shuffle":    channelsFirst(formula(channelShuffle)),
	}
}

// squeeze leaves in place an axis that is declared to be longer than 1.
func squeeze(b *builder, n *node, x value) value {
	dims, listed := n.Declared("x").Dims, n.Ints("axis")
	var dropped []int
	for axis, dim := range dims {
		named := slices.Contains(listed, axis) || slices.Contains(listed, axis-len(dims))
		if dim == 1 && len(listed) == 0 || named && (dim == 1 || dim == meta.Unknown) {
			dropped = append(dropped, axis)
		}
	}
	if len(dropped) == 0 {
		return x
	}
	return b.Squeeze(x, dropped)
}

func stack(b *builder, n *node) { n.Return(stacked(b, n.List("x"), n.Int("axis"))) }

func stacked(b *builder, items []value, axis int) value {
	rows := make([]value, len(items))
	for i, item := range items {
		rows[i] = b.Unsqueeze(item, []int{axis})
	}
	return b.Concat(rows, opkit.Attr("axis", axis))
}

func splitEvenly(b *builder, n *node) {
	n.Ignore("num")
	x, count := n.In("x"), n.Items(0)
	axis := n.Axis(n.Int("axis"), n.Rank("x"))
	each := b.Divide(compose.DimsAt(b, x, axis), compose.Ints(b, count))
	n.ReturnList(b.Split(x, nil, axis, opkit.Attr("sections", b.Expand(each, []int{count}))))
}

func unstack(b *builder, n *node) {
	n.Ignore("num")
	axis := n.Int("axis")
	items := b.Split(n.In("x"), slices.Repeat([]int{1}, n.Items(0)), axis)
	for i, item := range items {
		items[i] = b.Squeeze(item, []int{axis})
	}
	n.ReturnList(items)
}

func expandAs(b *builder, n *node, x value) value {
	if !n.Has("y") {
		return b.Expand(x, n.Ints("target_shape"))
	}
	n.Ignore("target_shape")
	return expandedLike(b, x, n.In("y"))
}

func expandedLike(b *builder, x, model value) value {
	return b.Expand(x, nil, opkit.Attr("shape", b.Shape(model)))
}

// broadcast gives tensors their common shape.
func broadcast(b *builder, items []value) []value {
	common := asBool(b, items[0])
	for _, item := range items[1:] {
		common = b.LogicalOr(common, asBool(b, item))
	}
	expanded := make([]value, len(items))
	for i, item := range items {
		expanded[i] = expandedLike(b, item, common)
	}
	return expanded
}

func meshGrid(b *builder, n *node) {
	items := n.List("x")
	for i, item := range items {
		items[i] = compose.WithTrailingAxes(b, b.Flatten(item, 0, -1), len(items)-1-i)
	}
	n.ReturnList(broadcast(b, items))
}

func repeatInterleave(b *builder, n *node, x value) value {
	n.Ignore("output_size")
	axis, repeats := n.Axis(n.Int("axis"), n.Rank("x")), n.Number("repeats", attr.Int64)
	places := compose.CountUpTo(b, b.Multiply(compose.AxisLength(b, x, axis), repeats))
	return b.Gather(x, b.Divide(places, repeats), opkit.Attr("axis", axis))
}

func roll(b *builder, n *node, x value) value {
	shifts := b.Flatten(compose.AsDType(b, n.Numbers("shifts"), attr.Int64), 0, -1)
	along := func(x value, i, axis int) value {
		length := compose.AxisLength(b, x, axis)
		places := b.Subtract(compose.CountUpTo(b, length), b.Gather(shifts, compose.Ints(b, i)))
		return b.Gather(x, b.Remainder(places, length), opkit.Attr("axis", axis))
	}
	listed := n.Ints("axis")
	if len(listed) == 0 {
		return compose.ReshapeExactly(b, along(b.Flatten(x, 0, -1), 0, 0), b.Shape(x))
	}
	for i, axis := range listed {
		x = along(x, i, n.Axis(axis, n.Rank("x")))
	}
	return x
}

// pad3D has its paddings from the last spatial axis to the first.
func pad3D(b *builder, n *node, x value) value {
	const none = 6
	order := []int{none, none, none, none, 4, 5, 2, 3, 0, 1}
	if hasChannelsLast(n) {
		order = []int{none, none, 4, 5, 2, 3, 0, 1, none, none}
	}
	paddings := b.Gather(b.Pad(n.Numbers("paddings"), []int{0, 1}), compose.Ints(b, order...))
	mode := lower.Choose(n, "mode", map[string]string{"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"})
	return b.Pad(x, nil, opkit.Attr("paddings", paddings), opkit.Attr("mode", mode), opkit.Attr("pad_value", like(n, "pad_value", x)))
}

// unfold gathers the pixels of each window, one axis after the other. Its paddings are top, left, bottom and right.
func unfold(b *builder, n *node, x value) value {
	taps, strides, dilations, paddings := n.Ints("kernel_sizes"), n.Ints("strides"), n.Ints("dilations"), n.Ints("paddings")
	x = b.Pad(x, []int{0, 0, 0, 0, paddings[0], paddings[2], paddings[1], paddings[3]})
	for _, i := range []int{1, 0} {
		reach := (taps[i] - 1) * dilations[i]
		end := b.Subtract(compose.AxisLength(b, x, 2+i), compose.Scalar(b, attr.Int64, reach))
		starts := b.Arange(0, 0, opkit.Attr("end", end), opkit.Attr("step", strides[i]), opkit.Attr("dtype", attr.Int64))
		offsets := b.Arange(0, reach+1, opkit.Attr("step", dilations[i]))
		x = b.Gather(x, b.Add(b.Unsqueeze(offsets, []int{1}), starts), opkit.Attr("axis", 2+i))
	}
	return b.Flatten(b.Flatten(b.Transpose(x, []int{0, 1, 2, 4, 3, 5}), 4, 5), 1, 3)
}

// inBlocks reshapes an image to the dims that pick names among its own, each divided by a divisor. A pick of -1 gives the divisor itself.
func inBlocks(b *builder, x value, picks, divisors []int) value {
	dims := make([]value, len(picks))
	for i, axis := range picks {
		if dims[i] = compose.Ints(b, divisors[i]); axis >= 0 {
			dims[i] = b.Divide(compose.DimsAt(b, x, axis), dims[i])
		}
	}
	return compose.ReshapeExactly(b, x, b.Concat(dims))
}

func pixelShuffle(b *builder, n *node, x value) value {
	r := n.Int("upscale_factor")
	blocks := b.Transpose(inBlocks(b, x, []int{0, 1, -1, -1, 2, 3}, []int{1, r * r, r, r, 1, 1}), []int{0, 1, 4, 2, 5, 3})
	return b.Flatten(b.Flatten(blocks, 4, 5), 2, 3)
}

func pixelUnshuffle(b *builder, n *node, x value) value {
	r := n.Int("downscale_factor")
	return b.Flatten(b.Transpose(inBlocks(b, x, []int{0, 1, 2, -1, 3, -1}, []int{1, 1, r, r, r, r}), []int{0, 1, 3, 5, 2, 4}), 1, 3)
}

func channelShuffle(b *builder, n *node, x value) value {
	groups := n.Int("groups")
	return b.Flatten(b.Transpose(inBlocks(b, x, []int{0, -1, 1, 2, 3}, []int{1, groups, groups, 1, 1}), []int{0, 2, 1, 3, 4}), 1, 2)
}
