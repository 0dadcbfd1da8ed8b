// Package wire converts between opkit's types and the two forms in which they
// cross to a plugin: protocol buffers, and the mailbox's compact encoding.
// Whatever it decodes it checks, and text meant for people it makes plain.
package wire

import (
	"fmt"
	"math"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/proto/wire/pb"
	"github.com/opkit/opkit/meta"
)

// held returns the T that a is known to hold.
func held[T attr.Alternative](a attr.Attribute) T {
	v, _ := attr.As[T](a)
	return v
}

// EncodeAttribute converts a. A TensorRef is read now.
func EncodeAttribute(a attr.Attribute) (*pb.Attribute, error) {
	m := new(pb.Attribute)
	switch a.Kind() {
	case attr.KindBool:
		m.Value = &pb.Attribute_BoolValue{BoolValue: held[bool](a)}
	case attr.KindInt32:
		m.Value = &pb.Attribute_Int32Value{Int32Value: held[int32](a)}
	case attr.KindInt64:
		m.Value = &pb.Attribute_Int64Value{Int64Value: held[int64](a)}
	case attr.KindFloat32:
		m.Value = &pb.Attribute_Float32Value{Float32Value: held[float32](a)}
	case attr.KindFloat64:
		m.Value = &pb.Attribute_Float64Value{Float64Value: held[float64](a)}
	case attr.KindString:
		m.Value = &pb.Attribute_StringValue{StringValue: []byte(held[string](a))}
	case attr.KindBools:
		m.Value = &pb.Attribute_Bools{Bools: &pb.BoolList{Values: held[[]bool](a)}}
	case attr.KindInt32s:
		m.Value = &pb.Attribute_Int32S{Int32S: &pb.Int32List{Values: held[[]int32](a)}}
	case attr.KindInt64s:
		m.Value = &pb.Attribute_Int64S{Int64S: &pb.Int64List{Values: held[[]int64](a)}}
	case attr.KindFloat32s:
		m.Value = &pb.Attribute_Float32S{Float32S: &pb.Float32List{Values: held[[]float32](a)}}
	case attr.KindFloat64s:
		m.Value = &pb.Attribute_Float64S{Float64S: &pb.Float64List{Values: held[[]float64](a)}}
	case attr.KindStrings:
		texts := each(held[[]string](a), func(s string) []byte { return []byte(s) })
		m.Value = &pb.Attribute_Strings{Strings: &pb.StringList{Values: texts}}
	case attr.KindScalar:
		m.Value = &pb.Attribute_Scalar{Scalar: encodeScalar(held[attr.Scalar](a))}
	case attr.KindScalars:
		m.Value = &pb.Attribute_Scalars{Scalars: &pb.ScalarList{Values: each(held[[]attr.Scalar](a), encodeScalar)}}
	case attr.KindIntArray:
		array := held[attr.IntArray](a)
		m.Value = &pb.Attribute_IntArray{IntArray: &pb.IntArray{Values: numbers[int64](array.Values), FromTensor: array.FromTensor}}
	case attr.KindDataType:
		m.Value = &pb.Attribute_DataType{DataType: pb.DataType(held[attr.DataType](a))}
	case attr.KindLayout:
		m.Value = &pb.Attribute_Layout{Layout: pb.Layout(held[attr.Layout](a))}
	case attr.KindPlace:
		place := held[attr.Place](a)
		m.Value = &pb.Attribute_Place{Place: &pb.Place{Name: validText(place.Name), Device: uint32(place.Device)}}
	case attr.KindTensorRef:
		ref, _ := a.Tensor()
		l, err := attr.Snapshot(ref)
		if err != nil {
			return nil, err
		}
		m.Value = &pb.Attribute_Tensor{Tensor: &pb.Tensor{Dtype: pb.DataType(l.Type), Dims: numbers[int64](l.Dims), Data: l.Data}}
	}
	return m, nil
}

