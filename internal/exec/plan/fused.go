package plan

import (
	"context"
	"errors"
	"slices"

	"github.com/opkit/opkit/internal/exec/graph"
	"github.com/opkit/opkit/internal/exec/resolve"
	"github.com/opkit/opkit/registry"
)

// addFused plans a node's parts, and then the node itself, and keeps the latter if
// it can stand for them. Whichever loses is dead, and is dropped.
func (p *planner) addFused(ctx context.Context, in *scope, n *graph.Node) error {
	start := len(p.Steps)
	var partsErr error
	for i := 0; i < len(n.Parts) && partsErr == nil; i++ {
		partsErr = p.addNode(ctx, in, &n.Parts[i])
	}
	middle := len(p.Steps)
	if start == middle { // they were folded, or the first has no kernel
		return partsErr
	}
	fused, err := p.addOp(ctx, in, n, nil)
	if err != nil || !p.robsNobody(n, p.Steps[start:middle], p.Steps[middle:]) {
		return partsErr
	}
	if partsErr != nil { // as under a pin, only the first part and the whole have kernels
		if !errors.Is(partsErr, registry.ErrNotFound) {
			return partsErr
		}
		return in.define(n, fused)
	}
	for i, id := range n.Out {
		want := in.operands[id]
		if fused[i].DType != want.DType || !slices.Equal(fused[i].Dims, want.Dims) || fused[i].Prefer != want.Prefer {
			return nil
		}
		fused[i].Layout, fused[i].LoD = want.Layout, want.LoD
	}
	return in.define(n, fused)
}

// robsNobody reports whether every backend that would run one of the parts has the fused kernel too.
// Then it has lost to a better one, if it has lost at all.
func (p *planner) robsNobody(n *graph.Node, parts, fused []resolve.Step) bool {
	at := slices.IndexFunc(fused, func(s resolve.Step) bool { return s.Call.Op == n.Op })
	if at < 0 {
		return false
	}
	for i := range parts {
		query := fused[at].Query
		if query.Pin = parts[i].Choice.Kernel.Backend; query.Pin == fused[at].Choice.Kernel.Backend {
			continue
		}
		if slices.ContainsFunc(n.Parts, func(part graph.Node) bool { return part.Op == parts[i].Call.Op }) {
			if _, err := fused[at].Entry.Select(&query); err != nil {
				return false
			}
		}
	}
	return true
}
