package build

import (
	"github.com/opkit/opkit/internal/exec/graph"
	"github.com/opkit/opkit/meta"
)

// scope is a graph or a body that is being written.
type scope struct {
	body     *graph.Body
	parent   *scope
	known    map[graph.ValueID][]byte        // the elements of small values that need no run
	partial  map[graph.ValueID][]int64       // those of lists of dims that have holes
	captured map[graph.ValueID]graph.ValueID // from the parent's values to its own
}

func (b *Builder) newScope() *scope {
	return &scope{
		body: new(graph.Body), parent: b.scope,
		known: map[graph.ValueID][]byte{}, partial: map[graph.ValueID][]int64{}, captured: map[graph.ValueID]graph.ValueID{},
	}
}

func (s *scope) add(m meta.Tensor) Value { return Value{scope: s, id: s.body.AddValue(m)} }

// addInput must not follow a capture, since those are the last inputs.
func (s *scope) addInput(m meta.Tensor) Value {
	v := s.add(m)
	s.body.Inputs = append(s.body.Inputs, v.id)
	return v
}

// reach returns the id that v has in s, capturing it from enclosing scopes if need be.
func (s *scope) reach(v Value) (graph.ValueID, error) {
	switch {
	case v.scope == nil:
		return graph.Absent, nil
	case s == nil:
		return graph.Absent, meta.Invalidf("", "an input belongs to another Builder, or to a body that has ended")
	case v.number != nil:
		return graph.Absent, meta.Invalidf("", "a Number has no dtype here; want a tensor, as from Full")
	case v.id == graph.Absent:
		return graph.Absent, meta.Invalidf("", "an input is the output of an op that could not be added")
	case v.scope == s:
		return v.id, nil
	}
	outer, err := s.parent.reach(v)
	if err != nil {
		return graph.Absent, err
	}
	inner, captured := s.captured[outer]
	if !captured {
		inner = s.addInput(s.parent.body.Values[outer].Meta).id
		s.captured[outer], s.body.Captures = inner, append(s.body.Captures, outer)
		if data, known := s.parent.known[outer]; known {
			s.known[inner] = data
		}
	}
	return inner, nil
}

func (s *scope) reachAll(values []Value) (ids []graph.ValueID, err error) {
	ids = make([]graph.ValueID, len(values))
	for i, v := range values {
		if ids[i], err = s.reach(v); err != nil {
			return nil, err
		}
	}
	return ids, nil
}

// addNode appends n, with new outputs of the given descriptions.
func (s *scope) addNode(n graph.Node, outputs []meta.Tensor) []Value {
	values := make([]Value, len(outputs))
	n.Out = make([]graph.ValueID, len(outputs))
	for i, m := range outputs {
		values[i] = s.add(m)
		n.Out[i] = values[i].id
	}
	s.body.Nodes = append(s.body.Nodes, n)
	return values
}
