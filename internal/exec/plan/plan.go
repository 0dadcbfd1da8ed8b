// Package plan gives resolved steps their memory, and groups them into batches.
// For a Program it also cuts the graph into segments, and caches their plans.
package plan

import (
	"math"
	"slices"

	"github.com/opkit/opkit/internal/exec/backend"
	"github.com/opkit/opkit/internal/exec/resolve"
	"github.com/opkit/opkit/internal/kernel/engine"
)

// Plan is a row of steps, for one set of input shapes and one table of kernels.
// Add calls to its Resolver, and then call Place.
type Plan struct {
	resolve.Resolver
	Results   []resolve.Operand
	Batches   []Batch
	Literals  []resolve.BufferID // known buffers that each run copies into the workspace
	Workspace int                // bytes, for all the intermediate values
	Work      int
	HasOffers bool     // some batch has an Offer
	Calls     []string // the steps as a recording lists them; nil unless Recording

	lastUse []int // of each buffer, or unused
}

// Batch is a range of steps that share one crossing into a backend.
type Batch struct {
	Start, End   int
	Backend      *backend.Backend
	Work         int
	WritesResult bool
	Offer        *Offer // nil unless the backend is to compile it
}

const unused = -1

// Place drops the steps that no result depends on, and finds memory for the rest.
// Of the results that share what a step writes, the first gets a tensor of its own.
func (p *Plan) Place(results []resolve.Operand) error {
	p.Results = results
	p.dropDeadSteps()
	if p.Calls = nil; p.Recording {
		p.Calls = p.describeCalls()
	}
	for i, result := range results {
		if b := &p.Buffers[result.Buffer]; b.Home == resolve.InWorkspace && !b.Known {
			b.Home, b.Index = resolve.InResult, i
		}
	}
	if p.formBatches(); p.InBatch {
		p.makeOffers()
	}
	return p.layOutWorkspace()
}

// Writes reports whether steps write the i-th result. Otherwise it is known, or shares another buffer.
func (p *Plan) Writes(i int) bool {
	b := &p.Buffers[p.Results[i].Buffer]
	return b.Home == resolve.InResult && b.Index == i
}

// dropDeadSteps also fills in lastUse.
func (p *Plan) dropDeadSteps() {
	p.lastUse = slices.Grow(p.lastUse[:0], len(p.Buffers))[:len(p.Buffers)]
	for i := range p.lastUse {
		p.lastUse[i] = unused
	}
	for _, result := range p.Results {
		if !p.Buffers[result.Buffer].Known {
			p.lastUse[result.Buffer] = 0
		}
	}
	first := len(p.Steps)
	for i := first - 1; i >= 0; i-- {
		s := &p.Steps[i]
		if slices.ContainsFunc(s.Out, func(id resolve.BufferID) bool { return p.lastUse[id] != unused }) {
			for _, id := range s.In {
				p.lastUse[id] = 0
			}
			if first--; first != i {
				p.Steps[first] = *s
			}
		}
	}
	p.Steps = slices.Delete(p.Steps, 0, first)
	for i := range p.Steps {
		for _, id := range p.Steps[i].In {
			p.lastUse[id] = i
		}
		for _, id := range p.Steps[i].Out {
			p.lastUse[id] = i
		}
	}
}

func (p *Plan) formBatches() {
	p.Batches, p.Work = p.Batches[:0], 0
	for i := range p.Steps {
		s := &p.Steps[i]
		if i == 0 || s.Route.Backend != p.Steps[i-1].Route.Backend || isCompiled(s) != isCompiled(&p.Steps[i-1]) {
			p.Batches = append(p.Batches, Batch{Start: i, Backend: s.Route.Backend})
		}
		batch, work := &p.Batches[len(p.Batches)-1], max(s.Query.Work, 0)
		batch.End, batch.Work, p.Work = i+1, resolve.SaturatingSum(batch.Work, work), resolve.SaturatingSum(p.Work, work)
		for _, id := range s.Out {
			batch.WritesResult = batch.WritesResult || p.Buffers[id].Home == resolve.InResult
		}
	}
}

// AppendRequests appends the steps as backends take them. They share their tensors with the plan's.
func (p *Plan) AppendRequests(requests []engine.Step) []engine.Step {
	for _, batch := range p.Batches {
		for i := batch.Start; i < batch.End; i++ {
			request := p.Steps[i].Request()
			for j, id := range p.Steps[i].Out {
				if p.staysWithin(id, &batch) {
					request.Temporary |= 1 << j
				}
			}
			requests = append(requests, request)
		}
	}
	return requests
}

func (p *Plan) staysWithin(id resolve.BufferID, batch *Batch) bool {
	return p.Buffers[id].Home == resolve.InWorkspace && p.lastUse[id] < batch.End
}

// repaysCrossings reports whether the batches on distant backends, taken together,
// have enough work for their crossings.
func (p *Plan) repaysCrossings() bool {
	surplus := 0.0 // in crossings
	for i := range p.Batches {
		if batch := &p.Batches[i]; batch.Backend.Distant {
			surplus += p.worth(batch) - 1
		}
	}
	return surplus >= 0
}

// worth is the number of crossings that a batch repays.
func (p *Plan) worth(batch *Batch) (crossings float64) {
	bytes, written := 0, map[resolve.BufferID]bool{}
	for i := batch.Start; i < batch.End; i++ {
		s := &p.Steps[i]
		if s.Choice.Kernel.MinWork == 0 {
			return math.Inf(1) // its author wants every call
		}
		crossings += float64(s.Query.Work) / float64(s.Choice.Kernel.MinWork)
		for _, id := range s.In {
			if !written[id] && p.Buffers[id].Home != resolve.InConstant {
				bytes, written[id] = resolve.SaturatingSum(bytes, p.Buffers[id].Size), true
			}
		}
		for _, id := range s.Out {
			if written[id] = true; !p.staysWithin(id, batch) {
				bytes = resolve.SaturatingSum(bytes, p.Buffers[id].Size)
			}
		}
	}
	if batch.Backend.WorkFor != nil {
		crossings = min(crossings, float64(batch.Work)/float64(max(batch.Backend.WorkFor(bytes), 1)))
	}
	return crossings
}
