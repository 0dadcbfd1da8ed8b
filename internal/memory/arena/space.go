package arena

import (
	"math"
	"slices"
)

// An extent is a range of the region.
type extent struct{ offset, size int }

func (e extent) end() int { return e.offset + e.size }

// upTo returns the part of e before end.
func (e extent) upTo(end int) extent { return extent{e.offset, min(e.end(), end) - e.offset} }

// whole returns the pages or chunks that lie entirely within e, if any.
func (e extent) whole(unit int) extent {
	start := roundUp(e.offset, unit)
	return extent{start, max(roundDown(e.end(), unit)-start, 0)}
}

func totalSize(extents []extent) (size int) {
	for _, e := range extents {
		size += e.size
	}
	return size
}

type spanState uint8

const (
	taken spanState = iota // by a block, or for the length of a system call
	warm                   // free and resident
	cold                   // free and not resident; always whole pages
)

// A span is an extent in one state. Free neighbours never share a state.
type span struct {
	extent
	state       spanState
	list        int   // the size class that it is listed under
	left, right *span // neighbours by address
	prev, next  *span // neighbours in the free list
	block       *Block
}

// isFrontier reports whether s is the unused end of the region, which is kept in
// one piece for the blocks that fit nowhere else.
func (s *span) isFrontier() bool { return s != nil && s.state == cold && s.right == nil }

// unpinned returns the part of the warm span s that shares no chunk with a block
// beside it. Giving that back breaks no huge page that is in use.
func (s *span) unpinned() extent {
	start, end := s.offset, s.end()
	if s.left.state != cold {
		start = roundUp(start, chunk)
	}
	if s.right == nil || s.right.state != cold {
		end = roundDown(end, chunk)
	}
	return extent{start, max(end-start, 0)}
}

// A space divides a region into spans. It does the bookkeeping only: no locks
// and no system calls.
type space struct {
	head       span // taken and empty, to the left of all others
	warm, cold freeLists
	freePages  int   // the bytes of the whole pages in warm spans
	spare      *span // records to reuse, linked by next

	lastFreed   extent // likely to be in the CPU's cache still
	lastFreedIn *span  // the warm span around lastFreed, or nil
}

func (sp *space) init(size int) {
	all := &span{extent: extent{0, size}, left: &sp.head}
	sp.head.right = all
	sp.release(all, cold)
}

// takeWarm takes size resident bytes in constant time, or returns nil.
func (sp *space) takeWarm(size int) *span {
	if s := sp.lastFreedIn; s != nil && sp.lastFreed.size == size {
		return sp.carve(s, sp.lastFreed)
	}
	class := sizeClass(size)
	s := sp.warm.first[class]
	if s == nil || s.size < size {
		if s = sp.warm.firstAbove(class); s == nil {
			return nil
		}
	}
	// A block that stayed here would wall off all that is freed before it from
	// the room to grow, so any other span is better.
	if s.right.isFrontier() {
		if s.next != nil && s.next.size >= size {
			s = s.next
		} else if other := sp.warm.firstAbove(s.list); other != nil {
			s = other
		}
	}
	return sp.carve(s, extent{s.offset, size})
}

// takeAnyWarm is takeWarm with a full search: it misses no span that fits.
func (sp *space) takeAnyWarm(size int) *span {
	if s := sp.takeWarm(size); s != nil {
		return s
	}
	for s := sp.warm.first[sizeClass(size)]; s != nil; s = s.next {
		if s.size >= size {
			return sp.carve(s, extent{s.offset, size})
		}
	}
	return nil
}

// takeCold takes at least size bytes when no warm span has them, joining warm
// and cold spans so that few bytes are cold. It goes on to a multiple of unit
// where that is cold too. It returns nil if nothing fits, or else the span and
// its cold parts.
func (sp *space) takeCold(size, unit int) (s *span, fresh []extent) {
	first := sp.warmestRun(size, unit)
	if first == nil {
		first = sp.lowestRun(size)
	}
	if first == nil {
		return nil, nil
	}
	end := first.offset + size
	for next := first; s == nil || s.end() < end; next = s.right {
		part := next.upTo(end)
		if next.state == cold {
			part = next.upTo(roundUp(end, unit))
			fresh = append(fresh, part)
		}
		if next = sp.carve(next, part); s == nil {
			s = next
		} else {
			sp.absorbRight(s)
		}
	}
	return s, fresh
}

// warmestRun returns the start of a good run of free spans for takeCold. Of equals
// it picks the lowest. Holes may be very many, so it tries only a few of each class.
func (sp *space) warmestRun(size, unit int) (best *span) {
	const triesPerClass = 8
	var bestCost int
	for _, c := range sp.cold.first[sizeClass(page):] {
		for tries := 0; c != nil && tries < triesPerClass; c, tries = c.next, tries+1 {
			first := c
			if c.left.state == warm {
				first = c.left
			}
			cost, fits := first.costOfRun(size, unit)
			if fits && (best == nil || cost < bestCost || cost == bestCost && first.offset < best.offset) {
				best, bestCost = first, cost
			}
		}
	}
	return best
}

