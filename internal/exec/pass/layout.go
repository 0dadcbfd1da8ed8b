package pass

import (
	"context"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/exec/graph"
	"github.com/opkit/opkit/internal/standard"
	"github.com/opkit/opkit/meta"
)

// The axes of an NCHW image as a view of an NHWC one, and the other way round.
var planarAxes, interleavedAxes = []int{0, 3, 1, 2}, []int{0, 2, 3, 1}

// moveTransposes runs convolutions in NHWC, with a transpose before and after. It then moves each
// transpose past the ops that do not mind, so that most meet another and cancel.
func moveTransposes(ctx context.Context, g *graph.Graph, env *Env) {
	chosen := false // whoever uses another label has chosen the layouts
	g.Walk(func(g *graph.Graph) {
		chosen = chosen || slices.ContainsFunc(g.Values, func(v graph.Value) bool { return v.Meta.Layout != attr.NCHW && v.Meta.Layout != attr.AnyLayout })
	})
	if chosen {
		return
	}
	g.Walk(func(g *graph.Graph) {
		views := map[value]view{}
		rewrite(ctx, g, env, func(r *rewriter, n *node) bool { return r.isRanked(n) && mover{r, views, n}.move() })
	})
}

// A mover has one node work on the sources of its inputs, if it can.
type mover struct {
	*rewriter
	views map[value]view
	n     *node
}

func (m mover) move() bool {
	n := m.n
	if len(n.In) == 0 || n.In[0] == graph.Absent {
		return false
	}
	first := m.viewOf(n.In[0])
	switch op := standard.Ops()[n.Op]; {
	case n.Op == "batch_norm" && first.ofImage && m.spellOutBatchNorm(first):
		return true
	case n.Op == "fused_conv2d", n.Op == "quantized_conv2d" && hasOperands(n):
		return false // operands have the layout of the output
	case op.LayoutFrom == "data_format":
		return m.moveImageOp(first)
	case n.Parts != nil:
		return false
	case op.Elementwise:
		return m.moveElementwise()
	case len(n.Reads) > 0 && n.Op != "interpolate" && n.Op != "slice" && n.Op != "strided_slice":
		return false
	case n.Op == "transpose":
		m.define(n.Out[0], view{first.source, picked(first.axes, fromFirst(n.Attrs.Ints("perm"), len(first.axes))), first.ofImage})
		return true
	case n.Op == "quantize_linear" || n.Op == "dequantize_linear" || n.Op == "dynamic_quantize_linear":
		return m.moveQuantizer(first)
	case n.Op == "matmul":
		return m.moveIntoProduct()
	case n.Op == "concat":
		return m.moveConcat()
	case first.ofImage:
		return m.moveAlongAxes(first)
	}
	return false
}

// hasOperands reports whether a quantised layer's formula has inputs of its own.
func hasOperands(layer *node) bool {
	return len(layer.In) > layerBiasInput+1 && layer.In[layerBiasInput+1] != graph.Absent
}

func (m mover) viewOf(id value) view {
	if v, ok := m.views[id]; ok {
		return v
	}
	return view{source: id, axes: upTo(m.rank(id))}
}

// define has a value computed from its view. That is dead unless something needs the value as it is.
func (m mover) define(id value, v view) {
	x := m.arrange(m.n.Label, v, upTo(len(v.axes)), len(v.axes))
	m.views[id] = v
	if made := m.maker(x); made != nil && x != v.source && made.Op == "transpose" {
		last := edited(made)
		last.Out, last.Inserted = []value{id}, m.n.Op != "transpose"
		m.add(last)
	} else if m.facts[x].lacksLoD && !m.facts[id].output {
		m.replace(id, x)
		if x != v.source {
			m.views[x] = v
		}
	} else { // a plan makes this no step
		unmoved := m.transposeNode(m.n.Label, x, upTo(len(v.axes)))
		unmoved.Out = []value{id}
		m.add(unmoved)
	}
}

