package plan

import (
	"bytes"
	"maps"
	"slices"

	"github.com/opkit/opkit/internal/exec/resolve"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/registry"
)

// declines keep a backend's BatchOnly kernels from the nodes of the batches that it would not compile. They go by Origin.
type declines map[uint32][]registry.Refusal

// apply returns the refusals for a node. Those of a fused node do not hold for its parts.
func (d declines) apply(origin uint32, outer []registry.Refusal) []registry.Refusal {
	if d == nil {
		return outer
	}
	return append(slices.DeleteFunc(slices.Clone(outer), func(r registry.Refusal) bool { return r.BatchOnly }), d[origin]...)
}

// NeedsReplanning reports whether a batch has been declined that cannot run a step at a time.
func (s *Segment) NeedsReplanning() bool { return slices.ContainsFunc(s.Batches, s.isStranded) }

func (s *Segment) isStranded(batch Batch) bool {
	return batch.Offer != nil && !batch.Offer.Stands() &&
		slices.ContainsFunc(s.Steps[batch.Start:batch.End], func(step resolve.Step) bool { return step.Choice.Kernel.BatchOnly })
}

// allDeclines returns those that s was planned with, and those that it has met.
func (s *Segment) allDeclines() declines {
	all := declines{}
	maps.Copy(all, s.declines)
	for _, batch := range s.Batches {
		if !s.isStranded(batch) {
			continue
		}
		refusal := registry.Refusal{Backend: batch.Backend.Name, BatchOnly: true, Reason: "it declines the batch: " + *batch.Offer.refusal.Load()}
		for _, step := range s.Steps[batch.Start:batch.End] {
			if step.Choice.Kernel.BatchOnly {
				all[step.Origin] = append(slices.Clip(all[step.Origin]), refusal)
			}
		}
	}
	return all
}

// inheritOffers spares backends from compiling again the batches that replanning has left as they were.
func (s *Segment) inheritOffers(old *Segment) {
	byOrigin := map[uint32]*Batch{}
	for i := range old.Batches {
		if was := &old.Batches[i]; was.Offer != nil {
			byOrigin[old.Steps[was.Start].Origin] = was
		}
	}
	for i := range s.Batches {
		batch := &s.Batches[i]
		was := byOrigin[s.Steps[batch.Start].Origin]
		if batch.Offer == nil || was == nil {
			continue
		}
		a, b := batch.Offer, was.Offer
		sameWiring := slices.Equal(a.Fixed, b.Fixed) && slices.Equal(a.Reads, b.Reads) && slices.Equal(a.Out, b.Out)
		if sameWiring && slices.EqualFunc(s.Steps[batch.Start:batch.End], old.Steps[was.Start:was.End], func(x, y resolve.Step) bool {
			return sameCall(&x, &y) && slices.EqualFunc(x.In, y.In, func(i, j resolve.BufferID) bool {
				return !s.IsFixed(i) || s.Buffers[i].Constant == old.Buffers[j].Constant && bytes.Equal(s.Buffers[i].Data, old.Buffers[j].Data)
			})
		}) {
			batch.Offer = was.Offer
		}
	}
}

func sameCall(x, y *resolve.Step) bool {
	sameTensor := func(a, b kernelapi.Tensor) bool {
		return a.DType == b.DType && a.Layout == b.Layout && slices.Equal(a.Dims, b.Dims) && a.Constant == b.Constant
	}
	sameAttr := func(a, b meta.NamedAttr) bool { return a.Value.Equal(b.Value) }
	return x.Origin == y.Origin && x.Route == y.Route && slices.EqualFunc(x.Call.Attrs, y.Call.Attrs, sameAttr) &&
		slices.EqualFunc(x.Call.In, y.Call.In, sameTensor) && slices.EqualFunc(x.Call.Out, y.Call.Out, sameTensor)
}
