package model

import (
	"hash/maphash"
	"sync/atomic"
)

// A cache has the tokens of recent short words. Each word has one slot, so
// the cache needs no lock, and never holds more than about 3 MiB.
type cache struct {
	seed  maphash.Seed
	slots [1 << 15]atomic.Pointer[cachedWord]
}

type cachedWord struct {
	size, count uint8
	word        [30]byte
	pieces      [6]cachedPiece
}

type cachedPiece struct {
	id         int32
	start, end uint8
}

func newCache() *cache { return &cache{seed: maphash.MakeSeed()} }

// slot returns nil if there is no cache, or the word is too long for it.
func (c *cache) slot(word string) *atomic.Pointer[cachedWord] {
	if c == nil || len(word) > len(cachedWord{}.word) {
		return nil
	}
	return &c.slots[maphash.String(c.seed, word)%uint64(len(c.slots))]
}

// recall adds the word's tokens to w, if the slot has them.
func (w *Workspace) recall(slot *atomic.Pointer[cachedWord], word string) bool {
	c := slot.Load()
	if c == nil || string(c.word[:c.size]) != word {
		return false
	}
	for _, p := range c.pieces[:c.count] {
		w.pieces = append(w.pieces, Piece{p.id, int(p.start), int(p.end)})
	}
	return true
}

// remember puts the tokens in w into the slot, if they fit.
func (w *Workspace) remember(slot *atomic.Pointer[cachedWord], word string) {
	if len(w.pieces) > len(cachedWord{}.pieces) {
		return
	}
	c := &cachedWord{size: uint8(len(word)), count: uint8(len(w.pieces))}
	copy(c.word[:], word)
	for i, p := range w.pieces {
		c.pieces[i] = cachedPiece{p.ID, uint8(p.Start), uint8(p.End)}
	}
	slot.Store(c)
}
