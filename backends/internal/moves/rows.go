package moves

import (
	"slices"
	"sync/atomic"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/kernelapi"
)

// TakeAlongAxis runs that op.
func TakeAlongAxis(c *kernelapi.Call) error {
	arr, indices, last := &c.In[0], &c.In[1], c.In[0].Rank()-1
	if c.Attrs.Int("axis") == last && indices.DType == attr.Int64 && slices.Equal(arr.Dims[:last], indices.Dims[:last]) {
		if take := rowTakers[arr.DType.Size()]; take != nil && take(c) {
			return nil
		}
	}
	return Pick(AlongAxis)(c)
}

var rowTakers = map[int]func(*kernelapi.Call) bool{1: takeInRows[uint8], 2: takeInRows[uint16], 4: takeInRows[uint32], 8: takeInRows[uint64]}

// takeInRows serves the usual call in one pass over its indices, and reports whether all of them were in range.
func takeInRows[T attr.Element](c *kernelapi.Call) bool {
	last := c.In[0].Rank() - 1
	x, out, indices := attr.Elements[T](c.In[0].Data), attr.Elements[T](c.Out[0].Data), kernelapi.Values[int64](c.In[1])
	length, width := c.In[0].Dims[last], c.In[1].Dims[last]
	var outside atomic.Bool
	c.Parallel(len(out), pieceCells, func(lo, hi int) {
		for row := lo / width; lo < hi; row++ {
			end := min(hi, (row+1)*width)
			if !takeInRow(out[lo:end], x[row*length:][:length], indices[lo:end]) {
				outside.Store(true)
			}
			lo = end
		}
	})
	return !outside.Load()
}

func takeInRow[T attr.Element](out, row []T, indices []int64) bool {
	for i, index := range indices[:len(out)] {
		if uint64(index) >= uint64(len(row)) {
			if index += int64(len(row)); uint64(index) >= uint64(len(row)) {
				return false
			}
		}
		out[i] = row[index]
	}
	return true
}
