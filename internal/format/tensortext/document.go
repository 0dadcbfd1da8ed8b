package tensortext

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
)

const version = 1

// header is all of a tensor's JSON but its values. The outputs that opsctl prints have the same form, with no version.
type header struct {
	Version int           `json:"version"`
	DType   attr.DataType `json:"dtype"`
	Shape   []int         `json:"shape"`
	Layout  attr.Layout   `json:"layout,omitempty"`
	LoD     meta.LoD      `json:"lod,omitempty"`
}

// Marshal returns a tensor as a JSON object.
func Marshal(m *meta.Tensor, data []byte) []byte {
	h := header{Version: version, DType: m.DType, Shape: append([]int{}, m.Dims...), LoD: m.LoD}
	if m.Layout != attr.NCHW {
		h.Layout = m.Layout
	}
	text, _ := json.Marshal(h) // its fields are plain
	document := bytes.NewBuffer(append(text[:len(text)-1], `,"values":`...))
	w := bufio.NewWriter(document)
	WriteJSON(w, m.DType, m.Dims, data)
	_ = w.Flush() // a Buffer does not fail
	return append(document.Bytes(), '}')
}

// Unmarshal describes the tensor in a JSON object, and returns a function that fills in its bytes.
func Unmarshal(document []byte) (m meta.Tensor, fill func(data []byte) error, err error) {
	var parsed struct {
		header
		Values json.RawMessage `json:"values"`
	}
	err = json.Unmarshal(document, &parsed)
	m = meta.Tensor{DType: parsed.DType, Dims: parsed.Shape, Layout: parsed.Layout, LoD: parsed.LoD}
	switch {
	case parsed.Version < 0 || parsed.Version > version:
		err = fmt.Errorf("its version is %d, and this release reads only %d", parsed.Version, version)
	case err != nil:
	case m.DType == attr.Undefined || m.Dims == nil || parsed.Values == nil:
		err = fmt.Errorf("want an object with %q, %q and %q", "dtype", "shape", "values")
	default:
		if err = m.Check(meta.Config{Runtime: true}); err == nil && m.Len() > len(parsed.Values) { // before any memory is taken
			err = fmt.Errorf("it has too few values for the shape %v", attr.Ints(m.Dims...))
		}
	}
	return m, func(data []byte) error {
		return inDocument(ParseJSON(data, parsed.Values, &m, Terms{Field: "values", DType: m.DType.String()}))
	}, inDocument(err)
}

func inDocument(err error) error {
	if err == nil {
		return nil
	}
	return meta.Invalidf("", "a tensor's JSON: %w", err)
}
