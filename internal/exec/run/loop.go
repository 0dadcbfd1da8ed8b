package run

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/exec/graph"
	"github.com/opkit/opkit/internal/exec/plan"
	"github.com/opkit/opkit/internal/memory/tensor"
	"github.com/opkit/opkit/meta"
)

// looping is the state of a Loop node between turns.
type looping struct {
	*graph.Node
	body     *graph.Body
	trips    int
	again    bool
	carried  []plan.Value
	scanned  []plan.Value
	captured []plan.Value
	stacks   []stack
}

func (r *Run) loop(ctx context.Context, g *graph.Graph, values []plan.Value, n *graph.Node) error {
	l := looping{Node: n, body: n.Bodies[0]}
	in, err := r.gather(ctx, g, values, slices.Concat(n.In, l.body.Captures))
	if err != nil {
		return err
	}
	scanned := len(n.In) - n.Scanned
	l.carried, l.scanned, l.captured = in[2:scanned], in[scanned:len(n.In)], in[len(n.In):]
	l.stacks = make([]stack, len(n.Out)-len(l.carried))
	defer l.release()
	if err := l.start(in[0], in[1]); err != nil {
		return n.Blame(err)
	}
	for turn := 0; turn < l.trips && l.again; turn++ {
		if err := r.turn(ctx, &l, turn); err != nil {
			return err
		}
	}
	for i, id := range n.Out {
		if at := i - len(l.carried); at >= 0 {
			values[id], err = l.stacks[at].finish(ctx, r.host.Heap, &g.Values[id].Meta)
		} else if values[id], err = own(l.carried[i]); err == nil {
			l.carried[i] = plan.Value{}
		}
		if err != nil {
			return n.Blame(err)
		}
	}
	return nil
}

func (l *looping) start(trips, condition plan.Value) (err error) {
	l.trips, l.again = math.MaxInt, true
	if trips.Meta != nil {
		count, err := only[int64](trips, "the trip count")
		if err != nil {
			return err
		}
		l.trips = int(count)
	}
	for i, v := range l.scanned {
		if v.Meta.Rank() == 0 || i > 0 && v.Meta.Dims[0] != l.trips {
			return meta.Invalidf("", "Scan: got %v beside %v; want tensors with the same first dim", *v.Meta, *l.scanned[0].Meta)
		}
		l.trips = v.Meta.Dims[0]
	}
	if condition.Meta != nil {
		l.again, err = only[bool](condition, "the condition")
	}
	return err
}

func only[T attr.Element](v plan.Value, what string) (element T, _ error) {
	if want := attr.DataTypeOf[T](); v.Meta.DType != want || v.Meta.Len() != 1 {
		return element, meta.Invalidf("", "Loop: %s is %v; want one %v", what, *v.Meta, want)
	}
	return attr.Elements[T](v.Tensor.Data())[0], nil
}

func (r *Run) turn(ctx context.Context, l *looping, turn int) error {
	if err := ctx.Err(); err != nil {
		return l.Blame(err)
	}
	arguments, err := l.arguments(ctx, r.host.Heap, turn)
	defer dropAll(arguments)
	if err != nil {
		return l.Blame(err)
	}
	lent := make([]plan.Value, len(arguments))
	for i, v := range arguments {
		lent[i] = lend(v)
	}
	out, err := r.invoke(ctx, &l.body.Graph, lent)
	if err != nil {
		return err
	}
	defer dropAll(out)
	if l.again, err = only[bool](out[0], "the body's condition"); err != nil {
		return l.Blame(err)
	}
	for i := range l.carried {
		l.carried[i], out[1+i] = out[1+i], l.carried[i]
	}
	for i := range l.stacks {
		if err := l.stacks[i].push(ctx, r.host.Heap, out[1+len(l.carried)+i].Tensor); err != nil {
			return l.Blame(err)
		}
	}
	return nil
}

// arguments returns what the body takes in one turn.
func (l *looping) arguments(ctx context.Context, heap *tensor.Heap, turn int) (all []plan.Value, _ error) {
	number, err := heap.Copy(ctx, &meta.Tensor{DType: attr.Int64, Layout: attr.NCHW}, "", attr.Bytes([]int64{int64(turn)}))
	if err != nil {
		return nil, err
	}
	all = append(all, plan.ValueOf(number))
	for i, v := range l.carried {
		if want := &l.body.Values[l.body.Inputs[1+i]].Meta; !graph.Fits(v.Meta, want) {
			return all, meta.Invalidf("", "Loop: carried value %d has become %v; want %v", i, *v.Meta, *want)
		}
		v.Known = false // or a counter would have each turn planned anew
		all = append(all, lend(v))
	}
	for _, v := range l.scanned {
		m := meta.Tensor{DType: v.Meta.DType, Layout: v.Meta.Layout, Dims: v.Meta.Dims[1:]}
		row, err := v.Tensor.View(turn*tensor.Size(&m), &m)
		if err != nil {
			return all, err
		}
		all = append(all, plan.ValueOf(row))
	}
	return append(all, l.captured...), nil
}

func (l *looping) release() {
	dropAll(l.carried)
	for i := range l.stacks {
		l.stacks[i].rows.Release()
	}
}

// stack collects one value from each turn, in a tensor that doubles as it fills.
type stack struct {
	rows  *tensor.Tensor
	count int
}

func (s *stack) push(ctx context.Context, heap *tensor.Heap, row *tensor.Tensor) error {
	m := row.Meta()
	if s.rows != nil && (m.DType != s.rows.Meta().DType || !slices.Equal(m.Dims, s.rows.Meta().Dims[1:])) {
		return meta.Invalidf("", "Loop: turn %d gives %v to stack, unlike the turns before it", s.count, *m)
	}
	if s.rows == nil || s.count == s.rows.Meta().Dims[0] {
		if err := s.resize(ctx, heap, m, max(2*s.count, 1), row.Prefer()); err != nil {
			return err
		}
	}
	copy(s.rows.Data()[s.count*len(row.Data()):], row.Data())
	s.count++
	return nil
}

func (s *stack) resize(ctx context.Context, heap *tensor.Heap, row *meta.Tensor, rows int, prefer string) error {
	m := meta.Tensor{DType: row.DType, Layout: row.Layout, Dims: append([]int{rows}, row.Dims...)}
	if err := m.Check(meta.Config{Runtime: true}); err != nil {
		return err
	}
	resized, err := heap.New(ctx, &m, prefer)
	if err != nil {
		return err
	}
	if s.rows != nil {
		copy(resized.Data(), s.rows.Data())
	}
	s.rows.Release()
	s.rows = resized
	return nil
}

// finish returns the stacked rows. If there are none, what was expected gives the shape.
func (s *stack) finish(ctx context.Context, heap *tensor.Heap, expected *meta.Tensor) (plan.Value, error) {
	row, prefer := meta.Tensor{DType: cmp.Or(expected.DType, attr.Float32), Layout: attr.NCHW}, ""
	if s.rows != nil {
		row, prefer = *s.rows.Meta(), s.rows.Prefer()
		row.Dims = row.Dims[1:]
	} else if expected.Rank() > 0 {
		for _, dim := range expected.Dims[1:] {
			row.Dims = append(row.Dims, max(dim, 0))
		}
	}
	if err := s.resize(ctx, heap, &row, s.count, prefer); err != nil {
		return plan.Value{}, err
	}
	rows := s.rows
	s.rows = nil
	return plan.ValueOf(rows), nil
}
