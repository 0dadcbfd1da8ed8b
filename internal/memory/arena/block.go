package arena

import "sync/atomic"

// Both counts share a word, so that one atomic operation sees them reach zero.
// The word is owners*owner + holds - owner: a new Block needs no atomic store.
const (
	owner  = 1 << 32
	unused = -owner   // no owner and no hold
	freed  = -1 << 62 // so far below unused that failed holds never climb back
)

// A Block is a piece of an Arena, freed once it has neither owners nor holds.
// Owners are long-lived handles, which Close drops. Holds are running calls and
// views, which Close respects: touch the memory only under a hold.
//
// A Block is never reused, so a stale pointer to one is harmless. It fills a
// cache line, so holding one does not slow the users of another.
type Block struct {
	counts atomic.Int64
	bytes  []byte
	offset int
	arena  *Arena
	span   *span  // guarded by arena.mu
	round  uint64 // how many collections had begun when it was allocated
}

// Offset returns where the block starts in the arena's Region.
func (b *Block) Offset() int { return b.offset }

// Bytes returns the block's memory.
func (b *Block) Bytes() []byte { return b.bytes }

// Hold keeps the memory valid until Unhold. It reports false, and needs no
// Unhold, if the block has been freed.
func (b *Block) Hold() bool { return b.counts.Add(1) > unused }

// Unhold ends a successful Hold.
func (b *Block) Unhold() {
	if b.counts.Add(-1) == unused {
		b.free()
	}
}

// AddOwner adds an owner. It reports false if the block has been freed or the
// arena closed.
func (b *Block) AddOwner() bool {
	for {
		counts := b.counts.Load()
		if counts < unused {
			return false
		}
		if b.counts.CompareAndSwap(counts, counts+owner) {
			break
		}
	}
	if b.arena.closed.Load() { // Close may have passed this block already.
		b.dropAllOwners()
		return false
	}
	return true
}

// DropOwner removes an owner. It does nothing if none is left, as after Close.
func (b *Block) DropOwner() { b.dropOwner() }

func (b *Block) dropAllOwners() {
	for b.dropOwner() {
	}
}

func (b *Block) dropOwner() bool {
	for {
		switch counts := b.counts.Load(); {
		case counts < unused+owner:
			return false
		case counts == unused+owner:
			if b.counts.CompareAndSwap(counts, freed) {
				b.arena.free(b)
				return true
			}
		case b.counts.CompareAndSwap(counts, counts-owner):
			return true
		}
	}
}

// free frees the block unless a Hold has just revived it, in which case that
// hold's Unhold tries again.
//
//go:noinline
func (b *Block) free() {
	if b.counts.CompareAndSwap(unused, freed) {
		b.arena.free(b)
	}
}
