package plan

import (
	"bytes"
	"slices"

	"github.com/opkit/opkit/internal/exec/resolve"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/registry"
)

// A decline keeps a backend's BatchOnly kernels from the nodes of a batch that it would not compile.
type decline struct {
	first, last int
	refusal     registry.Refusal
}

func refusalsAt(node int, refusals []registry.Refusal, declines []decline) []registry.Refusal {
	for _, d := range declines {
		if d.first <= node && node <= d.last {
			refusals = append(slices.Clip(refusals), d.refusal)
		}
	}
	return refusals
}

// NeedsReplanning reports whether a batch has been declined that cannot run a step at a time.
func (s *Segment) NeedsReplanning() bool { return len(s.newDeclines()) > 0 }

func (s *Segment) newDeclines() (declines []decline) {
	for _, batch := range s.Batches {
		steps := s.Steps[batch.Start:batch.End]
		if batch.Offer == nil || batch.Offer.Stands() || !slices.ContainsFunc(steps, func(s resolve.Step) bool { return s.Choice.Kernel.BatchOnly }) {
			continue
		}
		declines = append(declines, decline{
			first: int(steps[0].Node), last: int(steps[len(steps)-1].Node),
			refusal: registry.Refusal{Backend: batch.Backend.Name, BatchOnly: true, Reason: "it declines the batch: " + *batch.Offer.refusal.Load()},
		})
	}
	return declines
}

// inheritOffers spares backends from compiling again the batches that replanning has left as they were.
func (s *Segment) inheritOffers(old *Segment) {
	byNode := map[int32]*Batch{}
	for i := range old.Batches {
		if was := &old.Batches[i]; was.Offer != nil {
			byNode[old.Steps[was.Start].Node] = was
		}
	}
	for i := range s.Batches {
		batch := &s.Batches[i]
		was := byNode[s.Steps[batch.Start].Node]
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
	return x.Node == y.Node && x.Route == y.Route && slices.EqualFunc(x.Call.Attrs, y.Call.Attrs, sameAttr) &&
		slices.EqualFunc(x.Call.In, y.Call.In, sameTensor) && slices.EqualFunc(x.Call.Out, y.Call.Out, sameTensor)
}
