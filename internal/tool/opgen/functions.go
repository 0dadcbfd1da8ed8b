package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
)

// signature holds the pieces of an op's typed function.
type signature struct {
	name, doc string
	params    string // each followed by a comma
	inputs    string // an expression: the inputs, by position
	attrs     string // an expression: the attributes that are parameters
}

// signatureOf gives the inputs that op promotes the type promotedType, and the rest tensorType.
func signatureOf(op *meta.Op, tensorType, promotedType string) signature {
	s := signature{name: goName(op.Name), inputs: "nil", attrs: "nil"}
	doc := fmt.Sprintf("%s %s", s.name, op.Doc)
	var inputs, attrs, optional, laterInputs []string
	var list string
	for _, in := range op.Inputs {
		name := paramName(in.Name)
		if cameLater(op, in.Name) {
			laterInputs = append(laterInputs, fmt.Sprintf("//   - %s: %s\n", in.Name, in.Doc))
			continue
		}
		if in.List {
			s.params, list = s.params+name+" []"+tensorType+", ", name
			continue
		}
		inputType := tensorType
		if in.Promote {
			inputType = promotedType
		}
		s.params, inputs = s.params+name+" "+inputType+", ", append(inputs, name)
		if in.Optional {
			doc += " The input " + name + " may be nil."
		}
	}
	for _, a := range op.Attrs {
		if !isParameter(op, a) {
			optional = append(optional, fmt.Sprintf("//   - %s (default %s%s): %s\n", a.Name, a.Default, optionLink(a.Name), a.Doc))
			continue
		}
		s.params += paramName(a.Name) + " " + goType(a.Kind) + ", "
		attrs = append(attrs, fmt.Sprintf("Attr(%q, %s)", a.Name, paramName(a.Name)))
	}
	fixed := "[]" + promotedType + "{" + strings.Join(inputs, ", ") + "}"
	switch {
	case len(inputs) > 0 && list != "":
		s.inputs = "append(" + fixed + ", " + list + "...)"
	case len(inputs) > 0:
		s.inputs = fixed
	case list != "":
		s.inputs = list
	}
	if len(attrs) > 0 {
		s.attrs = "[]Arg{" + strings.Join(attrs, ", ") + "}"
	}
	s.doc = comment(doc)
	if len(optional) > 0 {
		s.doc += "//\n// Optional attributes, given with [Attr]:\n" + strings.Join(optional, "")
	}
	if len(laterInputs) > 0 {
		s.doc += "//\n// Optional inputs, given with [Input]:\n" + strings.Join(laterInputs, "")
	}
	return s
}

func isParameter(op *meta.Op, a meta.Attr) bool {
	return a.Default.Kind() == attr.KindNone || a.Positional && !cameLater(op, a.Name)
}

// cameLater reports whether an argument belongs to an extension. It is then no
// parameter, so that the function keeps its released signature.
func cameLater(op *meta.Op, argument string) bool {
	return slices.ContainsFunc(op.Extensions, func(e meta.Extension) bool { return slices.Contains(e.Arguments, argument) })
}

func runtimeMethod(op *meta.Op) string {
	s := signatureOf(op, "*Tensor", "*Tensor")
	head := fmt.Sprintf("\n%sfunc (rt *Runtime) %s(ctx context.Context, %sargs ...Arg)", s.doc, s.name, s.params)
	call := fmt.Sprintf("(ctx, %q, %s, %s, args)", op.Name, s.inputs, s.attrs)
	switch {
	case op.Outputs[0].List:
		return head + " ([]*Tensor, error) {\nreturn rt.runMany" + call + "\n}\n"
	case len(op.Outputs) == 1:
		return head + " (*Tensor, error) {\nreturn rt.runOne" + call + "\n}\n"
	}
	names, values := outputLists(op)
	return fmt.Sprintf("%s (%s *Tensor, err error) {\noutputs, err := rt.runMany%s\nif err != nil {\nreturn %serr\n}\nreturn %s, nil\n}\n",
		head, names, call, strings.Repeat("nil, ", len(op.Outputs)), values)
}

// outputLists names an op's outputs, and picks them from a slice called outputs.
func outputLists(op *meta.Op) (names, values string) {
	for i, out := range op.Outputs {
		names += ", " + paramName(out.Name)
		values += fmt.Sprintf(", outputs[%d]", i)
	}
	return names[2:], values[2:]
}

func goType(kind attr.Kind) string {
	switch kind {
	case attr.KindBool, attr.KindString:
		return kind.String()
	case attr.KindInt32, attr.KindInt64:
		return "int"
	case attr.KindFloat32, attr.KindFloat64:
		return "float64"
	case attr.KindIntArray, attr.KindInt32s, attr.KindInt64s:
		return "[]int"
	case attr.KindDataType, attr.KindLayout, attr.KindPlace:
		return "attr." + kind.String()
	}
	return "any"
}

// comment wraps text as a Go comment.
func comment(text string) string {
	const width = 80
	var lines string
	line := "//"
	for word := range strings.FieldsSeq(text) {
		if len(line)+1+len(word) > width {
			lines, line = lines+line+"\n", "//"
		}
		line += " " + word
	}
	return lines + line + "\n"
}

func builderMethod(op *meta.Op) string {
	s := signatureOf(op, "Value", "Value")
	head := fmt.Sprintf("\n// %[1]s adds [Runtime.%[1]s] to the Program.\nfunc (b *Builder) %[1]s(%[2]sargs ...Arg)", s.name, s.params)
	call := fmt.Sprintf("b.call(%q, %s, %s, args)", op.Name, s.inputs, s.attrs)
	switch {
	case op.Outputs[0].List:
		return head + " []Value {\nreturn " + call + "\n}\n"
	case len(op.Outputs) == 1:
		return head + " Value {\nreturn " + call + "[0]\n}\n"
	}
	names, values := outputLists(op)
	return fmt.Sprintf("%s (%s Value) {\noutputs := %s\nreturn %s\n}\n", head, names, call, values)
}

func scopeMethod(op *meta.Op) string {
	promotedType, runOne := "*Tensor", "runOne"
	if op.Elementwise && slices.ContainsFunc(op.Inputs, func(in meta.Input) bool { return in.Promote }) {
		promotedType, runOne = "Operand", "runOperands"
	}
	s := signatureOf(op, "*Tensor", promotedType)
	head := fmt.Sprintf("\n// %[1]s is [Runtime.%[1]s] within a scope.\nfunc (s *Scope) %[1]s(%[2]sargs ...Arg)", s.name, s.params)
	runMany := fmt.Sprintf("s.runMany(%q, false, %s, %s, args)", op.Name, s.inputs, s.attrs)
	switch {
	case op.Outputs[0].List:
		return head + " []*Tensor {\nreturn " + runMany + "\n}\n"
	case len(op.Outputs) == 1:
		return fmt.Sprintf("%s *Tensor {\nreturn s.%s(%q, %s, %s, args)\n}\n", head, runOne, op.Name, s.inputs, s.attrs)
	}
	names, values := outputLists(op)
	return fmt.Sprintf("%s (%s *Tensor) {\noutputs := %s\nreturn %s\n}\n", head, names, runMany, values)
}
