package lanes

import (
	"fmt"
	"slices"
	"sync"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/pace"
	"github.com/opkit/opkit/kernelapi"
)

// CheckManyIndices checks that every element of the named tensor is from lowest up to end. The call may be cancelled meanwhile.
func CheckManyIndices[T int32 | int64](c *kernelapi.Call, name string, dims []int, indices []T, lowest, end int) error {
	if end == 0 && len(indices) > 0 {
		return fmt.Errorf("%s is %d, which is out of range: the axis is empty", ElementName(name, dims, 0), indices[0])
	}
	var at int
	if len(indices) <= pace.Stride { // spares the closure's allocation
		at = firstOutside(indices, 0, lowest, end)
	} else {
		at = Search(c, len(indices), func(lo, hi int) int { return firstOutside(indices[:hi], lo, lowest, end) })
	}
	if at >= 0 {
		return fmt.Errorf("%s is %d, which is out of range for a length of %d; want %d to %d",
			ElementName(name, dims, at), indices[at], end, lowest, end-1)
	}
	return nil
}

func firstOutside[T int32 | int64](indices []T, from, lowest, end int) int {
	for i, index := range indices[from:] {
		if uint64(int64(index)-int64(lowest)) >= uint64(end-lowest) {
			return from + i
		}
	}
	return -1
}

// Search returns the first place below n that find gives for some range, on the call's threads. Both give -1 for none.
func Search(c *kernelapi.Call, n int, find func(lo, hi int) int) int {
	var mu sync.Mutex
	first := -1
	c.Parallel(n, pace.Stride, func(lo, hi int) {
		if at := find(lo, hi); at >= 0 {
			mu.Lock()
			defer mu.Unlock()
			if first < 0 || at < first {
				first = at
			}
		}
	})
	return first
}

// ElementName gives the form "y[1,2]" for an element, counted in row-major order.
func ElementName(tensor string, dims []int, at int) string {
	if len(dims) == 0 {
		return tensor
	}
	index := make([]int, len(dims))
	for axis, dim := range slices.Backward(dims) {
		index[axis], at = at%dim, at/dim
	}
	return tensor + attr.Ints(index...).String()
}
