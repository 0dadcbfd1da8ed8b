package pass

import (
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/exec/graph"
	"github.com/opkit/opkit/meta"
)

// keepBlocksSmall has a product read constant weights that are quantised by blocks of its depth, in 4 bits if they
// fit and else in 8. It keeps no parts, which would hold the weights a second time.
func keepBlocksSmall(r *rewriter, n *node) bool {
	if n.Op != "matmul" && n.Op != "linear" || !r.takesOneFloat(n) || r.meta(n.Out[0]).DType != attr.Float32 || r.env.Copy == nil {
		return false
	}
	linear, ok := r.asLinear(n)
	made := r.madeBy(n.In[1], "dequantize_linear")
	if !ok || made == nil || !r.usedOnce(n.In[1]) || linear.Attrs.Text("activation") != "none" || r.robs("block_quantized_linear", n) {
		return false
	}
	dequantize, depthAxis := edited(made), 0
	if linear.Attrs.Bool("transpose_weight") {
		depthAxis = 1
	}
	data, ok := r.constant(dequantize.In[0])
	w, block := r.meta(dequantize.In[0]).Clone(), dequantize.Attrs.Int("block_size")
	const unit = 8 // numbers fill whole words
	if !ok || !isByte(w.DType) || block == 0 || block%unit != 0 || block > w.Dims[depthAxis] || r.isSingle(dequantize.In[scaleInput]) ||
		fromFirst([]int{dequantize.Attrs.Int("quant_axis")}, 2)[0] != depthAxis || r.meta(n.In[0]).Dims[r.rank(n.In[0])-1] != w.Dims[depthAxis] {
		return false
	}
	packed := packBlocks(data, &w, depthAxis, block)
	t, err := r.env.Copy(r.ctx, &packed.Tensor, packed.data)
	if err != nil {
		return false
	}
	byRow := func(v value) value {
		if depthAxis == 1 {
			return v
		}
		return r.insert(r.transposeNode(n.Label, v, []int{1, 0}))
	}
	scale, zero := byRow(dequantize.In[scaleInput]), dequantize.In[zeroPointInput]
	if dims := slices.Clone(r.meta(scale).Dims); zero != graph.Absent {
		zero = r.insert(r.giving(call(n.Label, "cast", []value{byRow(zero)}, with("dtype", attr.Float32)), attr.Float32, dims))
		zero = r.elementwise(n.Label, "scale", []value{zero}, with("bias", attr.ScalarOf(int(packed.offset))))
	} else if w.DType == attr.Uint8 { // for int8 the default, the middle of the range, is right
		zero = r.full(n.Label, attr.Uint8, 0, dims...)
	}
	product := call(n.Label, "block_quantized_linear", []value{n.In[0], r.adopt(t), scale, zero, linear.In[2]}, with("bits", int64(packed.bits)))
	product.Out = slices.Clone(n.Out)
	r.add(product)
	return true
}

// packedBlocks are the weight of block_quantized_linear.
type packedBlocks struct {
	meta.Tensor
	data   []byte
	bits   int
	offset byte // was added to each number, to make it unsigned
}

func packBlocks(numbers []byte, w *meta.Tensor, depthAxis, block int) packedBlocks {
	var p packedBlocks
	for _, p.bits = range []int{4, 8} {
		if w.DType == attr.Int8 {
			p.offset = 1 << (p.bits - 1)
		}
		if !slices.ContainsFunc(numbers, func(q byte) bool { return (q+p.offset)>>p.bits != 0 }) {
			break
		}
	}
	blocks := (w.Dims[depthAxis]-1)/block + 1
	p.Set(attr.Uint8, attr.NCHW, w.Dims[1-depthAxis], blocks, block*p.bits/8)
	p.data = make([]byte, p.Len())
	steps := [2]int{blocks * block * p.bits, blocks * block * p.bits} // in bits, along the axes of w
	steps[depthAxis] = p.bits
	for i := range w.Dims[0] {
		for j, q := range numbers[i*w.Dims[1]:][:w.Dims[1]] {
			bit := i*steps[0] + j*steps[1]
			p.data[bit/8] |= (q + p.offset) << (bit % 8)
		}
	}
	return p
}
