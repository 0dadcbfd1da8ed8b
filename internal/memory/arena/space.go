package arena

import "math/bits"

// An extent is a range of the region.
type extent struct{ offset, size int }

func (e extent) end() int { return e.offset + e.size }

// wholeChunks returns the chunks that lie entirely within e. The size is not
// positive if there are none.
func (e extent) wholeChunks() extent {
	start := roundUp(e.offset, chunk)
	return extent{start, roundDown(e.end(), chunk) - start}
}

type spanState uint8

const (
	taken spanState = iota // by a block, or for the length of a system call
	warm                   // free and resident
	cold                   // free and not resident; always whole chunks
)

// A span is an extent in one state. Free neighbours never share a state.
type span struct {
	extent
	state       spanState
	list        int   // which free list it is on
	left, right *span // neighbours by address
	prev, next  *span // neighbours in the free list
	block       *Block
}

// Warm spans are listed by size class, eight to each doubling, most recently
// freed first. Cold spans are few, and share a list.
const (
	classBits = 3
	classes   = 320 // enough for maxRegion, and a multiple of 64
	coldList  = classes
)

func sizeClass(size int) int {
	units := uint(size) / Alignment
	shift := max(bits.Len(units)-classBits-1, 0)
	return shift<<classBits + int(units>>shift)
}

// A space divides a region into spans. It does the bookkeeping only: no locks
// and no system calls.
type space struct {
	head     span // taken and empty, to the left of all others
	lists    [classes + 1]*span
	nonEmpty [classes/64 + 1]uint64 // a bit for each list
	spare    *span                  // records to reuse, linked by next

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
	s := sp.lists[class]
	if s == nil || s.size < size {
		if s = sp.firstAbove(class); s == nil {
			return nil
		}
	}
	return sp.carve(s, extent{s.offset, size})
}

// takeAnyWarm is takeWarm with a full search: it misses no span that fits.
func (sp *space) takeAnyWarm(size int) *span {
	for s := sp.lists[sizeClass(size)]; s != nil; s = s.next {
		if s.size >= size {
			return sp.carve(s, extent{s.offset, size})
		}
	}
	return sp.takeWarm(size)
}

// firstAbove returns a warm span of the smallest class above the given one.
func (sp *space) firstAbove(class int) *span {
	for class++; class < classes; class = roundDown(class, 64) + 64 {
		if rest := sp.nonEmpty[class/64] >> (class % 64); rest != 0 {
			return sp.lists[class+bits.TrailingZeros64(rest)]
		}
	}
	return nil
}

// takeCold takes at least size bytes when no warm span has them, joining warm
// and cold spans so that the fewest bytes are cold. It returns nil if nothing
// fits, or else the span and its cold parts.
func (sp *space) takeCold(size int) (s *span, fresh []extent) {
	first := sp.warmestRun(size)
	if first == nil {
		return nil, nil
	}
	end := first.offset + size
	for next := first; s == nil || s.end() < end; next = s.right {
		part := extent{next.offset, min(next.end(), end) - next.offset}
		if next.state == cold {
			part.size = roundUp(part.size, chunk)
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

// warmestRun returns the start of the best run of free spans for takeCold. Of
// equals it picks the lowest, which keeps the far end of the region in one piece.
func (sp *space) warmestRun(size int) (best *span) {
	var bestCold int
	for c := sp.lists[coldList]; c != nil; c = c.next {
		first := c
		if c.left.state == warm {
			first = c.left
		}
		need, coldBytes := size, 0
		for s := first; need > 0 && s != nil && s.state != taken; s = s.right {
			if s.state == cold {
				coldBytes += min(s.size, roundUp(need, chunk))
			}
			need -= s.size
		}
		if need <= 0 && (best == nil || coldBytes < bestCold || coldBytes == bestCold && first.offset < best.offset) {
			best, bestCold = first, coldBytes
		}
	}
	return best
}

// undoTakeCold frees the results of takeCold, leaving cold what was cold.
func (sp *space) undoTakeCold(s *span, fresh []extent) {
	s = sp.release(s, warm)
	for i := len(fresh) - 1; i >= 0; i-- {
		part := sp.carve(s, fresh[i])
		s = part.left
		sp.release(part, cold)
	}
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

// free frees a block's span, and returns the warm extent that it has joined.
func (sp *space) free(s *span) extent {
	s.block = nil
	sp.lastFreed = s.extent
	sp.lastFreedIn = sp.release(s, warm)
	return sp.lastFreedIn.extent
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
	list := coldList
	if state == warm {
		list = sizeClass(s.size)
	}
	s.state, s.list, s.prev, s.next = state, list, nil, sp.lists[list]
	if s.next != nil {
		s.next.prev = s
	}
	sp.lists[list] = s
	sp.nonEmpty[uint(list)/64] |= 1 << (uint(list) % 64)
}

func (sp *space) unlist(s *span) {
	if s.next != nil {
		s.next.prev = s.prev
	}
	if s.prev != nil {
		s.prev.next = s.next
	} else if sp.lists[s.list] = s.next; s.next == nil {
		sp.nonEmpty[uint(s.list)/64] &^= 1 << (uint(s.list) % 64)
	}
	if sp.lastFreedIn == s {
		sp.lastFreedIn = nil
	}
	s.state = taken
}

// withWholeChunks returns the warm spans that have something to give back.
func (sp *space) withWholeChunks() (spans []*span) {
	for _, s := range sp.lists[sizeClass(chunk):classes] {
		for ; s != nil; s = s.next {
			if s.wholeChunks().size > 0 {
				spans = append(spans, s)
			}
		}
	}
	return spans
}

func (sp *space) blocks() (blocks []*Block) {
	for s := sp.head.right; s != nil; s = s.right {
		if s.block != nil {
			blocks = append(blocks, s.block)
		}
	}
	return blocks
}
