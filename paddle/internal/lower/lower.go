// Package lower turns a decoded program into a Program. It walks the blocks, follows what is
// changed in place, writes control flow, and hands every other op to its Func.
package lower

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/format/modelfile"
	"github.com/opkit/opkit/internal/format/printable"
	"github.com/opkit/opkit/internal/importer"
	"github.com/opkit/opkit/internal/importer/compose"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/paddle/internal/pir"
)

// Func lowers one op: it asks n for what it needs, writes ops with b, and calls n.Return.
type Func func(b *opkit.Builder, n *Node)

// Family gives Funcs by signature: the names of one or more ops, and then of their operands, as in "max min (x axis)".
// With no parentheses there is one operand, x. An op's form that works in place, such as relu_, needs no entry.
type Family map[string]Func

// Table gives the lowering of each op by name, after "dialect:" for a dialect other than pd_op.
type Table map[string]lowering

type lowering struct {
	operands []string
	write    Func
}

// NewTable joins families to the ops that this package lowers itself.
func NewTable(families ...Family) Table {
	table := Table{}
	for _, family := range append(families, structure(), arrays()) {
		for signature, write := range family {
			names, operands, listed := strings.Cut(strings.TrimSuffix(signature, ")"), "(")
			if !listed {
				operands = "x"
			}
			for name := range strings.FieldsSeq(names) {
				if _, twice := table[name]; twice {
					panic(name + " has two lowerings")
				}
				table[name] = lowering{strings.Fields(operands), write}
			}
		}
	}
	return table
}

// loader holds what all of a program's blocks share.
type loader struct {
	ctx   context.Context
	rt    *opkit.Runtime
	b     *opkit.Builder
	table Table

	variables
	weights  map[*pir.Parameter]*opkit.Tensor
	census   *importer.Census
	inputs   []opkit.Port
	outputs  []output
	firstErr error
}

type output struct {
	column int
	port   opkit.Port
	value  opkit.Value
}

// Program lowers p. If anything is unsupported, the Description says so, and there is neither a Program nor an error.
func Program(ctx context.Context, rt *opkit.Runtime, p *pir.Program, table Table) (*opkit.Program, importer.Description, error) {
	ld := &loader{
		ctx: ctx, rt: rt, b: rt.NewBuilder(), table: table,
		variables: newVariables(), weights: map[*pir.Parameter]*opkit.Tensor{}, census: importer.NewCensus(),
	}
	ld.survey(p.Main, true)
	ld.lowerOps(p.Main.Ops)
	for _, t := range ld.weights {
		t.Release() // the Builder has its own hold on them
	}
	d := importer.Description{
		Producer: "Paddle", Opsets: map[string]int{"pir": p.Version}, Inputs: ld.inputs, Ops: ld.census.Ops(), Unsupported: ld.census.Unsupported(),
	}
	slices.SortStableFunc(ld.outputs, func(a, b output) int { return cmp.Compare(a.column, b.column) })
	var outputs []opkit.Value
	for _, out := range ld.outputs {
		d.Outputs, outputs = append(d.Outputs, out.port), append(outputs, out.value)
	}
	if len(outputs) == 0 {
		ld.fail(errors.New("it fetches no outputs; save it with paddle.jit.save or paddle.static.save_inference_model"))
	}
	if ld.firstErr != nil || !ld.census.AllSupported() {
		_, _ = ld.b.Build(ctx) // fails, for want of outputs, and so lets go of the weights
		return nil, d, ld.firstErr
	}
	program, err := ld.b.Build(ctx, outputs...)
	return program, d, err
}

// fail keeps the first error, unless a placeholder may be to blame for it.
func (ld *loader) fail(err error) {
	if ld.firstErr == nil && ld.census.AllSupported() {
		ld.firstErr = err
	}
}

func keyOf(op *pir.Op) string {
	if op.Dialect == "" {
		return strings.TrimSuffix(op.Name, "_")
	}
	return op.Dialect + ":" + op.Name
}

