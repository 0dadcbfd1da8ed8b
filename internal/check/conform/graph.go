package conform

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/check/cases"
	"github.com/opkit/opkit/internal/check/compare"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// A graph is cases of a backend's kernels, wired together. Its values are numbered from 1; 0 is none.
type graph struct {
	nodes  []node
	values []value
}

type node struct {
	*cases.Case
	kernel        int
	reads, writes []int
}

// A value is written by a node, or comes from outside and is drawn as that input of the node's case would be.
type value struct {
	meta.Tensor
	node, input int // input is made for one that the node writes
	// A fixed value is the same in every run, and a constant one is also numbered.
	fixed, constant bool
	wanted          bool // afterwards, even if a later node reads it
}

const made = -1

// size is what two tensors must share for one to be read as the other.
type size struct {
	dtype    attr.DataType
	elements int
}

func sizeOf(t *meta.Tensor) size { return size{t.DType, t.Len()} }

// parts are the cases from which graphs are drawn.
type parts struct {
	byKernel [][]node
	// byInput has, for each size, the cases of each kernel that read it.
	byInput map[size][][]node
}

func (p *parts) add(all []node) {
	if len(all) == 0 {
		return
	}
	reading := map[size][]node{}
	for _, n := range all {
		for i := range n.In {
			if n.isRead(i) {
				reading[sizeOf(&n.In[i].Tensor)] = append(reading[sizeOf(&n.In[i].Tensor)], n)
			}
		}
	}
	p.byKernel = append(p.byKernel, all)
	for s, nodes := range reading {
		p.byInput[s] = append(p.byInput[s], nodes)
	}
}

func (n *node) isRead(input int) bool { return n.In[input].Present() && !n.Op.InputAt(input).MetaOnly }

func pick[T any](r *rand.Rand, from []T) T { return from[r.IntN(len(from))] }

// draw returns a graph in which most nodes read what earlier ones wrote, often with other dims.
func (p *parts) draw(r *rand.Rand, nodes int) *graph {
	g := &graph{values: make([]value, 1)}
	for range nodes {
		choices := p.byKernel
		if len(g.nodes) > 0 {
			if readers := p.byInput[sizeOf(&g.values[pick(r, pick(r, g.nodes).writes)].Tensor)]; len(readers) > 0 {
				choices = readers
			}
		}
		g.add(r, pick(r, pick(r, choices)))
	}
	return g
}

func (g *graph) add(r *rand.Rand, n node) {
	n.reads = make([]int, len(n.In))
	for i := range n.In {
		if !n.isRead(i) {
			continue
		}
		var fitting []int
		for id, v := range g.values {
			if sizeOf(&v.Tensor) == sizeOf(&n.In[i].Tensor) && (v.input == made || r.IntN(4) == 0) {
				fitting = append(fitting, id)
			}
		}
		if len(fitting) > 0 && r.IntN(4) > 0 {
			n.reads[i] = pick(r, fitting)
			continue
		}
		kind := r.IntN(4)
		n.reads[i] = len(g.values)
		g.values = append(g.values, value{Tensor: n.In[i].Tensor, node: len(g.nodes), input: i, fixed: kind < 2, constant: kind == 0})
	}
	for _, out := range n.Out {
		n.writes = append(n.writes, len(g.values))
		g.values = append(g.values, value{Tensor: out, node: len(g.nodes), input: made, wanted: r.IntN(4) == 0})
	}
	g.nodes = append(g.nodes, n)
}

// first returns the graph of g's first nodes.
func (g *graph) first(nodes int) *graph {
	return &graph{nodes: g.nodes[:nodes], values: g.values[:slices.Max(g.nodes[nodes-1].writes)+1]}
}

func (g *graph) isNeeded(id int) bool {
	return g.values[id].input == made && (g.values[id].wanted || !slices.ContainsFunc(g.nodes, func(n node) bool { return slices.Contains(n.reads, id) }))
}

// String gives a line for each node, such as "v3 = add(v1 const, v2): x=float32[7] y=float32[7]".
func (g *graph) String() string {
	names := func(ids []int) string {
		var all []string
		for _, id := range ids {
			switch {
			case id == 0:
				all = append(all, "_")
			case g.values[id].fixed:
				all = append(all, fmt.Sprintf("v%d const", id))
			default:
				all = append(all, fmt.Sprint("v", id))
			}
		}
		return strings.Join(all, ", ")
	}
	var lines []string
	for _, n := range g.nodes {
		lines = append(lines, fmt.Sprintf("%s = %s(%s): %s", names(n.writes), n.Op.Name, names(n.reads), n.Text))
	}
	return strings.Join(lines, "\n")
}

// An evaluation is what the reference makes of a graph, on one draw of its inputs.
type evaluation struct {
	values  []kernelapi.Tensor
	allowed []float64 // the error in any element of each value
	nodes   int       // how many of the first have results that can be judged
}

// evaluate finds how far each value may be off by running copies of the graph, in which every op makes all
// the error that its bound allows. It stops at a node whose result is an error, is not finite, or turns on such errors.
func (g *graph) evaluate(reference []kernelapi.Kernel, seed, draw uint64) *evaluation {
	// The margin covers the reference's own rounding, and errors that line up worse than in any copy.
	const copies, margin = 8, 4
	// Bounds hold for inputs of ordinary size.
	const largest = 1 << 10
	r := rand.New(rand.NewPCG(seed, draw))
	e := &evaluation{values: make([]kernelapi.Tensor, len(g.values)), allowed: make([]float64, len(g.values))}
	for id, v := range g.values {
		if id != 0 && v.input != made {
			own := seed + uint64(id)<<32
			if !v.fixed {
				own += draw
			}
			e.values[id] = g.nodes[v.node].Fill(own).In[v.input]
		}
	}
	nudged := make([][]kernelapi.Tensor, copies)
	for i := range nudged {
		nudged[i] = slices.Clone(e.values)
	}
	for _, n := range g.nodes {
		expected, err := compare.Expect(n.on(e.values), reference, false)
		if err != nil || n.run(reference, e.values) != nil {
			return e
		}
		for _, values := range nudged {
			if n.run(reference, values) != nil {
				return e
			}
		}
		for i, id := range n.writes {
			var others []kernelapi.Tensor
			for _, values := range nudged {
				values[id] = expected.Nudge(i, values[id], r)
				others = append(others, values[id])
			}
			e.allowed[id] = margin * compare.Spread(e.values[id], others)
			if math.IsInf(e.allowed[id], 0) || cases.Part(e.values[id].DType).IsFloat() && compare.Largest(e.values[id]) > largest {
				return e
			}
		}
		e.nodes++
	}
	return e
}

// on returns the node's case, with its inputs taken from values.
func (n *node) on(values []kernelapi.Tensor) *cases.Case {
	c := *n.Case
	c.In = slices.Clone(c.In)
	for i, id := range n.reads {
		c.In[i].Data = values[id].Data
	}
	return &c
}

func (n *node) run(reference []kernelapi.Kernel, values []kernelapi.Tensor) error {
	c := n.on(values)
	kernel, err := c.Kernel(reference)
	if err != nil {
		return err
	}
	call := c.Allocate()
	for i, id := range n.writes {
		values[id] = call.Out[i]
	}
	return kernel.Run(call)
}
