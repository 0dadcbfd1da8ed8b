package lower

import (
	"slices"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/importer/compose"
)

// scanner is a Scan along the first axis.
type scanner struct {
	*scope
	n          *Node
	body       subgraph
	states     int
	outputs    int
	directions []int // of the scanned inputs
}

func scan(s *scope, n *Node) {
	n.Require("num_scan_inputs")
	skipped, directions := 0, "scan_input_directions"
	if n.Version < 9 {
		skipped, directions = 1, "directions"
	}
	inputs, scanned := onlyTensors(s.b, n.inputRange(skipped, n.Inputs())), n.Int("num_scan_inputs", 0)
	if scanned < 1 || scanned > len(inputs) {
		n.Invalid("num_scan_inputs is %d; want 1 to %d", scanned, len(inputs))
	}
	sc := scanner{scope: s, n: n, states: len(inputs) - scanned, directions: n.intsForEach(directions, scanned)}
	sc.outputs = max(n.Outputs(), sc.states)
	sc.body = s.subgraph(n, "body", len(inputs), sc.outputs)
	if n.Version < 9 {
		n.Return(sc.batched(inputs)...)
		return
	}
	for i, axis := range n.intsForEach("scan_input_axes", scanned) {
		inputs[sc.states+i] = sc.moveAxis(inputs[sc.states+i], axis, 0)
	}
	stacked := len(sc.body.graph.Outputs) - sc.states
	backward, axes := n.intsForEach("scan_output_directions", stacked), n.intsForEach("scan_output_axes", stacked)
	outputs := sc.write(inputs)
	for i, v := range outputs[sc.states:] {
		outputs[sc.states+i] = sc.moveAxis(sc.reverseIf(backward[i], v), 0, axes[i])
	}
	n.Return(outputs...)
}

func (n *Node) intsForEach(name string, count int) []int {
	ints := n.Ints(name, make([]int, count)...)
	if len(ints) != count {
		n.Invalid("%s has %d items; want %d", name, len(ints), count)
	}
	return ints
}

// write takes the states and then the scanned inputs, and gives the states and then the stacked outputs.
func (sc scanner) write(inputs []opkit.Value) (outputs []opkit.Value) {
	scanned := slices.Clone(inputs[sc.states:])
	for i, backward := range sc.directions {
		scanned[i] = sc.reverseIf(backward, scanned[i])
	}
	carry(sc.b, inputs[:sc.states], func(first []opkit.Value, note func(next []opkit.Value) []opkit.Value) {
		final, stacked := sc.b.Scan(first, scanned, func(carried, rows []opkit.Value) (next, stacked []opkit.Value) {
			results := onlyTensors(sc.b, sc.body.lower(tensors(slices.Concat(carried, rows))...)[:sc.outputs])
			return note(results[:sc.states]), results[sc.states:]
		})
		outputs = slices.Concat(final, stacked)
	})
	for i := sc.states; i < len(outputs); i++ {
		outputs[i] = sc.shapeIfEmpty(sc.n, outputs[i], sc.body.graph.Outputs[i].Type)
	}
	return outputs
}

// batched is opset 8's Scan: every input has a batch axis in front, and each item may have a length of its own.
func (sc scanner) batched(inputs []opkit.Value) []opkit.Value {
	ragged := sc.n.Given(0)
	if ragged {
		inputs = append(inputs, sc.n.Any(0))
	}
	_, outputs := sc.b.Scan(nil, inputs, func(_, item []opkit.Value) (_, outputs []opkit.Value) {
		if !ragged {
			return nil, sc.write(item)
		}
		length, whole := item[len(item)-1], item[sc.states]
		item = slices.Clone(item[:len(item)-1])
		for i := sc.states; i < len(item); i++ {
			item[i] = sc.step(firstRows, item[i], length)
		}
		outputs = sc.write(item)
		for i := sc.states; i < len(outputs); i++ {
			outputs[i] = sc.step(padRows, outputs[i], whole)
		}
		return nil, outputs
	})
	return outputs
}

func (sc scanner) step(f Func, inputs ...opkit.Value) opkit.Value {
	return sc.apply(sc.n, f, tensors(inputs)...).parts[0]
}

func firstRows(b *opkit.Builder, n *Node) {
	n.Expect(compose.Ranked(n.DType(0), n.Rank(0)))
	length := n.ConstInt(1)
	if rows := n.Dim(0, 0); length < 0 || length > rows {
		n.Invalid("sequence_lens has %d; want 0 to %d", length, rows)
	}
	n.Return(b.Slice(n.In(0), []int{0}, []int{0}, []int{length}))
}

// padRows adds rows of zeros to input 0, until it has as many as input 1.
func padRows(b *opkit.Builder, n *Node) {
	n.Expect(compose.Ranked(n.DType(0), n.Rank(0)))
	dims := n.Dims(0)
	dims[0] = n.Dim(1, 0) - dims[0]
	n.Return(b.Concat([]opkit.Value{n.In(0), b.Full(dims, 0, opkit.Attr("dtype", n.DType(0)))}))
}

func (sc scanner) reverseIf(backward int, v opkit.Value) opkit.Value {
	if backward == 0 {
		return v
	}
	return sc.b.Flip(v, []int{0})
}

func (sc scanner) moveAxis(v opkit.Value, from, to int) opkit.Value {
	if from == to {
		return v
	}
	return sc.step(func(b *opkit.Builder, n *Node) {
		rank := n.Rank(0)
		var perm []int
		for axis := range rank {
			if axis != n.Axis(from, rank) {
				perm = append(perm, axis)
			}
		}
		n.Return(b.Transpose(n.In(0), slices.Insert(perm, n.Axis(to, rank), n.Axis(from, rank))))
	}, v)
}
