package pass

import (
	"math"
	"slices"

	"github.com/opkit/opkit/internal/standard"
)

// A pattern reports whether a value is computed in a certain way. If not, it may leave m in any state.
type pattern func(m *match, v value) bool

// A match is what a pattern has found so far. A copy is a point to go back to.
type match struct {
	*rewriter
	covered []int // places in Nodes
	bound   [4]value
	isBound [4]bool
	number  float64 // what plusAny found
}

// The variables that patterns share. Each stands for the same value wherever it occurs.
const (
	varX = iota
	varY
	varZ
	varW
)

func variable(slot int) pattern {
	return func(m *match, v value) bool {
		if !m.isBound[slot] {
			m.bound[slot], m.isBound[slot] = v, true
		}
		return m.bound[slot] == v
	}
}

// find matches a pattern at n's output. It fails if anything else needs a value within the pattern.
func (r *rewriter) find(n *node, p pattern) (*match, bool) {
	m := &match{rewriter: r}
	return m, len(n.Out) == 1 && p(m, n.Out[0]) && m.isClosed()
}

func (m *match) isClosed() bool {
	slices.Sort(m.covered)
	m.covered = slices.Compact(m.covered)
	inside := map[value]int{}
	for _, at := range m.covered {
		for id := range m.Nodes[at].Uses {
			inside[id]++
		}
	}
	return len(m.covered) > 0 && !slices.ContainsFunc(m.covered[:len(m.covered)-1], func(at int) bool {
		id := m.Nodes[at].Out[0]
		return inside[id] != m.facts[id].uses
	})
}

// parts returns the nodes that were matched, in order.
func (m *match) parts() []node {
	parts := make([]node, len(m.covered))
	for i, at := range m.covered {
		parts[i] = edited(&m.Nodes[at])
	}
	return parts
}

// become has one op stand for all that was matched.
func (m *match) become(n node) bool {
	m.add(fused(n, m.parts()...))
	return true
}

// try is p, but leaves m as it was if it fails.
func (m *match) try(p pattern, v value) bool {
	before := *m
	if p(m, v) {
		return true
	}
	*m = before
	return false
}

// cover returns v's node, as a part of the match, if it is one of the ops and casts nothing.
func (m *match) cover(v value, ops ...string) *node {
	n := m.madeBy(v, ops...)
	if n == nil || len(n.Out) != 1 {
		return nil
	}
	for i, id := range n.In {
		if standard.Ops()[n.Op].InputAt(i).Promote && m.meta(id).DType != m.meta(n.In[len(n.In)-1]).DType {
			return nil
		}
	}
	m.covered = append(m.covered, m.facts[v].maker-1)
	return n
}

func either(choices ...pattern) pattern {
	return func(m *match, v value) bool {
		return slices.ContainsFunc(choices, func(p pattern) bool { return m.try(p, v) })
	}
}

// op matches an op by its first inputs.
func op(name string, inputs ...pattern) pattern { return opIf(name, nil, inputs...) }

// opIf is op with a condition on the node.
func opIf(name string, holds func(m *match, n *node) bool, inputs ...pattern) pattern {
	return func(m *match, v value) bool {
		n := m.cover(v, name)
		if n == nil || holds != nil && !holds(m, n) {
			return false
		}
		for i, input := range inputs {
			if !input(m, n.In[i]) {
				return false
			}
		}
		return true
	}
}

// commuting matches a binary op with its inputs in either order. The pattern a is tried first.
func commuting(name string, a, b pattern) pattern {
	swapped := func(m *match, v value) bool {
		n := m.cover(v, name)
		return n != nil && a(m, n.In[1]) && b(m, n.In[0])
	}
	return either(op(name, a, b), swapped)
}

// near reports whether an exporter could have written want as got. It allows for a few roundings to float32.
func near(got, want float64) bool { return math.Abs(got-want) <= 0x1p-22*math.Abs(want) }

// numberBeside returns the number that is one input of a binary node, and the other input.
func (r *rewriter) numberBeside(n *node, side int) (number float64, other value, ok bool) {
	number, ok = r.number(n.In[side])
	return number, n.In[1-side], ok && r.rank(n.In[side]) <= r.rank(n.In[1-side])
}

