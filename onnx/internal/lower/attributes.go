package lower

import (
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/format/modelfile"
	"github.com/opkit/opkit/onnx/internal/model"
)

// attribute is an attribute whose reference, if it had one, is resolved.
type attribute struct {
	model.Attribute
	scope   *scope       // in which a graph was written
	literal attr.Literal // of a tensor, once loaded
}

// load reads a tensor now, as a deferred Func outlives the file.
func (a *attribute) load() (err error) {
	const limit = 1 << 20
	if a.Tensor == nil {
		return nil
	}
	if reason := whyNotATensor(model.Type{Element: a.Tensor.Element}); reason != "" {
		return refusal{reason}
	} else if a.Tensor.Size() > limit {
		return invalidf("attribute %s passes the limit of %d bytes", modelfile.Quote(a.Name), limit)
	}
	a.literal, err = a.Tensor.Literal()
	a.Tensor = nil
	return err
}

// Has reports whether the node has an attribute. That is not examining it.
func (n *Node) Has(name string) bool {
	return slices.ContainsFunc(n.attributes, func(a attribute) bool { return a.Name == name })
}

// Require fails unless the node has these attributes.
func (n *Node) Require(names ...string) {
	for _, name := range names {
		if !n.Has(name) {
			n.Invalid("it lacks the attribute %q", name)
		}
	}
}

// Ignore accepts attributes that cannot change the result.
func (n *Node) Ignore(names ...string) {
	for i, a := range n.attributes {
		n.seenAttributes[i] = n.seenAttributes[i] || slices.Contains(names, a.Name)
	}
}

// attribute returns nil if the node has none of that name.
func (n *Node) attribute(name string, kind model.AttributeKind) *attribute {
	for i := range n.attributes {
		if a := &n.attributes[i]; a.Name == name {
			if n.seenAttributes[i] = true; a.Kind != kind {
				n.Invalid("attribute %s is %v; want %v", modelfile.Quote(name), a.Kind, kind)
			}
			return a
		}
	}
	return nil
}

// Int returns an attribute, or its default.
func (n *Node) Int(name string, otherwise int) int {
	if a := n.attribute(name, model.KindInt); a != nil {
		return a.Ints[0]
	}
	return otherwise
}

// Bool is Int for a switch.
func (n *Node) Bool(name string, otherwise bool) bool {
	if a := n.attribute(name, model.KindInt); a != nil {
		return a.Ints[0] != 0
	}
	return otherwise
}

// Float returns an attribute, or its default. Both are float32 in the standard, and are rounded so.
func (n *Node) Float(name string, otherwise float32) float64 {
	if a := n.attribute(name, model.KindFloat); a != nil {
		return float64(a.Floats[0])
	}
	return float64(otherwise)
}

// String returns an attribute, or its default. Print it only with %q.
func (n *Node) String(name, otherwise string) string {
	if a := n.attribute(name, model.KindString); a != nil {
		return a.Strings[0]
	}
	return otherwise
}

// Choice is String that refuses all but the default and the others.
func (n *Node) Choice(name, otherwise string, others ...string) string {
	choice := n.String(name, otherwise)
	if choice != otherwise && !slices.Contains(others, choice) {
		n.Refuse("%s=%s is not supported", name, modelfile.Quote(choice))
	}
	return choice
}

// Ints returns a copy of an attribute, or its default.
func (n *Node) Ints(name string, otherwise ...int) []int {
	if a := n.attribute(name, model.KindInts); a != nil {
		return append([]int{}, a.Ints...)
	}
	return otherwise
}

// Floats returns an attribute, or its default.
func (n *Node) Floats(name string, otherwise ...float64) []float64 {
	a := n.attribute(name, model.KindFloats)
	if a == nil {
		return otherwise
	}
	floats := make([]float64, len(a.Floats))
	for i, f := range a.Floats {
		floats[i] = float64(f)
	}
	return floats
}

// Strings returns a copy of an attribute, or its default.
func (n *Node) Strings(name string, otherwise ...string) []string {
	if a := n.attribute(name, model.KindStrings); a != nil {
		return slices.Clone(a.Strings)
	}
	return otherwise
}

// Tensor returns an attribute that the node must have. Leave its data unchanged.
func (n *Node) Tensor(name string) attr.Literal {
	n.Require(name)
	return n.attribute(name, model.KindTensor).literal
}

// ElementType returns the dtype that an attribute names, or its default. It
// refuses strings, float8 and the integers of less than a byte.
func (n *Node) ElementType(name string, otherwise attr.DataType) attr.DataType {
	dtype, bits := n.NarrowType(name)
	if dtype == attr.Undefined {
		return otherwise
	} else if bits < 8 {
		n.Refuse("integers of %d bits are supported only for weights", bits)
	}
	return dtype
}

// NarrowType is ElementType that lets int4, uint4, int2 and uint2 through, as
// int8 or uint8 and their bits. Without the attribute, it gives Undefined.
func (n *Node) NarrowType(name string) (dtype attr.DataType, bits int) {
	element := model.Element(n.Int(name, 0))
	if reason := whyNoDType(element); reason != "" && element != 0 {
		n.Refuse("%s", reason)
	}
	return element.DType(), element.Bits()
}
