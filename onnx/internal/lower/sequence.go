package lower

import (
	"cmp"
	"slices"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/importer/compose"
	"github.com/opkit/opkit/meta"
)

// containerOps are the ops that take or give more than tensors.
var containerOps = Table{
	"ConcatFromSequence": concatFromSequence,
	"Identity":           func(_ *opkit.Builder, n *Node) { n.outputs = []value{n.input(0)} },
	"Optional":           optional,
	"OptionalGetElement": optionalGetElement,
	"OptionalHasElement": optionalHasElement,
	"SequenceAt":         sequenceAt,
	"SequenceConstruct":  sequenceConstruct,
	"SequenceEmpty":      func(_ *opkit.Builder, n *Node) { n.returnList(n.ElementType("dtype", attr.Float32), nil) },
	"SequenceErase":      sequenceErase,
	"SequenceInsert":     sequenceInsert,
	"SequenceLength":     sequenceLength,
	"SplitToSequence":    splitToSequence,
}

// sequence is a sequence whose length is known.
type sequence struct {
	dtype  attr.DataType
	length int
	at     func(b *opkit.Builder, i int) opkit.Value
}

func (s sequence) items(b *opkit.Builder) []opkit.Value {
	items := make([]opkit.Value, s.length)
	for i := range items {
		items[i] = s.at(b, i)
	}
	return items
}

func (n *Node) sequenceInput() value {
	v := n.input(0)
	if v.kind == tensorKind {
		n.Invalid("input 0 is a tensor; want a sequence")
	}
	return v
}

// itemType is the dtype of the items of a sequence, or Undefined.
func (v value) itemType() attr.DataType {
	if len(v.parts) == 0 {
		return v.dtype
	}
	return v.parts[0].Meta().DType
}

// sequence returns the first input, waiting for its shapes if it is packed.
func (n *Node) sequence() sequence {
	v := n.sequenceInput()
	dtype := v.itemType()
	if v.kind == listKind {
		return sequence{dtype, len(v.parts), func(_ *opkit.Builder, i int) opkit.Value { return v.parts[i] }}
	}
	var shapes [][]int
	offsets := []int{0}
	for rest := n.ints(n.read(part{0, 1})); len(rest) > 0; rest = rest[1+rest[0]:] {
		dims := rest[1 : 1+rest[0]]
		shapes, offsets = append(shapes, dims), append(offsets, offsets[len(shapes)]+meta.Product(dims))
	}
	if dtype == attr.Undefined {
		n.wait()
	}
	return sequence{dtype, len(shapes), func(b *opkit.Builder, i int) opkit.Value {
		if offsets[i] == offsets[i+1] {
			return compose.Empty(b, dtype, shapes[i]...)
		}
		return b.Reshape(b.Slice(v.parts[0], []int{0}, offsets[i:i+1], offsets[i+1:i+2]), shapes[i])
	}}
}

// expectSequence is Expect for a Func that gives a sequence.
func (n *Node) expectSequence(dtype attr.DataType) {
	if n.givesSequence = true; dtype != attr.Undefined {
		n.Expect(compose.Ranked(dtype, 1))
	}
}

func (n *Node) returnList(dtype attr.DataType, items []opkit.Value) {
	if len(items) == 0 && dtype == attr.Undefined {
		n.wait()
	}
	n.outputs = []value{list(dtype, items)}
}

// position reads input i as a place in a sequence, up to last. A negative one counts from the end.
func (n *Node) position(i, length, last int) int {
	at := last
	if n.Given(i) {
		at = n.ConstInt(i)
	}
	if at < -length || at > last {
		n.Invalid("position %d is out of range for a sequence of %d", at, length)
	} else if at < 0 {
		at += length
	}
	return at
}

func sequenceConstruct(_ *opkit.Builder, n *Node) {
	items := make([]opkit.Value, max(n.Inputs(), 1))
	for i := range items {
		items[i] = n.Any(i)
	}
	n.returnList(attr.Undefined, items)
}

func sequenceLength(b *opkit.Builder, n *Node) {
	n.Expect(compose.Ranked(attr.Int64, 0))
	n.Return(compose.Scalar(b, attr.Int64, n.sequence().length))
}

func sequenceAt(b *opkit.Builder, n *Node) {
	n.Any(1)
	s := n.sequence()
	n.Return(s.at(b, n.position(1, s.length, s.length-1)))
}

