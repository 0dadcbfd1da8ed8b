package ops

import (
	"math"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/importer/compose"
	"github.com/opkit/opkit/onnx/internal/lower"
)

// codebookOps are ONNX Runtime's ops on weights that index a table of values.
func codebookOps() lower.Table { return lower.Table{"com.microsoft:MatMulBnb4": matMulBnb4} }

// codebooks give the 16 values of bitsandbytes' FP4 and NF4, by quant_type.
var codebooks = [][16]float32{
	{0, 1. / 192, 2. / 3, 1, 1. / 3, 1. / 2, 1. / 6, 1. / 4, 0, -1. / 192, -2. / 3, -1, -1. / 3, -1. / 2, -1. / 6, -1. / 4},
	{
		-1, -0.6961928, -0.52507305, -0.39491749, -0.28444138, -0.18477343, -0.091050036, 0,
		0.0795803, 0.1609302, 0.2461123, 0.33791524, 0.44070983, 0.562617, 0.72295684, 1,
	},
}

// matMulBnb4 has two codes in each byte, the high bits first, and blocks that run on from one row to the next.
func matMulBnb4(b *builder, n *node) {
	n.Require("K", "N", "block_size", "quant_type")
	n.Ignore("training_mode")
	depth, width, block, kind := n.Int("K", 0), n.Int("N", 0), n.Int("block_size", 0), n.Int("quant_type", 0)
	if min(depth, width, block) < 1 || max(depth, width, block) > math.MaxInt32 || block%2 != 0 || kind != 0 && kind != 1 {
		n.Invalid("K, N, block_size and quant_type are %d, %d, %d and %d; want positive sizes, an even block, and 0 or 1", depth, width, block, kind)
	}
	var pairs []float32
	for code := range 256 {
		pairs = append(pairs, codebooks[kind][code>>4], codebooks[kind][code&15])
	}
	count, blocks := depth*width, (depth*width-1)/block+1
	codes := b.Pad(b.Reshape(n.In(1), []int{(count + 1) / 2}), []int{0, blocks*block/2 - (count+1)/2})
	values := b.Gather(compose.AsDType(b, b.Reshape(compose.Array(b, pairs), []int{256, 2}), n.DType(0)), b.Cast(codes, attr.Int32))
	scaled := b.Multiply(b.Reshape(values, []int{blocks, block}), b.Reshape(n.In(2), []int{blocks, 1}))
	matrix := b.Reshape(b.Slice(b.Flatten(scaled, 0, 1), []int{0}, []int{0}, []int{count}), []int{width, depth})
	n.Return(b.Linear(n.In(0), matrix, value{}, opkit.Attr("transpose_weight", n.Bool("transB", true))))
}
