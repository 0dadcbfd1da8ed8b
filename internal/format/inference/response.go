package inference

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/format/tensortext"
	"github.com/opkit/opkit/meta"
)

// Response is the outcome of a Request.
type Response struct {
	Model   string   `json:"model_name"`
	Version string   `json:"model_version"`
	ID      string   `json:"id,omitempty"`
	Outputs []Output `json:"-"`
}

// Output is a tensor, and the form in which it is sent.
type Output struct {
	Wanted
	Tensor attr.TensorRef
}

// Description is a tensor as the protocol describes it, in metadata and in responses.
type Description struct {
	Name     string `json:"name"`
	Datatype string `json:"datatype"`
	Shape    []int  `json:"shape"`
}

// Describe gives one free dim for an unknown rank, which the protocol cannot express.
func Describe(name string, m meta.Tensor) Description {
	if m.UnknownRank {
		m.Dims = []int{meta.Unknown}
	}
	return Description{name, Datatype(m.DType), append([]int{}, m.Dims...)}
}

// Write sends the response. Elements go straight from their tensors, with no copy outside the memory budget,
// except those in JSON that binary ones follow: its length must be sent first.
func (r *Response) Write(w http.ResponseWriter) error {
	binary := slices.DeleteFunc(slices.Clone(r.Outputs), func(out Output) bool { return !out.Binary })
	if len(binary) == 0 {
		w.Header().Set("Content-Type", "application/json")
		return r.writeJSON(w)
	}
	var text bytes.Buffer
	if err := r.writeJSON(&text); err != nil {
		return err
	}
	length := text.Len()
	for _, out := range binary {
		length += out.size()
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Length", strconv.Itoa(length))
	w.Header().Set(LengthHeader, strconv.Itoa(text.Len()))
	_, failed := text.WriteTo(w)
	for _, out := range binary {
		if err := out.Tensor.ReadBytes(func(data []byte) { _, failed = w.Write(data) }); err != nil {
			return err
		}
	}
	return failed
}

func (r *Response) writeJSON(to io.Writer) error {
	w := bufio.NewWriter(to) // which keeps its first error for Flush
	leaveOpen(w, r)
	_, _ = w.WriteString(`,"outputs":[`)
	for i, out := range r.Outputs {
		if i > 0 {
			_ = w.WriteByte(',')
		}
		leaveOpen(w, Describe(out.Name, meta.Tensor{DType: out.Tensor.DType(), Dims: out.Tensor.Shape()}))
		if out.Binary {
			fmt.Fprintf(w, `,"parameters":{"binary_data_size":%d}}`, out.size())
		} else if err := out.writeData(w); err != nil {
			return err
		}
	}
	_, _ = w.WriteString("]}")
	return w.Flush()
}

// leaveOpen writes a struct of plain fields without its closing brace.
func leaveOpen(w *bufio.Writer, object any) {
	text, _ := json.Marshal(object)
	_, _ = w.Write(text[:len(text)-1])
}

func (out *Output) size() int { return meta.Product(out.Tensor.Shape()) * out.Tensor.DType().Size() }

func (out *Output) writeData(w *bufio.Writer) error {
	dtype := out.Tensor.DType()
	_, failed := w.WriteString(`,"data":[`)
	err := out.Tensor.ReadBytes(func(data []byte) {
		for i := 0; i < len(data)/dtype.Size() && failed == nil; i++ {
			if i > 0 {
				_ = w.WriteByte(',')
			}
			_, failed = w.Write(tensortext.AppendJSON(w.AvailableBuffer(), attr.ScalarAt(dtype, data, i)))
		}
	})
	_, _ = w.WriteString("]}")
	return cmp.Or(err, failed)
}