func sequenceInsert(b *opkit.Builder, n *Node) {
	v, item := n.sequenceInput(), n.Any(1)
	n.expectSequence(v.itemType())
	if v.kind == packedKind && !n.Given(2) {
		n.outputs = []value{packItems(b, v.parts[:1:1], v.parts[1:2:2], []opkit.Value{n.In(1)})}
		return
	}
	s := n.sequence()
	at := n.position(2, s.length, s.length)
	n.returnList(s.dtype, slices.Insert(s.items(b), at, item))
}

func sequenceErase(b *opkit.Builder, n *Node) {
	n.expectSequence(n.sequenceInput().itemType())
	s := n.sequence()
	at := n.position(1, s.length, s.length-1)
	n.returnList(s.dtype, slices.Delete(s.items(b), at, at+1))
}

func concatFromSequence(b *opkit.Builder, n *Node) {
	n.Require("axis")
	axis, stack := n.Int("axis", 0), n.Bool("new_axis", false)
	items := n.sequence().items(b)
	if len(items) == 0 {
		n.Invalid("the sequence is empty")
	}
	for i := range items {
		if stack {
			items[i] = b.Unsqueeze(items[i], []int{axis})
		}
	}
	n.Return(b.Concat(items, opkit.Attr("axis", axis)))
}

func splitToSequence(b *opkit.Builder, n *Node) {
	axis, keep := n.Int("axis", 0), n.Bool("keepdims", true)
	n.expectSequence(n.Any(0).Meta().DType)
	if !keep && n.Given(1) { // the standard then ignores keepdims, but PyTorch's unbind relies on it, with parts of 1
		keep = n.Rank(1) > 0 || n.ConstInt(1) != 1
	}
	var items []opkit.Value
	if sections := n.sections(axis); len(sections) > 0 {
		items = b.Split(n.In(0), sections, axis)
	}
	for i := range items {
		if !keep {
			items[i] = b.Squeeze(items[i], []int{axis})
		}
	}
	n.returnList(n.DType(0), items)
}

func (n *Node) sections(axis int) (sections []int) {
	size := 1
	if n.Given(1) {
		if sections = n.ConstInts(1); slices.ContainsFunc(sections, func(s int) bool { return s < 0 }) {
			n.Invalid("split has a negative length")
		} else if n.Rank(1) > 0 {
			return sections
		}
		size = sections[0]
	}
	dim := n.Dim(0, axis)
	if size == 0 || dim/size > attr.MaxListLen {
		n.Invalid("cannot cut %d into parts of %d: the limit is %d parts", dim, size, attr.MaxListLen)
	}
	if sections = slices.Repeat([]int{size}, dim/size); dim%size > 0 {
		sections = append(sections, dim%size)
	}
	return sections
}

func sequenceMap(s *scope, n *Node) {
	n.sequenceInput()
	inputs := n.inputRange(0, n.Inputs())
	body := s.subgraph(n, "body", len(inputs), n.Outputs())
	results := make([]value, n.Outputs())
	for i := range results {
		results[i] = list(cmp.Or(body.graph.Outputs[i].Type.Element.DType(), inputs[0].itemType()), nil)
	}
	// visit appends the body's outputs for one position to results.
	visit := func(position opkit.Value, results []value) {
		arguments := slices.Clone(inputs)
		for i, in := range inputs {
			if in.isSequence() {
				arguments[i] = s.apply(n, sequenceAt, in, tensor(position))
			}
		}
		for i, item := range onlyTensors(s.b, body.lower(arguments...)[:len(results)]) {
			if results[i].kind == listKind {
				results[i].parts = append(results[i].parts, item)
			} else {
				results[i] = s.apply(n, sequenceInsert, results[i], tensor(item))
			}
		}
	}
	if inputs[0].kind == listKind {
		for i := 0; i < len(inputs[0].parts) && s.firstErr == nil; i++ {
			visit(compose.Scalar(s.b, attr.Int64, i), results)
		}
		n.outputs = results
		return
	}
	forms := packAll(s.b, results)
	length := s.apply(n, sequenceLength, inputs[0]).parts[0]
	final, _ := s.b.Loop(length, opkit.Value{}, flatten(forms), func(turn opkit.Value, carried []opkit.Value) (_ opkit.Value, next, _ []opkit.Value) {
		results := unflatten(forms, carried)
		visit(turn, results)
		return opkit.Value{}, flatten(conformAll(s.b, results, forms)), nil
	})
	n.outputs = unflatten(forms, final)
}
