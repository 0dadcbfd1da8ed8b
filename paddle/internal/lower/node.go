package lower

import (
	"fmt"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/format/modelfile"
	"github.com/opkit/opkit/internal/importer"
	"github.com/opkit/opkit/internal/importer/compose"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/paddle/internal/pir"
)

// Node is what a Func sees of an op. It finds an argument by name, whether that is an operand or an attribute, as that
// differs between ops and versions. A method that cannot answer does not return: it ends the Func with an error.
// An op is refused if its Func leaves an argument unexamined, or a result that is used unwritten.
type Node struct {
	loader       *loader
	op           *pir.Op
	operandNames []string
	label        string

	seen     map[string]bool
	seenAll  bool
	replaced map[string]opkit.Value
	results  []value
}

type refusal string

func (r refusal) Error() string { return string(r) }

// Refuse says that the op is valid but not implemented. Ops with one reason are listed together.
func (n *Node) Refuse(format string, args ...any) {
	importer.Stop(refusal(fmt.Sprintf(format, args...)))
}

// Invalid says that Paddle would not have written the op.
func (n *Node) Invalid(format string, args ...any) { importer.Stop(meta.Invalidf("", format, args...)) }

// Name is that of the op, without the underscore of a form that works in place.
func (n *Node) Name() string { return keyOf(n.op) }

// Result describes result i as the file declares it.
func (n *Node) Result(i int) meta.Tensor { return n.op.Results[i].Type.Meta.Clone() }

// Items is the length of the list that result i is.
func (n *Node) Items(i int) int { return len(n.op.Results[i].Type.Items) }

// Wants reports whether anything uses result i.
func (n *Node) Wants(i int) bool { return i < len(n.op.Results) && n.op.Results[i].Used }

// Return gives the next results. Those that are not wanted may be left off, or be the zero Value.
func (n *Node) Return(tensors ...opkit.Value) {
	for _, t := range tensors {
		if t == (opkit.Value{}) {
			n.results = append(n.results, nil)
		} else {
			n.results = append(n.results, value{t})
		}
	}
}

// ReturnList gives a list as the next result.
func (n *Node) ReturnList(items []opkit.Value) {
	n.results = append(n.results, append(value{}, items...))
}

// Rewrite changes the results that have been returned, for a Func that wraps another.
func (n *Node) Rewrite(change func(opkit.Value) opkit.Value) {
	for _, parts := range n.results {
		for i := range parts {
			parts[i] = change(parts[i])
		}
	}
}

// Axis counts a negative axis from the end, and checks its range.
func (n *Node) Axis(axis, rank int) int { return importer.Axis(axis, rank) }

func (n *Node) attempt(f Func) error {
	b := n.loader.b
	return importer.Attempt(b, "operands, attributes or results", func() {
		f(b, n)
		n.checkNothingIgnored()
		n.conformResults(b)
	})
}

func (n *Node) checkNothingIgnored() {
	if n.seenAll {
		return
	}
	if names := n.unseen(); len(names) > 0 {
		n.Refuse("argument %s is not supported", modelfile.Quote(names[0]))
	}
	for i := len(n.operandNames); i < len(n.op.Operands); i++ {
		if n.op.Operands[i] != nil {
			n.Refuse("operand %d is not supported", i)
		}
	}
}

// conformResults gives each tensor the dtype that the file declares, such as int32 for a shape.
func (n *Node) conformResults(b *opkit.Builder) {
	n.results = append(n.results, make([]value, max(len(n.op.Results)-len(n.results), 0))...)
	for i, v := range n.op.Results {
		switch parts := n.results[i]; {
		case parts == nil && v.Used:
			n.Refuse("result %d is not supported", i)
		case len(parts) == 0:
		case len(parts) != partsIn(v.Type):
			n.Invalid("result %d has %d parts, but its type has %d", i, len(parts), partsIn(v.Type))
		case v.Type.Kind == pir.Tensor:
			n.results[i] = value{conformed(b, parts[0], v.Type.Meta)}
		}
	}
}

// conformed also supplies a rank that the Builder could not infer, so that no lowering has to do without one.
func conformed(b *opkit.Builder, x opkit.Value, declared meta.Tensor) opkit.Value {
	if !x.Meta().UnknownRank {
		return compose.AsDType(b, x, declared.DType)
	}
	return b.Defer([]opkit.Value{x}, nil, []meta.Tensor{compose.Ranked(declared.DType, declared.Rank())},
		func(b *opkit.Builder, in, _ []opkit.Value) []opkit.Value {
			return []opkit.Value{compose.AsDType(b, in[0], declared.DType)}
		})[0]
}
