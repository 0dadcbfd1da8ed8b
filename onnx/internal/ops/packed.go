package ops

import (
	"math"
	"slices"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/importer/compose"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/onnx/internal/lower"
)

// packedOps are ONNX Runtime's ops on weights of a few bits, which share a scale with their block.
func packedOps() lower.Table {
	return lower.Table{"com.microsoft:MatMulNBits": matMulNBits, "com.microsoft:GatherBlockQuantized": gatherBlockQuantized}
}

func packedBits(n *node) int {
	bits := n.Int("bits", 4)
	if bits != 2 && bits != 4 && bits != 8 {
		n.Refuse("only 2, 4 and 8 bits are supported")
	}
	return bits
}

// unpackBits lengthens the last axis so that each number has a byte of its own. The low bits come first.
func unpackBits(b *builder, packed value, bits int) value {
	if bits == 8 {
		return packed
	}
	var shifts []uint8
	for shift := 0; shift < 8; shift += bits {
		shifts = append(shifts, uint8(shift))
	}
	shifted := b.BitwiseRightShift(b.Unsqueeze(packed, []int{-1}), compose.Array(b, shifts))
	return b.Flatten(b.BitwiseAnd(shifted, compose.Scalar(b, attr.Uint8, 1<<bits-1)), -2, -1)
}

// packedZeroPoints gives one for each scale. By default they are the middle of the range.
func packedZeroPoints(b *builder, packed, scales value, bits int) value {
	if !given(packed) {
		return b.FullLike(scales, 1<<(bits-1), opkit.Attr("dtype", attr.Uint8))
	}
	return b.Slice(unpackBits(b, packed, bits), []int{-1}, []int{0}, []int{0}, opkit.Attr("ends", lengthOf(b, scales, -1)))
}

func matMulNBits(b *builder, n *node) {
	const weights, scales, zeroPoints, groupIndex, bias = 1, 2, 3, 4, 5
	n.Require("K", "N", "block_size")
	n.Ignore("accuracy_level") // which only permits less precision
	depth, width, block, bits := n.Int("K", 0), n.Int("N", 0), n.Int("block_size", 0), packedBits(n)
	if n.Bool("weight_prepacked", false) {
		n.Refuse("weights that are packed for a GPU are not supported")
	}
	if min(depth, width, block) < 1 || max(depth, width, block) > math.MaxInt32 {
		n.Invalid("K, N and block_size are %d, %d and %d; want 1 to %d", depth, width, block, math.MaxInt32)
	}
	if slices.Contains(shapeOf(n.In(weights)), 0) {
		n.Refuse("empty weights are not supported")
	}
	blocks := (depth-1)/block + 1
	scale, zero := b.Reshape(n.In(scales), []int{width, blocks}), n.Optional(zeroPoints)
	if given(zero) {
		zero = b.Reshape(zero, []int{width, -1})
	}
	owners := n.Optional(groupIndex)
	regular := !given(owners) && block*bits%8 == 0
	if given(zero) && n.DType(zeroPoints) == attr.Uint8 || !given(zero) && !regular {
		zero = packedZeroPoints(b, zero, scale, bits)
	}
	if regular {
		if dims := shapeOf(n.In(0)); len(dims) > 0 && dims[len(dims)-1] != depth && dims[len(dims)-1] != meta.Unknown {
			n.Invalid("the last dim of input 0 is %d; want K, which is %d", dims[len(dims)-1], depth)
		}
		single := func(v value) value { return compose.AsDType(b, v, attr.Float32) }
		if given(zero) && zero.Meta().DType != attr.Uint8 {
			zero = single(zero)
		}
		packed := b.Reshape(n.In(weights), []int{width, blocks, block * bits / 8})
		y := b.BlockQuantizedLinear(single(n.In(0)), packed, single(scale), zero, single(n.Optional(bias)), nil, opkit.Attr("bits", bits))
		n.Return(compose.AsDType(b, y, n.DType(0)))
		return
	}
	if !given(owners) {
		owners = b.FloorDivide(b.Arange(0, depth), compose.Ints(b, block))
	}
	spread := func(v value) value {
		return b.Gather(compose.AsDType(b, v, n.DType(0)), b.Slice(owners, []int{0}, []int{0}, []int{depth}), opkit.Attr("axis", 1))
	}
	integers := b.Slice(unpackBits(b, b.Reshape(n.In(weights), []int{width, -1}), bits), []int{1}, []int{0}, []int{depth})
	matrix := b.Multiply(b.Subtract(b.Cast(integers, n.DType(0)), spread(zero)), spread(scale))
	n.Return(b.Linear(n.In(0), matrix, n.Optional(bias), opkit.Attr("transpose_weight", true)))
}

func gatherBlockQuantized(b *builder, n *node) {
	rank, bits, block := n.Rank(0), packedBits(n), n.Int("block_size", 128)
	axis, blocked := n.Axis(n.Int("gather_axis", 0), rank), n.Axis(n.Int("quantize_axis", 1), rank)
	if axis == blocked {
		n.Refuse("gathering along the quantised axis is not supported")
	}
	pick := func(x value) value {
		if !given(x) {
			return x
		}
		return b.Gather(x, n.In(1), opkit.Attr("axis", axis))
	}
	q := quantity{pick(n.In(0)), pick(n.In(2)), pick(n.Optional(3))}
	if n.Bits(0) == 8 {
		q.integers, q.zero = unpackBits(b, q.integers, bits), packedZeroPoints(b, q.zero, q.scale, bits)
	}
	if blocked > axis {
		blocked += n.Rank(1) - 1
	}
	n.Return(b.DequantizeLinear(q.integers, q.scale, q.zero, opkit.Attr("quant_axis", blocked), opkit.Attr("block_size", block)))
}
