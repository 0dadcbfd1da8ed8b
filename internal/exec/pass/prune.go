package pass

import (
	"slices"

	"github.com/opkit/opkit/internal/exec/graph"
)

// prune drops the nodes that no output depends on, and the captures that a body
// does not use. It returns which values are needed.
func prune(g *graph.Graph) []bool {
	needed := make([]bool, len(g.Values))
	for _, id := range g.Outputs {
		needed[id] = true
	}
	first := len(g.Nodes)
	for _, n := range slices.Backward(g.Nodes) {
		if !slices.ContainsFunc(n.Out, func(id graph.ValueID) bool { return needed[id] }) {
			continue
		}
		for _, body := range n.Bodies {
			inside := prune(&body.Graph)
			keepCaptures(body, func(inner, _ graph.ValueID) bool { return inside[inner] })
		}
		for id := range n.Uses {
			needed[id] = true
		}
		first--
		g.Nodes[first] = n
	}
	g.Nodes = slices.Delete(g.Nodes, 0, first)
	return needed
}

func keepCaptures(body *graph.Body, keep func(inner, outer graph.ValueID) bool) {
	own := len(body.Inputs) - len(body.Captures)
	inputs, captures := body.Inputs[:own], body.Captures[:0]
	for i, outer := range body.Captures {
		if inner := body.Inputs[own+i]; keep(inner, outer) {
			inputs, captures = append(inputs, inner), append(captures, outer)
		}
	}
	body.Inputs, body.Captures = inputs, captures
}

// constantUses counts the uses of every constant, in g and its bodies.
func constantUses(g *graph.Graph) map[*graph.Constant]int {
	total := map[*graph.Constant]int{}
	g.Walk(func(g *graph.Graph) {
		for id, uses := range g.UseCounts() {
			if c := g.Values[id].Constant; c != nil {
				total[c] += uses
			}
		}
	})
	return total
}

// noteConstants must come before prune, which drops whole bodies with theirs.
func noteConstants(g *graph.Graph, had map[*graph.Constant]bool) {
	g.Walk(func(g *graph.Graph) {
		for i := range g.Values {
			if c := g.Values[i].Constant; c != nil {
				had[c] = true
			}
		}
	})
}

func dropUnusedConstants(g *graph.Graph, had map[*graph.Constant]bool) (kept []*graph.Constant) {
	uses := constantUses(g)
	for c := range had {
		if uses[c] == 0 {
			c.Tensor.Release()
		} else if c.Tensor != nil {
			kept = append(kept, c)
		}
	}
	return kept
}
