package pass

import (
	"context"
	"fmt"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/exec/graph"
	"github.com/opkit/opkit/internal/standard"
	"github.com/opkit/opkit/meta"
)

// A size is a number, or else an axis of the first value that surely has it.
type size struct {
	number int
	of     value // Absent for a number
	axis   int
}

func fixedSize(number int) size { return size{number: number, of: graph.Absent} }

// sizes follows unknown dims through a graph, and through the lists that are made of them.
type sizes struct {
	*rewriter
	dims, lists map[value][]size
	firstWith   map[string]value // by its list
}

// shortenShapeArithmetic leaves less for each new plan to work out. Exporters take the batch size and the length
// from one tensor after another, mostly to reshape by them, and one list serves all of those.
func shortenShapeArithmetic(ctx context.Context, g *graph.Graph, env *Env) {
	g.Walk(func(g *graph.Graph) {
		s := sizes{dims: map[value][]size{}, lists: map[value][]size{}, firstWith: map[string]value{}}
		rewrite(ctx, g, env, func(r *rewriter, n *node) bool {
			s.rewriter = r
			return r.isRanked(n) && s.follow(n)
		})
	})
}

func (s *sizes) follow(n *node) bool {
	out := n.Out[0]
	for _, simpler := range []func(*node) (node, bool){s.unflattenedProduct, s.fixedReshape} {
		if written, ok := simpler(n); ok {
			s.add(written)
			n = &written
		}
	}
	if len(n.Reads) > 0 {
		return false
	}
	if dims := s.outputDims(n); len(dims) == s.rank(out) {
		for _, id := range n.Out {
			s.dims[id] = dims
		}
	}
	list := s.outputList(n)
	if len(list) == 0 || len(list) != s.meta(out).Len() || s.meta(out).DType != attr.Int64 || s.rank(out) > 1 {
		return false
	}
	key := fmt.Sprint(s.rank(out), s.meta(out).Layout, list)
	if first, ok := s.firstWith[key]; ok {
		s.replace(out, first)
		return true
	}
	s.lists[out], s.firstWith[key] = list, out
	return false
}

func (s *sizes) dimsOf(id value) []size {
	dims := make([]size, s.rank(id))
	for axis, dim := range s.meta(id).Dims {
		if followed := s.dims[id]; dim != meta.Unknown {
			dims[axis] = fixedSize(dim)
		} else if followed != nil && followed[axis] != untold {
			dims[axis] = followed[axis]
		} else {
			dims[axis] = size{of: id, axis: axis}
		}
	}
	return dims
}

// untold stands for a dim that need not equal any earlier one.
var untold = fixedSize(meta.Unknown)

func (s *sizes) outputDims(n *node) []size {
	if len(n.In) == 0 || n.In[0] == graph.Absent {
		return nil
	}
	x, rank := s.dimsOf(n.In[0]), s.rank(n.Out[0])
	switch n.Op {
	case "layer_norm", "rms_norm", "batch_norm", "softmax", "log_softmax":
		return x
	case "transpose":
		return picked(x, fromFirst(n.Attrs.Ints("perm"), len(x)))
	case "attention":
		return append(x[:min(len(x), 2)], untold, untold)
	case "split", "concat":
		x[fromFirst([]int{n.Attrs.Int("axis")}, len(x))[0]] = untold
		return x
	case "linear", "matmul":
		if len(x) >= 2 && s.rank(n.In[1]) == 2 && (n.Op == "linear" || !n.Attrs.Bool("transpose_x")) {
			return append(x[:len(x)-1], untold)
		}
	case "reshape":
		dims := slices.Repeat([]size{untold}, rank)
		for axis, dim := range n.Attrs.Ints("shape") {
			if dim == 0 && axis < len(x) && !n.Attrs.Bool("allow_zero") {
				dims[axis] = x[axis]
			}
		}
		return dims
	}
	if standard.Ops()[n.Op].Elementwise {
		return s.broadcastDims(n.In, rank)
	}
	return nil
}

