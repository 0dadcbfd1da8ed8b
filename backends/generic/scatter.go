package generic

import (
	"fmt"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/lanes"
	"github.com/opkit/opkit/backends/internal/pace"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

func scatterKernels() []kernelapi.Kernel {
	return slices.Concat(
		forAllDTypes("take_along_axis", picking(cellsAlongAxis)), forAllDTypes("put_along_axis", scattering(cellsAlongAxis)),
		forAllDTypes("gather_nd", picking(cellsAtRows)), forAllDTypes("scatter_nd", scattering(cellsAtRows)),
		forAllDTypes("one_hot", oneHot),
	)
}

// indexedCells are the parts of a call's first input that its second names.
type indexedCells struct {
	places []int // counted in cells
	size   int   // of a cell, in bytes
	groups int   // places fall into so many equal runs, no two of which share a cell
}

func cellsAlongAxis(c *kernelapi.Call) (indexedCells, error) {
	arr, dims, along := c.In[0], c.In[1].Dims, c.Attrs.Int("axis")
	l := lanes.Along(arr.Dims, along, along+1)
	indices, err := readIndices(c, c.In[1], "indices", -l.Length, l.Length)
	if err != nil {
		return indexedCells{}, err
	}
	walk := kernelapi.Broadcast{Rank: len(dims)}
	for axis, dim := range dims {
		if walk.Dims[len(dims)-1-axis] = dim; axis != along {
			walk.Strides[len(dims)-1-axis][0] = meta.Product(arr.Dims[axis+1:])
		}
	}
	places, step := scratch.Make[int](len(indices)), walk.Strides[0][0]
	c.Parallel(len(places), pieceWork, func(lo, hi int) {
		walk.Rows(lo, hi, func(at, n int, in [kernelapi.MaxOperands]int) {
			for i, index := range indices[at:][:n] {
				places[at+i] = in[0] + i*step + countedFromStart(index, l.Length)*l.Inner
			}
		})
	})
	return indexedCells{places, arr.DType.Size(), meta.Product(dims[:along])}, nil
}

func countedFromStart(index int64, length int) int {
	if index < 0 {
		return int(index) + length
	}
	return int(index)
}

func cellsAtRows(c *kernelapi.Call) (indexedCells, error) {
	x, index, batch := c.In[0], c.In[1], 0
	if c.Attrs.Lookup("batch_dims") != nil {
		batch = c.Attrs.Int("batch_dims")
	}
	last := index.Rank() - 1
	dims := x.Dims[batch:][:index.Dims[last]]
	indices := kernelapi.Values[int64](castTo(c, index, attr.Int64))
	meter := pace.Meter{Call: c}
	for at, i := range indices {
		meter.Count(1)
		if dim := int64(dims[at%len(dims)]); i < -dim || i >= dim {
			return indexedCells{}, fmt.Errorf("%s is %d, which is out of range for axis %d of shape %v",
				lanes.ElementName("index", index.Dims, at), i, batch+at%len(dims), attr.Ints(x.Dims...))
		}
	}
	size := meta.Product(x.Dims[batch+len(dims):]) * x.DType.Size()
	if size == 0 {
		return indexedCells{}, nil
	}
	places, perBatch := scratch.Make[int](meta.Product(index.Dims[:last])), meta.Product(index.Dims[batch:last])
	c.Parallel(len(places), grainFor(len(dims)), func(lo, hi int) {
		for row := lo; row < hi; row++ {
			place := row / perBatch
			for axis, dim := range dims {
				place = place*dim + countedFromStart(indices[row*len(dims)+axis], dim)
			}
			places[row] = place
		}
	})
	return indexedCells{places, size, 1}, nil
}

// picking makes a kernel that copies out the cells that find names.
func picking(find func(*kernelapi.Call) (indexedCells, error)) func(*kernelapi.Call) error {
	const smallCell = 64
	return func(c *kernelapi.Call) error {
		cells, err := find(c)
		x, out, size := c.In[0].Data, c.Out[0].Data, cells.size
		switch {
		case err != nil:
		case size <= smallCell:
			c.Parallel(len(cells.places), pieceWork/4, func(lo, hi int) {
				for i := lo; i < hi; i++ {
					copyCell(out[i*size:], x[cells.places[i]*size:], size)
				}
			})
		default:
			eachRun(c, len(out), size, func(row, column, n int) {
				copy(out[row*size+column:][:n], x[cells.places[row]*size+column:])
			})
		}
		return err
	}
}

// scattering makes a kernel that copies its first input, and combines its third with the cells that find names.
func scattering(find func(*kernelapi.Call) (indexedCells, error)) func(*kernelapi.Call) error {
	return func(c *kernelapi.Call) error {
		cells, err := find(c)
		if err != nil {
			return err
		}
		x, updates, out, reduce := c.In[0], c.In[2], c.Out[0].Data, c.Attrs.Text("reduce")
		c.Parallel(len(out), fillGrain, func(lo, hi int) { copy(out[lo:hi], x.Data[lo:]) })
		if len(updates.Data) == 0 {
			return nil
		}
		if reduce != "assign" && c.Attrs.Lookup("include_self") != nil && !c.Attrs.Bool("include_self") {
			cells.update(c, out, neutralTo(c, updates, reduce), assignCell)
		}
		cells.update(c, out, updates.Data, combinerOf(x.DType, reduce))
		return nil
	}
}

// neutralTo returns elements that updates can be reduced onto without changing the result.
func neutralTo(c *kernelapi.Call, updates kernelapi.Tensor, reduce string) []byte {
	if reduce == "amax" || reduce == "amin" {
		return updates.Data
	}
	neutral := scratch.Make[byte](len(updates.Data))
	if reduce == "mul" {
		one, _ := attr.ScalarOf(1).To(updates.DType)
		c.Parallel(len(neutral), fillGrain, func(lo, hi int) { fillBytes(neutral[lo:hi], one) })
	}
	return neutral
}

// update combines the cells of out with updates. Threads divide the groups and
// the columns of wide cells, so that each element meets its updates in order.
func (cells indexedCells) update(c *kernelapi.Call, out, updates []byte, combine cellCombiner) {
	const bandSize, cellCost = 1 << 10, 8
	size, length := cells.size, len(cells.places)/cells.groups
	bands, cost := ceilDiv(size, bandSize), min(size, bandSize)/4+cellCost
	c.Parallel(cells.groups*bands, grainFor(length*cost), func(lo, hi int) {
		meter := pace.Meter{Call: c}
		for task := lo; task < hi; task++ {
			first, column := task/bands*length, task%bands*bandSize
			n := min(bandSize, size-column)
			for i := first; i < first+length; i++ {
				combine(out[cells.places[i]*size+column:][:n], updates[i*size+column:][:n])
				meter.Count(cost)
			}
		}
	})
}

// A cellCombiner changes the elements of cell by as many of update.
type cellCombiner func(cell, update []byte)

func assignCell(cell, update []byte) { copyCell(cell, update, len(cell)) }

func combinerOf(dtype attr.DataType, reduce string) cellCombiner {
	if reduce == "assign" {
		return assignCell
	}
	return cellCombiners[dtype][reduce]
}

var cellCombiners = map[attr.DataType]map[string]cellCombiner{
	attr.Bool: combinersOf(maximum[uint8], minimum[uint8], maximum[uint8], minimum[uint8]),
	attr.Int8: realCombiners[int8](), attr.Int16: realCombiners[int16](), attr.Int32: realCombiners[int32](), attr.Int64: realCombiners[int64](),
	attr.Uint8: realCombiners[uint8](), attr.Uint16: realCombiners[uint16](), attr.Uint32: realCombiners[uint32](), attr.Uint64: realCombiners[uint64](),
	attr.Float16: halfCombiners[attr.F16](), attr.BFloat16: halfCombiners[attr.BF16](),
	attr.Float32: realCombiners[float32](), attr.Float64: realCombiners[float64](),
	attr.Complex64: complexCombiners(times64), attr.Complex128: complexCombiners(times128),
}

func combinersOf[T attr.Element](sum, product, larger, smaller func(x, y, out []T)) map[string]cellCombiner {
	onBytes := func(loop func(x, y, out []T)) cellCombiner {
		return func(cell, update []byte) {
			elements := attr.Elements[T](cell)
			loop(elements, attr.Elements[T](update), elements)
		}
	}
	return map[string]cellCombiner{"add": onBytes(sum), "mul": onBytes(product), "amax": onBytes(larger), "amin": onBytes(smaller)}
}

func realCombiners[T realNumber]() map[string]cellCombiner {
	return combinersOf(add[T], multiply[T], maximum[T], minimum[T])
}

func halfCombiners[H half]() map[string]cellCombiner {
	return combinersOf(inFloat32[H](add), inFloat32[H](multiply), inFloat32[H](maximum), inFloat32[H](minimum))
}

func complexCombiners[C complex64 | complex128](times func(a, b C) C) map[string]cellCombiner {
	product := func(x, y, out []C) {
		for i := range out {
			out[i] = times(x[i], y[i])
		}
	}
	return combinersOf(add[C], product, nil, nil)
}

func oneHot(c *kernelapi.Call) error {
	out, classes := c.Out[0], scalarInt(c, "num_classes")
	ids, err := readIndices(c, c.In[0], "x", 0, classes)
	if err != nil {
		return err
	}
	one, _ := attr.ScalarOf(1).To(out.DType)
	hot := one.AppendBytes(nil)
	clearOnAllThreads(c, out.Data)
	c.Parallel(len(ids), pieceWork/4, func(lo, hi int) {
		for row := lo; row < hi; row++ {
			copy(out.Data[(row*classes+int(ids[row]))*len(hot):], hot)
		}
	})
	return nil
}
