// Package moves has the kernels that only place elements, where the indices bound the speed and
// vectors gain nothing. Every backend offers them, so that a model need not change processes for one.
package moves

import (
	"bytes"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/lanes"
	"github.com/opkit/opkit/kernelapi"
)

const (
	pieceBytes = 128 << 10
	pieceCells = 16 << 10
)

// EachRun cuts n bytes, in rows of the given width, into runs within one row, on all threads.
func EachRun(c *kernelapi.Call, n, width int, run func(row, column, length int)) {
	c.Parallel(n, pieceBytes, func(lo, hi int) {
		for row, column := lo/width, lo%width; lo < hi; row, column = row+1, 0 {
			length := min(width-column, hi-lo)
			run(row, column, length)
			lo += length
		}
	})
}

// Tril runs that op.
func Tril(c *kernelapi.Call) error { return keepTriangle(c, false) }

// Triu runs that op.
func Triu(c *kernelapi.Call) error { return keepTriangle(c, true) }

func keepTriangle(c *kernelapi.Call, upper bool) error {
	x, out, size := c.In[0], c.Out[0].Data, c.In[0].DType.Size()
	rows, columns := x.Dims[x.Rank()-2], x.Dims[x.Rank()-1]
	diagonal, width := min(max(int(kernelapi.ScalarAttr[int64](c, "diagonal")), -rows), columns), columns*size
	if !upper {
		diagonal++
	}
	EachRun(c, len(out), width, func(row, column, n int) {
		to, from := out[row*width+column:][:n], x.Data[row*width+column:][:n]
		edge := min(max((row%rows+diagonal)*size-column, 0), n)
		if upper {
			clear(to[:edge])
			copy(to[edge:], from[edge:])
		} else {
			copy(to[:edge], from)
			clear(to[edge:])
		}
	})
	return nil
}

// OneHot runs that op.
func OneHot(c *kernelapi.Call) error {
	if c.In[0].DType == attr.Int32 {
		return oneHot[int32](c)
	}
	return oneHot[int64](c)
}

func oneHot[Index int32 | int64](c *kernelapi.Call) error {
	ids, out, classes := kernelapi.Values[Index](c.In[0]), c.Out[0].Data, int(kernelapi.ScalarAttr[int64](c, "num_classes"))
	if err := lanes.CheckManyIndices(c, "x", c.In[0].Dims, ids, 0, classes); err != nil {
		return err
	}
	one, _ := attr.ScalarOf(1).To(c.Out[0].DType) // every dtype holds 1
	hot := one.AppendBytes(nil)
	width := classes * len(hot)
	c.Parallel(len(out), pieceBytes, func(lo, hi int) {
		clear(out[lo:hi])
		for row := lo / width; row*width < hi; row++ {
			if at := row*width + int(ids[row])*len(hot); at >= lo && at < hi {
				copy(out[at:], hot)
			}
		}
	})
	return nil
}

// NonZero runs that op, given which elements are set, as bytes of 0 or 1. It counts what each
// piece has, and so learns where its rows go.
func NonZero(c *kernelapi.Call, set []byte) {
	dims, out := c.In[0].Dims, kernelapi.Values[int64](c.Out[0])
	starts := make([]int, (len(set)+pieceCells-1)/pieceCells+1)
	c.Parallel(len(set), pieceCells, func(lo, hi int) { starts[lo/pieceCells+1] = bytes.Count(set[lo:hi], []byte{1}) })
	for i := 1; i < len(starts); i++ {
		starts[i] += starts[i-1]
	}
	if len(dims) > 0 {
		c.Parallel(len(set), pieceCells, func(lo, hi int) { listSet(out[starts[lo/pieceCells]*len(dims):], set[lo:hi], lo, dims) })
	}
	found := starts[len(starts)-1]
	rest := out[found*len(dims):]
	c.Parallel(len(rest), pieceCells, func(lo, hi int) { clear(rest[lo:hi]) })
	kernelapi.Values[int64](c.Out[1])[0] = int64(found)
}

// listSet writes the indices of those elements that are set. The first has the given place in a tensor.
func listSet(out []int64, set []byte, place int, dims []int) {
	const chunk = 256
	var index [attr.MaxRank]int64
	var found [chunk]uint8
	last, rowEnd := len(dims)-1, 0
	for part := range slices.Chunk(set, chunk) {
		count := 0
		for i, isSet := range part { // with no branch to guess
			found[uint8(count)] = uint8(i)
			count += int(isSet)
		}
		for _, i := range found[:count] {
			at := place + int(i)
			if at >= rowEnd {
				rowEnd = at - at%dims[last] + dims[last]
				for axis, rest := last-1, at/dims[last]; axis >= 0; axis-- {
					index[axis], rest = int64(rest%dims[axis]), rest/dims[axis]
				}
			}
			for axis := range last {
				out[axis] = index[axis]
			}
			out[last], out = int64(at-rowEnd+dims[last]), out[len(dims):]
		}
		place += len(part)
	}
}
