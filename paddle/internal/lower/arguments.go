package lower

import (
	"maps"
	"slices"
	"strings"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/format/modelfile"
	"github.com/opkit/opkit/internal/importer"
	"github.com/opkit/opkit/internal/importer/compose"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/paddle/internal/pir"
)

// bookkeeping is the attributes that any op may have, and that do not bear on its results.
var bookkeeping = strings.Fields(`place struct_name stop_gradient persistable op_role op_device op_namescope op_callstack
	chunk_id sym_shape_str origin_id`)

// Ignore passes over arguments that make no difference at inference.
func (n *Node) Ignore(names ...string) {
	for _, name := range names {
		n.seen[name] = true
	}
}

func (n *Node) ignoreAll() { n.seenAll = true }

// unseen lists the arguments that have not been examined, operands first.
func (n *Node) unseen() []string {
	return slices.DeleteFunc(slices.Concat(n.operandNames, slices.Sorted(maps.Keys(n.op.Attributes))), func(name string) bool {
		return n.seen[name] || !n.Has(name) || slices.Contains(bookkeeping, name)
	})
}

func (n *Node) operand(name string) *pir.Value {
	if i := slices.Index(n.operandNames, name); i >= 0 && i < len(n.op.Operands) {
		return n.op.Operands[i]
	}
	return nil
}

// Has reports whether the op is given the argument.
func (n *Node) Has(name string) bool { return n.operand(name) != nil || n.op.Attributes[name] != nil }

var kindNames = map[pir.Kind]string{pir.Tensor: "a tensor", pir.List: "a list", pir.Array: "an array"}

func (n *Node) parts(name string, kind pir.Kind) value {
	v := n.operand(name)
	n.Ignore(name)
	switch {
	case v == nil:
		n.Invalid("it lacks the operand %s", name)
	case v.Type.Kind == pir.Array && kind != pir.Array:
		n.Refuse("an array is not supported for %s", name)
	case v.Type.Kind != kind:
		n.Invalid("its operand %s is not %s", name, kindNames[kind])
	case len(n.loader.get(v)) != partsIn(v.Type):
		n.Refuse("its operand %s is a parameter that is not saved", name)
	}
	return n.loader.get(v)
}

// In gives an operand that is a tensor.
func (n *Node) In(name string) opkit.Value {
	if v, ok := n.replaced[name]; ok {
		n.Ignore(name)
		return v
	}
	return n.parts(name, pir.Tensor)[0]
}

// Optional is In, but gives the zero Value for an operand that is left out.
func (n *Node) Optional(name string) opkit.Value {
	if !n.Has(name) {
		return opkit.Value{}
	}
	return n.In(name)
}

// List gives an operand that is a list of tensors.
func (n *Node) List(name string) []opkit.Value { return slices.Clone(n.parts(name, pir.List)) }

// Replace has In give v from now on, for a Func that wraps another.
func (n *Node) Replace(name string, v opkit.Value) {
	if n.replaced == nil {
		n.replaced = map[string]opkit.Value{}
	}
	n.replaced[name] = v
	delete(n.seen, name)
}

// First is the name of the first operand.
func (n *Node) First() string { return n.operandNames[0] }

// Declared describes an operand as the file does, which may know dims that a loop has made the Builder forget.
func (n *Node) Declared(name string) meta.Tensor {
	n.In(name)
	return n.operand(name).Type.Meta.Clone()
}

// Rank is that of an operand.
func (n *Node) Rank(name string) int { return len(n.In(name).Meta().Dims) }

// Numbers gives an argument as a tensor, whether it is one, a list of single numbers, or an attribute.
func (n *Node) Numbers(name string) opkit.Value {
	b, v := n.loader.b, n.operand(name)
	switch {
	case v == nil:
		return n.literal(name)
	case v.Type.Kind != pir.List:
		return n.In(name)
	}
	items := n.List(name)
	for i, item := range items {
		items[i] = b.Reshape(compose.AsDType(b, item, attr.Int64), []int{1})
	}
	if len(items) == 0 {
		return compose.Ints(b)
	}
	return b.Concat(items)
}

func (n *Node) literal(name string) opkit.Value {
	numbers := n.constants(name)
	l := attr.Literal{Type: attr.Int64, Dims: []int{len(numbers)}}
	if len(numbers) > 0 {
		l.Type = numbers[0].DType()
	}
	for _, number := range numbers {
		if number.DType() != l.Type {
			n.Invalid("%s mixes kinds of number", name)
		}
		l.Data = number.AppendBytes(l.Data)
	}
	return n.loader.b.Literal(l)
}

