// Package arena hands out tensor memory from one shared region, within a budget.
//
// Blocks and loans together stay within the budget. Resident memory and loans
// stay within a quarter more, which is the allowance for warm memory and for the
// unused parts of pages.
//
// Every plugin can write to the region, so the allocator keeps none of its own
// state there.
package arena

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"github.com/opkit/opkit/internal/memory/shm"
)

// Alignment divides the offset and the address of every Block.
const Alignment = 64

// Align rounds a size up to a multiple of Alignment.
func Align(size int) int { return roundUp(size, Alignment) }

// Memory is taken from the system and given back by the chunk, and by the page
// only when scattered blocks leave no other way to keep to the budget.
const chunk = shm.HugePage

var page = os.Getpagesize()

// ErrClosed is the error of Alloc after Close.
var ErrClosed = errors.New("tensor memory is closed")

// A BudgetError reports an allocation that does not fit. Sizes are in bytes.
type BudgetError struct {
	Size   int // asked for
	InUse  int
	Budget int
}

func (e *BudgetError) Error() string {
	switch {
	case e.Size > e.Budget:
		return fmt.Sprintf("out of tensor memory: %s is more than the whole budget of %s",
			formatSize(e.Size), formatSize(e.Budget))
	case e.Size > e.Budget-e.InUse:
		return fmt.Sprintf("out of tensor memory: need %s, with %s of the budget of %s in use; release tensors or raise the budget",
			formatSize(e.Size), formatSize(e.InUse), formatSize(e.Budget))
	}
	return fmt.Sprintf("out of tensor memory: the %s in use are so scattered that they leave no gap of %s in the budget of %s; release tensors or raise the budget",
		formatSize(e.InUse), formatSize(e.Size), formatSize(e.Budget))
}

func formatSize(n int) string {
	if n < 1024 {
		return fmt.Sprintf("%d bytes", n)
	}
	size, prefixes := float64(n)/1024, "KMGTPE"
	for size >= 1024 {
		size, prefixes = size/1024, prefixes[1:]
	}
	return fmt.Sprintf("%.4g %ciB", size, prefixes[0])
}

// Stats describes an Arena's memory, in bytes.
type Stats struct {
	InUse    int // the sizes of the live blocks
	Resident int // taken from the system: in use, or free and kept warm
	Peak     int // the highest InUse so far
	Budget   int // the limit on InUse
}

// An Arena allocates Blocks. It is safe for concurrent use.
type Arena struct {
	region *shm.Region
	closed atomic.Bool // written under mu

	mu        sync.Mutex // never held across a system call while the arena is open
	space     space
	stats     Stats
	users     int // blocks and system calls that need the region mapped
	collector collector
	residency residency
	sweeper   sweeper
	batch     *[8]Block
	unissued  int // how many of batch
	lender    lender
}

// New returns an Arena whose blocks may total budget bytes. A budget of 0 means
// half the memory of the machine or the cgroup. The budget is lowered if the
// address space has no room for it; Stats gives the one in force.
func New(budget int) (*Arena, error) {
	if budget < 0 {
		return nil, fmt.Errorf("memory budget is %d, want a number of bytes, or 0 for the default", budget)
	}
	if budget == 0 {
		budget = defaultBudget()
	}
	region, budget, err := mapRegion(budget)
	if err != nil {
		return nil, err
	}
	a := &Arena{region: region, stats: Stats{Budget: budget}}
	a.collector = collector{collect: collectGarbage, growUpTo: minHeadroom}
	a.residency.discard = region.Discard
	a.space.init(len(region.Bytes()))
	return a, nil
}

// Region returns the memory that block offsets refer to. It belongs to the Arena.
func (a *Arena) Region() *shm.Region { return a.region }

// Stats returns the current figures.
func (a *Arena) Stats() Stats {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.stats
}

// Alloc returns a Block of size bytes, with arbitrary contents and one owner.
// It may run the garbage collector, so that the cleanups of forgotten owners
// free their blocks, before it grows far or returns a *BudgetError.
func (a *Arena) Alloc(size int) (*Block, error) {
	return a.AllocContext(context.Background(), size)
}

// AllocContext is Alloc, but gives up with ctx.Err() if ctx ends while it waits.
func (a *Arena) AllocContext(ctx context.Context, size int) (*Block, error) {
	if size < 0 {
		return nil, fmt.Errorf("cannot allocate %d bytes", size)
	}
	a.mu.Lock()
	b := a.newBlock()
	if size <= a.unclaimed()-a.lender.lent && !a.closed.Load() {
		if s := a.space.takeWarm(spanSize(size)); s != nil {
			a.charge(b, size)
			a.bind(b, s, size)
			a.mu.Unlock()
			return b, nil
		}
	}
	a.mu.Unlock()
	if err := a.allocSlowly(ctx, b, size); err != nil {
		return nil, err
	}
	return b, nil
}

