package lower

import (
	"slices"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/importer/compose"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/onnx/internal/model"
)

// value is what a name in the graph stands for. A Program has only tensors, so
// sequences and optionals are made of them.
type value struct {
	kind  kind
	parts []opkit.Value
	// An optional also has present, a bool. Where that is false, parts hold nothing of use.
	optional bool
	present  opkit.Value

	dtype  attr.DataType // of a list with no items
	narrow model.Element // of a tensor that was widened, or 0
}

type kind uint8

const (
	absent kind = iota
	// tensorKind has one part.
	tensorKind
	// listKind is a sequence whose length is known. Its parts are its items.
	listKind
	// packedKind is any other sequence. Its parts are two vectors: the items'
	// elements, end to end, and for each item its rank and then its dims.
	packedKind
)

func tensor(v opkit.Value) value { return value{kind: tensorKind, parts: []opkit.Value{v}} }

func list(dtype attr.DataType, items []opkit.Value) value {
	return value{kind: listKind, parts: items, dtype: dtype}
}

func packed(elements, shapes opkit.Value) value {
	return value{kind: packedKind, parts: []opkit.Value{elements, shapes}}
}

func tensors(vs []opkit.Value) []value {
	values := make([]value, len(vs))
	for i, v := range vs {
		values[i] = tensor(v)
	}
	return values
}

func (v value) isSequence() bool { return v.kind == listKind || v.kind == packedKind }

// flat lists the tensors that v consists of.
func (v value) flat() []opkit.Value {
	if v.optional {
		return append(slices.Clip(v.parts), v.present)
	}
	return v.parts
}

func (v value) withPart(index int, part opkit.Value) value {
	flat := slices.Clone(v.flat())
	flat[index] = part
	return unflatten([]value{v}, flat)[0]
}

func flatten(values []value) (flat []opkit.Value) {
	for _, v := range values {
		flat = append(flat, v.flat()...)
	}
	return flat
}

// unflatten returns values of the given forms that consist of flat.
func unflatten(forms []value, flat []opkit.Value) []value {
	values := slices.Clone(forms)
	for i := range values {
		v := &values[i]
		v.parts, flat = slices.Clip(flat[:len(v.parts)]), flat[len(v.parts):]
		if v.optional {
			v.present, flat = flat[0], flat[1:]
		}
	}
	return values
}

// pack gives v a form that does not depend on its length, as a branch or a loop needs.
func (v value) pack(b *opkit.Builder) value {
	if v.kind != listKind {
		return v
	}
	var result value
	if len(v.parts) == 0 {
		result = packed(compose.Empty(b, v.dtype, 0), compose.Ints(b))
	} else {
		result = packItems(b, nil, nil, v.parts)
	}
	result.optional, result.present = v.optional, v.present
	return result
}

// packItems appends items to the pieces of a packed sequence.
func packItems(b *opkit.Builder, elements, shapes, items []opkit.Value) value {
	for _, item := range items {
		shape := b.Shape(item)
		elements = append(elements, b.Reshape(item, []int{-1}))
		shapes = append(shapes, b.Shape(shape), shape)
	}
	return packed(b.Concat(elements), b.Concat(shapes))
}

// conform gives v the parts of form, which is not a list.
func (v value) conform(b *opkit.Builder, form value) value {
	if v = v.pack(b); v.kind != form.kind {
		b.Fail(invalidf("a value is a sequence in one place and a tensor in another"))
		return form
	}
	if form.optional && !v.optional {
		v.present = compose.Scalar(b, attr.Bool, true)
	}
	v.optional = form.optional
	return v
}

// hideRank returns v with its rank unknown.
func hideRank(b *opkit.Builder, v opkit.Value) opkit.Value {
	same := func(_ *opkit.Builder, inputs, _ []opkit.Value) []opkit.Value { return inputs }
	return b.Defer([]opkit.Value{v}, nil, []meta.Tensor{{DType: v.Meta().DType, UnknownRank: true}}, same)[0]
}