// nameOf gives the layer that made op, if that was saved, and the number of its first result.
func nameOf(op *pir.Op) string {
	layer, _ := op.Attributes["struct_name"].(string)
	if len(op.Results) == 0 {
		return layer
	}
	return fmt.Sprintf("%s%%%d", layer, op.Results[0].ID)
}

func (ld *loader) refuse(op *pir.Op, reason string) {
	ld.census.Refuse(op, importer.Op{Domain: op.Dialect, Type: op.Name}, nameOf(op), reason)
}

// survey counts the ops, refuses those that are unknown, and notes what each changes in place.
func (ld *loader) survey(block *pir.Block, isMain bool) {
	for _, op := range block.Ops {
		ld.census.Count(importer.Op{Domain: op.Dialect, Type: op.Name})
		if reason := cmp.Or(ld.whyUnknown(op, isMain), ld.noteChange(op)); reason != "" {
			ld.refuse(op, reason)
		}
		for _, inner := range op.Blocks {
			ld.survey(inner, false)
		}
	}
}

func (ld *loader) whyUnknown(op *pir.Op, isMain bool) string {
	switch key := keyOf(op); {
	case key == "p_recv" || key == "p_recv_array" || key == "p_send" || key == "p_send_array":
		return "a Program cannot talk to other ranks; package p2p does that"
	case ld.table[key].write == nil:
		return "the op is not implemented"
	case !isMain && (key == "data" || key == "feed" || key == "fetch"):
		return "it is supported only outside branches and loops"
	}
	for _, v := range op.Results {
		if v.Used && !isSupported(v.Type) {
			return "only dense tensors are supported, and no float8 or strings"
		}
	}
	return ""
}

func isSupported(t pir.Type) bool {
	if t.Kind == pir.List {
		return !slices.ContainsFunc(t.Items, func(item pir.Type) bool { return item.Kind != pir.Tensor || !isSupported(item) })
	}
	return t.Meta.DType != attr.Undefined
}

func (ld *loader) lowerOps(ops []*pir.Op) {
	for _, op := range ops {
		if ld.firstErr = cmp.Or(ld.firstErr, ld.ctx.Err()); ld.firstErr != nil {
			return
		}
		results, ok := ld.lowerOp(op)
		for i, v := range op.Results {
			if ok {
				ld.set(v, results[i])
			} else {
				ld.set(v, ld.placeholder(v.Type))
			}
		}
	}
}

func (ld *loader) lowerOp(op *pir.Op) (results []value, ok bool) {
	if ld.census.Refused(op) {
		return nil, false
	}
	l := ld.table[keyOf(op)]
	n := &Node{
		loader: ld, op: op, operandNames: l.operands, seen: map[string]bool{},
		label: printable.Line(op.Name, modelfile.NameLimit) + " " + modelfile.Quote(nameOf(op)),
	}
	ld.b.Label(n.label)
	err := n.attempt(l.write)
	if reason, refused := errors.AsType[refusal](err); refused {
		ld.refuse(op, string(reason))
	} else if err != nil {
		ld.fail(importer.InNode(n.label, err))
	}
	return n.results, err == nil
}

// placeholder stands for the result of an op that is refused, so that the ops after it can be checked too.
func (ld *loader) placeholder(t pir.Type) (v value) {
	var parts []meta.Tensor
	switch t.Kind {
	case pir.Tensor:
		parts = append(parts, t.Meta)
	case pir.Array:
		parts = append(parts, compose.Ranked(t.Meta.DType, 1), compose.Ranked(attr.Int64, 1), compose.Ranked(attr.Int64, 2))
	default:
		for _, item := range t.Items {
			parts = append(parts, item.Meta)
		}
	}
	_ = ld.b.Try(func() { // nothing is built by now, and a bad type adds nothing to that
		v = ld.b.Defer(nil, nil, parts, func(*opkit.Builder, []opkit.Value, []opkit.Value) []opkit.Value { return nil })
	})
	return v
}
