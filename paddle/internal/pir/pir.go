// Package pir decodes a program in Paddle's intermediate representation, and finds its parameters in their file.
package pir

import (
	"bytes"

	"github.com/opkit/opkit/internal/format/modelfile"
	"github.com/opkit/opkit/meta"
)

// The limits on a program. docs/paddle.md states them.
const (
	// NewestVersion is the last version of the format that is known. Paddle 3.3 writes it.
	NewestVersion = 4
	maxText       = 256 << 20
	maxDepth      = 64
	maxOps        = 500_000
)

// Program is a decoded file.
type Program struct {
	Version int
	Main    *Block
	// Parameters are those that have elements in the second file, by name.
	Parameters map[string]*Parameter
}

// Block is a list of ops. Each value is defined once in the whole program, before it is used.
type Block struct {
	Arguments []*Value
	Ops       []*Op
}

// Op is one operation. Its Dialect is empty for pd_op.
type Op struct {
	Dialect, Name string
	Operands      []*Value // nil for one that is left out
	Results       []*Value
	// Attributes holds strings, attr.DataTypes, attr.Scalars, []attr.Scalars and Opaques.
	Attributes map[string]any
	Blocks     []*Block
	// Parameter is set for an op that gives a saved tensor.
	Parameter *Parameter
}

// Opaque is an attribute of a kind that no supported op reads.
type Opaque struct{}

// Value is an op's result or a block's argument.
type Value struct {
	ID   int
	Type Type
	Used bool
}

// Kind is what a value holds.
type Kind int

// The kinds of value.
const (
	Other  Kind = iota
	Tensor      // a dense one
	List        // a fixed number of tensors
	Array       // tensors whose number may change in a run
)

// Type is what a file declares of a value.
type Type struct {
	Kind Kind
	// Meta describes a tensor, or the items of an array. Its dtype is Undefined if opkit has none for it.
	Meta  meta.Tensor
	Items []Type // of a list
}

// OtherFormat says that a file is not damaged, but has to be saved again.
type OtherFormat string

func (e OtherFormat) Error() string { return string(e) }

const (
	errPaddle2 OtherFormat = "it is a .pdmodel, in the format of Paddle 2; load the model in Paddle 3, " +
		"save it again with paddle.jit.save, and give the .json"
	errPickle OtherFormat = "it is a pickle of weights, as a .pdparams is; set them in their layer, " +
		"save that with paddle.jit.save, and give the .json"
	errParameters OtherFormat = "it holds only parameters; give the .json that lies beside it"
)

// whatElse recognises Paddle's other files by how they start.
func whatElse(head []byte) error {
	switch {
	case len(head) > 1 && head[0] == 0x80 && 2 <= head[1] && head[1] <= 5:
		return errPickle
	case len(head) > 0 && head[0] == '\n' && bytes.Contains(head, []byte("\x08\x00\x10")): // block 0 of a ProgramDesc
		return errPaddle2
	case bytes.HasPrefix(head, make([]byte, 16)):
		return errParameters
	}
	return nil
}

func head(src modelfile.Source) []byte {
	data := make([]byte, 16)
	n, _ := src.ReadAt(data, 0) // the real read reports the error
	return data[:n]
}
