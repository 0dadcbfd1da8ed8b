package build

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/exec/graph"
	"github.com/opkit/opkit/internal/exec/pass"
	"github.com/opkit/opkit/meta"
)

// writeBody has write fill a new scope. It returns the body, and the descriptions of its outputs.
func (b *Builder) writeBody(write func(*scope) []Value) (*graph.Body, []meta.Tensor) {
	s, label := b.newScope(), b.label
	defer func() { b.scope, b.label = s.parent, label }()
	b.scope = s
	outputs := write(s)
	return s.body, b.setOutputs(s, outputs)
}

func (b *Builder) setOutputs(s *scope, outputs []Value) (metas []meta.Tensor) {
	var err error
	if s.body.Outputs, err = s.reachAll(outputs); err == nil && slices.Contains(s.body.Outputs, graph.Absent) {
		err = meta.Invalidf("", "a body returns the zero Value")
	}
	if err != nil {
		b.Fail(b.blame(err))
	}
	for _, v := range outputs {
		metas = append(metas, v.Meta())
	}
	return metas
}

func (b *Builder) blame(err error) error { return (&graph.Node{Label: b.label}).Blame(err) }

// addControl appends a node that is no op, unless something has failed.
func (b *Builder) addControl(n graph.Node, in, reads []Value, outputs []meta.Tensor, err error) []Value {
	if err == nil {
		n.In, err = b.scope.reachAll(in)
	}
	if err == nil {
		n.Reads, err = b.scope.reachAll(reads)
	}
	if err != nil || b.err != nil {
		return b.failAll(len(outputs), b.blame(err))
	}
	n.Label = b.label
	return b.scope.addNode(n, outputs)
}

// checkSingle refuses a value that cannot be one element of the dtype. An absent one passes.
func checkSingle(v Value, dtype attr.DataType, what string) error {
	m := v.Meta()
	if v.scope != nil && (m.DType != dtype && m.DType != attr.Undefined || m.Len() != 1 && m.Len() != meta.Unknown) {
		return meta.Invalidf("", "%s is %v; want one %v", what, m, dtype)
	}
	return nil
}

// If adds a choice between two bodies.
func (b *Builder) If(condition Value, branches [2]func() []Value) []Value {
	err := checkSingle(condition, attr.Bool, "If: the condition")
	if condition.scope == nil {
		err = meta.Invalidf("", "If: the condition is the zero Value")
	}
	if literal, known := condition.Known(); known && err == nil {
		if literal.Data[0] != 0 {
			return branches[0]()
		}
		return branches[1]()
	}
	n := graph.Node{Kind: graph.If, Bodies: make([]*graph.Body, len(branches))}
	var outputs [2][]meta.Tensor
	for i, write := range branches {
		sound := b.err == nil
		n.Bodies[i], outputs[i] = b.writeBody(func(*scope) []Value { return write() })
		// Exporters guard an op with the very condition under which it fits its inputs.
		if sound && errors.Is(b.err, attr.ErrInvalid) && !errors.Is(b.err, errors.ErrUnsupported) && n.Bodies[0].Err == nil {
			n.Bodies[i], b.err = &graph.Body{Err: b.err}, nil
		}
	}
	merged := outputs[0]
	switch {
	case n.Bodies[0].Err != nil:
		merged = outputs[1]
	case n.Bodies[1].Err == nil && err == nil:
		merged, err = either(outputs[0], outputs[1])
	}
	return b.addControl(n, nil, []Value{condition}, merged, err)
}

// either describes what is one of two lists of tensors.
func either(first, second []meta.Tensor) ([]meta.Tensor, error) {
	if len(first) != len(second) {
		return first, meta.Invalidf("", "If: one branch has %d outputs, and the other %d", len(first), len(second))
	}
	for i := range first {
		m, other := &first[i], &second[i]
		if m.DType != other.DType && m.DType != attr.Undefined && other.DType != attr.Undefined {
			return first, meta.Invalidf("", "If: output %d is %v in one branch, and %v in the other", i, m.DType, other.DType)
		}
		if m.DType, m.LoD = cmp.Or(m.DType, other.DType), nil; m.UnknownRank || other.UnknownRank || m.Rank() != other.Rank() {
			m.Dims, m.UnknownRank = nil, true
		}
		for axis := range m.Dims {
			if m.Dims[axis] != other.Dims[axis] {
				m.Dims[axis] = meta.Unknown
			}
		}
	}
	return first, nil
}

// LoopBody writes one turn. Again may be absent.
type LoopBody func(turn Value, carried, rows []Value) (again Value, next, stacked []Value)

