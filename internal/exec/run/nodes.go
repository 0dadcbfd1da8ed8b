package run

import (
	"context"
	"fmt"

	"github.com/opkit/opkit/internal/exec/graph"
	"github.com/opkit/opkit/internal/exec/plan"
	"github.com/opkit/opkit/internal/exec/resolve"
	"github.com/opkit/opkit/internal/memory/tensor"
)

// mostKnownBytes bounds the values whose elements go into the keys of later segments' plans.
const mostKnownBytes = 512

// pushValues returns a place for each of g's values, all empty.
func (r *Run) pushValues(g *graph.Graph) []plan.Value {
	used, n := len(r.values), len(g.Values)
	if used+n > cap(r.values) { // the graphs that are running keep the old stack
		r.values = make([]plan.Value, used, 2*used+n)
	}
	r.values = r.values[:used+n]
	return r.values[used:]
}

// popValues releases those that are left.
func (r *Run) popValues(values []plan.Value) {
	for i := range values {
		if values[i].Meta != nil {
			drop(&values[i])
		}
	}
	r.values = r.values[:len(r.values)-len(values)]
}

func drop(v *plan.Value) {
	if !v.Borrowed {
		v.Tensor.Release()
	}
	*v = plan.Value{}
}

// value returns one of g's values, making a tensor of it first if it is a constant.
func (r *Run) value(ctx context.Context, g *graph.Graph, values []plan.Value, id graph.ValueID) (*plan.Value, error) {
	v, c := &values[id], g.Values[id].Constant
	if v.Meta != nil {
		return v, nil
	}
	t, err := c.Tensor, error(nil)
	if t == nil {
		if t, err = r.host.Heap.Copy(ctx, &g.Values[id].Meta, "", c.Literal); err != nil {
			return nil, err
		}
	}
	*v = plan.Value{Meta: t.Meta(), Tensor: t, Known: len(t.Data()) <= mostKnownBytes, Shared: true, Borrowed: t == c.Tensor}
	return v, nil
}

// runNodes runs g on the inputs among values, and leaves its outputs there.
func (r *Run) runNodes(ctx context.Context, g *graph.Graph, values []plan.Value) (err error) {
	for start, end := 0, 0; start < len(g.Nodes); start = end {
		var s *plan.Segment
		if g.Nodes[start].Kind == graph.Loop {
			end, err = start+1, r.loop(ctx, g, values, &g.Nodes[start])
		} else if s, err = r.runSegment(ctx, g, start, values); err == nil {
			if end = s.End; s.Callee != nil {
				err = r.runCallee(ctx, g, values, &g.Nodes[start], s)
			}
		}
		if err != nil {
			return err
		}
		if end < len(g.Nodes) {
			dropFinished(g, values, start, end)
		}
	}
	return nil
}

// dropFinished releases the values whose last use was among the nodes from start up to end.
func dropFinished(g *graph.Graph, values []plan.Value, start, end int) {
	for i := start; i < end; i++ {
		for id := range g.Nodes[i].Uses {
			if values[id].Meta != nil && g.LastUse[id] < end {
				drop(&values[id])
			}
		}
	}
}

// runSegment plans and runs the segment at start. If a backend is lost, it starts
// again from the segment's inputs, which it never overwrites.
func (r *Run) runSegment(ctx context.Context, g *graph.Graph, start int, values []plan.Value) (s *plan.Segment, err error) {
	held := r.holds.Len()
	err = r.persist(ctx, func() (err error) {
		if err := ctx.Err(); err != nil {
			return err
		}
		if s, err = r.segment(ctx, r.program, g, start, values); err != nil {
			return err
		}
		defer s.Release()
		if err = r.yield(&s.Plan); err == nil {
			err = r.attemptSegment(ctx, g, s, values)
		}
		if r.holds.Truncate(held); err != nil {
			for _, id := range s.Defines {
				drop(&values[id])
			}
		}
		return err
	})
	return s, err
}

