// Package packing counts what a backend keeps of constants, such as packed
// weights, against the host's memory budget.
//
// The backend reports what it has made, and the arena lends that many bytes. If
// they do not fit, or a tensor needs them back, the backend forgets the constant,
// and it is withheld: kernels see an ordinary tensor until there is room again.
package packing

import (
	"context"
	"errors"
	"iter"
	"sync"
	"sync/atomic"

	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/memory/arena"
)

// A constant is withheld for at least firstRest runs. Each later time it rests four
// times as long, so that memory which comes and goes does not have it packed again and again.
const firstRest, longestRest = 4, 1024

// Runner is an engine.Runner that charges for what another keeps.
type Runner struct {
	backend engine.Runner
	budget  *arena.Arena

	mu       sync.RWMutex
	accounts map[uint64]*account // of the constants that runs have used; nil after Close
	runs     atomic.Uint64       // counts those that have met a withheld constant
}

type account struct {
	size int // what the backend holds, or if withheld is set, would hold
	loan *arena.Loan
	// loans counts those made, so that the recall of one that has been replaced is known for stale.
	loans int

	withheld     bool
	rest, resume uint64 // for how many runs it was last withheld, and until which
}

// Charge returns a Runner for one version of a backend.
func Charge(backend engine.Runner, budget *arena.Arena) *Runner {
	return &Runner{backend: backend, budget: budget, accounts: map[uint64]*account{}}
}

// Run implements engine.Runner. It changes the request's tensors and Batch while it runs.
func (r *Runner) Run(ctx context.Context, request *engine.Request) error {
	if request.Batch != nil {
		return r.runMetered(ctx, request)
	}
	for i := range request.Steps {
		in := request.Steps[i].Call.In
		for j := range in {
			if in[j].Constant != 0 && !request.Probe {
				return r.runMetered(ctx, request)
			}
		}
	}
	return r.backend.Run(ctx, request)
}

// A hidden constant is passed off as an ordinary tensor, and a hidden batch as one that will not come again.
type hidden struct {
	at       *uint64
	constant uint64
}

func (r *Runner) runMetered(ctx context.Context, request *engine.Request) error {
	room := r.budget.Lendable()
	withheld, ready := r.survey(request, room)
	if !ready {
		r.open(request, room)
		withheld, _ = r.survey(request, 0)
	}
	for _, h := range withheld {
		*h.at = 0
	}
	err := r.runWithin(ctx, request, room)
	for _, h := range withheld {
		*h.at = h.constant
	}
	if len(withheld) == 0 {
		return err
	}
	r.runs.Add(1)
	if _, declined := errors.AsType[*engine.DeclinedError](err); declined {
		return r.runWithin(ctx, request, 0) // the kernel may take only constants
	}
	return err
}

func (r *Runner) runWithin(ctx context.Context, request *engine.Request, room int) error {
	request.Metered, request.Room, request.Holdings = true, room, nil
	err := r.backend.Run(ctx, request)
	r.settle(request.Holdings)
	request.Metered, request.Holdings = false, nil
	if abandoned, ok := errors.AsType[*engine.AbandonedError](err); ok && abandoned.Holdings != nil {
		go func() {
			<-abandoned.Done
			r.settle(abandoned.Holdings())
		}()
	}
	return err
}

// constants yields the numbers of the request's constants. That of its Batch counts as one.
func constants(request *engine.Request) iter.Seq[*uint64] {
	return func(yield func(*uint64) bool) {
		if request.Batch != nil && !yield(&request.Batch.ID) {
			return
		}
		for i := range request.Steps {
			in := request.Steps[i].Call.In
			for j := range in {
				if in[j].Constant != 0 && !yield(&in[j].Constant) {
					return
				}
			}
		}
	}
}

// survey marks the request's loans as used, and lists what to withhold. It is not ready if open has something to do.
func (r *Runner) survey(request *engine.Request, room int) (withheld []hidden, ready bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	ready = true
	for constant := range constants(request) {
		switch a := r.accounts[*constant]; {
		case a == nil:
			ready = false
		case a.withheld:
			withheld, ready = append(withheld, hidden{constant, *constant}), ready && !r.mayResume(a, room)
		default:
			a.loan.Touch()
		}
	}
	return withheld, ready
}

func (r *Runner) mayResume(a *account, room int) bool {
	return a.size <= room && r.runs.Load() >= a.resume
}

// open makes accounts for new constants, and lets the backend have again those that fit in room.
func (r *Runner) open(request *engine.Request, room int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.accounts == nil {
		return
	}
	for constant := range constants(request) {
		if a := r.accounts[*constant]; a == nil {
			r.accounts[*constant] = new(account)
		} else if a.withheld && r.mayResume(a, room) {
			room -= a.size
			a.withheld, a.size = false, 0
		}
	}
}

// settle borrows for what the backend has made, and has it forget what cannot be paid for.
func (r *Runner) settle(holdings []engine.Holding) {
	if len(holdings) == 0 {
		return
	}
	var unpaid []uint64
	r.mu.Lock()
	for _, h := range holdings {
		// With no account the constant is forgotten already, or was never the host's.
		if a := r.accounts[h.Constant]; a != nil && !r.pay(a, h) {
			r.withhold(a, h.Size)
			unpaid = append(unpaid, h.Constant)
		}
	}
	r.mu.Unlock()
	if len(unpaid) > 0 {
		r.backend.Forget(unpaid)
	}
}

func (r *Runner) pay(a *account, h engine.Holding) (paid bool) {
	if h.Refused || a.withheld {
		return false
	}
	if h.Size <= a.size { // reports can overtake each other
		return true
	}
	a.loan.Return()
	a.loans++
	number := a.loans
	a.size = h.Size
	a.loan, paid = r.budget.Lend(h.Size, func() { r.recall(h.Constant, a, number) })
	return paid
}

// recall gives up a constant whose loan the arena has taken back.
func (r *Runner) recall(constant uint64, a *account, number int) {
	r.mu.Lock()
	current := r.accounts[constant] == a && a.loans == number
	if current {
		r.withhold(a, a.size)
	}
	r.mu.Unlock()
	if current {
		r.backend.Forget([]uint64{constant})
	}
}

func (r *Runner) withhold(a *account, size int) {
	a.loan.Return()
	a.loan, a.size = nil, max(a.size, size)
	if !a.withheld {
		a.withheld, a.rest = true, min(max(4*a.rest, firstRest), longestRest)
		a.resume = r.runs.Load() + a.rest
	}
}

// Forget implements engine.Runner, and returns the constants' loans.
func (r *Runner) Forget(constants []uint64) {
	r.mu.Lock()
	for _, constant := range constants {
		if a := r.accounts[constant]; a != nil {
			a.loan.Return()
			delete(r.accounts, constant)
		}
	}
	r.mu.Unlock()
	r.backend.Forget(constants)
}

// Close returns every loan, once the backend is gone or going. It leaves the backend alone.
func (r *Runner) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, a := range r.accounts {
		a.loan.Return()
	}
	r.accounts = nil
}
