package main

import (
	"bufio"
	"bytes"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/format/tensortext"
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
		if err := t.ReadBytes(func(data []byte) { tensortext.WriteJSON(w, t.DType(), t.Shape(), data) }); err != nil {
			return err
		}
		_ = w.WriteByte('}')
	}
	_, _ = w.WriteString("]}\n")
	return w.Flush()
}
