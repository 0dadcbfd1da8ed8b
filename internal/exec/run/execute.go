package run

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/exec/backend"
	"github.com/opkit/opkit/internal/exec/plan"
	"github.com/opkit/opkit/internal/exec/resolve"
	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/memory/tensor"
	"github.com/opkit/opkit/internal/plugin/trial"
)

// execute runs a plan's steps on tensors that follow its inputs and its results.
// An error from a backend is a *backend.Failure.
func (r *Run) execute(ctx context.Context, p *plan.Plan, requests []engine.Step, in, out []*tensor.Tensor) (err error) {
	if p.Calls != nil {
		r.record(p.Calls)
	}
	var workspace []byte
	if p.Workspace > 0 {
		if workspace, err = r.holds.Scratch(ctx, r.host.Heap, p.Workspace); err != nil {
			return fmt.Errorf("making room for intermediate values: %w", err)
		}
		for _, id := range p.Literals {
			copy(workspace[p.Buffers[id].Index:], p.Buffers[id].Data)
		}
	}
	dataOf := func(b *resolve.Buffer) []byte {
		switch b.Home {
		case resolve.InInput:
			return in[b.Index].Data()
		case resolve.InResult:
			return out[b.Index].Data()
		case resolve.InWorkspace:
			return workspace[b.Index : b.Index+b.Size : b.Index+b.Size]
		}
		return b.Data
	}
	seeded := 0
	for i := range p.Steps {
		s, c := &p.Steps[i], &requests[i].Call
		for j, id := range s.In {
			c.In[j].Data = dataOf(&p.Buffers[id])
		}
		for j, id := range s.Out {
			c.Out[j].Data = dataOf(&p.Buffers[id])
		}
		if s.Seeded {
			c.Attrs.Set("seed", attr.Of(r.seed(seeded)))
			seeded++
		}
	}
	for i := range p.Batches {
		batch := &p.Batches[i]
		steps, requests := p.Steps[batch.Start:batch.End], requests[batch.Start:batch.End]
		r.request.Steps, r.request.Work, r.request.Threads = requests, batch.Work, r.Threads
		var trying *trial.Trial
		var picked []int
		if r.host.Backends.Trials.Running() {
			trying, picked = r.offerToTrials(p, batch)
		}
		switch {
		case trying != nil:
			err = r.crossSampled(ctx, p, batch, trying, picked)
		case batch.Offer.Stands():
			err = r.crossWhole(ctx, p, batch)
		case r.hooks != nil || r.profile != nil:
			err = r.crossTimed(ctx, p, batch.Backend)
		default:
			err = batch.Backend.Run(ctx, &r.request)
		}
		if err != nil {
			r.history.recorded = true
			return r.fail(p, batch, requests, in, out, err)
		}
		r.wrote = r.wrote || batch.WritesResult
		for j := range steps {
			r.count(&steps[j], requests[j].Elapsed, nil)
		}
	}
	return nil
}

// seed returns the same seed to the i-th random step of every attempt.
func (r *Run) seed(i int) int64 {
	if i == len(r.seeds) {
		r.seeds = append(r.seeds, r.host.nextSeed())
	}
	return r.seeds[i]
}

// crossTimed has each step's Elapsed filled in. For a single call, that includes the crossing.
func (r *Run) crossTimed(ctx context.Context, p *plan.Plan, b *backend.Backend) error {
	if r.profile != nil {
		r.profile.startBatch(p.Workspace)
	}
	r.request.Profile = r.program != nil || len(r.request.Steps) > 1
	start := time.Now()
	err := b.Run(ctx, &r.request)
	if !r.request.Profile {
		r.request.Steps[0].Elapsed = time.Since(start)
	}
	r.request.Profile = false
	return err
}

func (r *Run) count(s *resolve.Step, elapsed time.Duration, err error) {
	s.Route.Counter.Record(r.shard, s.Choice.Fallback, err != nil)
	if r.hooks != nil || r.profile != nil {
		r.tell(s, s.Call.Op, elapsed, err)
	}
}

func (r *Run) tell(s *resolve.Step, op string, elapsed time.Duration, err error) {
	if kernel := s.Choice.Kernel; r.hooks != nil {
		r.hooks.tell(CallInfo{
			Op: op, Backend: kernel.Backend, DType: kernel.DType, Duration: elapsed, Err: err,
			Fallback: s.Choice.Fallback, FallbackReason: s.Choice.FallbackReason,
		})
	}
	if r.profile != nil && err == nil {
		r.profile.add(s, elapsed)
	}
}

// fail accounts for a batch that failed, and says which step is to blame.
func (r *Run) fail(p *plan.Plan, batch *plan.Batch, requests []engine.Step, in, out []*tensor.Tensor, err error) error {
	steps := p.Steps[batch.Start:batch.End]
	at, located, started := 0, len(steps) == 1, true
	switch e := err.(type) { //nolint:errorlint // runners return these bare
	case *engine.DeclinedError:
		return steps[min(max(e.Step, 0), len(steps)-1)].Failure(err)
	case *engine.KernelError:
		if !batch.Offer.Stands() { // a compiled batch has no steps to tell apart
			at, located = min(max(e.Step, 0), len(steps)-1), true
		}
	case *engine.LostError:
		started = e.Started
	case *engine.AbandonedError:
		r.abandon(p, in, out, e)
	default:
		if errors.Is(err, backend.ErrRetired) {
			return steps[0].Failure(err)
		}
	}
	r.wrote = r.wrote || started && batch.WritesResult
	if !located && r.program == nil { // of a call's steps, the others were inserted
		for at < len(steps)-1 && steps[at].Call.Op != r.op {
			at++
		}
		r.count(&steps[at], 0, err)
		return steps[at].Failure(err)
	}
	if !located {
		return r.failWhole(&steps[at], err)
	}
	for i := range at {
		r.count(&steps[i], requests[i].Elapsed, nil)
	}
	r.count(&steps[at], requests[at].Elapsed, err)
	return steps[at].Failure(err)
}

// failWhole accounts for a batch that failed at a step which is not known.
func (r *Run) failWhole(first *resolve.Step, err error) error {
	failure := first.Failure(err)
	failure.Op, failure.Label = backend.WholeProgram, ""
	r.host.Backends.Counters.Of(first.Route.Backend.Name, failure.Op).Record(r.shard, first.Choice.Fallback, true)
	r.tell(first, failure.Op, 0, err)
	return failure
}

// abandon keeps a plan's memory from reuse while a backend may still touch it.
func (r *Run) abandon(p *plan.Plan, in, out []*tensor.Tensor, e *engine.AbandonedError) {
	for i := range p.Buffers {
		if t := tensorOf(&p.Buffers[i], in, out); t != nil {
			_ = r.holds.Add(t) // the run has it
		}
	}
	r.holds.EndAfter(e.Done)
	r.settled = e.Done
}

// tensorOf returns the tensor that a buffer is, if it is one.
func tensorOf(b *resolve.Buffer, in, out []*tensor.Tensor) *tensor.Tensor {
	switch b.Home {
	case resolve.InInput:
		return in[b.Index]
	case resolve.InResult:
		return out[b.Index]
	}
	return b.Constant
}

// markTargets records that a failed call may have left its targets half written.
func (r *Run) markTargets(targets []*tensor.Tensor, cause error) {
	for i := 0; r.wrote && i < len(targets); i++ {
		targets[i].MarkDamaged(cause, r.settled)
	}
	r.settled = nil
}
