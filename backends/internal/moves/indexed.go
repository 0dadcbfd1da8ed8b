package moves

import (
	"fmt"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/lanes"
	"github.com/opkit/opkit/backends/internal/pace"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// Cells are the parts of a call's first input that its second names.
type Cells struct {
	count  int
	size   int // in bytes
	groups int // the cells fall into so many equal runs, no two of which share a place
	// locate gives the places, counted in cells, of the cells from first on.
	locate func(places []int, first int)
}

// A Finder checks a call's indices, and returns the cells that they name.
type Finder func(*kernelapi.Call) (Cells, error)

// AlongAxis is the Finder of take_along_axis and put_along_axis.
func AlongAxis(c *kernelapi.Call) (Cells, error) {
	if c.In[1].DType == attr.Int32 {
		return alongAxis[int32](c)
	}
	return alongAxis[int64](c)
}

// AtRows is the Finder of gather_nd and scatter_nd.
func AtRows(c *kernelapi.Call) (Cells, error) {
	if c.In[1].DType == attr.Int32 {
		return atRows[int32](c)
	}
	return atRows[int64](c)
}

func countedFromStart(index, length int) int { return index + length&(index>>63) }

func alongAxis[Index int32 | int64](c *kernelapi.Call) (Cells, error) {
	arr, dims, along := c.In[0], c.In[1].Dims, c.Attrs.Int("axis")
	l, indices := lanes.Along(arr.Dims, along, along+1), kernelapi.Values[Index](c.In[1])
	if err := lanes.CheckManyIndices(c, "indices", dims, indices, -l.Length, l.Length); err != nil {
		return Cells{}, err
	}
	walk := kernelapi.Broadcast{Rank: len(dims)}
	for axis, dim := range dims {
		if walk.Dims[len(dims)-1-axis] = dim; axis != along {
			walk.Strides[len(dims)-1-axis][0] = meta.Product(arr.Dims[axis+1:])
		}
	}
	return Cells{len(indices), arr.DType.Size(), meta.Product(dims[:along]), func(places []int, first int) {
		walk.Rows(first, first+len(places), func(at, n int, in [kernelapi.MaxOperands]int) {
			row, start, step, length, inner := places[at-first:][:n], in[0], walk.Strides[0][0], l.Length, l.Inner
			for i, index := range indices[at:][:n] {
				row[i] = start + countedFromStart(int(index), length)*inner
				start += step
			}
		})
	}}, nil
}

func atRows[Index int32 | int64](c *kernelapi.Call) (Cells, error) {
	x, index, batch := c.In[0], c.In[1], 0
	if c.Attrs.Lookup("batch_dims") != nil {
		batch = c.Attrs.Int("batch_dims")
	}
	last := index.Rank() - 1
	dims, indices := x.Dims[batch:][:index.Dims[last]], kernelapi.Values[Index](index)
	at := lanes.Search(c, len(indices), func(lo, hi int) int {
		for axis := lo % len(dims); lo < hi; lo++ {
			if i, dim := int64(indices[lo]), int64(dims[axis]); i < -dim || i >= dim {
				return lo
			}
			if axis++; axis == len(dims) {
				axis = 0
			}
		}
		return -1
	})
	if at >= 0 {
		return Cells{}, fmt.Errorf("%s is %d, which is out of range for axis %d of shape %v",
			lanes.ElementName("index", index.Dims, at), indices[at], batch+at%len(dims), attr.Ints(x.Dims...))
	}
	size, perBatch := meta.Product(x.Dims[batch+len(dims):])*x.DType.Size(), meta.Product(index.Dims[batch:last])
	if size == 0 {
		return Cells{}, nil
	}
	return Cells{meta.Product(index.Dims[:last]), size, 1, func(places []int, first int) {
		rows, item, left := indices[first*len(dims):], first/perBatch, perBatch-first%perBatch
		for i := range places {
			place := item
			for axis, dim := range dims {
				place = place*dim + countedFromStart(int(rows[i*len(dims)+axis]), dim)
			}
			places[i] = place
			if left--; left == 0 {
				item, left = item+1, perBatch
			}
		}
	}}, nil
}

var placeBuffers scratch.Objects[[1024]int]

// each gives use the places of the cells from lo up to hi, some at a time.
func (cells *Cells) each(lo, hi int, use func(first int, places []int)) {
	buffer := placeBuffers.Get()
	defer placeBuffers.Put(buffer)
	for ; lo < hi; lo += len(buffer) {
		places := buffer[:min(len(buffer), hi-lo)]
		cells.locate(places, lo)
		use(lo, places)
	}
}

// Cells are moved in bands, so that threads can share wide ones. Updates, which must keep their order, have narrow bands.
const updateBand = 4 << 10

// eachBand calls use, on all threads, for the same n bytes from column on of several cells. Each of so
// many equal runs of cells stays on one thread, in order.
func (cells *Cells) eachBand(c *kernelapi.Call, runs, bandBytes int, use func(first int, places []int, column, n int)) {
	if cells.count == 0 {
		return
	}
	length, bands, cost := cells.count/runs, (cells.size+bandBytes-1)/bandBytes, 1+min(cells.size, bandBytes)/16
	c.Parallel(runs*bands, pieceCells/length/cost, func(lo, hi int) {
		meter := pace.Meter{Call: c}
		for lo < hi {
			run, column := lo%runs, lo/runs*bandBytes
			end := min(runs, run+hi-lo)
			cells.each(run*length, end*length, func(first int, places []int) {
				use(first, places, column, min(bandBytes, cells.size-column))
				meter.Count(len(places) * cost)
			})
			lo += end - run
		}
	})
}

// Pick returns the kernel that copies out the cells that find names.
func Pick(find Finder) func(*kernelapi.Call) error {
	return func(c *kernelapi.Call) error {
		cells, err := find(c)
		x, out, size := c.In[0].Data, c.Out[0].Data, cells.size
		cells.eachBand(c, cells.count, pieceBytes, func(first int, places []int, column, n int) {
			if size == c.Out[0].DType.Size() {
				pickElements(out[first*size:], x, places, size)
				return
			}
			for i, place := range places {
				copy(out[(first+i)*size+column:][:n], x[place*size+column:])
			}
		})
		return err
	}
}

// A Combiner changes the elements of cell by as many of update.
type Combiner func(cell, update []byte)

// Scatter copies a call's first input to its output, and then writes any updates over the cells, in order.
func (cells *Cells) Scatter(c *kernelapi.Call, updates []byte) {
	x, out := c.In[0].Data, c.Out[0].Data
	c.Parallel(len(out), pieceBytes, func(lo, hi int) { copy(out[lo:hi], x[lo:]) })
	if len(updates) == 0 {
		return
	}
	if cells.size != c.Out[0].DType.Size() {
		cells.Combine(c, updates, func(cell, update []byte) { copy(cell, update) })
		return
	}
	cells.eachBand(c, cells.groups, updateBand, func(first int, places []int, _, _ int) {
		putElements(out, updates[first*cells.size:], places, cells.size)
	})
}

// Combine changes the cells of a call's output by the updates. Each element meets its updates in order.
func (cells *Cells) Combine(c *kernelapi.Call, updates []byte, combine Combiner) {
	out, size := c.Out[0].Data, cells.size
	cells.eachBand(c, cells.groups, updateBand, func(first int, places []int, column, n int) {
		for i, place := range places {
			combine(out[place*size+column:][:n], updates[(first+i)*size+column:][:n])
		}
	})
}
