package lower

import (
	"cmp"
	"errors"
	"slices"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/importer"
	"github.com/opkit/opkit/internal/importer/compose"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/onnx/internal/model"
)

// subgraph returns the graph in an attribute, having checked its numbers of inputs and outputs.
func (s *scope) subgraph(n *Node, name string, inputs, outputs int) subgraph {
	n.Require(name)
	a := n.attribute(name, model.KindGraph)
	// Old files list a graph's initializers after its inputs.
	if g := a.Graph; len(g.Inputs) < inputs || len(g.Inputs) > inputs+len(g.Initializers) || len(g.Outputs) < outputs {
		n.Invalid("its %s has %d inputs and %d outputs; want %d and %d", name, len(g.Inputs), len(g.Outputs), inputs, outputs)
	}
	inner := *a.scope
	inner.graph, inner.outer, inner.depth = a.Graph, a.scope, s.depth+1
	return subgraph{inner, n.label}
}

type subgraph struct {
	scope
	label string // of the node that it belongs to
}

func (g subgraph) lower(inputs ...value) []value {
	defer g.b.Label(g.label)
	outputs := g.enter(inputs)
	for _, v := range outputs {
		if v.narrow != 0 {
			g.b.Fail(refusal{"a subgraph's output of " + v.narrow.String() + " is not supported"})
		}
	}
	return outputs
}

func ifElse(s *scope, n *Node) {
	count := n.Outputs()
	then, otherwise := s.subgraph(n, "then_branch", 0, count), s.subgraph(n, "else_branch", 0, count)
	if n.Known(0) {
		if n.ConstInt(0) == 0 {
			then = otherwise
		}
		n.outputs = then.lower()
		return
	}
	var forms []value // as the first sound branch has them
	branch := func(g subgraph) func() []opkit.Value {
		return func() []opkit.Value {
			var outputs []value
			if err := s.b.Try(func() { outputs = g.lower()[:count] }); err != nil {
				s.b.Fail(err)
				return nil
			} else if forms == nil {
				forms = packAll(s.b, outputs)
				return flatten(forms)
			}
			return flatten(conformAll(s.b, outputs, forms))
		}
	}
	flat := s.b.If(n.Any(0), branch(then), branch(otherwise))
	if len(flat) == len(flatten(forms)) { // unless it has failed
		n.outputs = unflatten(forms, flat)
	}
}

func packAll(b *opkit.Builder, values []value) []value {
	result := make([]value, len(values))
	for i, v := range values {
		result[i] = v.pack(b)
	}
	return result
}

func conformAll(b *opkit.Builder, values, forms []value) []value {
	result := make([]value, len(forms))
	for i, form := range forms {
		result[i] = values[i].conform(b, form)
	}
	return result
}

func (n *Node) inputRange(from, to int) (values []value) {
	for i := from; i < to; i++ {
		values = append(values, n.input(i))
	}
	return values
}

// loop, like ONNX Runtime, obeys the body's condition even if the node has none to start with.
func loop(s *scope, n *Node) {
	b := s.b
	forms := packAll(b, n.inputRange(2, n.Inputs()))
	count := max(n.Outputs(), len(forms))
	body := s.subgraph(n, "body", 2+len(forms), 1+count)
	trips, condition := opkit.Value{}, compose.Scalar(b, attr.Bool, true)
	if n.Given(0) {
		trips = n.Any(0)
	}
	if n.Given(1) {
		condition = n.Any(1)
	}
	var final, stacked []opkit.Value
	carry(b, flatten(forms), func(first []opkit.Value, note func(next []opkit.Value) []opkit.Value) {
		final, stacked = b.Loop(trips, condition, first, func(turn opkit.Value, carried []opkit.Value) (opkit.Value, []opkit.Value, []opkit.Value) {
			counters := []value{body.asDeclared(0, turn), body.asDeclared(1, compose.Scalar(b, attr.Bool, true))}
			outputs := body.lower(append(counters, unflatten(forms, carried)...)...)
			next := flatten(conformAll(b, outputs[1:], forms))
			return onlyTensors(b, outputs[:1])[0], note(next), onlyTensors(b, outputs[1+len(forms):1+count])
		})
	})
	for i, v := range stacked {
		stacked[i] = s.shapeIfEmpty(n, v, body.graph.Outputs[1+len(forms)+i].Type)
	}
	n.outputs = append(unflatten(forms, final), tensors(stacked)...)
}

// shapeIfEmpty gives what a loop has stacked, if it never ran, the type that its body declares for a row.
func (s *scope) shapeIfEmpty(n *Node, stacked opkit.Value, row model.Type) opkit.Value {
	known := stacked.Meta()
	if known.Rank() > 0 && !slices.Contains(known.Dims[1:], meta.Unknown) || row.Element.DType() == attr.Undefined {
		return stacked
	}
	return s.apply(n, func(b *opkit.Builder, n *Node) {
		n.Expect(known)
		dims := n.Dims(0)
		if dims[0] > 0 {
			n.Return(n.In(0))
			return
		}
		if known.UnknownRank {
			dims = make([]int, 1+len(row.Dims))
		}
		for axis, dim := range row.Dims {
			if len(dims) == 1+len(row.Dims) && (known.UnknownRank || known.Dims[1+axis] == meta.Unknown) {
				dims[1+axis] = max(dim, 0)
			}
		}
		n.Return(compose.Empty(b, cmp.Or(known.DType, row.Element.DType()), dims...))
	}, tensor(stacked)).parts[0]
}

// asDeclared gives the one element of v the rank, 0 or 1, that input i of the graph declares.
func (g subgraph) asDeclared(i int, v opkit.Value) value {
	if len(g.graph.Inputs[i].Type.Dims) > 0 {
		return tensor(g.b.Reshape(v, []int{1}))
	}
	return tensor(v)
}

func onlyTensors(b *opkit.Builder, values []value) []opkit.Value {
	result := make([]opkit.Value, len(values))
	for i, v := range values {
		result[i] = v.conform(b, tensor(opkit.Value{})).parts[0]
	}
	return result
}

var errRankChanges = errors.New("a carried value changes its rank")

// carry writes a loop whose body may rely on the ranks of the values that it
// carries. If it turns out that one can change, the loop is written again without that rank.
func carry(b *opkit.Builder, first []opkit.Value, write func(first []opkit.Value, note func(next []opkit.Value) []opkit.Value)) {
	for {
		var changing []int
		err := b.Try(func() {
			write(first, func(next []opkit.Value) []opkit.Value {
				for i := range first {
					if was, is := first[i].Meta(), next[i].Meta(); !was.UnknownRank && (is.UnknownRank || is.Rank() != was.Rank()) {
						changing = append(changing, i)
						b.Fail(errRankChanges)
					}
				}
				return next
			})
		})
		if err == nil {
			return
		} else if !errors.Is(err, errRankChanges) {
			importer.Stop(err)
		}
		first = slices.Clone(first)
		for _, i := range changing {
			first[i] = hideRank(b, first[i])
		}
	}
}
