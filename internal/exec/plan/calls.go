package plan

import (
	"context"

	"github.com/opkit/opkit/internal/exec/graph"
	"github.com/opkit/opkit/internal/exec/resolve"
	"github.com/opkit/opkit/internal/format/callfile"
)

// describeCalls returns the steps as a recording lists them.
func (p *Plan) describeCalls() (calls []string) {
	for i := range p.Steps {
		s := &p.Steps[i]
		call := s.Call
		call.Attrs = s.RecordedAttrs
		calls = append(calls, callfile.WithParts(callfile.Describe(s.Entry.Op, &call), s.Parts))
	}
	return calls
}

// describeParts returns the calls that would run in the place of a fused node. It plans
// them aside, so that recording changes nothing that runs.
func (p *planner) describeParts(ctx context.Context, in *scope, n *graph.Node) []string {
	aside := planner{Segment: new(Segment), shuffles: map[resolve.BufferID]shuffle{}}
	aside.Reset(resolve.Options{Table: p.Table, InProgram: true, Recording: true})
	inner := openScope(in.Graph, false)
	defer inner.close()
	for id := range n.Uses {
		o := p.operand(in, id)
		b := p.Buffers[o.Buffer]
		o.Buffer = aside.NewOperand(&o.Tensor, o.Prefer, resolve.Buffer{Home: resolve.Nowhere, Known: b.Known, Data: b.Data}).Buffer
		inner.set(id, o)
	}
	for i := range n.Parts {
		if aside.addNode(ctx, inner, &n.Parts[i]) != nil {
			return nil // then they cannot run in its place either
		}
	}
	aside.Results = aside.operands(inner, n.Out)
	aside.dropDeadSteps()
	return aside.describeCalls()
}
