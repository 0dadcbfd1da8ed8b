package ops

import (
	"slices"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/importer/compose"
	"github.com/opkit/opkit/paddle/internal/lower"
)

func creationOps() lower.Family {
	return lower.Family{
		"full ()":                        full,
		"full_with_tensor (value shape)": full,
		"full_like fill (x value)":       formula(fullLike),
		"full_batch_size_like":           formula(fullBatchSizeLike),
		"assign_value (output)":          assignValue,
		"arange (start end step)":        as("arange"),
		"linspace (start stop number)":   linspace,
		"sequence_mask (x max_len)":      formula(sequenceMask),
		"truncated_gaussian_random ()":   truncatedGaussian,
	}
}

// resultType reads the dtype from the result's type, since the attribute may be left undefined.
func resultType(n *node) attr.DataType {
	n.Ignore("dtype")
	return n.Result(0).DType
}

// full also stands for a variable that a loop or a branch has yet to set. Its shape is then empty, and only its type has the rank.
func full(b *builder, n *node) {
	shape := n.Attr("shape", "shape")
	if n.Name() == "full" && len(n.Ints("shape")) == 0 {
		shape = opkit.Attr("shape", slices.Repeat([]int{1}, len(n.Result(0).Dims)))
	}
	n.Return(filled(b, n, shape))
}

func filled(b *builder, n *node, shape opkit.Arg) value {
	dtype := resultType(n)
	number := n.Number("value", dtype)
	if _, known := number.Known(); !known {
		return b.Expand(number, nil, shape)
	}
	return b.Full(nil, 0, shape, opkit.Attr("value", number), opkit.Attr("dtype", dtype))
}

func fullLike(b *builder, n *node, x value) value {
	return filled(b, n, opkit.Attr("shape", b.Shape(x)))
}

func fullBatchSizeLike(b *builder, n *node, x value) value {
	dims, at := n.Ints("shape"), n.Int("output_dim_idx")
	shape := []value{compose.Ints(b, dims[:at]...), compose.DimsAt(b, x, n.Int("input_dim_idx")), compose.Ints(b, dims[at+1:]...)}
	return filled(b, n, opkit.Attr("shape", b.Concat(shape)))
}

func assignValue(b *builder, n *node) {
	n.Ignore("output")
	n.Return(listedValues(b, n, resultType(n)))
}

func listedValues(b *builder, n *node, dtype attr.DataType) value {
	return b.Reshape(compose.AsDType(b, n.Numbers("values"), dtype), n.Ints("shape"), opkit.Attr("allow_zero", true))
}

func linspace(b *builder, n *node) {
	start, count := n.Number("start", attr.Float64), n.Number("number", attr.Float64)
	one := compose.Like(b, count, 1)
	steps := b.Arange(0, 0, opkit.Attr("end", count), opkit.Attr("dtype", attr.Float64))
	offsets := b.Divide(b.Multiply(steps, b.Subtract(n.Number("stop", attr.Float64), start)), b.Maximum(b.Subtract(count, one), one))
	n.Return(b.Cast(b.Add(start, offsets), resultType(n)))
}

// sequenceMask is as wide as the longest sequence if max_len is negative.
func sequenceMask(b *builder, n *node, x value) value {
	n.Ignore("out_dtype") // the result's type has it
	lengths, width, zero := compose.AsDType(b, x, attr.Int64), n.Number("max_len", attr.Int64), compose.Scalar(b, attr.Int64, 0)
	width = b.Where(b.LessThan(width, zero), b.Max(lengths, opkit.Attr("allow_empty", true)), width)
	return b.LessThan(compose.CountUpTo(b, b.Maximum(width, zero)), b.Unsqueeze(lengths, []int{-1}))
}

func truncatedGaussian(b *builder, n *node) {
	mean, std := n.Float("mean"), n.Float("std")
	if n.Has("a") && (float32(n.Float("a")) != float32(mean-2*std) || float32(n.Float("b")) != float32(mean+2*std)) {
		n.Refuse("its bounds must be two standard deviations from the mean")
	}
	n.Return(n.Call(n.Name(), opkit.Attr("mean", mean), opkit.Attr("std", std))...)
}