// onSources adds n with its first count inputs, and its outputs, as sources of the same shape as like's.
func (m mover) onSources(n node, count int, like view, outAxes []int) bool {
	rank := m.rank(like.source)
	for i, id := range n.In[:count] {
		// One element broadcasts in any layout, but a viewed one gives the result its rank.
		if _, viewed := m.views[id]; viewed || id != graph.Absent && (m.meta(id).Len() != 1 || !standard.Ops()[n.Op].Elementwise) {
			n.In[i] = m.arrange(n.Label, m.viewOf(id), like.axes, rank)
		}
	}
	for i, id := range m.n.Out {
		n.Out[i] = m.newValue(sourceMeta(m.meta(id), outAxes, rank))
	}
	m.add(n)
	m.defineOutputs(n.Out, outAxes, like.ofImage)
	return true
}

func (m mover) defineOutputs(sources []value, axes []int, ofImage bool) {
	for i, id := range slices.Clone(m.n.Out) {
		m.define(id, view{sources[i], axes, ofImage})
	}
}

// moveImageOp keeps the op in NCHW as its parts, for a backend that has only that layout.
func (m mover) moveImageOp(first view) bool {
	n := m.n
	convolves := (n.Op == "conv2d" || n.Op == "conv2d_transpose") && m.meta(n.In[0]).DType == attr.Float32 || convolvesBytes(n)
	format := n.Attrs.Lookup("data_format")
	if format == nil || len(n.Out) != 1 || m.rank(n.In[0]) != 4 || !convolves && !first.ofImage || !m.facts[n.Out[0]].lacksLoD {
		return false
	}
	interleaved := edited(n, with("data_format", attr.NHWC))
	interleaved.In[0] = m.arrange(n.Label, first, planarAxes, 4)

	before, planar := m.transposeNode(n.Label, interleaved.In[0], planarAxes), edited(n)
	planar.Out[0] = m.newValue(*m.meta(n.Out[0]))
	substitute(&planar, n.In[0], before.Out[0], n.Out[0], planar.Out[0])
	after := m.transposeNode(n.Label, planar.Out[0], interleavedAxes)

	m.add(fused(interleaved, before, planar, after))
	m.defineOutputs(after.Out, planarAxes, true)
	return true
}

// spellOutBatchNorm lets one that no filter could take join the elementwise ops around it.
func (m mover) spellOutBatchNorm(x view) bool {
	n := edited(m.n)
	if len(n.Reads) > 0 || !m.takesOneFloat(&n) || m.robs("multiply", &n) {
		return false
	}
	factor, _, ok := m.batchNormTerms(&n)
	if !ok {
		return false
	}
	y, dims := x.source, slices.Repeat([]int{1}, m.rank(x.source))
	dims[x.axes[1]] = m.meta(factor).Len()
	for i, vector := range []value{n.In[1], factor, n.In[4]} {
		if vector != graph.Absent {
			y = m.elementwise(n.Label, []string{"subtract", "multiply", "add"}[i], []value{y, m.reshape(n.Label, vector, dims...)})
		}
	}
	m.defineOutputs([]value{y}, x.axes, true)
	return true
}

func (m mover) moveElementwise() bool {
	n := m.n
	if len(n.Out) != 1 || !m.facts[n.Out[0]].lacksLoD {
		return false
	}
	for _, id := range n.In {
		if v, ok := m.views[id]; ok && m.spans(id, n.Out[0]) && (v.ofImage || m.addsNoTranspose(id)) {
			return m.onSources(edited(n), len(n.In), v, v.axes)
		}
	}
	return false
}

func (m mover) addsNoTranspose(viewed value) bool {
	return m.usedOnce(viewed) && !slices.ContainsFunc(m.n.In, func(id value) bool {
		return id != viewed && id != graph.Absent && m.meta(id).Len() != 1 && !m.isConstant(id)
	})
}

func (m mover) moveConcat() bool {
	n := m.n
	images := slices.DeleteFunc(slices.Clone(n.In), func(id value) bool { return !m.views[id].ofImage })
	if 2*len(images) < len(n.In) || !m.facts[n.Out[0]].lacksLoD {
		return false
	}
	v := m.views[images[0]]
	return m.onSources(edited(n, with("axis", int64(v.axisOf(n.Attrs.Int("axis"))))), len(n.In), v, v.axes)
}

func (v view) axisOf(axis int) int { return v.axes[(axis+len(v.axes))%len(v.axes)] }

