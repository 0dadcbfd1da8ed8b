package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
)

// print writes a command's result: document with --json, and otherwise whatever text writes.
func (a *app) print(document any, text func(w io.Writer)) error {
	if a.json {
		return a.printJSON(document)
	}
	w := bufio.NewWriter(a.stdout)
	text(w)
	return w.Flush()
}

func (a *app) printJSON(document any) error {
	a.answered = true
	encoder := json.NewEncoder(a.stdout)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(document)
}

// printTable aligns the rows' columns.
func printTable(w io.Writer, rows [][]string) {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	_ = table.Flush() // a Builder cannot fail
	for line := range strings.Lines(text.String()) {
		fmt.Fprintln(w, strings.TrimRight(line, " \n"))
	}
}

// outputJSON describes one output.
type outputJSON struct {
	Name   string          `json:"name"`
	DType  attr.DataType   `json:"dtype"`
	Shape  []int           `json:"shape"` // null for an unknown rank
	Layout attr.Layout     `json:"layout"`
	LoD    meta.LoD        `json:"lod,omitempty"`
	File   string          `json:"file,omitempty"`
	Values json.RawMessage `json:"values,omitempty"`
}

func describeOutput(op *meta.Op, i int, m meta.Tensor) outputJSON {
	out := outputJSON{DType: m.DType, Layout: m.Layout, LoD: m.LoD}
	if op.Outputs[0].List {
		out.Name = fmt.Sprintf("%s[%d]", op.Outputs[0].Name, i)
	} else {
		out.Name = op.Outputs[i].Name
	}
	if !m.UnknownRank {
		out.Shape = append([]int{}, m.Dims...)
	}
	return out
}

// valuesJSON writes t as nested lists.
func valuesJSON(t *opkit.Tensor) (text []byte, err error) {
	dtype, shape, next := t.DType(), t.Shape(), 0
	if at := slices.Index(shape, 0); at >= 0 && meta.Product(shape[:at]) > attr.MaxListLen {
		shape = []int{0} // a vast number of empty lists says nothing that the shape does not
	}
	err = t.ReadBytes(func(data []byte) {
		var write func(dims []int)
		write = func(dims []int) {
			if len(dims) == 0 {
				text = appendElement(text, attr.ScalarAt(dtype, data, next))
				next++
				return
			}
			text = append(text, '[')
			for i := range dims[0] {
				if i > 0 {
					text = append(text, ',')
				}
				write(dims[1:])
			}
			text = append(text, ']')
		}
		write(shape)
	})
	return text, err
}

// appendElement writes as a string what JSON has no number for.
func appendElement(text []byte, s attr.Scalar) []byte {
	switch f := s.Float(); {
	case s.DType().IsComplex() || math.IsNaN(f) || math.IsInf(f, 0):
		return strconv.AppendQuote(text, s.Text())
	case f == 0 && math.Signbit(f):
		return append(text, "-0.0"...) // many parsers read -0 as the integer 0
	case s.DType() == attr.Float16 || s.DType() == attr.BFloat16:
		return strconv.AppendFloat(text, f, 'g', -1, 64) // few readers can round back to these
	}
	return append(text, s.Text()...)
}
