package lower

import (
	"slices"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/importer"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/paddle/internal/pir"
)

// structure has the ops that give a program its ports, its lists and its control flow.
func structure() Family {
	nothing := func(_ *opkit.Builder, n *Node) { n.ignoreAll() }
	return Family{
		"data feed ()":                   input,
		"fetch":                          fetch,
		"builtin:parameter ()":           parameter,
		"builtin:shadow_output cf:yield": nothing, // the op that owns a block reads its yield
		"assign share_data (x)":          identity,
		"assign_out (x output)":          identity,
		"memcpy print":                   identity,
		"builtin:combine ()":             combine,
		"builtin:split":                  func(_ *opkit.Builder, n *Node) { n.Return(n.List("x")...) },
		"builtin:slice":                  func(_ *opkit.Builder, n *Node) { n.Return(n.List("x")[n.Int("index")]) },
		"if (condition)":                 branch,
		"while (condition)":              loop,
	}
}

func input(b *opkit.Builder, n *Node) {
	port := opkit.Port{Name: n.String("name"), Meta: n.Result(0)}
	n.ignoreAll()
	n.loader.inputs = append(n.loader.inputs, port)
	n.Return(b.InputPort(port))
}

func fetch(b *opkit.Builder, n *Node) {
	if v := n.operand("x"); v != nil && v.Type.Kind != pir.Tensor {
		n.Refuse("a Program gives only tensors; stack the list, or return its items")
	}
	port := opkit.Port{Name: n.String("name"), Meta: n.Declared("x")}
	n.loader.outputs = append(n.loader.outputs, output{n.Int("col"), port, b.OutputPort(port, n.In("x"))})
	n.Return(n.In("x"))
}

// parameter takes the elements straight from the file to the arena.
func parameter(b *opkit.Builder, n *Node) {
	ld, p := n.loader, n.op.Parameter
	if p == nil || !n.Wants(0) {
		n.results = []value{{}} // an error only for an op that reads it
		return
	}
	if ld.weights[p] == nil {
		t, err := ld.rt.NewTensor(p.Meta, p.Read)
		if err != nil {
			importer.Stop(err)
		}
		ld.weights[p] = t
	}
	n.Return(b.Constant(ld.weights[p]))
}

func identity(_ *opkit.Builder, n *Node) {
	n.results = []value{n.parts("x", n.op.Results[0].Type.Kind)}
	n.ignoreAll()
}

func combine(_ *opkit.Builder, n *Node) {
	n.ignoreAll()
	n.ReturnList(n.loader.getAll(n.op.Operands))
}

// yielded gives what a block ends with, which must be count values.
func (n *Node) yielded(block *pir.Block, count int) []*pir.Value {
	var values []*pir.Value
	if last := len(block.Ops) - 1; last >= 0 && keyOf(block.Ops[last]) == "cf:yield" {
		values = block.Ops[last].Operands
	}
	if len(values) != count || slices.Contains(values, nil) {
		n.Invalid("a block yields %d values; want %d", len(values), count)
	}
	return values
}

// returnParts gives the results of a branch or a loop, which are followed by the variables that it changed.
func (n *Node) returnParts(changed []*pir.Value, parts []opkit.Value) {
	n.loader.setAll(slices.Concat(n.op.Results, changed), parts)
	for _, v := range n.op.Results {
		n.results = append(n.results, n.loader.get(v))
	}
}

func branch(b *opkit.Builder, n *Node) {
	ld, changed := n.loader, n.loader.changedWithin(n.op)
	before := ld.getAll(changed)
	writer := func(block *pir.Block) func() []opkit.Value {
		results := slices.Concat(n.yielded(block, len(n.op.Results)), changed)
		return func() []opkit.Value {
			ld.setAll(changed, before)
			ld.lowerOps(block.Ops)
			b.Label(n.label)
			return ld.getAll(results)
		}
	}
	n.returnParts(changed, b.If(n.In("condition"), writer(n.op.Blocks[0]), writer(n.op.Blocks[1])))
}

func loop(b *opkit.Builder, n *Node) {
	ld, body, changed := n.loader, n.op.Blocks[0], n.loader.changedWithin(n.op)
	condition, initial, yielded := n.In("condition"), n.op.Operands[1:], n.yielded(body, len(n.op.Operands))
	if len(body.Arguments) != len(initial) || len(n.op.Results) != len(initial) {
		n.Invalid("it carries %d values, but has %d arguments and %d results", len(initial), len(body.Arguments), len(n.op.Results))
	}
	n.ignoreAll()
	final, _ := b.Loop(opkit.Value{}, condition, ld.getAll(slices.Concat(initial, changed)),
		func(_ opkit.Value, carried []opkit.Value) (again opkit.Value, next, _ []opkit.Value) {
			ld.setAll(slices.Concat(body.Arguments, changed), carried)
			ld.lowerOps(body.Ops)
			b.Label(n.label)
			if parts := ld.get(yielded[0]); len(parts) == 1 {
				return parts[0], ld.getAll(slices.Concat(yielded[1:], changed)), nil
			}
			b.Fail(meta.Invalidf("", "its block yields no condition"))
			return again, carried, nil
		})
	n.returnParts(changed, final)
}