// moveIntoProduct has matmul read a transposed matrix where it lies.
func (m mover) moveIntoProduct() bool {
	product, changed := edited(m.n), false
	for i, flag := range []string{"transpose_x", "transpose_y"} {
		v, rank := m.viewOf(product.In[i]), m.rank(product.In[i])
		if rank < 2 || m.rank(v.source) != rank || i == 0 && !m.facts[v.source].lacksLoD {
			continue
		}
		if slices.Equal(v.axes, append(upTo(rank-2), rank-1, rank-2)) {
			product.In[i], changed = v.source, true
			product.Attrs.Set(flag, attr.Of(!product.Attrs.Bool(flag)))
		}
	}
	if changed {
		m.add(product)
	}
	return changed
}

// moveAlongAxes serves the ops of one input whose attributes name its axes.
func (m mover) moveAlongAxes(v view) bool {
	n, rank := m.n, len(v.axes)
	moved := func(name string) []int { return picked(v.axes, fromFirst(n.Attrs.Ints(name), rank)) }
	if rank == 0 || slices.ContainsFunc(n.ReadAs, func(name string) bool { return name == "axes" || name == "decrease_axis" }) {
		return false
	}
	switch n.Op {
	case "squeeze":
		if len(n.Attrs.Ints("axis")) == 0 {
			return false
		}
		dropped := moved("axis")
		for _, axis := range dropped {
			if dim := m.meta(v.source).Dims[axis]; dim != 1 {
				return false // the plan must check it
			}
		}
		m.define(n.Out[0], view{v.source, v.dropping(dropped), true})
		return true
	case "unsqueeze":
		at, spare := n.Attrs.Ints("axis"), without(m.rank(v.source), v.axes)
		if len(at) != 1 || len(spare) == 0 {
			return false
		}
		m.define(n.Out[0], view{v.source, slices.Insert(slices.Clone(v.axes), fromFirst(at, rank+1)[0], spare[0]), true})
		return true
	case "mean", "sum", "max", "min":
		axes, outAxes := moved("axis"), v.axes
		if !n.Attrs.Bool("keepdim") {
			outAxes = v.dropping(axes)
		}
		return len(axes) > 0 && m.onSources(edited(n, withInts("axis", axes...), with("keepdim", true)), 1, v, outAxes)
	case "split":
		return m.onSources(edited(n, with("axis", int64(v.axisOf(n.Attrs.Int("axis"))))), 1, v, v.axes)
	case "flip":
		return m.onSources(edited(n, withInts("axis", moved("axis")...)), 1, v, v.axes)
	case "slice", "strided_slice":
		return m.rank(n.Out[0]) == rank && m.onSources(edited(n, withInts("axes", moved("axes")...)), 1, v, v.axes)
	case "interpolate":
		axes := moved("axes")
		if len(axes) == 0 {
			count := m.resizedCount()
			if count < 1 || count > rank {
				return false
			}
			axes = v.axes[rank-count:]
		}
		return m.onSources(edited(n, withInts("axes", axes...)), 1, v, v.axes)
	case "pad":
		given, paddings := n.Attrs.Ints("paddings"), make([]int, 2*m.rank(v.source))
		for i := 0; i < rank && len(given) == 2*rank; i++ {
			copy(paddings[2*v.axes[i]:], given[2*i:][:2])
		}
		return len(given) == 2*rank && m.onSources(edited(n, withInts("paddings", paddings...)), 1, v, v.axes)
	}
	return false
}

// dropping returns v's axes but for some of its source's.
func (v view) dropping(axes []int) []int {
	return slices.DeleteFunc(slices.Clone(v.axes), func(axis int) bool { return slices.Contains(axes, axis) })
}

// resizedCount is the number of axes that an interpolate resizes, or Unknown.
func (m mover) resizedCount() (count int) {
	for _, name := range []string{"out_size", "scale"} {
		switch at := slices.Index(m.n.ReadAs, name); {
		case at >= 0:
			count = max(count, m.meta(m.n.Reads[at]).Len())
		case name == "scale":
			count = max(count, len(meta.AttrAs[[]float64](m.n.Attrs, name)))
		default:
			count = max(count, len(m.n.Attrs.Ints(name)))
		}
	}
	return count
}
