package run

import (
	"context"
	"slices"

	"github.com/opkit/opkit/internal/exec/plan"
	"github.com/opkit/opkit/internal/exec/resolve"
	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/plugin/trial"
	"github.com/opkit/opkit/kernelapi"
)

// offerToTrials returns the indices of those of a batch's steps that a trial wants copies of.
func (r *Run) offerToTrials(p *plan.Plan, batch *plan.Batch) (*trial.Trial, []int) {
	n := batch.End - batch.Start
	switch {
	case r.profile != nil || r.overwrites && n > 1: // a cut would spoil the profile, or a second attempt
		return nil, nil
	case batch.Offer.Stands(): // the inputs of later steps exist only within the backend
		n = 1
	}
	return r.host.Backends.Trials.Offer(n, func(i int) (trial.Key, *kernelapi.Call) {
		return trialKey(&p.Steps[batch.Start+i]), &r.request.Steps[i].Call
	})
}

func trialKey(s *resolve.Step) trial.Key {
	kernel := s.Choice.Kernel
	return trial.Key{Op: kernel.Op, DType: kernel.DType, Standard: kernel.Standard}
}

// crossSampled sends r.request, and gives a trial copies of the steps that it has picked. The batch is cut on either
// side of each, since other steps reuse the memory of its tensors.
func (r *Run) crossSampled(ctx context.Context, p *plan.Plan, batch *plan.Batch, t *trial.Trial, picked []int) error {
	samples := make([]*trial.Sample, len(picked))
	defer func() { // only now, or the candidate would compete with the steps that it is timed against
		for _, sample := range samples {
			t.Submit(sample)
		}
	}()
	steps, requests := p.Steps[batch.Start:batch.End], r.request.Steps
	copyOf := func(at int) *trial.Sample {
		return trial.Copy(trialKey(&steps[at]), steps[at].Entry.Op, &requests[at].Call)
	}
	if batch.Offer.Stands() {
		samples[0] = copyOf(0)
		return r.crossWhole(ctx, p, batch)
	}
	done := 0
	for i, at := range picked {
		if err := r.crossPart(ctx, p, batch, done, at); err != nil {
			return err
		}
		sample := copyOf(at)
		if err := r.crossPart(ctx, p, batch, at, at+1); err != nil {
			return err
		}
		sample.AddResults(&requests[at].Call, requests[at].Elapsed)
		samples[i], done = sample, at+1
	}
	return r.crossPart(ctx, p, batch, done, len(steps))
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
