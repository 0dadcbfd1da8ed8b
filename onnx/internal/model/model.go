// Package model decodes an ONNX file. It keeps the structure on the heap, and
// leaves the elements of tensors in the file until they are asked for.
package model

import (
	"strconv"

	"github.com/opkit/opkit/internal/format/modelfile"
	"github.com/opkit/opkit/internal/format/printable"
)

// The limits on a file. docs/onnx.md states them.
const (
	// MaxDepth is how deep graphs and calls of functions may nest.
	MaxDepth = 64
	// maxStructure is the memory that all but the weights may take once decoded.
	maxStructure = 256 << 20
	// maxSparse is the memory that a model's sparse tensors may take once dense.
	maxSparse = 1 << 30
)

// Model is a decoded file. Close it when its tensors have been read.
type Model struct {
	Producer  string
	Opsets    Opsets
	Graph     *Graph
	Functions map[FunctionID]*Function

	files *files
}

// Close closes the model's files.
func (m *Model) Close() { m.files.close() }

// Opsets gives the version of each domain. The standard's domain is "".
type Opsets map[string]int

// Graph is the main graph, a subgraph, or the body of a function.
type Graph struct {
	Nodes           []*Node // each after those that it reads
	Inputs, Outputs []Port
	Initializers    []*Tensor
	// Used holds the names that a node, a subgraph or an output reads.
	Used map[string]bool

	outer []string // those of Used that an enclosing graph must define
}

// Node is one use of an op or a function. An absent input or output has the name "".
type Node struct {
	Name            string
	Op              FunctionID
	Inputs, Outputs []string
	Attributes      []*Attribute
}

// String names the node as a reader of the file would find it.
func (n *Node) String() string {
	op := printable.Line(n.Op.Type, modelfile.NameLimit)
	if n.Name == "" && len(n.Outputs) > 0 {
		return "the " + op + " node that gives " + modelfile.Quote(n.Outputs[0])
	}
	return op + " node " + modelfile.Quote(n.Name)
}

// FunctionID names an op or a function. Only a function has an overload.
type FunctionID struct{ Domain, Type, Overload string }

// Function is an op that the model defines by other ops.
type Function struct {
	Body     *Graph
	Opsets   Opsets
	Defaults []*Attribute
}

// Port is a graph's input or output.
type Port struct {
	Name string
	Type Type
}

// Type is the declared type of a value.
type Type struct {
	// Containers lists what lies around the tensor, outermost first:
	// "sequence", "optional", "map", "sparse tensor" or "opaque type".
	Containers []string
	Element    Element
	HasShape   bool
	Dims       []int // meta.Unknown where free
	DimNames   []string
}

// AttributeKind is the standard's number for the type of an attribute.
type AttributeKind int

// The kinds. A sparse tensor is a KindTensor here.
const (
	KindFloat   AttributeKind = 1
	KindInt     AttributeKind = 2
	KindString  AttributeKind = 3
	KindTensor  AttributeKind = 4
	KindGraph   AttributeKind = 5
	KindFloats  AttributeKind = 6
	KindInts    AttributeKind = 7
	KindStrings AttributeKind = 8
	KindType    AttributeKind = 13

	kindSparse AttributeKind = 11
)

func (k AttributeKind) String() string {
	names := [...]string{
		"nothing", "a float", "an int", "a string", "a tensor", "a graph", "floats", "ints", "strings",
		"tensors", "graphs", "a sparse tensor", "sparse tensors", "a type", "types",
	}
	if k < 0 || int(k) >= len(names) {
		return "type " + strconv.Itoa(int(k))
	}
	return names[k]
}

// Attribute is a setting of a node. One number or string is a list of one.
type Attribute struct {
	Name string
	Kind AttributeKind
	// Reference, in a function's body, names the caller's attribute that stands here.
	Reference string

	Floats  []float32
	Ints    []int
	Strings []string
	Tensor  *Tensor
	Graph   *Graph
	Type    *Type
}

// Source is the bytes of a file.
type Source = modelfile.Source
