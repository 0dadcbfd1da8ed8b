package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/opkit/opkit/internal/exec/backend"
	"github.com/opkit/opkit/internal/exec/graph"
	"github.com/opkit/opkit/internal/exec/plan"
	"github.com/opkit/opkit/internal/exec/resolve"
	"github.com/opkit/opkit/internal/kernel/engine"
)

// segment returns the plan of a segment, once backends have answered its offers. The caller must Release it.
func (r *Run) segment(ctx context.Context, p *Program, g *graph.Graph, start int, values []plan.Value) (*plan.Segment, error) {
	s, err := p.plans.Segment(ctx, g, start, values, r.options())
	if err != nil || !s.HasOffers {
		return s, err
	}
	for s.Hold(); ; {
		if err = r.compile(ctx, s); err == nil && !s.NeedsReplanning() {
			return s, nil
		}
		old := s
		if err == nil {
			s, err = p.plans.Replan(ctx, old, g, start, values, r.options())
		}
		if err == nil {
			s.Hold() // first, since the two may share offers
		}
		if old.Release(); err != nil {
			return nil, err
		}
	}
}

// compile puts to their backends the offers that have no answer yet.
func (r *Run) compile(ctx context.Context, s *plan.Segment) error {
	for i := range s.Batches {
		if batch := &s.Batches[i]; batch.Offer != nil && !batch.Offer.Answered() {
			if err := r.offer(ctx, s, batch); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Run) offer(ctx context.Context, s *plan.Segment, batch *plan.Batch) error {
	defer r.holds.Truncate(r.holds.Len())
	steps, err := r.withFixedData(ctx, s, batch)
	if err != nil {
		return err
	}
	err = batch.Backend.Run(ctx, &engine.Request{Steps: steps, Batch: new(batch.Offer.Batch), Work: batch.Work, Threads: r.Threads, Pack: true})
	switch e := err.(type) { //nolint:errorlint // runners return these bare
	case nil:
		batch.Offer.Accept()
		return nil
	case *engine.DeclinedError:
		batch.Offer.Decline(e.Reason)
		return nil
	case *engine.AbandonedError:
		for i := range s.Buffers {
			if constant := s.Buffers[i].Constant; constant != nil {
				_ = r.holds.Add(constant) // the Program has it
			}
		}
		r.holds.EndAfter(e.Done)
	default:
		if errors.Is(err, backend.ErrRetired) {
			return s.Steps[batch.Start].Failure(err)
		}
	}
	return r.failWhole(&s.Steps[batch.Start], err)
}

// withFixedData returns a batch's steps, with Data for what is the same in every run.
func (r *Run) withFixedData(ctx context.Context, s *plan.Segment, batch *plan.Batch) (steps []engine.Step, err error) {
	shared := map[resolve.BufferID][]byte{} // copies of literals, which lie where no plugin can read them
	for i := batch.Start; i < batch.End; i++ {
		step := s.Steps[i].Request()
		step.Call.In = slices.Clone(step.Call.In)
		for j, id := range s.Steps[i].In {
			switch b := &s.Buffers[id]; {
			case !s.IsFixed(id) || b.Size == 0:
			case b.Home == resolve.InConstant:
				step.Call.In[j].Data = b.Data
			default:
				if shared[id] == nil {
					if shared[id], err = r.holds.Scratch(ctx, r.host.Heap, b.Size); err != nil {
						return nil, fmt.Errorf("making room for a constant: %w", err)
					}
					copy(shared[id], b.Data)
				}
				step.Call.In[j].Data = shared[id][:b.Size]
			}
		}
		steps = append(steps, step)
	}
	return steps, nil
}

// crossWhole sends r.request as an offer.
func (r *Run) crossWhole(ctx context.Context, p *plan.Plan, batch *plan.Batch) (err error) {
	r.batch = batch.Offer.Batch
	r.request.Batch = &r.batch
	if r.hooks == nil && r.profile == nil {
		err = batch.Backend.Run(ctx, &r.request)
	} else if err = r.crossTimed(ctx, p, batch.Backend); err == nil {
		shareTime(r.request.Steps, p.Steps[batch.Start:batch.End])
	}
	r.request.Batch = nil
	return err
}

// shareTime divides the time of a compiled batch among its steps, by their work.
func shareTime(requests []engine.Step, steps []resolve.Step) {
	var elapsed, work float64
	for i := range steps {
		elapsed, work = elapsed+float64(requests[i].Elapsed), work+float64(max(steps[i].Query.Work, 1))
	}
	for i := range steps {
		requests[i].Elapsed = time.Duration(elapsed * float64(max(steps[i].Query.Work, 1)) / work)
	}
}
