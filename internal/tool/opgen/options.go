package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/opkit/opkit/meta"
)

// option is a typed function that gives an attribute.
type option struct {
	name   string
	attrs  []string // its name, and any other spelling that some ops have
	params string
	value  string // an expression
	doc    string
}

var options = []option{
	{"Approximate", []string{"approximate"}, "", "true", "chooses the form with tanh."},
	{"Axis", []string{"axis"}, "axes ...int", "oneOrList(axes)", "names the axis to work along, or those to reduce. A negative one counts from the end."},
	{"Causal", []string{"causal"}, "", "true", "has each query attend only to the keys up to its own position."},
	{"DataFormat", []string{"data_format"}, "layout attr.Layout", "layout", "says where the channels are."},
	{"Descending", []string{"descending"}, "", "true", "puts the largest first."},
	{"Dilations", []string{"dilations"}, "steps ...int", "oneOrList(steps)", "gives the distance between a window's elements, for all spatial axes or for each."},
	{"DType", []string{"dtype"}, "dtype attr.DataType", "dtype", "gives the result's dtype."},
	{"Epsilon", []string{"epsilon"}, "epsilon float64", "epsilon", "gives what is added to the variance."},
	{"Groups", []string{"groups"}, "count int", "count", "splits the channels into groups that are convolved apart."},
	{"KeepDim", []string{"keepdim", "keepdims"}, "", "true", "keeps each reduced axis, as a dim of 1."},
	{"Paddings", []string{"paddings"}, "sizes ...int", "oneOrList(sizes)", "gives the padding, for all spatial axes, for each, or before and after each."},
	{"Seed", []string{"seed"}, "seed int64", "seed", "fixes the random numbers. With 0 they come from the Runtime's generator."},
	{"Smallest", []string{"largest"}, "", "false", "picks the smallest elements instead of the largest."},
	{"Step", []string{"step"}, "step any", "step", "gives the distance between values."},
	{"Strides", []string{"strides"}, "steps ...int", "oneOrList(steps)", "gives the distance between windows, for all spatial axes or for each."},
	{"TransposeWeight", []string{"transpose_weight"}, "", "true", "takes the weight as [out, in], as PyTorch stores it."},
	{"TransposeX", []string{"transpose_x"}, "", "true", "swaps the last two axes of x first."},
	{"TransposeY", []string{"transpose_y"}, "", "true", "swaps the last two axes of y first."},
}

// optionLink returns a link to the typed option for an attribute, if it has one.
func optionLink(attribute string) string {
	for _, o := range options {
		if slices.Contains(o.attrs, attribute) {
			return "; see [" + o.name + "]"
		}
	}
	return ""
}

// optionFunctions writes the options, and the function that spells their attributes for each op.
func optionFunctions(ops []*meta.Op) (string, error) {
	var functions, spellings strings.Builder
	for _, o := range options {
		var users []string
		for _, op := range ops {
			for _, a := range op.Attrs {
				if isParameter(op, a) || !slices.Contains(o.attrs, a.Name) {
					continue
				}
				if users = append(users, goName(op.Name)); a.Name != o.attrs[0] {
					fmt.Fprintf(&spellings, "case op == %q && name == %q:\nreturn %q\n", op.Name, o.attrs[0], a.Name)
				}
			}
		}
		if len(users) == 0 {
			return "", fmt.Errorf("no op has the attribute of the option %s", o.name)
		}
		fmt.Fprintf(&functions, "\n%sfunc %s(%s) Arg {\nreturn Arg{kind: argOption, name: %q, value: %s}\n}\n",
			comment(fmt.Sprintf("%s %s It is for %s.", o.name, o.doc, strings.Join(users, ", "))), o.name, o.params, o.attrs[0], o.value)
	}
	fmt.Fprintf(&functions, "\n// spelling returns the name that op has for an option's attribute.\nfunc spelling(op, name string) string {\nswitch {\n%s}\nreturn name\n}\n", &spellings)
	return functions.String(), nil
}
