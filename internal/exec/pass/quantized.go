package pass

import (
	"math"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/exec/graph"
	"github.com/opkit/opkit/meta"
)

// The inputs of quantize_linear and dequantize_linear, after the first.
const scaleInput, zeroPointInput = 1, 2

func isByte(dtype attr.DataType) bool { return dtype == attr.Int8 || dtype == attr.Uint8 }

// isSingle reports whether v is absent or has one element.
func (r *rewriter) isSingle(v value) bool {
	return v == graph.Absent || !r.meta(v).UnknownRank && !slices.ContainsFunc(r.meta(v).Dims, func(dim int) bool { return dim != 1 })
}

// asDequantized returns a dequantize_linear from bytes to float32 that gives v's elements as a new value, and has not
// been added. If v's elements were moved after they were dequantised, it moves the bytes instead.
func (r *rewriter) asDequantized(v value) (node, bool) {
	n := r.maker(v)
	if n == nil || len(n.Out) != 1 || len(n.Parts) > 0 || !r.isRanked(n) || r.meta(v).DType != attr.Float32 {
		return node{}, false
	}
	last := edited(n)
	last.Out[0] = r.newValue(*r.meta(v))
	if last.Op == "dequantize_linear" {
		return last, r.isPlain(&last) && isByte(r.meta(last.In[0]).DType)
	}
	if !slices.Contains([]string{"transpose", "reshape", "flatten", "squeeze", "unsqueeze", "gather", "slice"}, last.Op) {
		return node{}, false
	}
	dequantize, ok := r.asDequantized(last.In[0])
	if !ok || !r.isSingle(dequantize.In[scaleInput]) && !r.followAxis(&dequantize, &last) {
		return node{}, false
	}
	moved := r.meta(v).Clone()
	moved.DType = r.meta(dequantize.In[0]).DType
	dequantize.Out[0], last.In[0], last.Out[0] = last.Out[0], dequantize.In[0], r.newValue(moved)
	dequantize.In[0] = r.insert(last)
	return dequantize, true
}

// quantAxis returns the axis along which a node has a vector of scales, or -1.
func (r *rewriter) quantAxis(n *node) int {
	if r.rank(n.In[scaleInput]) != 1 || n.Attrs.Int("block_size") != 0 || r.rank(n.In[0]) == 0 {
		return -1
	}
	return fromFirst([]int{n.Attrs.Int("quant_axis")}, r.rank(n.In[0]))[0]
}

// followAxis sets the quant_axis of dequantize to where move takes it, if it can tell.
func (r *rewriter) followAxis(dequantize, move *node) bool {
	switch axis := r.quantAxis(dequantize); {
	case axis < 0 || len(move.Reads) > 0:
	case move.Op == "transpose":
		dequantize.Attrs.Set("quant_axis", attr.Of(int64(slices.Index(fromFirst(move.Attrs.Ints("perm"), r.rank(move.In[0])), axis))))
		return true
	case move.Op == "unsqueeze" && !slices.ContainsFunc(move.Attrs.Ints("axis"), func(added int) bool { return added <= axis }):
		dequantize.Attrs.Set("quant_axis", attr.Of(int64(axis)))
		return true
	}
	return false
}

// multiplyBytes has a product or a convolution of dequantised tensors take their bytes.
func multiplyBytes(r *rewriter, n *node) bool {
	if n.Op != "conv2d" && n.Op != "linear" && n.Op != "matmul" || !r.takesOneFloat(n) {
		return false
	}
	layer, op, outAxis := edited(n), "quantized_conv2d", 0
	if n.Op != "conv2d" {
		linear, ok := r.asLinear(n)
		if !ok || linear.Attrs.Text("activation") != "none" {
			return false
		}
		transposed := linear.Attrs.Bool("transpose_weight")
		if layer.In, layer.Attrs, op = linear.In, (meta.Attrs{with("transpose_weight", transposed)}), "quantized_linear"; !transposed {
			outAxis = 1
		}
	}
	const mostTerms = math.MaxInt32 / (math.MaxUint8 * math.MaxUint8) // of a sum that cannot wrap
	terms := slices.Delete(slices.Clone(r.meta(n.In[1]).Dims), outAxis, outAxis+1)
	if slices.Contains(terms, meta.Unknown) || meta.Product(terms) > mostTerms {
		return false
	}
	x, ok := r.asDequantized(n.In[0])
	if !ok || !r.isSingle(x.In[scaleInput]) {
		return false
	}
	w, ok := r.asDequantized(n.In[1])
	if !ok || !r.isSingle(w.In[scaleInput]) && r.quantAxis(&w) != outAxis {
		return false
	}
	floats := edited(n)
	floats.In[0], floats.In[1] = x.Out[0], w.Out[0]
	in := []value{x.In[0], w.In[0], x.In[zeroPointInput], w.In[zeroPointInput], x.In[scaleInput], w.In[scaleInput], layer.In[2]}
	r.add(fused(call(n.Label, op, in, layer.Attrs...), x, w, floats))
	return true
}