// DecodeAttribute converts m. A tensor arrives as an attr.Literal.
func DecodeAttribute(m *pb.Attribute) (attr.Attribute, error) {
	switch v := m.GetValue().(type) {
	case *pb.Attribute_BoolValue:
		return attr.Of(v.BoolValue), nil
	case *pb.Attribute_Int32Value:
		return attr.Of(v.Int32Value), nil
	case *pb.Attribute_Int64Value:
		return attr.Of(v.Int64Value), nil
	case *pb.Attribute_Float32Value:
		return attr.Of(v.Float32Value), nil
	case *pb.Attribute_Float64Value:
		return attr.Of(v.Float64Value), nil
	case *pb.Attribute_StringValue:
		return attr.Of(string(v.StringValue)), nil
	case *pb.Attribute_Bools:
		return attr.Of(v.Bools.GetValues()), nil
	case *pb.Attribute_Int32S:
		return attr.Of(v.Int32S.GetValues()), nil
	case *pb.Attribute_Int64S:
		return attr.Of(v.Int64S.GetValues()), nil
	case *pb.Attribute_Float32S:
		return attr.Of(v.Float32S.GetValues()), nil
	case *pb.Attribute_Float64S:
		return attr.Of(v.Float64S.GetValues()), nil
	case *pb.Attribute_Strings:
		return attr.Of(each(v.Strings.GetValues(), func(b []byte) string { return string(b) })), nil
	case *pb.Attribute_Scalar:
		return attributeOf(decodeScalar(v.Scalar))
	case *pb.Attribute_Scalars:
		return attributeOf(tryEach(v.Scalars.GetValues(), decodeScalar))
	case *pb.Attribute_IntArray:
		return attr.Of(attr.IntArray{Values: numbers[int](v.IntArray.GetValues()), FromTensor: v.IntArray.GetFromTensor()}), nil
	case *pb.Attribute_DataType:
		return attr.Of(narrow[attr.DataType](v.DataType)), nil
	case *pb.Attribute_Layout:
		return attr.Of(narrow[attr.Layout](v.Layout)), nil
	case *pb.Attribute_Place:
		return attr.Of(attr.Place{Name: v.Place.GetName(), Device: narrow[uint8](v.Place.GetDevice())}), nil
	case *pb.Attribute_Tensor:
		t, err := decodeLiteral(v.Tensor)
		return attr.OfTensor(attr.Literal{Type: t.DType, Dims: t.Dims, Data: t.Data}), err
	}
	return attr.Attribute{}, nil
}

func attributeOf[T attr.Alternative](v T, err error) (attr.Attribute, error) { return attr.Of(v), err }

func encodeScalar(s attr.Scalar) *pb.Scalar {
	return &pb.Scalar{Dtype: pb.DataType(s.DType()), Data: s.AppendBytes(nil), FromTensor: s.FromTensor()}
}

func decodeScalar(m *pb.Scalar) (attr.Scalar, error) {
	dtype, data := narrow[attr.DataType](m.GetDtype()), m.GetData()
	switch {
	case len(data) != dtype.Size() || len(data) == 0 && dtype != attr.Undefined:
		return attr.Scalar{}, fmt.Errorf("a scalar of dtype %v cannot have %d bytes", dtype, len(data))
	case m.GetFromTensor():
		return attr.ScalarFromTensor(attr.Literal{Type: dtype, Data: data})
	}
	return attr.ScalarAt(dtype, data, 0), nil
}

func encodeNamed(a meta.NamedAttr) (*pb.NamedAttribute, error) {
	value, err := EncodeAttribute(a.Value)
	if err != nil {
		return nil, &meta.ArgError{Arg: a.Name, Err: err}
	}
	return &pb.NamedAttribute{Name: a.Name, Value: value}, nil
}

func decodeNamed(m *pb.NamedAttribute) (meta.NamedAttr, error) {
	if err := meta.CheckName(m.GetName()); err != nil {
		return meta.NamedAttr{}, err
	}
	value, err := DecodeAttribute(m.GetValue())
	if err != nil {
		return meta.NamedAttr{}, fmt.Errorf("attribute %s: %w", m.GetName(), err)
	}
	return meta.NamedAttr{Name: m.GetName(), Value: value}, nil
}

// narrow converts an enum. One that is out of range stays invalid, rather than wrapping round.
func narrow[To ~uint8, From ~int32 | ~uint32](v From) To { return To(min(uint32(v), math.MaxUint8)) }

func numbers[To, From ~int | ~int32 | ~uint32 | ~int64](values []From) []To {
	return each(values, func(v From) To { return To(v) })
}

func each[From, To any](values []From, convert func(From) To) []To {
	converted, _ := tryEach(values, func(v From) (To, error) { return convert(v), nil })
	return converted
}

func tryEach[From, To any](values []From, convert func(From) (To, error)) ([]To, error) {
	if len(values) == 0 {
		return nil, nil
	}
	converted := make([]To, len(values))
	for i, v := range values {
		var err error
		if converted[i], err = convert(v); err != nil {
			return nil, err
		}
	}
	return converted, nil
}
