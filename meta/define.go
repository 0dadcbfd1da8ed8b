package meta

import (
	"slices"

	"github.com/opkit/opkit/attr"
)

// unaryOp defines an elementwise op on one tensor. With no bound it is exact.
func unaryOp(name string, dtypes DTypeSet, bound Bound, doc string) *Op {
	return &Op{
		Name: name, Doc: doc, Example: "x='[0.5,1,4]'",
		Inputs: []Input{{Name: "x"}}, Outputs: oneOutput(),
		DTypes: dtypes, Exact: bound == Bound{}, Bound: bound, Elementwise: true,
		Infer: sameAsFirst,
	}
}

// binaryOp defines an exact op on two tensors that broadcast and are promoted.
func binaryOp(name string, dtypes DTypeSet, doc string) *Op {
	return &Op{
		Name: name, Doc: doc, Example: "x='[[1,2],[3,4]]' y='[10,-20]'",
		Inputs:  []Input{{Name: "x", Promote: true}, {Name: "y", Doc: "broadcasts with x", Promote: true}},
		Outputs: oneOutput(), DTypes: dtypes, Exact: true, Elementwise: true,
		Infer: func(c *Call) error { return BroadcastInferMeta(c.Promoted, &c.Out[0], c.In...) },
	}
}

func withExample(op *Op, example string) *Op {
	op.Example = example
	return op
}

// sameButFor returns the Infer of an op whose output is like its first input, but of dtype.
func sameButFor(dtype attr.DataType) func(*Call) error {
	return func(c *Call) error {
		c.Out[0].SetLike(c.In[0])
		c.Out[0].DType = dtype
		return nil
	}
}

func choiceAttr(name, doc string, choices ...string) Attr {
	a := Optional(name, choices[0], doc)
	a.Choices = choices
	return a
}

// positional makes an attribute with a default a parameter of the typed function.
func positional(a Attr) Attr {
	a.Positional = true
	return a
}

func oneOutput() []Output { return []Output{{Name: "out"}} }

func opNamed(ops []*Op, name string) *Op {
	return ops[slices.IndexFunc(ops, func(op *Op) bool { return op.Name == name })]
}