// costOfRun returns how many cold bytes takeCold would take if it began at s. The
// frontier costs more than any other.
func (s *span) costOfRun(size, unit int) (cost int, fits bool) {
	for end := s.offset + size; s != nil && s.state != taken; s = s.right {
		if s.isFrontier() {
			return math.MaxInt, s.end() >= end
		}
		if s.state == cold {
			cost += s.upTo(roundUp(end, unit)).size
		}
		if s.end() >= end {
			return cost, true
		}
	}
	return 0, false
}

// lowestRun returns the start of the first run of free spans that has size bytes.
func (sp *space) lowestRun(size int) (first *span) {
	for s := sp.head.right; s != nil; s = s.right {
		if s.left.state == taken {
			first = s
		}
		if s.state != taken && s.end()-first.offset >= size {
			return first
		}
	}
	return nil
}

// undoTakeCold frees a span from takeCold, leaving the given parts of it cold.
func (sp *space) undoTakeCold(s *span, fresh []extent) {
	s = sp.release(s, warm)
	for _, e := range slices.Backward(fresh) {
		part := sp.carve(s, e)
		s = part.left
		sp.release(part, cold)
	}
}

// takeSurplus takes warm memory to give back: size bytes, rounded up to whole
// units, or all that there is. The largest spans go first, for the fewest system calls.
func (sp *space) takeSurplus(size, unit int) (surplus []*span) {
	var parts []extent
	for s := range sp.warm.downTo(unit) {
		if size <= 0 {
			break
		}
		if e := s.whole(unit); e.size > 0 {
			n := min(e.size, roundUp(size, unit))
			surplus, parts, size = append(surplus, s), append(parts, extent{e.end() - n, n}), size-n
		}
	}
	for i, s := range surplus {
		surplus[i] = sp.carve(s, parts[i])
	}
	return surplus
}

// carve takes the part e of the free span s.
func (sp *space) carve(s *span, e extent) *span {
	state := s.state
	sp.unlist(s)
	if e.offset > s.offset {
		before := s
		s = sp.split(s, e.offset-s.offset)
		sp.enlist(before, state)
	}
	if s.size > e.size {
		sp.enlist(sp.split(s, e.size), state)
	}
	return s
}

// shrink frees what the taken span s has beyond size.
func (sp *space) shrink(s *span, size int) {
	if s.size > size {
		sp.release(sp.split(s, size), warm)
	}
}

// free frees a block's span, and returns the warm span that it has joined.
func (sp *space) free(s *span) *span {
	s.block = nil
	sp.lastFreed = s.extent
	sp.lastFreedIn = sp.release(s, warm)
	return sp.lastFreedIn
}

// release makes the taken span s warm or cold, merged with its like neighbours.
func (sp *space) release(s *span, state spanState) *span {
	if s.right != nil && s.right.state == state {
		sp.unlist(s.right)
		sp.absorbRight(s)
	}
	if s.left.state == state {
		s = s.left
		sp.unlist(s)
		sp.absorbRight(s)
	}
	sp.enlist(s, state)
	return s
}

// split cuts the taken span s down to size and returns the rest, also taken.
func (sp *space) split(s *span, size int) *span {
	rest := sp.spare
	if rest == nil {
		rest = new(span)
	}
	sp.spare = rest.next
	rest.extent = extent{s.offset + size, s.size - size}
	rest.left, rest.right = s, s.right
	if s.right != nil {
		s.right.left = rest
	}
	s.size, s.right = size, rest
	return rest
}

// absorbRight undoes a split.
func (sp *space) absorbRight(s *span) {
	gone := s.right
	s.size, s.right = s.size+gone.size, gone.right
	if s.right != nil {
		s.right.left = s
	}
	gone.next, sp.spare = sp.spare, gone
}

func (sp *space) enlist(s *span, state spanState) {
	if s.state = state; state == cold {
		sp.cold.add(s)
		return
	}
	sp.warm.add(s)
	sp.freePages += s.whole(page).size
}

func (sp *space) unlist(s *span) {
	if s.state == cold {
		sp.cold.remove(s)
	} else {
		sp.warm.remove(s)
		sp.freePages -= s.whole(page).size
	}
	if sp.lastFreedIn == s {
		sp.lastFreedIn = nil
	}
	s.state = taken
}

func (sp *space) blocks() (blocks []*Block) {
	for s := sp.head.right; s != nil; s = s.right {
		if s.block != nil {
			blocks = append(blocks, s.block)
		}
	}
	return blocks
}
