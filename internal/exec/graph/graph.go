// Package graph holds a Program before its shapes are known: nodes, and the values between them.
package graph

import (
	"fmt"
	"sync/atomic"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/memory/tensor"
	"github.com/opkit/opkit/meta"
)

// Graph is a Program, or a body within one. It sees no value of any other Graph.
type Graph struct {
	Values  []Value
	Inputs  []ValueID
	Nodes   []Node // in running order
	Outputs []ValueID

	// Seal sets these.
	ID uint64
	// LastUse gives, for each value, the last node that uses it. It is len(Nodes) for an output, and -1 if there is none.
	LastUse []int
}

// ValueID indexes a Graph's values.
type ValueID int

// Absent stands for an optional input that is left out.
const Absent ValueID = -1

// Value is a tensor that an input, a constant or a node gives.
type Value struct {
	Meta     meta.Tensor // as far as it is known
	Constant *Constant
	Known    []byte // its elements, if the Builder has worked them out
}

// Constant is a value that never changes. Graphs may share one.
type Constant struct {
	Tensor *tensor.Tensor // a view that the Program owns
	ID     uint64         // under which backends keep its packed forms
	// Literal takes the place of Tensor in a graph that is written while planning, and so can own nothing.
	Literal []byte
}

// Kind says what a node does.
type Kind uint8

// The kinds of Node.
const (
	// Op calls an op.
	Op Kind = iota
	// If reads a condition, and runs the first of two bodies if that holds, or else the second.
	If
	// Loop takes a trip count, a condition, carried values and scanned ones. Its body
	// takes the turn's number, the carried values and a row of each scanned one. That
	// gives a condition, the next carried values, and values to stack.
	Loop
	// Deferred runs the graph that Write returns for its inputs and reads.
	Deferred
)

// Node is one thing to do.
type Node struct {
	Kind    Kind
	Label   string // for messages
	In, Out []ValueID
	// Reads are values whose elements the host must know to plan the node.
	Reads []ValueID

	Op     string
	Custom bool       // Op is not the standard op of that name
	Pure   bool       // it is a standard op that always gives the same outputs for the same inputs
	Attrs  meta.Attrs // as given: InferMeta may resolve them differently for each shape
	ReadAs []string   // follows Reads: the attribute that each fills
	Parts  []Node     // the nodes that it was fused from, if any
	Held   []ValueID  // what only its parts take
	// Inserted says that a pass wrote it for its own ends, so it is exempt from a pin.
	Inserted bool

	Bodies  []*Body
	Scanned int // how many of a Loop's last inputs are scanned
	Write   func(in []meta.Tensor, reads []attr.Literal) (*Graph, error)
}

// Body is a branch of an If, or a turn of a Loop.
type Body struct {
	Graph
	// Captures are the values of the enclosing graph that fill its last inputs.
	Captures []ValueID
	// Err says why a branch does not fit its inputs. That matters only if it is taken.
	Err error
}

// AddValue adds a value with a copy of m.
func (g *Graph) AddValue(m meta.Tensor) ValueID {
	g.Values = append(g.Values, Value{Meta: m.Clone()})
	return ValueID(len(g.Values) - 1)
}

// Uses yields each value that n takes, as often as it does.
func (n *Node) Uses(yield func(ValueID) bool) {
	each := func(ids []ValueID) bool {
		for _, id := range ids {
			if id != Absent && !yield(id) {
				return false
			}
		}
		return true
	}
	more := each(n.In) && each(n.Reads) && each(n.Held)
	for _, body := range n.Bodies {
		more = more && each(body.Captures)
	}
}

// UseCounts says how often each value is taken by a node or is an output.
func (g *Graph) UseCounts() []int {
	uses := make([]int, len(g.Values))
	for _, id := range g.Outputs {
		uses[id]++
	}
	for i := range g.Nodes {
		for id := range g.Nodes[i].Uses {
			uses[id]++
		}
	}
	return uses
}

// Walk calls visit for g, and then for each body within it.
func (g *Graph) Walk(visit func(*Graph)) {
	visit(g)
	for i := range g.Nodes {
		for _, body := range g.Nodes[i].Bodies {
			body.Walk(visit)
		}
	}
}

var lastID atomic.Uint64

// Seal readies g and its bodies for planning. They must not change afterwards.
func (g *Graph) Seal() {
	g.Walk(func(g *Graph) {
		g.ID, g.LastUse = lastID.Add(1), make([]int, len(g.Values))
		for id := range g.LastUse {
			g.LastUse[id] = -1
		}
		for i := range g.Nodes {
			for id := range g.Nodes[i].Uses {
				g.LastUse[id] = i
			}
		}
		for _, id := range g.Outputs {
			g.LastUse[id] = len(g.Nodes)
		}
	})
}

// Fits reports whether a tensor is one that a partial description allows. Labels do not count.
func Fits(have, want *meta.Tensor) bool {
	if want.DType != attr.Undefined && have.DType != want.DType || !want.UnknownRank && have.Rank() != want.Rank() {
		return false
	}
	for i, dim := range want.Dims {
		if dim != meta.Unknown && dim != have.Dims[i] {
			return false
		}
	}
	return true
}

// Blame puts the node's label, if it has one, before err.
func (n *Node) Blame(err error) error {
	if err == nil || n.Label == "" {
		return err
	}
	return fmt.Errorf("%s: %w", n.Label, err)
}
