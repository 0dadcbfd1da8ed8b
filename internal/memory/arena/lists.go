package arena

import (
	"iter"
	"math/bits"
)

// There are eight size classes to each doubling.
const (
	classBits = 3
	classes   = 320 // enough for maxRegion, and a multiple of 64
)

func sizeClass(size int) int {
	units := uint(size) / Alignment
	shift := max(bits.Len(units)-classBits-1, 0)
	return shift<<classBits + int(units>>shift)
}

// freeLists lists spans by size class, the most recently added first.
type freeLists struct {
	first    [classes]*span
	nonEmpty [classes / 64]uint64 // a bit for each class
}

func (l *freeLists) add(s *span) {
	class := uint(sizeClass(s.size))
	s.list, s.prev, s.next = int(class), nil, l.first[class]
	if s.next != nil {
		s.next.prev = s
	}
	l.first[class] = s
	l.nonEmpty[class/64] |= 1 << (class % 64)
}

func (l *freeLists) remove(s *span) {
	if s.next != nil {
		s.next.prev = s.prev
	}
	if s.prev != nil {
		s.prev.next = s.next
	} else if l.first[s.list] = s.next; s.next == nil {
		l.nonEmpty[uint(s.list)/64] &^= 1 << (uint(s.list) % 64)
	}
}

// firstAbove returns a span of the smallest class above the given one.
func (l *freeLists) firstAbove(class int) *span {
	for class++; class < classes; class = roundDown(class, 64) + 64 {
		if rest := l.nonEmpty[class/64] >> (class % 64); rest != 0 {
			return l.first[class+bits.TrailingZeros64(rest)]
		}
	}
	return nil
}

// downTo yields the spans from the largest class down to that of size.
func (l *freeLists) downTo(size int) iter.Seq[*span] {
	return func(yield func(*span) bool) {
		for class := classes - 1; class >= sizeClass(size); class-- {
			for s := l.first[class]; s != nil; s = s.next {
				if !yield(s) {
					return
				}
			}
		}
	}
}
