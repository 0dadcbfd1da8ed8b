package pass

import (
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/exec/graph"
	"github.com/opkit/opkit/meta"
)

// These rules make a quantised layer of an integer product, and of the cast, the scales and the bias after it. No bit changes.

// The inputs of a quantised layer, after its factors.
const (
	xZeroInput = 2 + iota
	weightZeroInput
	xScaleInput
	weightScaleInput
	layerBiasInput
)

// castSums starts a layer at the cast of an integer product, to which a bias may have been added.
func castSums(r *rewriter, n *node) bool {
	if n.Op != "cast" || r.meta(n.Out[0]).DType != attr.Float32 || !r.isPlain(n) || !r.usedOnce(n.In[0]) {
		return false
	}
	if layer, ok := r.asLayer(n.In[0]); ok {
		r.add(fused(layer, edited(r.maker(n.In[0])), edited(n)))
		return true
	}
	if r.madeBy(n.In[0], "add") == nil {
		return false
	}
	add := edited(r.maker(n.In[0]))
	for side, sums := range add.In {
		bias := add.In[1-side]
		if layer, ok := r.asLayer(sums); ok && r.meta(bias).DType == attr.Int32 && r.isByChannel(bias, &layer, sums) {
			layer.In[layerBiasInput] = r.reshape(n.Label, bias, r.meta(bias).Len())
			r.add(fused(layer, edited(r.maker(sums)), add, edited(n)))
			return true
		}
	}
	return false
}

// asLayer returns a layer with no scales that has the sums v, if nothing else needs them.
func (r *rewriter) asLayer(v value) (node, bool) {
	switch n := r.madeBy(v, "matmul_integer", "conv2d_integer"); {
	case n == nil || !r.usedOnce(v):
	case n.Op == "conv2d_integer":
		return call(n.Label, "quantized_conv2d", n.In, n.Attrs...), true
	case r.rank(n.In[1]) == 2 && r.isSingle(n.In[xZeroInput]) && (r.isSingle(n.In[weightZeroInput]) || r.rank(n.In[weightZeroInput]) == 1):
		return call(n.Label, "quantized_linear", n.In), true
	}
	return node{}, false
}

// isByChannel reports whether v has one element for each channel of out, which a layer gives, and broadcasts to it so.
func (r *rewriter) isByChannel(v value, layer *node, out value) bool {
	dims, axis := r.meta(v).Dims, r.rank(out)-1
	if format := layer.Attrs.Lookup("data_format"); format != nil {
		if layout := layer.Attrs.Layout("data_format"); layout != attr.NHWC && (layout != attr.AnyLayout || r.meta(out).Layout != attr.NHWC) {
			axis = 1
		}
	}
	width, at := r.meta(out).Dims[axis], axis-r.rank(out)+len(dims)
	return len(dims) <= r.rank(out) && at >= 0 && !slices.Contains(dims, meta.Unknown) && dims[at] == width && meta.Product(dims) == width
}

// isBareLayer reports whether n is a quantised layer that has no formula, and gives float32.
func (r *rewriter) isBareLayer(n *node) bool {
	return (n.Op == "quantized_linear" || n.Op == "quantized_conv2d" || n.Op == "block_quantized_linear") && r.isPlain(n) &&
		n.Attrs.Text("formula") == "" && n.In[len(n.In)-1] == graph.Absent && r.meta(n.Out[0]).DType == attr.Float32
}

// scaleSums gives a layer the scales or the bias that follow it.
func scaleSums(r *rewriter, n *node) bool {
	if n.Op != "multiply" && n.Op != "add" || !r.takesOneFloat(n) {
		return false
	}
	for side, sums := range n.In {
		made, other := r.madeBy(sums, "quantized_linear", "quantized_conv2d"), n.In[1-side]
		if made == nil || !r.usedOnce(sums) || !r.isBareLayer(made) {
			continue
		}
		before, layer := edited(made), edited(made)
		switch bias := layer.In[layerBiasInput]; {
		case n.Op == "add" && bias == graph.Absent && r.isByChannel(other, &layer, sums):
			layer.In[layerBiasInput] = r.reshape(n.Label, other, r.meta(other).Len())
		case n.Op == "add" || bias != graph.Absent && r.meta(bias).DType != attr.Int32 || !r.setScales(&layer, other):
			continue
		}
		r.add(fused(layer, before, edited(n)))
		return true
	}
	return false
}

// setScales has a layer with no scales multiply by v. If that is a product of two scales, the layer takes those.
func (r *rewriter) setScales(layer *node, v value) bool {
	out := layer.Out[0]
	single := func(v value) bool { return r.isSingle(v) && r.rank(v) <= r.rank(out) }
	if layer.In[xScaleInput] != graph.Absent || layer.In[weightScaleInput] != graph.Absent || !single(v) && !r.isByChannel(v, layer, out) {
		return false
	}
	if both := r.madeBy(v, "multiply"); both != nil && r.takesOneFloat(both) {
		if side := slices.IndexFunc(both.In, single); side >= 0 {
			layer.In[xScaleInput], v = both.In[side], both.In[1-side]
		}
	}
	if !single(v) {
		v = r.reshape(layer.Label, v, r.meta(v).Len())
	}
	layer.In[weightScaleInput] = v
	return true
}
