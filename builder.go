package opkit

import (
	"context"
	"fmt"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
)

// Builder writes a Program: the same ops as a Runtime's, on symbolic values. It
// keeps the first error for Build, so nothing needs checking on the way. It is
// not safe for concurrent use.
type Builder struct {
	rt    *Runtime
	graph graph
	err   error
}

// Value stands for a tensor in a Builder. The zero Value is an absent input.
type Value struct {
	builder *Builder
	id      valueID
}

// Meta describes the value, as far as that is known before a run.
func (v Value) Meta() meta.Tensor {
	if v.builder == nil || v.id == absent {
		return meta.Tensor{}
	}
	return v.builder.graph.values[v.id].Clone()
}

// NewBuilder starts a Program.
func (rt *Runtime) NewBuilder() *Builder {
	if _, err := rt.table(); err != nil {
		return &Builder{err: err}
	}
	return &Builder{rt: rt}
}

// Input declares a tensor that each run is given by name. A dim of
// meta.Unknown may differ from run to run.
func (b *Builder) Input(name string, dtype attr.DataType, dims ...int) Value {
	return b.InputMeta(name, meta.Tensor{DType: dtype, Dims: dims})
}

// InputMeta is Input for a tensor with a layout other than NCHW.
func (b *Builder) InputMeta(name string, m meta.Tensor) Value {
	if m.Layout == attr.AnyLayout {
		m.Layout = attr.NCHW
	}
	err := m.Check(meta.Config{})
	if m.UnknownRank {
		err = meta.Invalidf("", "its rank must be known")
	} else if slices.ContainsFunc(b.graph.inputs, func(in programInput) bool { return in.name == name }) {
		err = meta.Invalidf("", "it is declared twice")
	}
	if err != nil {
		return b.fail(fmt.Errorf("input %q: %w", name, err))
	}
	id := b.graph.addValue(m)
	b.graph.inputs = append(b.graph.inputs, programInput{name, id})
	return Value{b, id}
}

// Constant makes t, such as a weight, part of the Program, without copying it.
// From Build until the Program is closed, t cannot be written, and the Program
// keeps its memory even if it is released. A nil t gives the zero Value.
func (b *Builder) Constant(t *Tensor) Value {
	if t == nil {
		return Value{}
	}
	if t.rt != b.rt {
		return b.fail(meta.Invalidf("", "a constant belongs to another Runtime"))
	}
	own, err := t.view(0, &t.meta)
	if err != nil {
		return b.fail(fmt.Errorf("constant: %w", err))
	}
	id := b.graph.addValue(t.meta)
	b.graph.constants = append(b.graph.constants, constant{value: id, tensor: own})
	return Value{b, id}
}

// Call adds an op by name. The inputs follow the op's definition, and args are
// attributes. One that is given as a tensor is read now, not at each run. The
// context limits the wait for a plugin that defines the op.
func (b *Builder) Call(ctx context.Context, op string, inputs []Value, args ...Arg) []Value {
	outputs := b.add(ctx, op, inputs, args)
	if b.err != nil {
		return b.placeholders(op, args)
	}
	return outputs
}

// placeholders lets a caller index the outputs of an op that could not be added.
func (b *Builder) placeholders(name string, args []Arg) []Value {
	ops := b.rt.Ops()
	if ops == nil {
		ops = meta.Ops()
	}
	count := 1
	if i := slices.IndexFunc(ops, func(op *meta.Op) bool { return op.Name == name }); i >= 0 && len(ops[i].Outputs) > 0 {
		op := ops[i]
		if count = len(op.Outputs); op.Outputs[0].List {
			count = max(count, longestList(args)) // split has an output for each section
		}
	}
	return slices.Repeat([]Value{{b, absent}}, count)
}

func longestList(args []Arg) (longest int) {
	measure := func(value attr.Attribute) {
		converted, _ := value.To(attr.KindIntArray)
		list, _ := attr.As[attr.IntArray](converted) // empty, unless it is a list
		longest = max(longest, len(list.Values))
	}
	for _, arg := range args {
		if values, ok := arg.value.(attr.Map); ok {
			for _, value := range values {
				measure(value)
			}
		} else if value, err := attr.FromAny(arg.value); err == nil {
			measure(value)
		}
	}
	return longest
}

// call serves the typed functions. The host infers their ops itself, so nothing waits.
func (b *Builder) call(op string, inputs []Value, params, args []Arg) []Value {
	return b.Call(context.Background(), op, inputs, slices.Concat(params, args)...)
}

func (b *Builder) add(ctx context.Context, op string, inputs []Value, args []Arg) []Value {
	if b.err != nil {
		return nil
	}
	n := node{op: op}
	for _, v := range inputs {
		if v.builder == nil {
			v.id = absent
		} else if v.builder != b {
			b.fail(meta.Invalidf("", "%s: an input belongs to another Builder", op))
			return nil
		}
		n.in = append(n.in, v.id)
	}
	if err := b.graph.addNode(ctx, b.rt, &n, args); err != nil {
		b.fail(fmt.Errorf("op %d of the Program: %w", len(b.graph.nodes)+1, err))
		return nil
	}
	outputs := make([]Value, len(n.out))
	for i, id := range n.out {
		outputs[i] = Value{b, id}
	}
	return outputs
}

func (b *Builder) fail(err error) Value {
	if b.err == nil {
		b.err = err
	}
	return Value{b, absent}
}
