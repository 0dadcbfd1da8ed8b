// Package build writes graphs, checking each op as it is added. The host API's Builder explains the methods.
package build

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/exec/graph"
	"github.com/opkit/opkit/internal/exec/resolve"
	"github.com/opkit/opkit/internal/exec/run"
	"github.com/opkit/opkit/internal/format/printable"
	"github.com/opkit/opkit/internal/memory/tensor"
	"github.com/opkit/opkit/meta"
)

// Builder writes one graph, and keeps the first error.
type Builder struct {
	host     *run.Host
	err      error
	label    string
	deferred bool // it writes the graph of a Deferred node, while a Program is planned

	top, scope *scope // the latter is the one that is being written
	inputs     []Port
	names      map[string]bool
	constants  []*tensor.Tensor // all that it has made
	ops        int              // how many have been added
	resolver   resolve.Resolver
}

// Port describes an input or an output.
type Port struct {
	Name     string
	Meta     meta.Tensor
	DimNames []string
}

// Value is a value of the graph or body in which it was made. The zero Value is absent.
type Value struct {
	scope  *scope
	id     graph.ValueID // Absent if it could not be made
	port   *Port         // if it has been named as an output
	number *any          // if it is a plain number, which has no id until an op gives it a dtype
}

// Meta describes v, as far as that is known.
func (v Value) Meta() meta.Tensor {
	if v.scope == nil || v.id == graph.Absent {
		return meta.Tensor{}
	}
	return v.scope.body.Values[v.id].Meta.Clone()
}

// Known returns a copy of v's elements, if they are known.
func (v Value) Known() (attr.Literal, bool) {
	if v.scope == nil {
		return attr.Literal{}, false
	}
	data, known := v.scope.known[v.id]
	if !known {
		return attr.Literal{}, false
	}
	m := v.Meta()
	return attr.Literal{Type: m.DType, Dims: m.Dims, Data: slices.Clone(data)}, true
}

// New returns a Builder that has failed with err, unless that is nil.
func New(host *run.Host, err error) *Builder {
	return new(Builder).start(host, err)
}

func (b *Builder) start(host *run.Host, err error) *Builder {
	b.host, b.err, b.names = host, err, map[string]bool{}
	b.top = b.newScope()
	b.scope = b.top
	return b
}

// Started returns b. A zero Builder first becomes one that has failed.
func (b *Builder) Started() *Builder {
	if b.host == nil && b.err == nil {
		b.start(nil, meta.Invalidf("", "the Builder is zero; want one from NewBuilder"))
	}
	return b
}

// Fail keeps err, if it is the first, and returns a Value that stands for nothing.
func (b *Builder) Fail(err error) Value {
	if b.err == nil {
		b.err = err
	}
	return Value{scope: b.scope, id: graph.Absent}
}

func (b *Builder) failAll(count int, err error) []Value {
	return slices.Repeat([]Value{b.Fail(err)}, count)
}

// Try returns, and forgets, the first error that write meets. An earlier one is returned, and stays.
func (b *Builder) Try(write func()) error {
	if b.err != nil {
		return b.err
	}
	write()
	err := b.err
	b.err = nil
	return err
}

// Label names the nodes that are added from now on.
func (b *Builder) Label(label string) { b.label = printable.Line(label, 1<<10) }

// Input declares an input of the Program.
func (b *Builder) Input(p Port) Value {
	p.Meta, p.DimNames = labelled(p.Meta.Clone()), slices.Clone(p.DimNames)
	err := p.Meta.Check(meta.Config{})
	switch {
	case b.deferred || b.scope != b.top:
		err = meta.Invalidf("", "a body has no inputs of its own")
	case b.names[p.Name]:
		err = meta.Invalidf("", "it is declared twice")
	case len(p.DimNames) > 0 && len(p.DimNames) != p.Meta.Rank():
		err = meta.Invalidf("", "got %d names for %d dims", len(p.DimNames), p.Meta.Rank())
	}
	if err != nil {
		return b.Fail(fmt.Errorf("input %q: %w", p.Name, err))
	}
	b.names[p.Name], b.inputs = true, append(b.inputs, p)
	return b.scope.addInput(p.Meta)
}

func labelled(m meta.Tensor) meta.Tensor {
	if m.Layout == attr.AnyLayout {
		m.Layout = attr.NCHW
	}
	if m.UnknownRank {
		m.Dims = nil
	}
	return m
}

// Output returns v with a description for Finish to list.
func (b *Builder) Output(p Port, v Value) Value {
	v.port = &Port{p.Name, labelled(p.Meta.Clone()), slices.Clone(p.DimNames)}
	return v
}