// gatherBytes dequantises only the rows that are picked, so that the table stays small.
func gatherBytes(r *rewriter, n *node) bool {
	if n.Op != "gather" || !r.usedOnce(n.In[0]) {
		return false
	}
	dequantize, ok := r.asDequantized(n.Out[0])
	if ok {
		dequantize.Out = slices.Clone(n.Out)
		r.add(dequantize)
	}
	return ok
}

// cancelRequantizing removes a quantize_linear that only undoes a dequantize_linear.
func cancelRequantizing(r *rewriter, n *node) bool {
	if n.Op != "quantize_linear" || r.facts[n.Out[0]].output {
		return false
	}
	to, ok := r.byteCoding(n)
	if !ok {
		return false
	}
	dequantize, ok := r.asDequantized(n.In[0])
	if !ok {
		return false
	}
	if from, ok := r.byteCoding(&dequantize); !ok || from != to {
		return false
	}
	r.replace(n.Out[0], dequantize.In[0])
	return true
}

// A byteCoding is how bytes stand for float32.
type byteCoding struct {
	dtype attr.DataType
	scale float64
	zero  int
}

func (c byteCoding) lowest() int {
	if c.dtype == attr.Int8 {
		return math.MinInt8
	}
	return 0
}

// byteCoding returns that of a quantize_linear or dequantize_linear with one constant, ordinary scale.
func (r *rewriter) byteCoding(n *node) (c byteCoding, ok bool) {
	if n.Op != "quantize_linear" && n.Op != "dequantize_linear" || !r.isPlain(n) {
		return c, false
	}
	c.dtype = r.meta(n.In[0]).DType
	if n.Op == "quantize_linear" {
		if c.dtype = r.meta(n.Out[0]).DType; n.Attrs.Int("bit_length")%8 != 0 {
			return c, false
		}
	}
	c.scale, ok = r.number(n.In[scaleInput])
	if !ok || !isByte(c.dtype) || r.meta(n.In[scaleInput]).DType != attr.Float32 || !(c.scale > 0x1p-100 && c.scale < 0x1p100) {
		return c, false
	}
	if n.In[zeroPointInput] == graph.Absent {
		return c, true
	}
	zero, ok := r.constant(n.In[zeroPointInput])
	if ok = ok && len(zero) == 1; ok {
		c.zero = int(attr.ScalarAt(c.dtype, zero, 0).Float())
	}
	return c, ok
}

// moveQuantizer is the layout pass's rule for the ops that quantise or dequantise with one scale.
func (m mover) moveQuantizer(first view) bool {
	n := edited(m.n)
	if !first.ofImage || len(n.In) > scaleInput && !m.isSingle(n.In[scaleInput]) || !m.facts[n.Out[0]].lacksLoD {
		return false
	}
	n.In[0], n.Out[0] = first.source, m.newValue(sourceMeta(m.meta(n.Out[0]), first.axes, m.rank(first.source)))
	for i := 1; i < len(n.Out); i++ {
		n.Out[i] = m.newValue(*m.meta(n.Out[i]))
		m.replace(m.n.Out[i], n.Out[i])
	}
	m.add(n)
	m.define(m.n.Out[0], view{n.Out[0], first.axes, true})
	return true
}

func convolvesBytes(n *node) bool { return n.Op == "conv2d_integer" || n.Op == "quantized_conv2d" }
