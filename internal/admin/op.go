package admin

import (
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
)

// Op is as much of a definition as it takes to list an op and to parse its arguments.
// It comes from the host, which may have ops that opsctl lacks.
type Op struct {
	Name   string          `json:"name"`
	DTypes []attr.DataType `json:"dtypes"`
	View   bool            `json:"view,omitempty"`
	Inputs []opInput       `json:"inputs"`
	Attrs  []opAttr        `json:"attrs"`
}

type opInput struct {
	Name     string `json:"name"`
	List     bool   `json:"list,omitempty"`
	Optional bool   `json:"optional,omitempty"`
}

type opAttr struct {
	Name    string    `json:"name"`
	Kind    attr.Kind `json:"kind"`
	Default Value     `json:"default"`
}

// Outline returns the part of a definition that travels.
func Outline(op *meta.Op) Op {
	o := Op{Name: op.Name, DTypes: op.DTypes.List(), View: op.View}
	for _, in := range op.Inputs {
		o.Inputs = append(o.Inputs, opInput{in.Name, in.List, in.Optional})
	}
	for _, a := range op.Attrs {
		o.Attrs = append(o.Attrs, opAttr{a.Name, a.Kind, Value{a.Default}})
	}
	return o
}

// Definition undoes Outline. The result has no InferMeta.
func (o Op) Definition() *meta.Op {
	op := &meta.Op{Name: o.Name, DTypes: meta.SetOf(o.DTypes...), View: o.View}
	for _, in := range o.Inputs {
		op.Inputs = append(op.Inputs, meta.Input{Name: in.Name, List: in.List, Optional: in.Optional})
	}
	for _, a := range o.Attrs {
		op.Attrs = append(op.Attrs, meta.Attr{Name: a.Name, Kind: a.Kind, Default: a.Default.Attribute})
	}
	return op
}