// plusAny matches p plus a number, which it keeps.
func plusAny(p pattern) pattern {
	return func(m *match, v value) bool {
		n := m.cover(v, "add", "scale")
		if n == nil {
			return false
		}
		number, x, ok := 0.0, n.In[0], false
		if n.Op == "scale" {
			number, ok = n.Attrs.Scalar("bias").Float(), n.Attrs.Scalar("scale").Float() == 1
		} else if number, x, ok = m.numberBeside(n, 1); !ok {
			number, x, ok = m.numberBeside(n, 0)
		}
		ok = ok && p(m, x)
		m.number = number
		return ok
	}
}

func plus(p pattern, number float64) pattern {
	anyNumber := plusAny(p)
	return func(m *match, v value) bool { return anyNumber(m, v) && near(m.number, number) }
}

// mostFactors keeps each node of a long row of them from searching all of it.
const mostFactors = 4

// unscaled follows v back through multiplications by numbers, and returns their product too.
func (m *match) unscaled(v value) (x value, factor float64) {
	factor = 1
	for range mostFactors {
		before := len(m.covered)
		x, by, ok := m.scaling(v)
		if !ok || before > 0 && !m.usedOnce(v) {
			m.covered = m.covered[:before]
			break
		}
		v, factor = x, factor*by
	}
	return v, factor
}

func (m *match) scaling(v value) (x value, factor float64, ok bool) {
	switch n := m.cover(v, "multiply", "divide", "scale"); {
	case n == nil:
	case n.Op == "scale":
		return n.In[0], n.Attrs.Scalar("scale").Float(), n.Attrs.Scalar("bias").Float() == 0
	case n.Op == "divide":
		factor, x, ok = m.numberBeside(n, 1)
		return x, 1 / factor, ok
	default:
		if factor, x, ok = m.numberBeside(n, 1); !ok {
			factor, x, ok = m.numberBeside(n, 0)
		}
	}
	return x, factor, ok
}

// times matches p times a number.
func times(p pattern, number float64) pattern {
	return func(m *match, v value) bool {
		x, factor := m.unscaled(v)
		return near(factor, number) && p(m, x)
	}
}

// product matches number·a·b, however it is bracketed. The pattern a is tried first.
func product(number float64, a, b pattern) pattern {
	return func(m *match, v value) bool {
		v, factor := m.unscaled(v)
		n := m.cover(v, "multiply")
		if n == nil {
			return false
		}
		x, xFactor := m.unscaled(n.In[0])
		y, yFactor := m.unscaled(n.In[1])
		inOrder := func(m *match, _ value) bool { return a(m, x) && b(m, y) }
		return near(factor*xFactor*yFactor, number) && (m.try(inOrder, v) || a(m, y) && b(m, x))
	}
}

// monomial matches number·p^exponent, however it is bracketed.
func monomial(number float64, p pattern, exponent int) pattern {
	return func(m *match, v value) bool {
		factor, got := m.monomial(p, v, exponent)
		return got == exponent && near(factor, number)
	}
}

// monomial gives the exponent 0 if v is none, or if it would be above most.
func (m *match) monomial(p pattern, v value, most int) (factor float64, exponent int) {
	if most > 0 && m.try(p, v) {
		return 1, 1
	}
	v, factor = m.unscaled(v)
	if most > 0 && m.try(p, v) {
		return factor, 1
	}
	switch n := m.cover(v, "multiply", "pow"); {
	case n == nil || most < 2:
	case n.Op == "multiply":
		a, i := m.monomial(p, n.In[0], most-1)
		if b, j := m.monomial(p, n.In[1], most-max(i, 1)); i > 0 && j > 0 {
			return factor * a * b, i + j
		}
	case slices.Contains([]float64{2, 3}, n.Attrs.Scalar("y").Float()) && p(m, n.In[0]):
		return factor, int(n.Attrs.Scalar("y").Float())
	}
	return 0, 0
}
