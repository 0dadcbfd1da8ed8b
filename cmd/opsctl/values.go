package main

import (
	"bufio"
	"bytes"
	"slices"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/format/tensortext"
	"github.com/opkit/opkit/meta"
)

// printWithValues prints a document that ends with an empty list, which it fills with the outputs. Their values are streamed,
// since as text in memory they would take many times the tensor's size, outside the budget.
func (a *app) printWithValues(document any, outputs []outputJSON, tensors []*opkit.Tensor) error {
	a.answered = true
	w := bufio.NewWriter(a.stdout) // which keeps its first error for Flush
	leaveOpen := func(document any, end string) error {
		text, err := marshal(document)
		_, _ = w.Write(bytes.TrimSuffix(text, []byte(end+"\n")))
		return err
	}
	if err := leaveOpen(document, "]}"); err != nil {
		return err
	}
	for i, t := range tensors {
		if i > 0 {
			_ = w.WriteByte(',')
		}
		if err := leaveOpen(outputs[i], "}"); err != nil {
			return err
		}
		_, _ = w.WriteString(`,"values":`)
		if err := writeValues(w, t); err != nil {
			return err
		}
		_ = w.WriteByte('}')
	}
	_, _ = w.WriteString("]}\n")
	return w.Flush()
}

// writeValues writes t as nested lists.
func writeValues(w *bufio.Writer, t *opkit.Tensor) error {
	dtype, shape, next := t.DType(), t.Shape(), 0
	if at := slices.Index(shape, 0); at >= 0 && meta.Product(shape[:at]) > attr.MaxListLen {
		shape = []int{0} // a vast number of empty lists says nothing that the shape does not
	}
	return t.ReadBytes(func(data []byte) {
		var write func(dims []int)
		write = func(dims []int) {
			if len(dims) == 0 {
				_, _ = w.Write(tensortext.AppendJSON(w.AvailableBuffer(), attr.ScalarAt(dtype, data, next)))
				next++
				return
			}
			_ = w.WriteByte('[')
			for i := range dims[0] {
				if i > 0 {
					_ = w.WriteByte(',')
				}
				write(dims[1:])
			}
			_ = w.WriteByte(']')
		}
		write(shape)
	})
}
