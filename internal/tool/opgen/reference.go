package main

import (
	"bytes"
	_ "embed"
	"fmt"
	"strings"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
)

//go:embed headers.md
var headers string

const introduction = `# Op reference

Each entry gives an op's signature, its arguments, its method in Go, its dtypes, its accuracy and an example to run.
In a signature, an input in brackets is optional, one followed by three dots is a list of tensors, and name=value is an
attribute with its default. The describe command of [opsctl](opsctl.md) prints the same information.

The names follow Paddle. [A table](#the-declarations-of-phis-headers) maps the headers of phi, Paddle's kernel library,
to these ops, and [the page on Paddle](paddle.md#where-opkit-differs) lists where opkit differs.
The ops that send tensors between processes are in [Ranks](ranks.md).

Every op takes tensors of up to 9 dimensions ("dims"), and 0-d and empty tensors where the mathematics allows.
An **extension** is an argument or a shape that an op gained after its release. A call that uses one goes only to kernels
that declare support for it.

## Accuracy

- An **exact** op gives bit-identical results on every bundled backend and at any thread count, except for NaN payloads.
- A **bounded** op gives bit-identical results on avx2, avx512 and neon. On every backend, the error of each element is
  within the bound that its entry states.

In a bound, ε is the machine epsilon of the output's dtype (the distance from 1 to the next number), n is the number of
terms that make up one output element, and "size" means absolute value. float16 and bfloat16 are computed in float32,
and rounded once.

## Index

`

func reference(ops []*meta.Op) []byte {
	var page bytes.Buffer
	fmt.Fprintf(&page, "<!-- %s -->\n\n%s", generated, introduction)
	links := make([]string, len(ops))
	for i, op := range ops {
		links[i] = fmt.Sprintf("[%s](#%[1]s)", op.Name)
	}
	fmt.Fprintln(&page, strings.Join(links, " · "))
	for _, op := range ops {
		fmt.Fprintf(&page, "\n## %s\n\n`%[1]s%s` %s\n\n", op.Name, op.Signature(), op.Doc)
		arguments(&page, op)
		for _, e := range op.Extensions {
			fmt.Fprintf(&page, "Extension `%s`: %s\n\n", e.Name, e.Doc)
		}
		dtypes := op.DTypes.String()
		if op.DTypes == meta.AllDTypes {
			dtypes = "all"
		}
		fmt.Fprintf(&page, "Go: `%s`. Dtypes: %s. Accuracy: %s.\n\n```sh\nopsctl run %s %s\n```\n", goName(op.Name), dtypes, op.Accuracy(), op.Name, op.Example)
	}
	page.WriteString("\n" + headers)
	return page.Bytes()
}

func arguments(page *bytes.Buffer, op *meta.Op) {
	var rows []string
	row := func(name, kind, doc string) {
		rows = append(rows, fmt.Sprintf("| `%s` | %s | %s |\n", name, kind, strings.ReplaceAll(doc, "|", `\|`)))
	}
	for _, in := range op.Inputs {
		if in.Doc != "" {
			row(in.Name, "tensor", in.Doc)
		}
	}
	for _, a := range op.Attrs {
		kind := a.Kind.String()
		if a.Kind == attr.KindString && len(a.Choices) > 0 {
			kind = strings.Join(a.Choices, ", ")
		}
		row(a.Name, kind, a.Doc)
	}
	for _, out := range op.Outputs {
		if out.Doc != "" {
			row(out.Name, "output", out.Doc)
		}
	}
	if len(rows) > 0 {
		fmt.Fprintf(page, "| Name | Kind | Meaning |\n|---|---|---|\n%s\n", strings.Join(rows, ""))
	}
}
