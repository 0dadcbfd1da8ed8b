package run

import (
	"context"
	"slices"

	"github.com/opkit/opkit/internal/exec/plan"
	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/plugin/trial"
)

// A pick is a step that a trial wants a copy of.
type pick struct {
	trial *trial.Trial
	key   trial.Key
	at    int // in its batch
}

// offerToTrials returns the first of a batch's steps that a trial wants, if there is one.
func (r *Run) offerToTrials(p *plan.Plan, batch *plan.Batch) pick {
	steps := p.Steps[batch.Start:batch.End]
	switch {
	case r.profile != nil || r.overwrites && len(steps) > 1: // a cut would spoil the profile, or a second attempt
		return pick{}
	case batch.Offer.Stands(): // the inputs of later steps exist only within the backend
		steps = steps[:1]
	}
	for i := range steps {
		kernel := steps[i].Choice.Kernel
		key := trial.Key{Op: kernel.Op, DType: kernel.DType, Standard: kernel.Standard}
		if t := r.host.Backends.Trials.Offer(key, &r.request.Steps[i].Call); t != nil {
			return pick{t, key, i}
		}
	}
	return pick{}
}

// crossSampled sends r.request, and gives a trial its copy of one step. The batch is cut on either side of that step,
// since others reuse the memory of its tensors.
func (r *Run) crossSampled(ctx context.Context, p *plan.Plan, batch *plan.Batch, picked pick) (err error) {
	steps, at, op := r.request.Steps, picked.at, p.Steps[batch.Start+picked.at].Entry.Op
	if batch.Offer.Stands() {
		picked.trial.Submit(trial.Copy(picked.key, op, &steps[at].Call))
		return r.crossWhole(ctx, p, batch)
	}
	var sample *trial.Sample
	if err = r.crossPart(ctx, p, batch, 0, at); err == nil {
		sample = trial.Copy(picked.key, op, &steps[at].Call)
		err = r.crossPart(ctx, p, batch, at, at+1)
	}
	if err != nil {
		picked.trial.Submit(nil)
		return err
	}
	sample.AddResults(&steps[at].Call, steps[at].Elapsed)
	picked.trial.Submit(sample)
	return r.crossPart(ctx, p, batch, at+1, len(steps))
}

// crossPart sends some of the steps of r.request, and times them. Its errors count steps as for the whole batch.
func (r *Run) crossPart(ctx context.Context, p *plan.Plan, batch *plan.Batch, start, end int) error {
	if start == end {
		return nil
	}
	part := engine.Request{Steps: slices.Clone(r.request.Steps[start:end]), Threads: r.Threads, Profile: true}
	for i := range part.Steps {
		part.Steps[i].Temporary = 0 // a later part may read it
		part.Work += p.Steps[batch.Start+start+i].Query.Work
	}
	err := batch.Backend.Run(ctx, &part)
	for i := range part.Steps {
		r.request.Steps[start+i].Elapsed = part.Steps[i].Elapsed
	}
	switch e := err.(type) { //nolint:errorlint // runners return these bare
	case nil:
		r.wrote = r.wrote || batch.WritesResult
	case *engine.DeclinedError:
		e.Step += start
	case *engine.KernelError:
		e.Step += start
	}
	return err
}
