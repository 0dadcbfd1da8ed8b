package generic

import (
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/moves"
	"github.com/opkit/opkit/kernelapi"
)

func remapKernels() []kernelapi.Kernel {
	return slices.Concat(
		forAllDTypes("strided_slice", remapping(stridedAxis)), forAllDTypes("flip", remapping(flippedAxis)),
		forAllDTypes("tile", remapping(tiledAxis)), forAllDTypes("pad", remapping(paddedAxis)),
		forAllDTypes("tril", moves.Tril), forAllDTypes("triu", moves.Triu),
	)
}

// An axisMap says where index i of an output's axis comes from. The next n-1
// indices come from a step further each. A nil axisMap leaves the axis as it is.
type axisMap func(i int) (from, step, n int)

// fromPadValue is the source of an index that has none in the input.
const fromPadValue = -1

func stridedAxis(c *kernelapi.Call, axis, dim, length int) axisMap {
	start, stride := c.Attrs.Ints("starts")[axis], c.Attrs.Ints("strides")[axis]
	if length == dim && stride == 1 {
		return nil
	}
	return func(i int) (int, int, int) { return start + i*stride, stride, length - i }
}

func flippedAxis(c *kernelapi.Call, axis, dim, _ int) axisMap {
	if !slices.Contains(c.Attrs.Ints("axis"), axis) {
		return nil
	}
	return func(i int) (int, int, int) { return dim - 1 - i, -1, dim - i }
}

func tiledAxis(_ *kernelapi.Call, _, dim, length int) axisMap {
	switch dim {
	case length:
		return nil
	case 1:
		return func(i int) (int, int, int) { return 0, 0, length - i }
	}
	return func(i int) (int, int, int) { return i % dim, 1, dim - i%dim }
}

func paddedAxis(c *kernelapi.Call, axis, dim, length int) axisMap {
	paddings, mode := c.Attrs.Ints("paddings"), c.Attrs.Text("mode")
	before, after := paddings[2*axis], paddings[2*axis+1]
	if before == 0 && after == 0 {
		return nil
	}
	first := max(-before, 0)
	kept, before := dim-first+min(after, 0), max(before, 0)
	left, right := fromPadValue, fromPadValue
	switch {
	case mode == "constant":
	case mode == "edge" || kept == 1:
		left, right = first, first+kept-1
	default:
		period := kept
		if mode == "reflect" {
			period = 2 * (kept - 1)
		}
		shift := period - before%period
		return func(i int) (int, int, int) {
			at := (i + shift) % period
			if at < kept {
				return first + at, 1, kept - at
			}
			return first + period - at, -1, period - at
		}
	}
	return func(i int) (int, int, int) {
		switch at := i - before; {
		case at < 0:
			return left, 0, -at
		case at < kept:
			return first + at, 1, kept - at
		}
		return right, 0, length - i
	}
}

// A remap copies a tensor through a map for each axis. Axes at the end that stay
// as they are move together, as a cell.
type remap struct {
	x, out   []byte
	padValue attr.Scalar
	cell     int // in bytes
	axes     []remapAxis
}

type remapAxis struct {
	source axisMap
	length int // in the output
	stride int // in the input, in cells
}

// remapping makes a kernel of mapOf, which gets an axis with its length in the input and in the output.
func remapping(mapOf func(c *kernelapi.Call, axis, dim, length int) axisMap) func(*kernelapi.Call) error {
	const largestCell = 4 << 10
	return func(c *kernelapi.Call) error {
		x, out := c.In[0], c.Out[0]
		if len(out.Data) == 0 {
			return nil
		}
		r := remap{x: x.Data, out: out.Data, cell: x.DType.Size()}
		if c.Attrs.Lookup("pad_value") != nil {
			r.padValue = c.Attrs.Scalar("pad_value")
		}
		stride := 1
		for axis, length := range slices.Backward(out.Dims) {
			dim := 1
			if added := out.Rank() - x.Rank(); axis >= added {
				dim = x.Dims[axis-added]
			}
			source := mapOf(c, axis, dim, length)
			if source == nil && len(r.axes) == 0 && r.cell*dim <= largestCell {
				r.cell *= dim
				continue
			}
			r.addAxis(source, length, stride)
			stride *= dim
		}
		if len(r.axes) == 0 {
			r.addAxis(nil, 1, 1)
		}
		c.Parallel(len(r.out)/r.cell, grainFor(ceilDiv(r.cell, 4)), r.copyCells)
		return nil
	}
}

// addAxis puts an axis outside those that r has.
func (r *remap) addAxis(source axisMap, length, stride int) {
	if source == nil {
		source = func(i int) (int, int, int) { return i, 1, length - i }
	}
	r.axes = append(r.axes, remapAxis{source, length, stride})
}

// copyCells writes the output's cells from lo up to hi.
func (r *remap) copyCells(lo, hi int) {
	var index [attr.MaxRank]int
	for i, rest := 0, lo; rest > 0; i++ {
		index[i], rest = rest%r.axes[i].length, rest/r.axes[i].length
	}
	for lo < hi {
		n := min(r.axes[0].length-index[0], hi-lo)
		r.copyRow(r.out[lo*r.cell:][:n*r.cell], r.rowStart(&index), index[0])
		lo, index[0] = lo+n, 0
		for i := 1; i < len(r.axes); i++ {
			if index[i]++; index[i] < r.axes[i].length {
				break
			}
			index[i] = 0
		}
	}
}

// rowStart is the cell of the input at which the source of an output's row begins.
func (r *remap) rowStart(index *[attr.MaxRank]int) (start int) {
	for i := 1; i < len(r.axes); i++ {
		from, _, _ := r.axes[i].source(index[i])
		if from == fromPadValue {
			return fromPadValue
		}
		start += from * r.axes[i].stride
	}
	return start
}

func (r *remap) copyRow(row []byte, start, column int) {
	if start == fromPadValue {
		fillBytes(row, r.padValue)
		return
	}
	for len(row) > 0 {
		from, step, n := r.axes[0].source(column)
		part := row[:min(n*r.cell, len(row))]
		if from == fromPadValue {
			fillBytes(part, r.padValue)
		} else {
			copyEvery(part, r.x, r.cell, start+from, step)
		}
		row, column = row[len(part):], column+n
	}
}

// copyEvery fills out with cells of x that are a step apart.
func copyEvery(out, x []byte, cell, from, step int) {
	switch {
	case step == 1:
		copy(out, x[from*cell:])
	case step == 0:
		for done := copy(out, x[from*cell:][:cell]); done < len(out); {
			done += copy(out[done:], out[:done])
		}
	case cell == 1:
		for i := range out {
			out[i] = x[from+i*step]
		}
	default:
		for at := 0; at < len(out); at, from = at+cell, from+step {
			copyCell(out[at:], x[from*cell:], cell)
		}
	}
}

// copyCell spares the commonest sizes a call of copy.
func copyCell(to, from []byte, size int) {
	switch size {
	case 4:
		*(*[4]byte)(to) = [4]byte(from)
	case 8:
		*(*[8]byte)(to) = [8]byte(from)
	default:
		copy(to[:size], from)
	}
}
