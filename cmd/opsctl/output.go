package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/format/printable"
	"github.com/opkit/opkit/meta"
)

// print writes a command's result: document with --json, and otherwise whatever text writes.
func (a *app) print(document any, text func(w io.Writer)) error {
	if a.json {
		return a.printJSON(document)
	}
	var written strings.Builder
	text(&written)
	_, err := io.WriteString(a.stdout, printable.Text(written.String()))
	return err
}

func (a *app) printJSON(document any) error {
	a.answered = true
	text, err := marshal(document)
	if err == nil {
		_, err = a.stdout.Write(text)
	}
	return err
}

// marshal gives a document as one line that is safe on a terminal.
func marshal(document any) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(document)
	return printable.JSON(text.Bytes()), err
}

// printTable aligns the rows' columns.
func printTable(w io.Writer, rows [][]string) {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(table, strings.ReplaceAll(strings.Join(row, "\t"), "\n", `\n`))
	}
	_ = table.Flush() // a Builder cannot fail
	for line := range strings.Lines(text.String()) {
		fmt.Fprintln(w, strings.TrimRight(line, " \n"))
	}
}

// outputJSON describes one output.
type outputJSON struct {
	Name   string        `json:"name"`
	DType  attr.DataType `json:"dtype"`
	Shape  []int         `json:"shape"` // null for an unknown rank
	Layout attr.Layout   `json:"layout"`
	LoD    meta.LoD      `json:"lod,omitempty"`
	File   string        `json:"file,omitempty"`
}

func describeOutput(op *meta.Op, i int, m meta.Tensor) outputJSON {
	if op.Outputs[0].List {
		return namedOutput(fmt.Sprintf("%s[%d]", op.Outputs[0].Name, i), m)
	}
	return namedOutput(op.Outputs[i].Name, m)
}

func namedOutput(name string, m meta.Tensor) outputJSON {
	out := outputJSON{Name: name, DType: m.DType, Layout: m.Layout, LoD: m.LoD}
	if !m.UnknownRank {
		out.Shape = append([]int{}, m.Dims...)
	}
	return out
}
