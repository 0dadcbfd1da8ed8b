package plan

import (
	"slices"
	"sync"

	"github.com/opkit/opkit/internal/exec/graph"
	"github.com/opkit/opkit/internal/exec/resolve"
	"github.com/opkit/opkit/meta"
)

// scope has the operands of one graph: the segment's own, or a body that is planned in line.
// Its memory is reused, since a service may need a new plan for most requests.
type scope struct {
	*graph.Graph
	top     bool
	places  []int32 // by value: its place in planned, plus one
	planned []plannedValue

	steps   []resolve.Step
	buffers []resolve.Buffer
}

type plannedValue struct {
	id      graph.ValueID
	operand resolve.Operand
}

var scopes = sync.Pool{New: func() any { return new(scope) }}

func openScope(g *graph.Graph, top bool) *scope {
	s := scopes.Get().(*scope)
	s.Graph, s.top, s.places = g, top, slices.Grow(s.places[:0], len(g.Values))[:len(g.Values)]
	return s
}

// close takes time for the values that were planned, and not for all of the graph's.
func (s *scope) close() {
	for i := range s.planned {
		s.places[s.planned[i].id] = 0
	}
	clear(s.planned)
	clear(s.steps)
	clear(s.buffers)
	s.Graph, s.planned, s.steps, s.buffers = nil, s.planned[:0], s.steps[:0], s.buffers[:0]
	scopes.Put(s)
}

func (s *scope) lookUp(id graph.ValueID) (_ resolve.Operand, planned bool) {
	if id == graph.Absent || s.places[id] == 0 {
		return resolve.Operand{}, id == graph.Absent
	}
	return s.planned[s.places[id]-1].operand, true
}

func (s *scope) set(id graph.ValueID, o resolve.Operand) {
	if id != graph.Absent {
		s.planned = append(s.planned, plannedValue{id, o})
		s.places[id] = int32(len(s.planned))
	}
}

func (s *scope) define(n *graph.Node, out []resolve.Operand) error {
	if len(out) != len(n.Out) {
		return n.Blame(meta.Invalidf("", "%s: it has %d outputs for these shapes, but had %d when the Program was built", n.Op, len(out), len(n.Out)))
	}
	for i, id := range n.Out {
		s.set(id, out[i])
	}
	return nil
}
