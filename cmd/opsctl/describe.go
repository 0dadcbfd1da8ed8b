package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
)

func (a *app) describeCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "describe OP|MODEL",
		Short:   "Show an op's inputs, attributes, defaults and an example, or whether a model will run",
		Example: "  opsctl describe scale\n  opsctl describe model.onnx",
		Args:    needsOne("an op or a model; 'opsctl list' shows the ops"), ValidArgsFunction: a.completeOpOrModel,
		RunE: func(command *cobra.Command, words []string) error {
			if isModel(words[0]) {
				return a.describeModel(command.Context(), words[0])
			}
			return a.withOps(command.Context(), words, func(rt *opkit.Runtime) error {
				op, err := rt.Op(words[0])
				if err != nil {
					return err
				}
				d := describeOp(op)
				return a.print(d, d.print)
			})
		},
	}
}

type opJSON struct {
	Name       string          `json:"name"`
	Doc        string          `json:"doc"`
	Inputs     []argumentJSON  `json:"inputs"`
	Attributes []argumentJSON  `json:"attributes"`
	Outputs    []argumentJSON  `json:"outputs"`
	DTypes     []attr.DataType `json:"dtypes"`
	Accuracy   string          `json:"accuracy"`
	Example    string          `json:"example,omitempty"`

	op *meta.Op
}

type argumentJSON struct {
	Name     string   `json:"name"`
	Kind     string   `json:"kind"`
	Optional bool     `json:"optional"`
	Default  *string  `json:"default,omitempty"`
	Choices  []string `json:"choices,omitempty"`
	Doc      string   `json:"doc,omitempty"`
}

func describeOp(op *meta.Op) *opJSON {
	d := &opJSON{
		op: op, Name: op.Name, Doc: op.Doc, DTypes: cmp.Or(op.DTypes, meta.AllDTypes).List(), Accuracy: op.Accuracy(),
		Inputs: []argumentJSON{}, Attributes: []argumentJSON{}, Outputs: []argumentJSON{},
	}
	if op.Example != "" {
		d.Example = "opsctl run " + op.Name + " " + op.Example
	}
	tensorKind := map[bool]string{false: "tensor", true: "tensors"}
	for _, in := range op.Inputs {
		d.Inputs = append(d.Inputs, argumentJSON{Name: in.Name, Kind: tensorKind[in.List], Optional: in.Optional, Doc: in.Doc})
	}
	for _, spec := range op.Attrs {
		a := argumentJSON{Name: spec.Name, Kind: spec.Kind.String(), Choices: spec.Choices, Doc: spec.Doc}
		if spec.Default.Kind() != attr.KindNone {
			a.Optional, a.Default = true, new(spec.Default.String())
		}
		d.Attributes = append(d.Attributes, a)
	}
	for _, out := range op.Outputs {
		d.Outputs = append(d.Outputs, argumentJSON{Name: out.Name, Kind: tensorKind[out.List], Doc: out.Doc})
	}
	return d
}

func (d *opJSON) print(w io.Writer) {
	fmt.Fprintf(w, "%s%s\n  %s %s\n", d.Name, d.op.Signature(), d.Name, d.Doc)
	printArguments(w, "Inputs", d.Inputs)
	printArguments(w, "Attributes", d.Attributes)
	printArguments(w, "Outputs", d.Outputs)
	fmt.Fprintf(w, "\nDtypes:   %v\nAccuracy: %s\n", meta.SetOf(d.DTypes...), d.Accuracy)
	if d.Example != "" {
		fmt.Fprintf(w, "Example:  %s\n", d.Example)
	}
}

func printArguments(w io.Writer, title string, arguments []argumentJSON) {
	if len(arguments) == 0 {
		return
	}
	fmt.Fprintf(w, "\n%s:\n", title)
	var rows [][]string
	for _, a := range arguments {
		kind := cmp.Or(strings.Join(a.Choices, "|"), a.Kind)
		if a.Default != nil {
			kind += ", default " + *a.Default
		} else if a.Optional {
			kind += ", optional"
		}
		rows = append(rows, []string{"  " + a.Name, kind, a.Doc})
	}
	printTable(w, rows)
}