// newBlock spreads the cost of a heap allocation over several Blocks. Eight is
// the most that Go allocates without a header, which would spoil their alignment.
func (a *Arena) newBlock() *Block {
	if a.unissued == 0 {
		a.batch = new([8]Block)
		a.unissued = len(a.batch)
	}
	a.unissued--
	b := &a.batch[a.unissued]
	b.arena = a
	return b
}

// allocSlowly serves an Alloc that found no warm memory or no budget.
func (a *Arena) allocSlowly(ctx context.Context, b *Block, size int) (err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closed.Load() {
		return ErrClosed
	}
	arrival, placed := a.collector.round, false
	if size <= a.unclaimed() {
		placed, err = a.place(ctx, b, size, a.stats.InUse > 0)
	}
	for !placed && err == nil {
		if size > a.stats.Budget || a.collector.finished > arrival {
			return &BudgetError{Size: size, InUse: a.stats.InUse, Budget: a.stats.Budget}
		}
		var granted bool
		if granted, err = a.awaitCollection(ctx, size, arrival); granted {
			placed, err = a.place(ctx, b, size, false)
		}
	}
	return err
}

// place gives b memory that the budget allows, growing and recalling loans if need
// be. It reports false if other blocks are in the way or, if paced, if a collection
// is due first. The caller holds mu, which place gives up at times.
func (a *Arena) place(ctx context.Context, b *Block, size int, paced bool) (placed bool, err error) {
	inUse := a.stats.InUse + size
	if paced && inUse+a.lender.lent > a.stats.Budget && inUse > a.collector.recallUpTo {
		return false, nil
	}
	s := a.space.takeAnyWarm(spanSize(size))
	if s == nil && paced && inUse > a.collector.growUpTo {
		return false, nil
	}
	a.charge(b, size)
	if s == nil {
		s, err = a.grow(ctx, spanSize(size))
	}
	if s == nil {
		a.refund(b, size)
		return false, err
	}
	a.bind(b, s, size)
	a.recallLoans(a.stats.Budget - a.stats.InUse)
	return true, nil
}

// unclaimed returns the budget that blocks may still take, loans aside.
func (a *Arena) unclaimed() int { return a.stats.Budget - a.stats.InUse - a.collector.claimed }

func (a *Arena) charge(b *Block, size int) {
	a.users++
	a.stats.InUse += size
	b.round = a.collector.round
	a.collector.young += size
}

func (a *Arena) refund(b *Block, size int) {
	a.stats.InUse -= size
	if b.round == a.collector.round {
		a.collector.young -= size
	}
	_ = a.leave() // Whoever frees the last block has no use for an error from munmap.
}

// leave ends one use of the region, and unmaps it after the last.
func (a *Arena) leave() error {
	a.users--
	if a.users > 0 || !a.closed.Load() {
		return nil
	}
	a.stats.Resident = 0
	return a.region.Close()
}

func (a *Arena) bind(b *Block, s *span, size int) {
	a.stats.Peak = max(a.stats.Peak, a.stats.InUse)
	s.block = b
	b.span, b.offset = s, s.offset
	b.bytes = a.region.Bytes()[s.offset : s.offset+size : s.offset+size]
}

func (a *Arena) free(b *Block) {
	a.mu.Lock()
	a.sweeper.touch(b.span.extent)
	a.scheduleSweep(a.space.free(b.span))
	b.span = nil
	a.refund(b, len(b.bytes))
	a.mu.Unlock()
}

// Close makes Alloc fail and drops every owner of every block. The region is
// unmapped when the last hold ends. Further calls do nothing.
func (a *Arena) Close() error {
	a.mu.Lock()
	if a.closed.Swap(true) {
		a.mu.Unlock()
		return nil
	}
	a.users++
	a.sweeper.stop()
	a.collector.dismiss()
	blocks := a.space.blocks()
	a.mu.Unlock()

	for _, b := range blocks {
		b.dropAllOwners()
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	return a.leave()
}

// spanSize is the room that a block takes. An empty block takes some too, so
// that Close can find it.
func spanSize(size int) int { return Align(max(size, 1)) }

func roundUp(n, powerOfTwo int) int   { return (n + powerOfTwo - 1) &^ (powerOfTwo - 1) }
func roundDown(n, powerOfTwo int) int { return n &^ (powerOfTwo - 1) }
