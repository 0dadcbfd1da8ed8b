package plan

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/opkit/opkit/internal/exec/graph"
	"github.com/opkit/opkit/internal/exec/resolve"
	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/memory/tensor"
	"github.com/opkit/opkit/meta"
)

// Segment is the plan for as many of a graph's nodes as can be planned at once. It ends
// at a loop, or before a node that needs the elements of a value that its steps compute.
type Segment struct {
	Plan
	Inputs  []Input         // the values from before it, as numbered by its buffers
	Defines []graph.ValueID // follows Results
	End     int             // the first node after it

	// Callee is set, and there are no steps, if its one node runs a graph that has several segments.
	Callee    *graph.Graph
	Arguments []graph.ValueID // follows Callee's inputs

	requests sync.Pool // of *[]engine.Step
	declines declines  // that it was planned with
}

// Input is a value that a segment takes.
type Input struct {
	Value graph.ValueID
	Read  bool // the plan depends on its elements
}

// Value is a tensor that exists when a segment is planned.
type Value struct {
	Meta   *meta.Tensor
	Tensor *tensor.Tensor // nil if it is only described
	// Known says that plans may depend on its elements, since those come from shapes, or have been read before.
	Known bool
	// Shared says that its memory is also that of an input, a constant or another value.
	Shared bool
	// Borrowed says that somebody else will release the tensor.
	Borrowed bool
}

// ValueOf returns the Value of a tensor.
func ValueOf(t *tensor.Tensor) Value { return Value{Meta: t.Meta(), Tensor: t} }

func (v *Value) prefer() string {
	if v.Tensor == nil {
		return ""
	}
	return v.Tensor.Prefer()
}

// NewSegment plans g from the node start on. Values, by id, has those that the nodes before it left.
// The segment is empty if the first node is a loop, or needs the elements of what is only described.
func NewSegment(ctx context.Context, g *graph.Graph, start int, values []Value, options resolve.Options) (*Segment, error) {
	return newSegmentWithout(ctx, g, start, values, options, nil)
}

func newSegmentWithout(ctx context.Context, g *graph.Graph, start int, values []Value, options resolve.Options, declines declines) (*Segment, error) {
	options.InProgram, options.InBatch = true, true
	s, err := newAcceptedSegment(ctx, g, start, values, options, declines)
	if err == nil && options.Pin == "" && !s.repaysCrossings() {
		options.InProgram = false // each step is then judged as a call of its own
		return newAcceptedSegment(ctx, g, start, values, options, declines)
	}
	return s, err
}

// newAcceptedSegment asks about a batch at a time, and only if a kernel declines, about each step.
func newAcceptedSegment(ctx context.Context, g *graph.Graph, start int, values []Value, options resolve.Options, declines declines) (*Segment, error) {
	options.Probe = false
	s, err := newSegment(ctx, g, start, values, options, declines)
	if err != nil || s.isAccepted(ctx) {
		return s, err
	}
	options.Probe = true
	return newSegment(ctx, g, start, values, options, declines)
}

func (s *Segment) isAccepted(ctx context.Context) bool {
	requests := s.TakeRequests()
	defer s.ReturnRequests(requests)
	for _, batch := range s.Batches {
		mayDecline := slices.ContainsFunc(s.Steps[batch.Start:batch.End], func(step resolve.Step) bool { return step.Route.Declines })
		if mayDecline && batch.Backend.Run(ctx, &engine.Request{Steps: (*requests)[batch.Start:batch.End], Work: batch.Work, Probe: true}) != nil {
			return false
		}
	}
	return true
}

func newSegment(ctx context.Context, g *graph.Graph, start int, values []Value, options resolve.Options, declines declines) (*Segment, error) {
	s := &Segment{End: start}
	s.Reset(options)
	s.declines = declines
	p := planner{Segment: s, values: values, shuffles: map[resolve.BufferID]shuffle{}}
	top := openScope(g, true)
	defer top.close()
	// Most steps and buffers turn out dead, or are never needed, so they are collected in memory that is reused.
	s.Steps, s.Buffers = top.steps[:0], append(top.buffers[:0], s.Buffers...)
	defer func() {
		top.steps, top.buffers = s.Steps, s.Buffers
		s.Steps, s.Buffers = slices.Clone(s.Steps), slices.Clone(s.Buffers)
	}()
	for ; s.End < len(g.Nodes); s.End++ {
		if err := p.addNodeOf(ctx, top, g.Nodes, s.End); errors.Is(err, errCut) {
			break
		} else if err != nil {
			return nil, err
		}
	}
	if s.End == start && p.callee != nil {
		s.Callee, s.Arguments, s.End = p.callee, p.arguments, start+1
		return s, s.Place(nil)
	}
	var results []resolve.Operand
	for i := start; i < s.End; i++ {
		for _, id := range g.Nodes[i].Out {
			if g.LastUse[id] >= s.End {
				s.Defines, results = append(s.Defines, id), append(results, p.operand(top, id))
			}
		}
	}
	return s, s.Place(results)
}

// TakeRequests returns the steps as backends take them, for one run to point at its memory.
func (s *Segment) TakeRequests() *[]engine.Step {
	if requests, ok := s.requests.Get().(*[]engine.Step); ok {
		return requests
	}
	requests := s.AppendRequests(make([]engine.Step, 0, len(s.Steps)))
	for i := range requests {
		c := &requests[i].Call
		tensors := slices.Concat(c.In, c.Out)
		if c.In, c.Out = tensors[:len(c.In):len(c.In)], tensors[len(c.In):]; s.Steps[i].Seeded {
			c.Attrs = slices.Clone(c.Attrs)
		}
	}
	return &requests
}

// ReturnRequests lets another run reuse what TakeRequests gave.
func (s *Segment) ReturnRequests(requests *[]engine.Step) { s.requests.Put(requests) }
