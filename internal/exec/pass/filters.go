package pass

import (
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/exec/graph"
)

// foldIntoFilters has a convolution's filters and bias do the work of a batch norm after it, or of a
// constant factor or term for each channel. Constant folding then computes the new ones.
func foldIntoFilters(r *rewriter, n *node) bool {
	if !slices.Contains([]string{"batch_norm", "multiply", "add"}, n.Op) || !r.isPlain(n) {
		return false
	}
	for side := range 2 {
		conv := r.madeBy(n.In[side], "conv2d", "conv2d_transpose")
		if conv == nil || !r.usedOnce(n.In[side]) || !r.hasOwnWeights(conv) || r.meta(n.Out[0]).Layout != r.meta(n.In[side]).Layout {
			continue
		}
		if r.robs(conv.Op, n) {
			return false
		}
		folded := edited(conv)
		if factor, term, ok := r.perChannel(n, side); ok {
			r.scaleWeights(&folded, factor, term)
			folded.Out = slices.Clone(n.Out)
			r.add(folded)
			return true
		}
	}
	return false
}

// foldPadding has a convolution pad its own input, as TensorFlow's exports often do not.
func foldPadding(r *rewriter, n *node) bool {
	if n.Op != "conv2d" || !r.isPlain(n) || n.Attrs.Text("padding_algorithm") != "EXPLICIT" {
		return false
	}
	pad, own := r.madeBy(n.In[0], "pad"), n.Attrs.Ints("paddings")
	if pad == nil || pad.Attrs.Text("mode") != "constant" || pad.Attrs.Scalar("pad_value").Float() != 0 || r.robs(n.Op, pad) {
		return false
	}
	added := pad.Attrs.Ints("paddings")
	if r.meta(n.Out[0]).Layout != attr.NCHW || len(added) != 8 || slices.Min(added) < 0 || slices.Max(added[:4]) > 0 {
		return false
	}
	paddings := slices.Clone(added[4:])
	for i := range paddings {
		paddings[i] += own[i*len(own)/len(paddings)]
	}
	padded := edited(n, withInts("paddings", paddings...))
	padded.In[0] = pad.In[0]
	r.add(padded)
	return true
}

// robs is for a rewrite that keeps no parts.
func (r *rewriter) robs(op string, n *node) bool {
	return r.env.Robs != nil && r.env.Robs(op, n.Op, r.meta(n.Out[0]).DType)
}

func (r *rewriter) hasOwnWeights(conv *node) bool {
	filter, dtype := conv.In[1], r.meta(conv.In[1]).DType
	return (dtype == attr.Float32 || dtype == attr.Float64) && r.usedOnce(filter) && r.meta(filter).Len() > 0 &&
		r.isFixed(filter) && r.isFixed(conv.In[2])
}

// perChannel returns what n multiplies the channels of its input by, and then adds. Each is a vector, or Absent.
func (r *rewriter) perChannel(n *node, side int) (factor, term value, ok bool) {
	image, axis := r.meta(n.In[side]).Clone(), 1
	if image.Layout == attr.NHWC {
		axis = 3
	}
	if n.Op == "batch_norm" {
		if format := n.Attrs.Layout("data_format"); side != 0 || format != attr.AnyLayout && format != image.Layout {
			return factor, term, false
		}
		return r.batchNormTerms(n)
	}
	other := n.In[1-side]
	m := r.meta(other).Clone()
	at := axis - image.Rank() + m.Rank()
	alongChannels := m.Len() == 1 || at >= 0 && m.Dims[at] == m.Len() && m.Len() == image.Dims[axis]
	if m.DType != image.DType || m.Rank() > image.Rank() || !alongChannels || !r.isFinite(other) {
		return factor, term, false
	}
	vector := r.elementwise(n.Label, "multiply", []value{r.reshape(n.Label, other, m.Len()), r.full(n.Label, m.DType, 1, image.Dims[axis])})
	if n.Op == "add" {
		return graph.Absent, vector, true
	}
	return vector, graph.Absent, true
}

// batchNormTerms computes them now, since the norm must stay if one is not finite.
func (r *rewriter) batchNormTerms(n *node) (factor, term value, ok bool) {
	stats := n.In[1:]
	if r.env.Evaluate == nil || r.meta(stats[0]).Len() == 0 || slices.ContainsFunc(stats, func(id value) bool { return id != graph.Absent && !r.isFinite(id) }) {
		return factor, term, false
	}
	m := r.meta(stats[0]).Clone()
	zeros, ones := r.filled(m.DType, 0, 1, m.Len()), r.filled(m.DType, 1, 1, m.Len())
	noMean := r.filled(m.DType, 0, m.Len())
	epsilon := with("epsilon", n.Attrs.Float("epsilon"))
	factor = r.evaluate(call(n.Label, "batch_norm", []value{ones, noMean, stats[1], stats[2]}, epsilon))
	term = r.evaluate(call(n.Label, "batch_norm", append([]value{zeros}, stats...), epsilon))
	if !r.isFinite(factor) || !r.isFinite(term) {
		return factor, term, false
	}
	return r.reshape(n.Label, factor, m.Len()), r.reshape(n.Label, term, m.Len()), true
}

func (r *rewriter) scaleWeights(conv *node, factor, term value) {
	label, filter, bias := conv.Label, conv.In[1], conv.In[2]
	if factor != graph.Absent {
		dims := slices.Clone(r.meta(filter).Dims)
		grouped, factors := dims, []int{dims[0], 1, 1, 1}
		if groups := conv.Attrs.Int("groups"); conv.Op == "conv2d_transpose" { // its filters are [in, out/groups, ...]
			grouped, factors = []int{groups, dims[0] / groups, dims[1], dims[2] * dims[3]}, []int{groups, 1, dims[1], 1}
		}
		filter = r.elementwise(label, "multiply", []value{r.reshape(label, filter, grouped...), r.reshape(label, factor, factors...)})
		if filter = r.reshape(label, filter, dims...); bias != graph.Absent {
			bias = r.elementwise(label, "multiply", []value{bias, factor})
		}
	}
	if bias == graph.Absent {
		bias = term
	} else if term != graph.Absent {
		bias = r.elementwise(label, "add", []value{bias, term})
	}
	conv.In[1], conv.In[2] = filter, bias
}
