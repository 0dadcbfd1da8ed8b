package admin

import (
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/proto/wire"
	"github.com/opkit/opkit/internal/proto/wire/pb"
	"github.com/opkit/opkit/meta"
)

// Call is a call to explain. Its inputs are only described.
type Call struct {
	Op     string           `json:"op"`
	Inputs []Input          `json:"inputs"`
	Attrs  map[string]Value `json:"attrs"`
	Pin    string           `json:"pin"`
}

// Input describes a tensor of a Call.
type Input struct {
	Name   string        `json:"name"`
	DType  attr.DataType `json:"dtype"`
	Shape  []int         `json:"shape"`
	Layout attr.Layout   `json:"layout"`
}

// Meta returns the description in the form that a Runtime takes.
func (in Input) Meta() meta.Tensor {
	return meta.Tensor{DType: in.DType, Dims: in.Shape, Layout: in.Layout}
}

// Value is an attribute, which travels as the JSON form of the plugin protocol's message.
type Value struct{ Attribute attr.Attribute }

// MarshalJSON reads a tensor, if the attribute is one.
func (v Value) MarshalJSON() ([]byte, error) {
	message, err := wire.EncodeAttribute(v.Attribute)
	if err != nil {
		return nil, err
	}
	return protojson.Marshal(message)
}

// UnmarshalJSON gives a tensor as an attr.Literal.
func (v *Value) UnmarshalJSON(text []byte) (err error) {
	var message pb.Attribute
	if err = protojson.Unmarshal(text, &message); err == nil {
		v.Attribute, err = wire.DecodeAttribute(&message)
	}
	return err
}
