package lower

import (
	"errors"
	"slices"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/importer"
	"github.com/opkit/opkit/internal/importer/compose"
	"github.com/opkit/opkit/meta"
)

// part is one of the tensors that an input consists of: an index into its flat form.
type part struct{ input, index int }

var errNotYet = errors.New("it needs dims or values that are not known")

// wait ends the Func until the inputs' dims are known, and the elements of missing.
func (n *Node) wait(missing ...part) {
	n.missing = missing
	importer.Stop(errNotYet)
}

func (n *Node) read(p part) attr.Literal {
	l, ok := n.input(p.input).flat()[p.index].Known()
	if !ok {
		n.wait(p)
	}
	return l
}

// Expect says what is known of the outputs should the Func have to wait. Without
// it nothing is, and then the nodes that use them must wait too.
func (n *Node) Expect(outputs ...meta.Tensor) { n.expected = outputs }

// lower calls f now, or has it called at planning time if it must wait. It has waited for the parts in read before.
func (n *Node) lower(b *opkit.Builder, f Func, read []part) error {
	err := n.attempt(b, f)
	if errors.Is(err, errNotYet) && (!n.resumed || len(n.missing) > 0) {
		return b.Try(func() { n.postpone(b, f, slices.Concat(read, n.missing)) })
	}
	return err
}

// postpone gives n outputs that f will write later.
func (n *Node) postpone(b *opkit.Builder, f Func, read []part) {
	var reads []opkit.Value
	for _, p := range read {
		reads = append(reads, n.inputs[p.input].flat()[p.index])
	}
	forms, metas := n.expectedOutputs()
	template := *n
	template.resumed, template.progress = true, progress{}
	template.inputs = unflatten(n.inputs, make([]opkit.Value, len(flatten(n.inputs)))) // their forms, which keep no Builder alive
	flat := b.Defer(flatten(n.inputs), reads, metas, func(b *opkit.Builder, inputs, reads []opkit.Value) []opkit.Value {
		later := template // a copy, as plans are made concurrently
		later.inputs = unflatten(template.inputs, inputs)
		for i, p := range read {
			later.inputs[p.input] = later.inputs[p.input].withPart(p.index, reads[i])
		}
		if err := later.lower(b, f, read); err != nil {
			b.Fail(importer.InNode(later.label, err))
			return make([]opkit.Value, len(metas))
		}
		return later.flatOutputs(b, forms)
	})
	n.outputs = unflatten(forms, flat)
	n.markNarrowOutput()
}

// expectedOutputs gives the form of each output, absent if it is not wanted, and describes their parts.
func (n *Node) expectedOutputs() (forms []value, metas []meta.Tensor) {
	forms = make([]value, len(n.wanted))
	for i, wanted := range n.wanted {
		described := meta.Tensor{UnknownRank: true}
		if i < len(n.expected) {
			described = n.expected[i]
		}
		switch {
		case !wanted:
		case n.givesSequence:
			forms[i] = packed(opkit.Value{}, opkit.Value{})
			metas = append(metas, described, compose.Ranked(attr.Int64, 1))
		default:
			forms[i] = tensor(opkit.Value{})
			metas = append(metas, described)
		}
	}
	return forms, metas
}

func (n *Node) flatOutputs(b *opkit.Builder, forms []value) (flat []opkit.Value) {
	for i, form := range forms {
		if form.kind != absent {
			flat = append(flat, n.outputs[i].conform(b, form).flat()...)
		}
	}
	return flat
}
