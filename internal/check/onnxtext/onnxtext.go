// Package onnxtext writes tiny ONNX models for tests, from a text form:
//
//	opset 13                      # also: opset com.acme 1
//	input x float32[n,3]          # a name is a free dim; float32[...] is any rank
//	const w float32:[1,2,3]       # an initializer, as attr.ParseLiteral reads it
//	y = Add x w
//	a,b = Split y int64:[1,2] axis=1
//	c = Clip a _ float32:6        # a literal is an initializer, and _ is absent
//	d = If flag then_branch={
//		output c
//	} else_branch={
//		output b
//	}
//	function com.acme:Twice x gain=2.0 {
//		y = LeakyRelu x alpha=@gain
//		output y
//	}
//	output d float32[n,1]         # the type may be left out
//
// An attribute is 1, 1.5, "text", a list of one of those in brackets, a typed
// literal, @reference, <type> or a graph. An op is Type, domain:Type or
// domain:Type:overload. Quote an input whose name holds '='. No word may hold a
// space. Bad text panics.
package onnxtext

import (
	"math"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/opkit/opkit/attr"
)

// Message is an encoded protobuf message. Its methods return it with one more field.
type Message []byte

// Int adds a varint.
func (m Message) Int(field protowire.Number, v int) Message {
	return protowire.AppendVarint(protowire.AppendTag(m[:len(m):len(m)], field, protowire.VarintType), uint64(v))
}

// Float adds a float32.
func (m Message) Float(field protowire.Number, v float32) Message {
	return protowire.AppendFixed32(protowire.AppendTag(m[:len(m):len(m)], field, protowire.Fixed32Type), math.Float32bits(v))
}

// Bytes adds bytes, or a message.
func (m Message) Bytes(field protowire.Number, v []byte) Message {
	return protowire.AppendBytes(protowire.AppendTag(m[:len(m):len(m)], field, protowire.BytesType), v)
}

// Text adds a string.
func (m Message) Text(field protowire.Number, v string) Message { return m.Bytes(field, []byte(v)) }

// Model encodes text. The fields of extra, such as initializers made by hand, are added to its graph.
func Model(text string, extra ...Message) []byte {
	p := parser{lines: strings.Split(text, "\n")}
	graph := p.graph(graphFields)
	for _, fields := range extra {
		graph = append(graph, fields...)
	}
	model := Message{}.Int(1, 10).Text(2, "onnxtext").Bytes(7, graph)
	for _, opset := range p.opsets {
		model = model.Bytes(8, opset)
	}
	return append(model, p.functions...)
}

// Tensor encodes a TensorProto with raw data.
func Tensor(name string, l attr.Literal) Message {
	return Header(name, elementOf(l.Type.String()), l.Dims...).Bytes(9, l.Data)
}

// Header encodes a TensorProto that has no data yet. The element is the standard's number for its type.
func Header(name string, element int, dims ...int) Message {
	t := Message{}.Text(8, name).Int(2, element)
	for _, dim := range dims {
		t = t.Int(1, dim)
	}
	return t
}

// External adds the place of its data to a Header, from keys and their values.
func (m Message) External(pairs ...string) Message {
	for ; len(pairs) > 0; pairs = pairs[2:] {
		m = m.Bytes(13, Message{}.Text(1, pairs[0]).Text(2, pairs[1]))
	}
	return m.Int(14, 1)
}

// Initializer makes a field for Model's extra of a TensorProto.
func Initializer(tensor Message) Message { return Message{}.Bytes(5, tensor) }

func elementOf(name string) int {
	const inOrder = `float32 uint8 int8 uint16 int16 int32 int64 string bool float16 float64 uint32 uint64
		complex64 complex128 bfloat16 float8e4m3fn float8e4m3fnuz float8e5m2 float8e5m2fnuz uint4 int4`
	for i, word := range strings.Fields(inOrder) {
		if word == name {
			return i + 1
		}
	}
	panic("onnxtext: unknown type " + name)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic("onnxtext: " + err.Error())
	}
	return v
}

// valueType encodes "float32[n,3]", "sequence(float32[...])" or "optional(...)".
func valueType(text string) Message {
	for container, field := range map[string]protowire.Number{"sequence(": 4, "optional(": 9} {
		if inner, ok := strings.CutPrefix(text, container); ok {
			return Message{}.Bytes(field, Message{}.Bytes(1, valueType(strings.TrimSuffix(inner, ")"))))
		}
	}
	element, dims, _ := strings.Cut(strings.TrimSuffix(text, "]"), "[")
	tensor := Message{}.Int(1, elementOf(element))
	if dims != "..." {
		var shape Message
		for _, dim := range splitList(dims) {
			if size, err := strconv.Atoi(dim); err == nil {
				shape = shape.Bytes(1, Message{}.Int(1, size))
			} else {
				shape = shape.Bytes(1, Message{}.Text(2, dim))
			}
		}
		tensor = tensor.Bytes(2, shape)
	}
	return Message{}.Bytes(1, tensor)
}

func splitList(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' })
}
