//go:build cgo && unix

package cbackend

import (
	"errors"
	"fmt"
	"strings"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// parseCase reads arguments of the form NAME=VALUE, and the outputs that they should give.
func parseCase(op *meta.Op, arguments, outputs []string) (kernelapi.Case, error) {
	c := kernelapi.Case{In: make([]kernelapi.Tensor, len(op.Inputs)), Attrs: attr.Map{}}
	for _, argument := range arguments {
		name, value, _ := strings.Cut(argument, "=")
		if err := setArgument(&c, op, name, value); err != nil {
			return c, fmt.Errorf("%s: %w", name, err)
		}
	}
	for i, output := range outputs {
		t, err := parseTensor(output)
		if err != nil {
			return c, fmt.Errorf("output %d: %w", i, err)
		}
		c.Want = append(c.Want, t)
	}
	return c, nil
}

func setArgument(c *kernelapi.Case, op *meta.Op, name, value string) (err error) {
	if i := op.AttrIndex(name); i >= 0 {
		c.Attrs[name], err = attr.Parse(op.Attrs[i].Kind, value)
		return err
	}
	t, err := parseTensor(value)
	switch i := op.InputIndex(name); {
	case i < 0:
		return fmt.Errorf("there is no such argument; the op takes %s", op.Signature())
	case !c.In[i].Present():
		c.In[i] = t
	case op.Inputs[i].List:
		c.In = append(c.In, t)
	default:
		return errors.New("it is given twice, and is no list")
	}
	return err
}

// parseTensor reads a literal such as "int64:[1,2]", which may end in a layout such as "@NHWC".
func parseTensor(text string) (kernelapi.Tensor, error) {
	text, label, labelled := strings.Cut(text, "@")
	literal, err := attr.ParseLiteral(text)
	t := kernelapi.Tensor{Tensor: meta.Tensor{Dims: literal.Dims, DType: literal.Type, Layout: attr.NCHW}, Data: literal.Data}
	if err == nil && labelled {
		t.Layout, err = attr.ParseLayout(label)
	}
	return t, err
}
