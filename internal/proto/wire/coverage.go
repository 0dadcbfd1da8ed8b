package wire

import "slices"

// A coverage is a growing set of bytes, made up of slices that are known beforehand.
// Adding them all takes n log n time, however they overlap.
type coverage struct {
	bounds []uint64 // where the slices start and end, in order; piece i runs from bounds[i] to bounds[i+1]
	skip   []int    // for each piece, itself if it is not covered, and otherwise a later one
}

func newCoverage(all [][]byte) coverage {
	bounds := make([]uint64, 0, 2*len(all))
	for _, data := range all {
		bounds = append(bounds, address(data), address(data)+uint64(len(data)))
	}
	slices.Sort(bounds)
	bounds = slices.Compact(bounds)
	skip := make([]int, len(bounds))
	for i := range skip {
		skip[i] = i
	}
	return coverage{bounds, skip}
}

func (c coverage) clone() coverage { return coverage{c.bounds, slices.Clone(c.skip)} }

// add covers data, and calls fresh with each part of it that was not covered before.
func (c coverage) add(data []byte, fresh func(part []byte)) {
	start := address(data)
	end := start + uint64(len(data))
	i, _ := slices.BinarySearch(c.bounds, start)
	for i = c.uncovered(i); c.bounds[i] < end; i = c.uncovered(i) {
		first := i
		for ; c.bounds[i] < end && c.skip[i] == i; i++ {
			c.skip[i]++
		}
		fresh(data[c.bounds[first]-start : c.bounds[i]-start])
	}
}

// uncovered returns the first piece from i on that is not covered, and shortens the way there.
func (c coverage) uncovered(i int) int {
	for c.skip[i] != i {
		c.skip[i] = c.skip[c.skip[i]]
		i = c.skip[i]
	}
	return i
}
