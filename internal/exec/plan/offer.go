package plan

import (
	"slices"
	"sync/atomic"

	"github.com/opkit/opkit/internal/exec/resolve"
	"github.com/opkit/opkit/internal/kernel/engine"
)

// Offer is a batch as a backend that compiles is shown it, and that backend's answer.
type Offer struct {
	engine.Batch
	accepted atomic.Bool
	refusal  atomic.Pointer[string]
	holders  atomic.Int32 // cached plans and runs
}

// Offers are numbered far above any constant.
const firstOffer = 1 << 62

var offersMade atomic.Uint64

// Answered reports whether the backend has accepted or declined.
func (o *Offer) Answered() bool { return o.accepted.Load() || o.refusal.Load() != nil }

// Accept records that the backend has compiled the batch.
func (o *Offer) Accept() { o.accepted.Store(true) }

// Decline records that it will not.
func (o *Offer) Decline(reason string) { o.refusal.Store(&reason) }

// Stands reports whether there is an offer, and it has not been declined.
func (o *Offer) Stands() bool { return o != nil && o.refusal.Load() == nil }

// IsOffered reports whether the i-th step is in an Offer that stands.
func (p *Plan) IsOffered(i int) bool {
	if !p.HasOffers {
		return false
	}
	at, _ := slices.BinarySearchFunc(p.Batches, i+1, func(b Batch, end int) int { return b.End - end })
	return p.Batches[at].Offer.Stands()
}

// IsFixed reports whether a buffer has the same elements in every run of the plan.
func (p *Plan) IsFixed(id resolve.BufferID) bool {
	return p.Buffers[id].Known && p.Buffers[id].Home != resolve.InInput
}

func isCompiled(s *resolve.Step) bool {
	return s.Query.InBatch && s.Route.Backend != nil && s.Route.Backend.Compiles
}

// makeOffers also keeps what a compiled batch reads alive to its end, since it may write its outputs in any order.
func (p *Plan) makeOffers() {
	for i := range p.Batches {
		batch := &p.Batches[i]
		if !isCompiled(&p.Steps[batch.Start]) {
			continue
		}
		wiring := engine.Wiring[resolve.BufferID]{Fixed: p.IsFixed, Needed: func(id resolve.BufferID) bool { return !p.staysWithin(id, batch) }}
		var steps []engine.Step
		written := map[resolve.BufferID]bool{}
		for j := batch.Start; j < batch.End; j++ {
			s := &p.Steps[j]
			steps, wiring.Reads, wiring.Writes = append(steps, s.Request()), append(wiring.Reads, s.In), append(wiring.Writes, s.Out)
			for _, id := range s.In {
				if !written[id] {
					p.lastUse[id] = max(p.lastUse[id], batch.End-1)
				}
			}
			for _, id := range s.Out {
				written[id] = true
			}
		}
		batch.Offer, p.HasOffers = &Offer{Batch: *wiring.Batch(firstOffer+offersMade.Add(1), steps)}, true
	}
}

// Hold keeps what backends have compiled of the plan until Release.
func (p *Plan) Hold() {
	for i := 0; p.HasOffers && i < len(p.Batches); i++ {
		if offer := p.Batches[i].Offer; offer != nil {
			offer.holders.Add(1)
		}
	}
}

// Release ends a Hold. A plan may be held again after the last, and is then compiled again.
func (p *Plan) Release() {
	for i := 0; p.HasOffers && i < len(p.Batches); i++ {
		if batch := &p.Batches[i]; batch.Offer != nil && batch.Offer.holders.Add(-1) == 0 {
			batch.Backend.Forget([]uint64{batch.Offer.ID})
		}
	}
}
