package vector

import (
	"errors"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/formula"
	"github.com/opkit/opkit/backends/internal/lanes"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

func init() { family(extremeKernels) }

func extremeKernels(m machine) (kernels []kernelapi.Kernel) {
	maker := newRowMaker(m.cache)
	for _, dtype := range meta.Reals.List() {
		for _, op := range []string{"max", "min"} {
			e := newExtreme(m, maker, op, dtype)
			kernels = append(kernels,
				kernelapi.Kernel{Op: op, DType: dtype, Run: e.run, Extensions: []string{"allow_empty"}, Accept: hasElements},
				kernelapi.Kernel{Op: "arg" + op, DType: dtype, Run: e.runIndices})
		}
	}
	return withMinWork(searchMinWork, kernels)
}

func hasElements(c *kernelapi.Call) error {
	if c.In[0].Len() == 0 && c.Attrs.Bool("allow_empty") {
		return errors.New("it needs an element")
	}
	return nil
}

// An extreme is max or min, or a sum that wraps. No order changes those, so a long
// lane is reduced in parts, and then those are.
type extreme struct {
	*rowMaker
	isa          simd.ISA
	size         int
	ofRows, pair *simd.Map
	room         scratch.Pool[byte]
}

func newExtreme(m machine, maker *rowMaker, op string, dtype attr.DataType) *extreme {
	loops, pairs := simd.Maps(dtype.String()), map[string]string{"max": "maximum", "min": "minimum", "sum": "add"}
	return &extreme{rowMaker: maker, isa: m.isa, size: dtype.Size(), ofRows: loops[op+"_of_rows"], pair: loops[pairs[op]]}
}

func (e *extreme) run(c *kernelapi.Call) error {
	x, out, axes := c.In[0].Data, c.Out[0].Data, c.Attrs.Ints("axis")
	for len(x) > 0 {
		l, rest := lanes.LastRun(c.In[0].Dims, axes)
		if l.Inner = len(x) / e.size / (l.Outer * l.Length); len(rest) == 0 { // less the axes that earlier passes took
			e.reduce(c, l, x, out)
			break
		}
		partial := scratch.Make[byte](l.Count() * e.size)
		e.reduce(c, l, x, partial)
		x, axes = partial, rest
	}
	return nil
}

// rows reduces each run of n elements of x. If there are indices, of 4 or 8 bytes, it also finds those.
func (e *extreme) rows(out, indices, x []byte, n int) {
	count, found := len(x)/e.size/n, formula.Rows{Data: out}
	if len(indices) > 0 {
		found = formula.Rows{Data: indices, Stride: len(indices) / count}
	}
	formula.InOrder(e.isa, e.ofRows, count, n, formula.Rows{Data: out, Stride: e.size}, formula.Rows{Data: x, Stride: n * e.size}, found)
}

func (e *extreme) reduce(c *kernelapi.Call, l lanes.View, x, out []byte) {
	switch n, width := l.Length, l.Length*e.size; {
	case l.Inner > 1:
		e.columns(c, l, x, out)
	case width > pieceBytes:
		p := cutRows(width, pieceBytes)
		e.reduce(c, lanes.Rows(l.Outer, p.parts), e.ofParts(c, p, x), out)
	case l.Outer <= rowGrain(width):
		e.rows(out, nil, x, n)
	default:
		c.Parallel(l.Outer, rowGrain(width), func(lo, hi int) { e.rows(out[lo*e.size:], nil, x[lo*width:hi*width], n) })
	}
}

// ofParts reduces each part of each row of x.
func (e *extreme) ofParts(c *kernelapi.Call, p cut, x []byte) []byte {
	results := make([]byte, len(x)/p.length*p.parts*e.size)
	c.Parallel(len(results)/e.size, 2, func(lo, hi int) {
		for i := lo; i < hi; i++ {
			part := partOf(p, x, i)
			e.rows(results[i*e.size:], nil, part, len(part)/e.size)
		}
	})
	return results
}

// columns cuts each matrix into bands of rows, and those into tiles of columns.
func (e *extreme) columns(c *kernelapi.Call, l lanes.View, x, out []byte) {
	const widestTile, fewestRows = 8 << 10, 64
	width := l.Inner * e.size
	tiles := cutRows(width, min(width, widestTile))
	height := min(l.Length, max(fewestRows, 2*pieceBytes/tiles.partLen))
	bands := cutRows(l.Length*width, height*width)
	results := out
	if bands.parts > 1 {
		buf := e.room.Get(len(out) * bands.parts)
		defer e.room.Put(buf)
		results = (*buf)[:len(out)*bands.parts]
	}
	c.Parallel(l.Outer*bands.parts*tiles.parts, rowGrain(height*tiles.partLen), func(lo, hi int) {
		for i := lo; i < hi; i++ {
			band := partOf(bands, x, i/tiles.parts)
			e.tile(partOf(tiles, results, i), band[i%tiles.parts*tiles.partLen:], width)
		}
	})
	if bands.parts > 1 {
		e.columns(c, lanes.View{Outer: l.Outer, Length: bands.parts, Inner: l.Inner}, results, out)
	}
}

// tile reduces the first bytes of x's rows, which are stride apart, to best.
func (e *extreme) tile(best, x []byte, stride int) {
	const narrowRow, manyRows = 128, 16
	if stride < narrowRow && len(x) >= manyRows*stride {
		// Folding the rows in halves makes a few long calls of many short ones.
		buf := e.room.Get(len(x))
		defer e.room.Put(buf)
		for rows := len(x) / stride; rows > 1; rows = len(x) / stride {
			half, pairs := (*buf)[:(rows+1)/2*stride], rows/2*stride
			formula.InOrder(e.isa, e.pair, 1, pairs/e.size, formula.Rows{Data: half}, formula.Rows{Data: x}, formula.Rows{Data: x, At: len(half)})
			copy(half[pairs:], x[pairs:]) // an odd row in the middle
			x = half
		}
	}
	copy(best, x)
	formula.InOrder(e.isa, e.pair, (len(x)-1)/stride, len(best)/e.size,
		formula.Rows{Data: best}, formula.Rows{Data: best}, formula.Rows{Data: x, At: stride, Stride: stride})
}

// searched returns the lanes of t along the call's axis.
func searched(c *kernelapi.Call, t kernelapi.Tensor) lanes.View {
	axis := c.Attrs.Int("axis")
	return lanes.Along(t.Dims, axis, axis+1)
}

// runIndices is argmax or argmin.
func (e *extreme) runIndices(c *kernelapi.Call) error {
	x, l := c.In[0].Data, searched(c, c.In[0])
	if len(x) == 0 {
		return nil
	}
	if c.Attrs.Bool("flatten") {
		l = lanes.Rows(1, len(x)/e.size)
	}
	e.asRows(c, l, e.size, x, func(rows []byte) { e.indices(c, rows, l.Length, &c.Out[0]) })
	return nil
}

func (e *extreme) indices(c *kernelapi.Call, x []byte, n int, out *kernelapi.Tensor) {
	width, indexSize := n*e.size, out.DType.Size()
	if width <= pieceBytes {
		c.Parallel(len(x)/width, rowGrain(width), func(lo, hi int) {
			values := e.room.Get((hi - lo) * e.size)
			defer e.room.Put(values)
			e.rows(*values, out.Data[lo*indexSize:hi*indexSize], x[lo*width:hi*width], n)
		})
		return
	}
	// Only the part that holds a row's extreme is read twice.
	p := cutRows(width, pieceBytes)
	ofParts := e.ofParts(c, p, x)
	c.Parallel(len(x)/width, 1, func(row, _ int) {
		var value, index [1]int64
		find := func(x []byte) int {
			e.rows(attr.Bytes(value[:]), attr.Bytes(index[:]), x, len(x)/e.size)
			return int(index[0])
		}
		part := find(ofParts[row*p.parts*e.size:][:p.parts*e.size])
		at := part*p.partLen/e.size + find(partOf(p, x, row*p.parts+part))
		if indexSize == 4 {
			attr.Elements[int32](out.Data)[row] = int32(at)
		} else {
			attr.Elements[int64](out.Data)[row] = int64(at)
		}
	})
}
