package lower

import (
	"errors"
	"fmt"
	"slices"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/format/modelfile"
	"github.com/opkit/opkit/internal/importer"
	"github.com/opkit/opkit/meta"
)

// Node is what a Func sees of a node. A method that cannot answer does not
// return: it ends the Func, with an error or to have it called again later.
// A node is refused if its Func leaves an attribute or an input unexamined.
type Node struct {
	Type    string
	Version int // of the opset that the model imports for the op's domain

	label      string
	attributes []attribute
	inputs     []value
	wanted     []bool // for each output
	resumed    bool   // the Program is being planned

	progress
}

// progress is what one call of a Func has done.
type progress struct {
	seenAttributes, seenInputs []bool
	missing                    []part // whose elements it waits for
	expected                   []meta.Tensor
	givesSequence              bool
	outputs                    []value
}

type refusal struct{ reason string }

func (r refusal) Error() string      { return r.reason }
func (refusal) Is(target error) bool { return target == errors.ErrUnsupported }

func invalidf(format string, args ...any) error { return meta.Invalidf("", format, args...) }

// Refuse says that the node is valid but not implemented. Nodes with one reason are listed together.
func (n *Node) Refuse(format string, args ...any) {
	importer.Stop(refusal{fmt.Sprintf(format, args...)})
}

// Invalid says that the node breaks the standard.
func (n *Node) Invalid(format string, args ...any) { importer.Stop(invalidf(format, args...)) }

// Outputs is the number of outputs that the node lists, used or not.
func (n *Node) Outputs() int { return len(n.wanted) }

// Wants reports whether anything uses output i.
func (n *Node) Wants(i int) bool { return i < len(n.wanted) && n.wanted[i] }

// Return gives the outputs. One that is not wanted may be left off, or be the zero Value.
func (n *Node) Return(outputs ...opkit.Value) {
	n.outputs = make([]value, len(outputs))
	for i, v := range outputs {
		if v != (opkit.Value{}) {
			n.outputs[i] = tensor(v)
		}
	}
}

// Axis counts a negative axis from the end, and checks its range.
func (n *Node) Axis(axis, rank int) int { return importer.Axis(axis, rank) }

// attempt calls f once.
func (n *Node) attempt(b *opkit.Builder, f Func) error {
	n.progress = progress{seenAttributes: make([]bool, len(n.attributes)), seenInputs: make([]bool, len(n.inputs))}
	return importer.Attempt(b, "inputs or attributes", func() {
		n.checkNarrowInputs()
		f(b, n)
		n.checkNothingIgnored()
		n.markNarrowOutput()
	})
}

func (n *Node) checkNothingIgnored() {
	if i := slices.Index(n.seenAttributes, false); i >= 0 {
		n.Refuse("attribute %s is not supported", modelfile.Quote(n.attributes[i].Name))
	}
	for i, seen := range n.seenInputs {
		if !seen && n.inputs[i].kind != absent {
			n.Refuse("input %d is not supported", i)
		}
	}
	for i, wanted := range n.wanted {
		if wanted && (i >= len(n.outputs) || n.outputs[i].kind == absent) {
			n.Refuse("output %d is not supported", i)
		}
	}
}
