// Package arena hands out tensor memory from one shared region, within a budget.
//
// Every plugin can write to the region, so the allocator keeps none of its own
// state there.
package arena

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/opkit/opkit/internal/memory/shm"
)

// Alignment divides the offset and the address of every Block.
const Alignment = 64

// chunk is the step by which memory is taken from the system and given back.
const chunk = shm.HugePage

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
	return fmt.Sprintf("out of tensor memory: the %s in use leave no gap of %s in the budget of %s; release tensors or raise the budget",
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

	// reclaiming is held, before mu, while collecting garbage or giving memory
	// back. An allocation that finds warm memory never takes it.
	reclaiming sync.Mutex

	mu        sync.Mutex // never held across a system call while the arena is open
	space     space
	stats     Stats
	users     int // blocks and system calls that need the region mapped
	claimed   int // the budget kept for the caller that is collecting garbage
	collectAt int // growing with more than this in use calls for a collection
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
	a := &Arena{region: region, stats: Stats{Budget: budget}, collectAt: minHeadroom}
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
	if size <= a.lendable() && !a.closed.Load() {
		if s := a.space.takeWarm(spanSize(size)); s != nil {
			a.charge(size)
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

// place gives b its memory, growing if need be. It reports false if there is no
// room, or if growing would put more than growLimit bytes in use. The caller
// holds mu, which place gives up while the system supplies pages.
func (a *Arena) place(b *Block, size, growLimit int) (bool, error) {
	if a.closed.Load() {
		return false, ErrClosed
	}
	if !a.affords(size) {
		return false, nil
	}
	if s := a.space.takeAnyWarm(spanSize(size)); s != nil {
		a.charge(size)
		a.bind(b, s, size)
		return true, nil
	}
	if a.stats.InUse+size > growLimit {
		return false, nil
	}
	s, fresh := a.space.takeCold(spanSize(size))
	if s == nil {
		return false, nil
	}
	a.charge(size)
	if err := a.prepare(s, fresh); err != nil {
		a.refund(size)
		return false, err
	}
	a.space.shrink(s, spanSize(size))
	a.bind(b, s, size)
	return true, nil
}

// prepare has the system back the fresh parts of s, with mu given up meanwhile.
// If that fails, s is free again.
func (a *Arena) prepare(s *span, fresh []extent) (err error) {
	a.mu.Unlock()
	for i := 0; i < len(fresh) && err == nil; i++ {
		err = a.region.Prepare(fresh[i].offset, fresh[i].size)
	}
	a.mu.Lock()
	if a.closed.Load() {
		err = ErrClosed
	}
	if err != nil {
		a.space.undoTakeCold(s, fresh)
		return err
	}
	for _, e := range fresh {
		a.stats.Resident += e.size
	}
	a.sweeper.cover(s.end())
	return nil
}

func (a *Arena) affords(size int) bool { return size <= a.stats.Budget-a.stats.InUse-a.claimed }

func (a *Arena) charge(size int) {
	a.users++
	a.stats.InUse += size
	a.stats.Peak = max(a.stats.Peak, a.stats.InUse)
}

func (a *Arena) refund(size int) {
	a.stats.InUse -= size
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
	s.block = b
	b.span, b.offset = s, s.offset
	b.bytes = a.region.Bytes()[s.offset : s.offset+size : s.offset+size]
}

func (a *Arena) free(b *Block) {
	a.mu.Lock()
	a.sweeper.touch(b.span.extent)
	if merged := a.space.free(b.span); merged.size >= chunk {
		a.scheduleSweep(merged)
	}
	b.span = nil
	a.refund(len(b.bytes))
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
func spanSize(size int) int { return roundUp(max(size, 1), Alignment) }

func roundUp(n, powerOfTwo int) int   { return (n + powerOfTwo - 1) &^ (powerOfTwo - 1) }
func roundDown(n, powerOfTwo int) int { return n &^ (powerOfTwo - 1) }
