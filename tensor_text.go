package opkit

import (
	"encoding/json"
	"fmt"
	"log/slog"

	"github.com/opkit/opkit/internal/format/tensortext"
	"github.com/opkit/opkit/meta"
)

// String prints the elements as NumPy does, abridged when there are many.
func (t *Tensor) String() (text string) {
	if err := t.ReadBytes(func(data []byte) { text = tensortext.Format(t.meta().DType, t.meta().Dims, data) }); err != nil {
		return "<" + err.Error() + ">"
	}
	return text
}

// Format serves package fmt. %v, %+v and %s give String, and %#v has the dtype, shape and elements
// on one line. A verb for numbers, such as %.2f, %8.3e or %d, applies to each element that is shown.
func (t *Tensor) Format(f fmt.State, verb rune) {
	if f == nil {
		return
	}
	if err := t.ReadBytes(func(data []byte) { tensortext.Print(f, verb, t.meta(), data) }); err != nil {
		fmt.Fprintf(f, "<%v>", err)
	}
}

// LogValue has package slog log String, so that a JSON log does not get every element of a large tensor.
func (t *Tensor) LogValue() slog.Value { return slog.StringValue(t.String()) }

// MarshalJSON gives an object that [Runtime.FromJSON] reads back, such as
//
//	{"version":1,"dtype":"float32","shape":[2,2],"values":[[1,0.5],["nan","-inf"]]}
//
// Complex numbers are strings too, as in "1+2j". A "layout" other than NCHW and a "lod" are included.
func (t *Tensor) MarshalJSON() (document []byte, err error) {
	if t == nil {
		return []byte("null"), nil
	}
	err = t.ReadBytes(func(data []byte) { document = tensortext.Marshal(t.meta(), data) })
	return document, err
}

// UnmarshalJSON fails, since a tensor needs a Runtime, and json.Unmarshal would otherwise drop the values
// in silence. Decode to a json.RawMessage, and give that to [Runtime.FromJSON].
// Only null and {}, which earlier releases wrote for any tensor, are accepted, and leave t as it is.
func (t *Tensor) UnmarshalJSON(document []byte) error {
	var fields map[string]json.RawMessage
	if json.Unmarshal(document, &fields) == nil && len(fields) == 0 {
		return nil
	}
	return meta.Invalidf("", "a tensor needs a Runtime: decode it as a json.RawMessage, and give that to Runtime.FromJSON")
}

// FromJSON makes the tensor that [Tensor.MarshalJSON] wrote. The version may be left out, and the values may be one flat list.
func (rt *Runtime) FromJSON(document []byte) (*Tensor, error) {
	m, fill, err := tensortext.Unmarshal(document)
	if err != nil {
		return nil, err
	}
	return rt.NewTensor(m, fill)
}
