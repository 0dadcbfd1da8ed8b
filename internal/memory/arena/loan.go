package arena

import (
	"cmp"
	"maps"
	"slices"
	"sync/atomic"
)

// A Loan is budget lent to a cache whose memory lies outside the arena, until a
// block needs it. A nil Loan does nothing.
type Loan struct {
	arena *Arena
	size  int
	evict func()
	used  atomic.Uint64 // the lender's clock at the last use
}

// A lender keeps the loans that are out. All but clock is guarded by Arena.mu.
type lender struct {
	loans map[*Loan]struct{}
	lent  int

	// The clock moves only when a loan is made or recalled, so that in a steady
	// state Touch writes nothing. The padding keeps allocations off its cache line.
	_     [64]byte
	clock atomic.Uint64
	_     [64]byte
}

// Lend charges size bytes that are held elsewhere to the budget. It never waits
// for a collection, and reports false if they do not fit.
//
// When a block needs the room, the arena takes loans back, least recently used
// first, and calls evict, at most once and with none of its locks held. Evict
// must not block, and may run before Lend has returned. Close calls no evict.
func (a *Arena) Lend(size int, evict func()) (*Loan, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if size < 0 || size > a.lendable() || a.closed.Load() {
		return nil, false
	}
	// Warm memory makes way, with mu given up: blocks may get in first.
	if a.trim(size); size > a.lendable() || a.excess(size) > 0 {
		return nil, false
	}
	l := &Loan{arena: a, size: size, evict: evict}
	l.used.Store(a.lender.clock.Add(1) - 1)
	if a.lender.loans == nil {
		a.lender.loans = map[*Loan]struct{}{}
	}
	a.lender.loans[l] = struct{}{}
	a.lender.lent += size
	return l, true
}

// Lendable returns how many bytes Lend could grant now.
func (a *Arena) Lendable() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.lendable()
}

func (a *Arena) lendable() int {
	if a.closed.Load() {
		return 0
	}
	return max(min(a.unclaimed(), a.ceiling()-a.pinned())-a.lender.lent, 0)
}

// Cached returns how many bytes are on loan. They are no part of Stats.InUse.
func (a *Arena) Cached() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.lender.lent
}

// Return ends the loan. It does nothing if the loan has ended already.
func (l *Loan) Return() {
	if l == nil {
		return
	}
	l.arena.mu.Lock()
	defer l.arena.mu.Unlock()
	l.arena.lender.end(l)
}

// Touch marks the loan as recently used.
func (l *Loan) Touch() {
	if l == nil {
		return
	}
	if now := l.arena.lender.clock.Load(); l.used.Load() != now {
		l.used.Store(now)
	}
}

func (d *lender) end(l *Loan) {
	if _, out := d.loans[l]; out {
		delete(d.loans, l)
		d.lent -= l.size
	}
}

// recall ends loans until at most keep bytes are out, and returns those that it
// ended, for the caller to evict once it holds no lock.
func (d *lender) recall(keep int) (recalled []*Loan) {
	if d.lent <= max(keep, 0) {
		return nil
	}
	used := make(map[*Loan]uint64, len(d.loans)) // Touch must not upset the sort.
	for l := range d.loans {
		used[l] = l.used.Load()
	}
	d.clock.Add(1)
	for _, l := range slices.SortedFunc(maps.Keys(used), func(x, y *Loan) int { return cmp.Compare(used[x], used[y]) }) {
		if d.lent <= max(keep, 0) {
			break
		}
		d.end(l)
		recalled = append(recalled, l)
	}
	return recalled
}

// recallLoans evicts until at most keep bytes are on loan. The caller holds mu,
// which is given up meanwhile.
func (a *Arena) recallLoans(keep int) {
	recalled := a.lender.recall(keep)
	if len(recalled) == 0 {
		return
	}
	a.mu.Unlock()
	defer a.mu.Lock()
	for _, l := range recalled {
		l.evict()
	}
}
