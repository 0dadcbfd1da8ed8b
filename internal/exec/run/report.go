package run

import (
	"cmp"
	"context"
	"time"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/exec/graph"
	"github.com/opkit/opkit/internal/exec/plan"
	"github.com/opkit/opkit/internal/exec/resolve"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// Report says how a Program runs for one set of inputs.
type Report struct {
	Steps      []ReportedStep
	Workspace  int // of the segment that needs most
	Outputs    []meta.Tensor
	Incomplete bool // what follows depends on the data
}

// ReportedStep is a step with its place in a run. The host API's PlanStep explains the fields.
type ReportedStep struct {
	Op, Backend   string
	Stretch       int
	In, Out       []meta.Tensor
	Attrs         meta.Attrs
	Time          time.Duration
	Label, Reason string
	Precision     attr.DataType
}

func reportStep(s *resolve.Step, batch int) ReportedStep {
	describe := func(tensors []kernelapi.Tensor) (metas []meta.Tensor) {
		for _, t := range tensors {
			if t.Present() {
				metas = append(metas, t.Clone())
			}
		}
		return metas
	}
	reported := ReportedStep{
		Op: s.Call.Op, Backend: s.Choice.Kernel.Backend, Stretch: batch, In: describe(s.Call.In), Out: describe(s.Call.Out),
		Label: s.Label, Reason: s.WhyNotBest(), Precision: s.Choice.Kernel.Precision,
	}
	for i, a := range s.Call.Attrs {
		if a.Value.String() != s.Entry.Op.Attrs[i].Default.String() {
			reported.Attrs = append(reported.Attrs, a)
		}
	}
	return reported
}

// profile collects a Report. A step that runs many times is listed once.
type profile struct {
	Report
	seen  map[*resolve.Step]int
	batch int
	fresh bool // no step of the present batch has been listed
}

func (p *profile) startBatch(workspace int) { p.Workspace, p.fresh = max(p.Workspace, workspace), true }

func (p *profile) add(s *resolve.Step, elapsed time.Duration) {
	at, seen := p.seen[s]
	if !seen {
		if p.fresh {
			p.batch, p.fresh = p.batch+1, false
		}
		at, p.seen[s], p.Steps = len(p.Steps), len(p.Steps), append(p.Steps, reportStep(s, p.batch))
	}
	p.Steps[at].Time += elapsed
}

// Plan reports the steps that p would start with, and runs nothing.
func (r *Run) Plan(ctx context.Context, p *Program) (report Report, err error) {
	if err := r.enter(ctx, p); err != nil {
		return report, err
	}
	defer r.leave()
	values := r.pushValues(p.graph)
	defer r.popValues(values)
	if err := r.bindInputs(values); err != nil {
		return report, err
	}
	err = r.persist(ctx, func() error {
		s, err := r.segment(ctx, p, p.graph, 0, values)
		if err != nil {
			return err
		}
		defer s.Release()
		report = Report{Workspace: s.Workspace, Incomplete: s.End < len(p.graph.Nodes) || s.Callee != nil}
		report.Outputs = describeOutputs(p.graph, s, values)
		for n, batch := range s.Batches {
			for i := batch.Start; i < batch.End; i++ {
				report.Steps = append(report.Steps, reportStep(&s.Steps[i], n+1))
			}
		}
		return nil
	})
	return report, err
}

// describeOutputs returns what is known of g's outputs once its first segment is planned.
func describeOutputs(g *graph.Graph, s *plan.Segment, inputs []plan.Value) (outputs []meta.Tensor) {
	planned := map[graph.ValueID]*meta.Tensor{}
	for i, id := range s.Defines {
		planned[id] = &s.Results[i].Tensor
	}
	for _, id := range g.Outputs {
		outputs = append(outputs, cmp.Or(planned[id], inputs[id].Meta, &g.Values[id].Meta).Clone())
	}
	return outputs
}

// Profile runs p, and reports the steps that it took.
func (r *Run) Profile(ctx context.Context, p *Program) (Report, error) {
	if err := r.enter(ctx, p); err != nil {
		return Report{}, err
	}
	defer r.leave()
	r.profile = &profile{seen: map[*resolve.Step]int{}}
	outputs, err := r.runProgram(ctx)
	if err != nil {
		return Report{}, err
	}
	for _, t := range outputs {
		r.profile.Outputs = append(r.profile.Outputs, t.Meta().Clone())
	}
	if len(r.Into) == 0 {
		r.discardResults()
	}
	return r.profile.Report, nil
}