// Loop adds a body that runs while the condition holds, at most trips times, or once for each row of the scanned values.
func (b *Builder) Loop(trips, condition Value, carried, scanned []Value, write LoopBody) (final, stacked []Value) {
	err := cmp.Or(checkSingle(trips, attr.Int64, "Loop: the trip count"), checkSingle(condition, attr.Bool, "Loop: the condition"))
	var outputs []meta.Tensor
	for _, v := range carried {
		m := v.Meta()
		m.Dims, m.LoD = slices.Repeat([]int{meta.Unknown}, m.Rank()), nil
		outputs = append(outputs, m)
	}
	if slices.Contains(carried, Value{}) || slices.Contains(scanned, Value{}) {
		err = meta.Invalidf("", "Loop: a value to carry or scan is the zero Value")
	}
	turns := meta.Unknown
	body, given := b.writeBody(func(s *scope) []Value {
		turn := s.addInput(meta.Tensor{DType: attr.Int64, Layout: attr.NCHW})
		var own, rows []Value
		for _, m := range outputs {
			own = append(own, s.addInput(m))
		}
		for _, v := range scanned {
			m := v.Meta()
			if m.Rank() > 0 {
				turns, m.Dims, m.LoD = m.Dims[0], m.Dims[1:], nil
			} else if !m.UnknownRank {
				err = meta.Invalidf("", "Scan: %v has no rows", m)
			}
			rows = append(rows, s.addInput(m))
		}
		again, next, stacked := write(turn, own, rows)
		if again.scope == nil {
			again = b.Literal(attr.Literal{Type: attr.Bool, Data: []byte{1}})
		}
		if err = cmp.Or(err, checkSingle(again, attr.Bool, "Loop: the body's condition")); len(next) != len(carried) {
			err = meta.Invalidf("", "Loop: it carries %d values, but its body returns %d", len(carried), len(next))
			next = own
		}
		return slices.Concat([]Value{again}, next, stacked)
	})
	for i, m := range given[1:] {
		if i < len(carried) {
			err = cmp.Or(err, checkCarried(i, &outputs[i], &m))
			continue
		}
		if !m.UnknownRank {
			m.Dims, m.LoD = slices.Insert(m.Dims, 0, turns), nil
		}
		outputs = append(outputs, m)
	}
	n := graph.Node{Kind: graph.Loop, Bodies: []*graph.Body{body}, Scanned: len(scanned)}
	values := b.addControl(n, slices.Concat([]Value{trips, condition}, carried, scanned), nil, outputs, err)
	return values[:len(carried):len(carried)], values[len(carried):]
}

func checkCarried(i int, before, after *meta.Tensor) error {
	if before.DType != after.DType && before.DType != attr.Undefined && after.DType != attr.Undefined ||
		before.Rank() != after.Rank() && !before.UnknownRank && !after.UnknownRank {
		return meta.Invalidf("", "Loop: carried value %d goes in as %v, but comes out as %v", i, *before, *after)
	}
	return nil
}

// Defer adds ops that write makes while the Program is planned.
func (b *Builder) Defer(in, reads []Value, outputs []meta.Tensor, write func(b *Builder, in, reads []Value) []Value) []Value {
	expected := make([]meta.Tensor, len(outputs))
	for i, m := range outputs {
		expected[i] = labelled(m.Clone())
	}
	host, label := b.host, b.label
	n := graph.Node{Kind: graph.Deferred, Write: func(in []meta.Tensor, reads []attr.Literal) (*graph.Graph, error) {
		later := New(host, nil)
		later.deferred, later.label = true, label
		return later.writeDeferred(in, reads, expected, write)
	}}
	return b.addControl(n, in, reads, expected, nil)
}

func (b *Builder) writeDeferred(in []meta.Tensor, reads []attr.Literal, expected []meta.Tensor, write func(*Builder, []Value, []Value) []Value) (*graph.Graph, error) {
	g, label := &b.top.body.Graph, b.label
	inputs, literals := make([]Value, len(in)), make([]Value, len(reads))
	for i, m := range in {
		if m.DType == attr.Undefined {
			g.Inputs = append(g.Inputs, graph.Absent)
		} else {
			inputs[i] = b.top.addInput(m)
		}
	}
	for i, l := range reads {
		if l.Type != attr.Undefined {
			literals[i] = b.Literal(l)
		}
	}
	outputs := write(b, inputs, literals)
	b.label = label
	if got := b.setOutputs(b.top, outputs); len(got) != len(expected) {
		b.Fail(b.blame(meta.Invalidf("", "Defer: it was to give %d outputs, but gives %d", len(expected), len(got))))
	} else {
		for i := range got {
			if contradicts(&got[i], &expected[i]) {
				b.Fail(b.blame(meta.Invalidf("", "Defer: output %d was to be %v, but is %v", i, expected[i], got[i])))
			}
		}
	}
	if b.err != nil {
		return nil, b.err
	}
	pass.Apply(context.Background(), g, &pass.Env{Skip: b.host.SkippedPasses})
	return g, nil
}

// contradicts reports whether no tensor fits both descriptions.
func contradicts(a, b *meta.Tensor) bool {
	if checkCarried(0, a, b) != nil {
		return true
	}
	return !a.UnknownRank && !b.UnknownRank && !slices.EqualFunc(a.Dims, b.Dims, func(x, y int) bool { return x == y || min(x, y) == meta.Unknown })
}
