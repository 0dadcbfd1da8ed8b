// Package lower turns a decoded model into a Program. It walks the graph, inlines
// functions, writes control flow, and hands every other node to its Func.
package lower

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/importer"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/onnx/internal/model"
)

// Func lowers one node: it asks n for what it needs, writes ops with b, and
// calls n.Return. If it asks for what is not known yet, it is abandoned, and
// called again when the Program is planned. So it must have no other effect.
type Func func(b *opkit.Builder, n *Node)

// Table gives the Func for each op. The key is the op's type, after "domain:"
// for a domain other than the standard's.
type Table map[string]Func

// Key is how a Table spells an op.
func Key(domain, op string) string {
	if domain == "" {
		return op
	}
	return domain + ":" + op
}

// Keys lists, in order, the ops of t and those that this package lowers itself.
func (t Table) Keys() []string {
	var keys []string
	for key := range t {
		keys = append(keys, key)
	}
	for key := range structural {
		keys = append(keys, key)
	}
	for key := range containerOps {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	return keys
}

const (
	// NewestOpset is the last version of the standard that the lowerings know.
	NewestOpset = 29
	// MaxNodes is the most nodes that a model may have once its functions are inlined.
	MaxNodes = 500_000
)

// loader holds what all of a model's scopes share.
type loader struct {
	ctx   context.Context
	rt    *opkit.Runtime
	b     *opkit.Builder
	model *model.Model
	table Table

	weights  map[*model.Tensor]*opkit.Tensor
	census   *importer.Census
	lowered  int // nodes, towards MaxNodes
	firstErr error
}

// Model lowers m. What is unsupported is in the Description, and is no error; then there is no Program.
func Model(ctx context.Context, rt *opkit.Runtime, m *model.Model, table Table) (*opkit.Program, importer.Description, error) {
	ld := &loader{ctx: ctx, rt: rt, b: rt.NewBuilder(), model: m, table: table, weights: map[*model.Tensor]*opkit.Tensor{}}
	if len(m.Graph.Outputs) == 0 {
		return nil, importer.Description{}, errors.New("its graph has no outputs")
	}
	if err := ld.survey(); err != nil {
		return nil, importer.Description{}, err
	}
	d := importer.Description{Producer: m.Producer, Opsets: m.Opsets}
	outputs := ld.mainGraph(&d)
	for _, t := range ld.weights {
		t.Release() // the Builder has its own hold on them
	}
	d.Ops, d.Unsupported = ld.census.Ops(), ld.census.Unsupported()
	if ld.firstErr != nil || len(d.Unsupported) > 0 {
		_, _ = ld.b.Build(ctx) // fails, for want of outputs, and so lets go of the weights
		return nil, d, ld.firstErr
	}
	program, err := ld.b.Build(ctx, outputs...)
	return program, d, err
}

func (ld *loader) fail(err error) {
	if ld.firstErr == nil {
		ld.firstErr = err
	}
}

func (ld *loader) mainGraph(d *importer.Description) (outputs []opkit.Value) {
	g := ld.model.Graph
	s := &scope{loader: ld, opsets: ld.model.Opsets, graph: g, values: map[string]value{}}
	s.loadInitializers()
	hasDefault := map[string]bool{}
	for _, t := range g.Initializers {
		hasDefault[t.Name] = true
	}
	for _, in := range g.Inputs {
		if hasDefault[in.Name] {
			continue
		}
		port := portOf(in)
		d.Inputs = append(d.Inputs, port)
		if reason := whyNotATensor(in.Type); reason != "" {
			ld.refusePart("input", in.Name, reason)
			s.values[in.Name] = s.placeholder()
			continue
		}
		ld.fail(ld.b.Try(func() { s.values[in.Name] = tensor(ld.b.InputPort(port)) }))
	}
	var results []value
	ld.fail(ld.b.Try(func() { results = s.lowerNodes() }))
	for i, v := range results {
		out := g.Outputs[i]
		port := portOf(out)
		d.Outputs = append(d.Outputs, port)
		if reason := whyNotAnOutput(out.Type, v); reason != "" {
			ld.refusePart("output", out.Name, reason)
			continue
		}
		outputs = append(outputs, ld.b.OutputPort(port, v.parts[0]))
	}
	return outputs
}

func portOf(p model.Port) opkit.Port {
	m := meta.Tensor{DType: p.Type.Element.DType(), Dims: p.Type.Dims, UnknownRank: !p.Type.HasShape}
	return opkit.Port{Name: p.Name, Meta: m, DimNames: p.Type.DimNames}
}

func whyNotATensor(t model.Type) string {
	switch {
	case len(t.Containers) > 0:
		return fmt.Sprintf("its type is %s, and a Program takes and gives only tensors", strings.Join(t.Containers, " of "))
	case t.Element == 0:
		return "it declares no type of element"
	case t.Element.Narrow():
		return fmt.Sprintf("%v is supported only for weights", t.Element)
	}
	return whyNoDType(t.Element)
}

func whyNotAnOutput(declared model.Type, v value) string {
	switch {
	case declared.Element != 0 || len(declared.Containers) > 0:
		if reason := whyNotATensor(declared); reason != "" {
			return reason
		}
	case v.narrow != 0:
		return whyNotATensor(model.Type{Element: v.narrow})
	}
	if v.kind != tensorKind {
		return whyNotATensor(model.Type{Containers: []string{"sequence"}})
	}
	return ""
}

func whyNoDType(e model.Element) string {
	if e.DType().Size() == 0 {
		return fmt.Sprintf("tensors of %v are not supported", e)
	}
	return ""
}