// Number gives an argument that is one number as a 0-d tensor. It is cast as Paddle does it, which rounds toward zero.
func (n *Node) Number(name string, dtype attr.DataType) opkit.Value {
	b := n.loader.b
	return compose.AsDType(b, compose.AsSingle(b, n.Numbers(name)), dtype)
}

// constants gives the numbers of an argument that must be known now.
func (n *Node) constants(name string) (numbers []attr.Scalar) {
	if n.operand(name) != nil {
		l, known := n.Numbers(name).Known()
		if !known {
			n.Refuse("its %s must be a constant", name)
		}
		for i := range meta.Product(l.Dims) {
			numbers = append(numbers, attr.ScalarAt(l.Type, l.Data, i))
		}
		return numbers
	}
	n.Ignore(name)
	switch a := n.op.Attributes[name].(type) {
	case attr.Scalar:
		return []attr.Scalar{a}
	case []attr.Scalar:
		return a
	case pir.Opaque:
		n.Refuse("its %s is of a kind that is not supported", name)
	}
	n.Invalid("it lacks numbers for %s", name)
	return nil
}

// Floats gives a constant argument.
func (n *Node) Floats(name string) []float64 { return constantsAs[float64](n, name) }

// Ints gives a constant argument.
func (n *Node) Ints(name string) []int {
	list := []int{}
	for _, i := range constantsAs[int64](n, name) {
		list = append(list, int(i))
	}
	return list
}

func constantsAs[T attr.Element](n *Node, name string) (list []T) {
	for _, number := range n.constants(name) {
		v, err := attr.ScalarAs[T](number)
		if err != nil {
			n.Invalid("%s: %w", name, err)
		}
		list = append(list, v)
	}
	return list
}

func only[T any](n *Node, name string, list []T) T {
	if len(list) != 1 {
		n.Invalid("%s has %d numbers; want one", name, len(list))
	}
	return list[0]
}

// Float gives a constant argument.
func (n *Node) Float(name string) float64 { return only(n, name, n.Floats(name)) }

// Int gives a constant argument.
func (n *Node) Int(name string) int { return only(n, name, n.Ints(name)) }

// Bool gives a flag, which is false if it is left out.
func (n *Node) Bool(name string) bool {
	return n.Has(name) && only(n, name, constantsAs[bool](n, name))
}

// String gives an attribute.
func (n *Node) String(name string) string {
	n.Ignore(name)
	text, ok := n.op.Attributes[name].(string)
	if !ok {
		n.Invalid("it lacks a string for %s", name)
	}
	return text
}

// Choose gives what a string attribute stands for.
func Choose[T any](n *Node, name string, choices map[string]T) T {
	choice, ok := choices[n.String(name)]
	if !ok {
		n.Refuse("the %s %s is not supported", name, modelfile.Quote(n.String(name)))
	}
	return choice
}

// Attr passes an argument on as an attribute of ours. It may be known only in a run.
func (n *Node) Attr(ours, name string) opkit.Arg {
	a := n.op.Attributes[name]
	if _, opaque := a.(pir.Opaque); opaque || a == nil || n.operand(name) != nil {
		return opkit.Attr(ours, n.Numbers(name))
	}
	n.Ignore(name)
	return opkit.Attr(ours, a)
}

// Call writes one of opkit's ops, with args and with those of its inputs and attributes that n has by the same name
// and that have not been examined yet. An input is passed in any case.
func (n *Node) Call(name string, args ...opkit.Arg) []opkit.Value {
	op, err := n.loader.rt.Op(name)
	if err != nil {
		importer.Stop(err)
	}
	var inputs []opkit.Value
	for _, in := range op.Inputs {
		if in.List {
			inputs = append(inputs, n.List(in.Name)...)
		} else {
			inputs = append(inputs, n.Optional(in.Name))
		}
	}
	for _, a := range op.Attrs {
		if n.isEmpty(a.Name) && a.Default.Kind() != attr.KindNone {
			n.Ignore(a.Name)
		} else if n.Has(a.Name) && !n.seen[a.Name] {
			args = append(args, n.Attr(a.Name, a.Name))
		}
	}
	return n.loader.b.Call(n.loader.ctx, name, inputs, args...)
}

// isEmpty reports whether an attribute is a list of nothing, which is how Paddle asks for a default.
func (n *Node) isEmpty(name string) bool {
	list, isList := n.op.Attributes[name].([]attr.Scalar)
	return isList && len(list) == 0
}
