package inference

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/format/tensortext"
	"github.com/opkit/opkit/meta"
)

// Request asks for one run of a model.
type Request struct {
	ID     string
	Inputs []Input
	// Outputs is empty if the client wants them all, in the form that BinaryOutputs gives.
	Outputs       []Wanted
	BinaryOutputs bool
}

// Input is a tensor whose elements are still in the request. Its size is at most four times theirs.
type Input struct {
	Name string
	Meta meta.Tensor

	text   json.RawMessage // nil if the elements are binary
	binary []byte
}

// Wanted is an output that the client asks for.
type Wanted struct {
	Name   string
	Binary bool
}

// Parse reads a request's body. jsonLength is the value of LengthHeader, or "" if there is none.
func Parse(body []byte, jsonLength string) (*Request, error) {
	length, err := strconv.Atoi(cmp.Or(jsonLength, strconv.Itoa(len(body))))
	if err != nil || length < 0 || length > len(body) {
		return nil, fmt.Errorf("%s is %s; want a length within the body's %d bytes", LengthHeader, quote(jsonLength), len(body))
	}
	doc, err := decode(body[:length])
	if err != nil {
		return nil, err
	}
	request, binary := &Request{ID: doc.id, BinaryOutputs: doc.parameters.BinaryDataOutput}, bytes.NewBuffer(body[length:])
	for _, in := range doc.inputs {
		input, err := in.check(binary)
		if err != nil {
			return nil, fmt.Errorf("input %s: %w", quote(in.Name), err)
		}
		request.Inputs = append(request.Inputs, input)
	}
	if binary.Len() > 0 {
		return nil, fmt.Errorf("the body ends with %d bytes that no input's binary_data_size claims", binary.Len())
	}
	for _, out := range doc.outputs {
		if err := out.Parameters.check(); err != nil {
			return nil, fmt.Errorf("output %s: %w", quote(out.Name), err)
		}
		request.Outputs = append(request.Outputs, Wanted{out.Name, *cmp.Or(out.Parameters.BinaryData, &request.BinaryOutputs)})
	}
	return request, nil
}

// check takes the input's elements from binary, if that is where they are.
func (in *tensorJSON) check(binary *bytes.Buffer) (Input, error) {
	if len(in.Name) > maxName {
		return Input{}, fmt.Errorf("its name is longer than %d bytes", maxName)
	}
	dtype, err := parseDatatype(in.Datatype)
	if err = cmp.Or(in.Parameters.check(), err); err != nil {
		return Input{}, err
	}
	dims, err := parseShape(in.Shape)
	if err != nil {
		return Input{}, err
	}
	if string(in.Data) == "null" { // as typed clients write a field that they have not set
		in.Data = nil
	}
	input := Input{Name: in.Name, Meta: meta.Tensor{DType: dtype, Layout: attr.NCHW, Dims: dims}, text: in.Data}
	if err := input.Meta.Check(meta.Config{Runtime: true}); err != nil {
		return Input{}, err
	}
	count, size := input.Meta.Len(), in.Parameters.BinaryDataSize
	switch {
	case size == nil && in.Data == nil:
		err = errors.New("it has neither data nor a binary_data_size")
	case size == nil && count > (len(in.Data)+1)/2: // so that a short request cannot claim much memory
		err = fmt.Errorf("data has too few elements; the shape %v needs %d", attr.Ints(dims...), count)
	case size == nil:
	case in.Data != nil:
		err = errors.New("it has both data and a binary_data_size")
	case *size != count*dtype.Size():
		err = fmt.Errorf("binary_data_size is %d, but %v takes %d bytes", *size, input.Meta, count*dtype.Size())
	case *size > binary.Len():
		err = fmt.Errorf("binary_data_size is %d, but only %d bytes are left after the JSON, whose length %s must give", *size, binary.Len(), LengthHeader)
	default:
		input.binary = binary.Next(*size)
	}
	return input, err
}

func parseShape(text json.RawMessage) (dims []int, err error) {
	if bytes.Count(text, []byte(",")) >= attr.MaxRank {
		return nil, fmt.Errorf("the shape has more than %d dims", attr.MaxRank)
	} else if json.Unmarshal(text, &dims) != nil || bytes.Contains(text, []byte("null")) {
		return nil, fmt.Errorf("the shape is %s; want a list of integers", quote(string(text)))
	}
	return dims, nil
}

// ParseRaw reads a body with no JSON at all, which is the elements of a model's only input.
// The body's length decides the dim that is free, if there is one.
func ParseRaw(body []byte, name string, declared meta.Tensor) (*Request, error) {
	m := declared.Clone()
	if free := slices.Index(m.Dims, meta.Unknown); free >= 0 {
		if m.Dims[free] = 1; m.Len() > 0 {
			m.Dims[free] = len(body) / m.DType.Size() / m.Len()
		}
	}
	if m.UnknownRank || slices.Contains(m.Dims, meta.Unknown) {
		return nil, fmt.Errorf("input %s is %v, so a body with no JSON does not tell its shape", quote(name), declared)
	} else if m.Len()*m.DType.Size() != len(body) {
		return nil, fmt.Errorf("input %s is %v, which a body of %d bytes does not fit", quote(name), declared, len(body))
	}
	return &Request{Inputs: []Input{{Name: name, Meta: m, binary: body}}, BinaryOutputs: true}, nil
}

// Fill writes the elements to data, which has the size that Meta gives.
func (in *Input) Fill(data []byte) error {
	if in.text != nil {
		return tensortext.ParseJSON(data, in.text, &in.Meta, tensortext.Terms{Field: "data", DType: Datatype(in.Meta.DType)})
	}
	if in.Meta.DType == attr.Bool {
		if at := slices.IndexFunc(in.binary, func(b byte) bool { return b > 1 }); at >= 0 {
			return fmt.Errorf("element %d is the byte %d; a BOOL is 0 or 1", at, in.binary[at])
		}
	}
	copy(data, in.binary)
	return nil
}
