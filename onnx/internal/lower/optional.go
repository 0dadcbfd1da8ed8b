package lower

import (
	"slices"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/importer/compose"
	"github.com/opkit/opkit/onnx/internal/model"
)

func optional(b *opkit.Builder, n *Node) {
	declared := n.attribute("type", model.KindType)
	var v value
	if n.Given(0) {
		v = n.input(0)
	} else {
		n.Require("type")
		v = n.nothing(b, declared.Type)
	}
	v.optional, v.present = true, compose.Scalar(b, attr.Bool, n.Given(0))
	n.outputs = []value{v}
}

// nothing is a value of type t with no elements, to fill an empty optional.
func (n *Node) nothing(b *opkit.Builder, t *model.Type) value {
	if reason := whyNoDType(t.Element); reason != "" {
		n.Refuse("%s", reason)
	}
	if slices.Contains(t.Containers, "sequence") {
		return list(t.Element.DType(), nil)
	}
	return tensor(compose.Empty(b, t.Element.DType(), 0))
}

func optionalHasElement(b *opkit.Builder, n *Node) {
	if n.Given(0) && n.input(0).optional {
		n.Return(n.input(0).present)
		return
	}
	n.Return(compose.Scalar(b, attr.Bool, n.Given(0)))
}

func optionalGetElement(_ *opkit.Builder, n *Node) {
	v := n.input(0)
	if v.isSequence() {
		n.expectSequence(v.itemType())
	}
	if v.optional && n.ints(n.read(part{0, len(v.parts)}))[0] == 0 {
		n.Invalid("the optional is empty")
	}
	v.optional = false
	n.outputs = []value{v}
}