func (s *sizes) broadcastDims(inputs []value, rank int) []size {
	dims := slices.Repeat([]size{fixedSize(1)}, rank)
	for _, id := range inputs {
		if id == graph.Absent || s.rank(id) > rank {
			return nil
		}
		for axis, dim := range s.dimsOf(id) {
			if have := &dims[rank-s.rank(id)+axis]; *have == fixedSize(1) {
				*have = dim
			} else if dim != *have && dim != fixedSize(1) {
				*have = untold
			}
		}
	}
	return dims
}

// listOf returns the elements of a short list of int64, or nil.
func (s *sizes) listOf(id value) []size {
	data, ok := s.constant(id)
	if m := s.meta(id); !ok || m.DType != attr.Int64 || m.Rank() > 1 || m.Len() > attr.MaxRank {
		return s.lists[id]
	}
	var list []size
	for _, number := range attr.Elements[int64](data) {
		list = append(list, fixedSize(int(number)))
	}
	return list
}

func (s *sizes) outputList(n *node) (list []size) {
	switch n.Op {
	case "shape":
		return s.dimsOf(n.In[0])
	case "reshape", "squeeze", "unsqueeze", "flatten":
		return s.listOf(n.In[0])
	case "concat":
		for _, id := range n.In {
			list = append(list, s.listOf(id)...)
		}
	case "gather":
		from := s.listOf(n.In[0])
		for _, at := range s.listOf(n.In[1]) {
			if at.of != graph.Absent || at.number < -len(from) || at.number >= len(from) {
				return nil
			}
			list = append(list, from[(at.number+len(from))%len(from)])
		}
	case "slice":
		if from, starts := s.listOf(n.In[0]), n.Attrs.Ints("starts"); len(starts) == 1 && len(from) > 0 {
			start := min(starts[0], len(from))
			if start < 0 {
				start = max(start+len(from), 0)
			}
			return from[start:min(start+max(s.meta(n.Out[0]).Len(), 0), len(from))]
		}
	}
	return list
}

// unflattenedProduct returns one linear for a product whose rows were made a matrix, and are now put back.
func (s *sizes) unflattenedProduct(n *node) (node, bool) {
	if n.Op != "reshape" || !s.usedOnce(n.In[0]) {
		return node{}, false
	}
	product := s.madeBy(n.In[0], "linear", "matmul")
	if product == nil || product.Parts != nil {
		return node{}, false
	}
	linear, ok := s.asLinear(product)
	flat := s.maker(product.In[0])
	if !ok || flat == nil || flat.Op != "reshape" && flat.Op != "flatten" || !s.isRanked(flat) || s.rank(flat.In[0]) < 2 {
		return node{}, false
	}
	last := func(id value) size { return s.dimsOf(id)[s.rank(id)-1] }
	x, got := s.dimsOf(flat.In[0]), s.dimsOf(n.Out[0])
	if len(n.Reads) == 1 {
		got = s.lists[n.Reads[0]]
	}
	if last(flat.In[0]) != last(flat.Out[0]) || !slices.Equal(got, append(x[:len(x)-1], last(n.In[0]))) {
		return node{}, false
	}
	linear.In[0] = flat.In[0]
	return fused(linear, edited(flat), edited(product), edited(n)), true
}

// fixedReshape returns a reshape that reads nothing, if each dim that n reads is a number or stays as it is.
func (s *sizes) fixedReshape(n *node) (node, bool) {
	if n.Op != "reshape" || !slices.Equal(n.ReadAs, []string{"shape"}) || s.lists[n.Reads[0]] == nil {
		return node{}, false
	}
	x, list := s.dimsOf(n.In[0]), s.lists[n.Reads[0]]
	shape := make([]int, len(list))
	for axis, dim := range list {
		if dim.of == graph.Absent && dim.number != 0 {
			shape[axis] = dim.number
		} else if axis >= len(x) || dim != x[axis] {
			return node{}, false
		}
	}
	fixed := call(n.Label, "reshape", n.In, withInts("shape", shape...))
	fixed.Out = n.Out
	return fixed, true
}
