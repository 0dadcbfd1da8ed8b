package build

import (
	"context"
	"math"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/exec/graph"
	"github.com/opkit/opkit/internal/exec/resolve"
	"github.com/opkit/opkit/meta"
)

// Exporters take a shape apart and put it together again, even where only the batch size is free. To keep
// the other dims known, the Builder follows such lists through the ops that only move elements,
// with a hole for each one that it does not know.
const hole = math.MinInt64

// movers gives how many of an op's first inputs it only moves.
var movers = map[string]int{"gather": 1, "slice": 1, "reshape": 1, "squeeze": 1, "unsqueeze": 1, "flatten": 1, "concat": math.MaxInt}

// followHoles records what can be known of the output of n, which was just added and is not known in whole.
func (b *Builder) followHoles(ctx context.Context, n *graph.Node, call resolve.Call, out Value) {
	s, m := b.scope, out.Meta()
	if !n.Pure || len(n.Reads) > 0 || m.DType != attr.Int64 || m.Len() < 1 || m.Len() > attr.MaxRank {
		return
	}
	var elements []int64
	if n.Op == "shape" {
		for _, dim := range call.In[0].Dims {
			if elements = append(elements, int64(dim)); dim == meta.Unknown {
				elements[len(elements)-1] = hole
			}
		}
	} else if moved := movers[n.Op]; moved > 0 || n.Op == "cast" && call.In[0].DType == attr.Int64 {
		for i, id := range n.In[:min(max(moved, 1), len(n.In))] {
			in := &call.In[i]
			if _, known := s.known[id]; !known && in.DType == attr.Int64 && uint(in.Len()) <= attr.MaxRank {
				*in = b.resolver.NewOperand(&in.Tensor, "", resolve.Buffer{Known: true, Data: attr.Bytes(s.withHoles(id, in.Len()))})
			}
		}
		if result, _, err := b.resolver.Infer(ctx, call); err == nil {
			elements = attr.Elements[int64](b.resolver.Buffers[result[0].Buffer].Data)
		}
	}
	switch {
	case len(elements) != m.Len():
	case slices.Contains(elements, hole):
		s.partial[out.id] = elements
	default:
		s.known[out.id] = attr.Bytes(elements)
		s.body.Values[out.id].Known = s.known[out.id]
	}
}

func (s *scope) withHoles(id graph.ValueID, length int) []int64 {
	if elements, ok := s.partial[id]; ok {
		return elements
	}
	return slices.Repeat([]int64{hole}, length)
}

// fillDims gives the output of a reshape, or its like, the dims that its shape is known to have.
func (s *scope) fillDims(n *graph.Node, out *meta.Tensor) {
	at := slices.Index(n.ReadAs, "shape")
	if at < 0 || n.Custom {
		return
	}
	// Smaller numbers have other meanings: 0 and -1 to reshape, and 1 to expand.
	least := map[string]int64{"reshape": 1, "expand": 2, "full": 0}
	if shape := s.partial[n.Reads[at]]; len(shape) == out.Rank() {
		for i, dim := range shape {
			if floor, ok := least[n.Op]; ok && dim >= floor && out.Dims[i] == meta.Unknown {
				out.Dims[i] = int(dim)
			}
		}
	}
}
