package pass

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/exec/graph"
	"github.com/opkit/opkit/meta"
)

// simplify removes the nodes that change nothing, and those that repeat an earlier one.
func simplify(ctx context.Context, g *graph.Graph, env *Env) {
	g.Walk(func(g *graph.Graph) {
		seen := repeats{nodes: map[string][]value{}, constants: map[string]value{}}
		rewrite(ctx, g, env, removeIdentity, seen.remove)
	})
}

func removeIdentity(r *rewriter, n *node) bool {
	if len(n.Out) != 1 || !r.isPlain(n) || r.facts[n.Out[0]].output { // an output needs a step or a copy anyway
		return false
	}
	same := r.unchangedInput(n)
	if same == graph.Absent || r.meta(same).DType != r.meta(n.Out[0]).DType || r.meta(same).Layout != r.meta(n.Out[0]).Layout {
		return false
	}
	r.replace(n.Out[0], same)
	return true
}

// unchangedInput returns the value whose elements and dims n's output has, or Absent.
func (r *rewriter) unchangedInput(n *node) value {
	same := false
	switch n.Op {
	case "cast":
		if first := r.madeBy(n.In[0], "cast"); first != nil && holdsAll(r.meta(n.In[0]).DType, r.meta(first.In[0]).DType) {
			return first.In[0]
		}
		same = true
	case "scale":
		same = n.Attrs.Scalar("scale").Float() == 1 && n.Attrs.Scalar("bias").Float() == 0 && r.meta(n.In[0]).DType.IsFloat()
	case "multiply", "divide":
		number, _, ok := r.numberBeside(n, 1)
		same = ok && number == 1
	case "reshape", "flatten", "expand":
		dims := r.meta(n.In[0]).Dims
		same = slices.Equal(dims, r.meta(n.Out[0]).Dims) && !slices.Contains(dims, meta.Unknown) && r.facts[n.In[0]].lacksLoD
	case "concat":
		same = len(n.In) == 1 && r.facts[n.In[0]].lacksLoD
	case "pad":
		same = !slices.ContainsFunc(n.Attrs.Ints("paddings"), func(amount int) bool { return amount != 0 }) && r.facts[n.In[0]].lacksLoD
	}
	if same {
		return n.In[0]
	}
	return graph.Absent
}

// holdsAll reports whether every value of the narrow dtype survives a cast to the wide one.
func holdsAll(wide, narrow attr.DataType) bool {
	sameKind := wide.IsFloat() && narrow.IsFloat() || wide.IsInteger() && narrow.IsInteger()
	return narrow == attr.Bool || sameKind && wide.Size() > narrow.Size()
}

// repeats remembers what has been computed, by a key that holds all that the result depends on.
type repeats struct {
	nodes     map[string][]value
	constants map[string]value
	key       []byte
}

func (s *repeats) remove(r *rewriter, n *node) bool {
	s.key = append(s.key[:0], n.Op...)
	for id := range n.Uses {
		s.key = binary.AppendVarint(append(s.key, 0), int64(s.firstLike(r, id)))
	}
	for i, id := range n.In {
		if id == graph.Absent {
			s.key = binary.AppendVarint(append(s.key, 1), int64(i))
		}
	}
	for _, a := range n.Attrs {
		text := a.Value.String()
		s.key = append(binary.AppendVarint(append(append(s.key, 2), a.Name...), int64(len(text))), text...)
	}
	for _, name := range n.ReadAs {
		s.key = append(append(s.key, 3), name...)
	}
	earlier := s.nodes[string(s.key)]
	if len(earlier) != len(n.Out) {
		s.nodes[string(s.key)] = n.Out
		return false
	}
	for i, id := range n.Out {
		r.replace(id, earlier[i])
	}
	return true
}

// firstLike returns the first constant that equals a small one. Exporters write a new one for each use.
func (s *repeats) firstLike(r *rewriter, id value) value {
	const small = 128
	data, ok := r.constant(id)
	if !ok || len(data) > small {
		return id
	}
	key := r.meta(id).String() + string(data)
	if first, ok := s.constants[key]; ok {
		return first
	}
	s.constants[key] = id
	return id
}
