package pass

import (
	"fmt"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/exec/graph"
	"github.com/opkit/opkit/internal/memory/tensor"
	"github.com/opkit/opkit/internal/standard"
	"github.com/opkit/opkit/meta"
)

func with[T attr.Alternative](name string, value T) meta.NamedAttr {
	return meta.NamedAttr{Name: name, Value: attr.Of(value)}
}

func withInts(name string, values ...int) meta.NamedAttr { return with(name, attr.Ints(values...)) }

// call returns a node with no outputs yet. Like the Builder's, it lists all of its inputs and attributes.
func call(label, op string, in []value, attrs ...meta.NamedAttr) node {
	var c meta.Call
	c.Reset(standard.Ops()[op], meta.Config{})
	for _, a := range attrs {
		if err := c.SetAttr(a.Name, a.Value); err != nil {
			panic(fmt.Sprint("a pass wrote a bad node: ", err))
		}
	}
	in = slices.Concat(in, slices.Repeat([]value{graph.Absent}, max(len(c.In)-len(in), 0)))
	return node{Op: op, Label: label, Pure: true, In: in, Attrs: c.Attrs}
}

// edited returns a copy of n that shares nothing with it, and has these attributes changed.
func edited(n *node, attrs ...meta.NamedAttr) node {
	copied := *n
	copied.In, copied.Out, copied.Reads = slices.Clone(n.In), slices.Clone(n.Out), slices.Clone(n.Reads)
	copied.Attrs = slices.Clone(n.Attrs)
	for _, a := range attrs {
		copied.Attrs.Set(a.Name, a.Value)
	}
	return copied
}

// giving sets n's output to a new value with this dtype and these dims.
func (r *rewriter) giving(n node, dtype attr.DataType, dims []int) node {
	n.Out = []value{r.newValue(meta.Tensor{DType: dtype, Dims: dims, Layout: attr.NCHW})}
	return n
}

// insert adds a node that the user did not ask for, and returns its output.
func (r *rewriter) insert(n node) value {
	n.Inserted = true
	r.add(n)
	return n.Out[0]
}

// elementwise inserts an op whose output has the dtype of its last input.
func (r *rewriter) elementwise(label, op string, in []value, attrs ...meta.NamedAttr) value {
	var out meta.Tensor
	metas := make([]*meta.Tensor, len(in))
	for i, id := range in {
		metas[i] = r.meta(id)
	}
	if meta.BroadcastInferMeta(metas[len(in)-1].DType, &out, metas...) != nil {
		out = *metas[0] // the run will fail
	}
	return r.insert(r.giving(call(label, op, in, attrs...), out.DType, out.Dims))
}

func (r *rewriter) reshape(label string, x value, dims ...int) value {
	if slices.Equal(r.meta(x).Dims, dims) {
		return x
	}
	return r.insert(r.giving(call(label, "reshape", []value{x}, withInts("shape", dims...)), r.meta(x).DType, dims))
}

// full inserts a tensor of one number.
func (r *rewriter) full(label string, dtype attr.DataType, number float64, dims ...int) value {
	return r.insert(r.giving(call(label, "full", nil, withInts("shape", dims...), with("value", attr.ScalarOf(number)), with("dtype", dtype)), dtype, dims))
}

// transposeNode returns a transpose that has not been added.
func (r *rewriter) transposeNode(label string, x value, perm []int) node {
	n := r.giving(call(label, "transpose", []value{x}, withInts("perm", perm...)), r.meta(x).DType, picked(r.meta(x).Dims, perm))
	n.Inserted = true
	return n
}

func picked[T any](from []T, places []int) []T {
	items := make([]T, len(places))
	for i, at := range places {
		items[i] = from[at]
	}
	return items
}

// fused makes n stand for parts, the last of which gives its outputs.
func fused(n node, parts ...node) node {
	n.Parts, n.Out, n.Held = parts, slices.Clone(parts[len(parts)-1].Out), nil
	have := slices.Concat(n.In, n.Reads)
	for i := range parts {
		for id := range parts[i].Uses {
			if !slices.Contains(have, id) {
				n.Held, have = append(n.Held, id), append(have, id)
			}
		}
		have = append(have, parts[i].Out...)
	}
	return n
}

func (r *rewriter) filled(dtype attr.DataType, number float64, dims ...int) value {
	return r.evaluate(call("", "full", nil, withInts("shape", dims...), with("value", attr.ScalarOf(number)), with("dtype", dtype)))
}

// evaluate returns the output of a small node on constants, or Absent.
func (r *rewriter) evaluate(n node) value {
	out, err := r.env.Evaluate(r.ctx, &n, tensorsOf(r.Graph, n.In), nil, spareBytes)
	if err != nil {
		return graph.Absent
	}
	return r.adopt(out[0])
}

func (r *rewriter) adopt(t *tensor.Tensor) value {
	id := r.newValue(*t.Meta())
	r.Values[id].Constant = &graph.Constant{Tensor: t}
	return id
}

// substitute changes values, given as pairs of the old and the new, in a copy of a node and its parts.
func substitute(n *node, pairs ...value) {
	n.Parts, n.Held = slices.Clone(n.Parts), slices.Clone(n.Held)
	for _, ids := range [][]value{n.In, n.Out, n.Held} {
		for i := 0; i < len(pairs); i += 2 {
			for at := slices.Index(ids, pairs[i]); at >= 0; at = slices.Index(ids, pairs[i]) {
				ids[at] = pairs[i+1]
			}
		}
	}
	for i := range n.Parts {
		n.Parts[i] = edited(&n.Parts[i])
		substitute(&n.Parts[i], pairs...)
	}
}