func (r *Run) attemptSegment(ctx context.Context, g *graph.Graph, s *plan.Segment, values []plan.Value) error {
	r.in = r.in[:0]
	for _, in := range s.Inputs {
		r.in = append(r.in, values[in.Value].Tensor)
	}
	for i, id := range s.Defines {
		var err error
		if values[id], err = r.makeResult(ctx, g, s, i, r.in); err != nil {
			return err
		}
		r.in = append(r.in, values[id].Tensor)
	}
	requests := s.TakeRequests()
	defer s.ReturnRequests(requests)
	if err := r.execute(ctx, &s.Plan, *requests, r.in[:len(s.Inputs)], r.in[len(s.Inputs):]); err != nil {
		return err
	}
	for i, id := range s.Defines {
		values[id].Tensor.Relabel(&s.Results[i].Tensor, s.Results[i].Prefer)
	}
	for _, in := range s.Inputs {
		if v := &values[in.Value]; in.Read && len(v.Tensor.Data()) <= mostKnownBytes {
			v.Known = true // so that arithmetic on it needs no further cut
		}
	}
	return nil
}

// makeResult returns the i-th result of a segment. Tensors has its inputs, and then the results before this one.
func (r *Run) makeResult(ctx context.Context, g *graph.Graph, s *plan.Segment, i int, tensors []*tensor.Tensor) (v plan.Value, err error) {
	want := &s.Results[i]
	b := &s.Buffers[want.Buffer]
	output, isOutput := r.program.outputs[s.Defines[i]]
	switch {
	case s.Writes(i) && isOutput && g == r.program.graph && len(r.Into) > 0:
		if v.Tensor, err = r.target(output, &want.Tensor); err != nil {
			return plan.Value{}, err
		}
		v.Borrowed = true
	case s.Writes(i):
		v.Tensor, err = r.host.Heap.New(ctx, &want.Tensor, want.Prefer)
	case b.Home == resolve.InWorkspace:
		v.Tensor, err = r.host.Heap.Copy(ctx, &want.Tensor, want.Prefer, b.Data)
	default:
		v.Tensor, err = tensorOf(b, tensors, tensors[len(s.Inputs):]).View(0, &want.Tensor)
		v.Shared = true
	}
	if err != nil {
		return plan.Value{}, fmt.Errorf("making the output %v: %w", want.Tensor, err)
	}
	v.Meta, v.Known = v.Tensor.Meta(), b.Known && b.Size <= mostKnownBytes
	return v, nil
}

// runCallee runs the body that a node has chosen or written.
func (r *Run) runCallee(ctx context.Context, g *graph.Graph, values []plan.Value, n *graph.Node, s *plan.Segment) error {
	arguments, err := r.gather(ctx, g, values, s.Arguments)
	if err != nil {
		return err
	}
	out, err := r.invoke(ctx, s.Callee, arguments)
	for i := range out {
		values[n.Out[i]] = out[i]
	}
	return err
}

// gather lends some of g's values. An absent one is zero.
func (r *Run) gather(ctx context.Context, g *graph.Graph, values []plan.Value, ids []graph.ValueID) ([]plan.Value, error) {
	lent := make([]plan.Value, len(ids))
	for i, id := range ids {
		if id != graph.Absent {
			v, err := r.value(ctx, g, values, id)
			if err != nil {
				return nil, err
			}
			lent[i] = lend(*v)
		}
	}
	return lent, nil
}

func lend(v plan.Value) plan.Value {
	v.Shared, v.Borrowed = true, true
	return v
}

// invoke runs a body on lent values, and returns outputs that the caller owns.
func (r *Run) invoke(ctx context.Context, body *graph.Graph, arguments []plan.Value) ([]plan.Value, error) {
	values := r.pushValues(body)
	defer r.popValues(values)
	for i, id := range body.Inputs {
		if id != graph.Absent {
			values[id] = arguments[i]
		}
	}
	if err := r.runNodes(ctx, body, values); err != nil {
		return nil, err
	}
	out := make([]plan.Value, len(body.Outputs))
	for i, id := range body.Outputs {
		v, err := r.value(ctx, body, values, id)
		if err == nil {
			out[i], err = own(*v)
		}
		if err != nil {
			dropAll(out)
			return nil, err
		}
		*v = lend(*v)
	}
	return out, nil
}

// own returns v itself unless it is borrowed, and otherwise a view of it.
func own(v plan.Value) (plan.Value, error) {
	if !v.Borrowed {
		return v, nil
	}
	view, err := v.Tensor.View(0, v.Meta)
	if err != nil {
		return plan.Value{}, err
	}
	return plan.Value{Meta: view.Meta(), Tensor: view, Known: v.Known, Shared: true}, nil
}

func dropAll(values []plan.Value) {
	for i := range values {
		drop(&values[i])
	}
}