// Constant makes t part of the Program.
func (b *Builder) Constant(t *tensor.Tensor) Value {
	switch {
	case t == nil:
		return Value{}
	case b.err != nil:
		return b.Fail(nil)
	case b.deferred:
		return b.Fail(meta.Invalidf("", "what Defer writes cannot own a tensor; pass the constant as an input, or use Literal"))
	}
	err := t.AliveIn(b.host.Heap)
	if err == nil {
		t, err = t.View(0, t.Meta())
	}
	if err != nil {
		return b.Fail(fmt.Errorf("constant: %w", err))
	}
	return b.adopt(t)
}

func (b *Builder) adopt(t *tensor.Tensor) Value {
	b.constants = append(b.constants, t)
	v := b.scope.add(*t.Meta())
	b.scope.body.Values[v.id].Constant = &graph.Constant{Tensor: t}
	if t.Meta().Len() <= resolve.MaxFolded {
		_ = t.Read(func(data []byte) { b.scope.known[v.id] = slices.Clone(data) }) // Finish reports one that cannot be read
	}
	return v
}

// Literal makes a copy of l part of the Program.
func (b *Builder) Literal(l attr.Literal) Value {
	return b.literal(meta.Tensor{DType: l.Type, Dims: l.Dims, Layout: attr.NCHW}, l.Data)
}

func (b *Builder) literal(m meta.Tensor, data []byte) Value {
	err := m.Check(meta.Config{Runtime: true})
	if err == nil && tensor.Size(&m) != len(data) {
		err = meta.Invalidf("", "%v has %d bytes, but the data has %d", m, tensor.Size(&m), len(data))
	}
	switch {
	case b.err != nil:
		return b.Fail(nil)
	case err == nil && b.deferred:
		v, data := b.scope.add(m), slices.Clone(data)
		b.scope.body.Values[v.id].Constant, b.scope.known[v.id] = &graph.Constant{Literal: data}, data
		return v
	case err == nil:
		var t *tensor.Tensor
		if t, err = b.host.Heap.Copy(context.Background(), &m, "", data); err == nil {
			return b.adopt(t)
		}
	}
	return b.Fail(fmt.Errorf("literal: %w", err))
}

// Built is what Finish gives.
type Built struct {
	Program         *run.Program
	Inputs, Outputs []Port
}

// Finish returns the Program that computes outputs. The Builder cannot be used again.
func (b *Builder) Finish(ctx context.Context, outputs []Value) (built Built, err error) {
	if err = b.checkFinished(ctx, outputs); err == nil {
		names := make([]string, len(b.inputs))
		for i, in := range b.inputs {
			names[i] = in.Name
		}
		for _, v := range outputs {
			built.Outputs = append(built.Outputs, v.describeOutput())
		}
		// The passes rewrite a copy, so that Values go on describing what was written.
		g := b.top.body.Graph
		g.Values = slices.Clone(g.Values)
		built.Inputs = b.inputs
		built.Program, err = b.host.NewProgram(ctx, &g, names)
	}
	kept := map[*tensor.Tensor]bool{}
	for _, c := range built.Program.Constants() {
		kept[c.Tensor] = true
	}
	for _, t := range b.constants {
		if !kept[t] {
			t.Release()
		}
	}
	b.constants, b.err = nil, meta.Invalidf("", "the Builder has already been built")
	return built, err
}

func (b *Builder) checkFinished(ctx context.Context, outputs []Value) error {
	switch {
	case b.err != nil:
		return b.err
	case ctx == nil:
		return run.ErrNilContext
	case b.deferred || b.scope != b.top:
		return meta.Invalidf("", "a body returns its outputs, and is not built")
	case len(outputs) == 0:
		return meta.Invalidf("", "a Program needs at least one output")
	}
	for i, v := range outputs {
		if v.scope != b.top || v.id == graph.Absent {
			return meta.Invalidf("", "output %d is not a value of this Builder", i)
		}
		b.top.body.Outputs = append(b.top.body.Outputs, v.id)
	}
	return nil
}

// describeOutput returns what was inferred of v, completed by what was declared where the two agree.
func (v Value) describeOutput() Port {
	p := Port{Meta: v.Meta()}
	if v.port == nil {
		return p
	}
	p.Name = v.port.Name
	declared := &v.port.Meta
	p.Meta.DType = cmp.Or(p.Meta.DType, declared.DType)
	if declared.UnknownRank || declared.DType == attr.Undefined && declared.Dims == nil {
		return p
	} else if p.Meta.UnknownRank {
		p.Meta.Dims, p.Meta.UnknownRank = declared.Dims, false
	}
	if declared.Rank() == p.Meta.Rank() {
		for i, dim := range p.Meta.Dims {
			if dim == meta.Unknown {
				p.Meta.Dims[i] = declared.Dims[i]
			}
		}
		if len(v.port.DimNames) == p.Meta.Rank() {
			p.DimNames = v.port.DimNames
		}
	}
	return p
}
