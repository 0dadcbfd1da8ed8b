package plan

import (
	"context"
	"errors"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/exec/backend"
	"github.com/opkit/opkit/internal/exec/graph"
	"github.com/opkit/opkit/internal/exec/resolve"
	"github.com/opkit/opkit/registry"
)

// addFused plans a node that has parts. If there is any doubt, it plans those too, and keeps the node
// only if it can stand for them. Whichever loses is dead, and is dropped.
func (p *planner) addFused(ctx context.Context, in *scope, n *graph.Node, reads []attr.Literal) error {
	start := len(p.Steps)
	fused, fusedErr := p.addOp(ctx, in, n, reads)
	if _, failed := errors.AsType[*backend.Failure](fusedErr); failed || fusedErr != nil && ctx.Err() != nil {
		return fusedErr // which says nothing about the fusion
	}
	middle := len(p.Steps)
	at := start + slices.IndexFunc(p.Steps[start:], func(s resolve.Step) bool { return s.Call.Op == n.Op })
	if p.Recording && at >= start {
		p.Steps[at].Parts = p.describeParts(ctx, in, n)
	}
	fits := fusedErr == nil && labelAsDescribed(in, n, fused)
	if fits && at >= start && p.hasPlainInputs(in, n) && p.isUnrivalled(n, &p.Steps[at]) {
		return in.define(n, fused)
	}
	var partsErr error
	for i := 0; i < len(n.Parts) && partsErr == nil; i++ {
		partsErr = p.addNodeOf(ctx, in, n.Parts, i)
	}
	if fusedErr != nil || at < start || !robsNobody(&p.Steps[at], p.Steps[middle:]) {
		return partsErr
	}
	if partsErr != nil { // as under a pin, only the first part and the whole have kernels
		if !fits || !errors.Is(partsErr, registry.ErrNotFound) || middle == len(p.Steps) {
			return partsErr
		}
		return in.define(n, fused)
	}
	for i, id := range n.Out {
		want := p.operand(in, id)
		if fused[i].DType != want.DType || !slices.Equal(fused[i].Dims, want.Dims) || fused[i].Prefer != want.Prefer {
			return nil
		}
		fused[i].Layout, fused[i].LoD = want.Layout, want.LoD
	}
	return in.define(n, fused)
}

// labelAsDescribed gives a fused node's outputs the layouts that the graph has for them, and reports
// whether they fit it otherwise. Its parts may broadcast where it does not.
func labelAsDescribed(in *scope, n *graph.Node, out []resolve.Operand) bool {
	for i, id := range n.Out {
		described := &in.Values[id].Meta
		if out[i].Layout = described.Layout; !graph.Fits(&out[i].Tensor, described) {
			return false
		}
	}
	return true
}

// hasPlainInputs reports whether the labels of the node's outputs are surely those that the graph has.
func (p *planner) hasPlainInputs(in *scope, n *graph.Node) bool {
	for id := range n.Uses {
		if o := p.operand(in, id); o.LoD != nil || o.Prefer != "" || o.Layout != in.Values[id].Meta.Layout {
			return false
		}
	}
	return p.Pin == ""
}

// isUnrivalled reports whether no other backend could want one of the parts of a fused step.
func (p *planner) isUnrivalled(n *graph.Node, fused *resolve.Step) bool {
	for i := range n.Parts {
		part := &n.Parts[i]
		if part.Inserted {
			continue
		}
		entry, err := EntryOf(p.Table, part)
		if err != nil || !p.isUnrivalled(part, fused) {
			return false
		}
		dtype := fused.Query.DType
		if !isOnlyWantedBy(entry, dtype, fused) || dtype.IsInteger() && !isOnlyWantedBy(entry, attr.Float32, fused) { // as the parts of a quantised layer are
			return false
		}
	}
	return true
}

func isOnlyWantedBy(entry *registry.Entry, dtype attr.DataType, fused *resolve.Step) bool {
	for _, layout := range [...]attr.Layout{attr.NCHW, attr.NHWC} {
		choice, err := entry.Select(&registry.Query{DType: dtype, Layout: layout, InProgram: true, InBatch: true})
		if err == nil && choice.Kernel.Backend != fused.Choice.Kernel.Backend && choice.Kernel.Backend != backend.Builtin {
			return false
		}
	}
	return true
}

// robsNobody reports whether every backend that would run one of the parts has the fused kernel too.
// Then it has lost to a better one, if it has lost at all.
func robsNobody(fused *resolve.Step, parts []resolve.Step) bool {
	for i := range parts {
		query := fused.Query
		if query.Pin = parts[i].Choice.Kernel.Backend; parts[i].Inserted || query.Pin == fused.Choice.Kernel.Backend || query.Pin == backend.Builtin {
			continue
		}
		if choice, err := fused.Entry.Select(&query); err != nil || choice.Convert {
			return false
		}
	}
	return true
}
