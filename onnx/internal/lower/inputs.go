package lower

import (
	"slices"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
)

// Inputs is the number of inputs that the node lists, absent ones included.
func (n *Node) Inputs() int { return len(n.inputs) }

// Given reports whether the node has input i. That is not examining it.
func (n *Node) Given(i int) bool { return i < len(n.inputs) && n.inputs[i].kind != absent }

// IgnoreInput accepts inputs that cannot change the result.
func (n *Node) IgnoreInput(indexes ...int) {
	for _, i := range indexes {
		if n.Given(i) {
			n.seenInputs[i] = true
		}
	}
}

func (n *Node) input(i int) value {
	if !n.Given(i) {
		n.Invalid("it lacks input %d", i)
	}
	n.seenInputs[i] = true
	return n.inputs[i]
}

// Any returns input i, whose rank and dtype may be unknown.
func (n *Node) Any(i int) opkit.Value {
	v := n.input(i)
	if v.kind != tensorKind {
		n.Invalid("input %d is a sequence; want a tensor", i)
	}
	return v.parts[0]
}

// In returns input i. Its rank and dtype are known, and its dims may be meta.Unknown.
func (n *Node) In(i int) opkit.Value {
	v := n.Any(i)
	if m := v.Meta(); m.UnknownRank || m.DType == attr.Undefined {
		n.wait()
	}
	return v
}

// Optional is In, or the zero Value for an absent input.
func (n *Node) Optional(i int) opkit.Value {
	if !n.Given(i) {
		return opkit.Value{}
	}
	return n.In(i)
}

// All is In for every input, of which there must be at least one.
func (n *Node) All() []opkit.Value {
	values := make([]opkit.Value, max(len(n.inputs), 1))
	for i := range values {
		values[i] = n.In(i)
	}
	return values
}

// DType is the dtype of input i.
func (n *Node) DType(i int) attr.DataType { return n.In(i).Meta().DType }

// Rank is the rank of input i.
func (n *Node) Rank(i int) int { return len(n.In(i).Meta().Dims) }

// Dims returns the dims of input i, all known.
func (n *Node) Dims(i int) []int {
	dims := n.In(i).Meta().Dims
	if slices.Contains(dims, meta.Unknown) {
		n.wait()
	}
	return dims
}

// Dim returns one dim of input i, known. The axis may count from the end.
func (n *Node) Dim(i, axis int) int {
	dims := n.In(i).Meta().Dims
	dim := dims[n.Axis(axis, len(dims))]
	if dim == meta.Unknown {
		n.wait()
	}
	return dim
}

// Known reports whether Const would answer now for each of these inputs that is given.
func (n *Node) Known(indexes ...int) bool { return len(n.unknown(indexes)) == 0 }

// Need waits for the elements of all these inputs that are given at once, which is cheaper than one by one.
func (n *Node) Need(indexes ...int) {
	if missing := n.unknown(indexes); len(missing) > 0 {
		n.wait(missing...)
	}
}

func (n *Node) unknown(indexes []int) (missing []part) {
	for _, i := range indexes {
		if n.Given(i) && n.inputs[i].kind == tensorKind {
			if _, ok := n.inputs[i].parts[0].Known(); !ok {
				missing = append(missing, part{i, 0})
			}
		}
	}
	return missing
}

// Const returns the elements of input i. Leave them unchanged.
func (n *Node) Const(i int) attr.Literal {
	n.Any(i)
	return n.read(part{i, 0})
}

// ConstInts is Const for whole numbers, of any shape.
func (n *Node) ConstInts(i int) []int { return n.ints(n.Const(i)) }

// ConstInt is Const for one whole number.
func (n *Node) ConstInt(i int) int { return n.ints(n.single(i))[0] }

// ConstFloats is Const for real numbers, of any shape.
func (n *Node) ConstFloats(i int) []float64 {
	l := n.Const(i)
	floats := make([]float64, meta.Product(l.Dims))
	for k := range floats {
		floats[k] = attr.ScalarAt(l.Type, l.Data, k).Float()
	}
	return floats
}

// ConstFloat is Const for one real number.
func (n *Node) ConstFloat(i int) float64 { return n.ConstScalar(i).Float() }

// ConstScalar is Const for one element, exactly as it is.
func (n *Node) ConstScalar(i int) attr.Scalar {
	l := n.single(i)
	return attr.ScalarAt(l.Type, l.Data, 0)
}

// IntsOrInput is for a list that was an attribute before opset since, and is input i from then on.
// It gives nil if the node has neither.
func (n *Node) IntsOrInput(name string, i, since int) []int {
	if n.Version < since {
		return n.Ints(name)
	} else if n.Given(i) {
		return n.ConstInts(i)
	}
	return nil
}

func (n *Node) single(i int) attr.Literal {
	l := n.Const(i)
	if meta.Product(l.Dims) != 1 {
		n.Invalid("input %d has shape %v; want one element", i, attr.Ints(l.Dims...))
	}
	return l
}

func (n *Node) ints(l attr.Literal) []int {
	ints := make([]int, meta.Product(l.Dims))
	for k := range ints {
		var err error
		if ints[k], err = attr.ScalarAt(l.Type, l.Data, k).Int(); err != nil {
			n.Invalid("%w", err)
		}
	}
	return ints
}
