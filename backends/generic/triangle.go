package generic

import (
	"slices"
	"sort"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

func triangleKernels() []kernelapi.Kernel {
	return slices.Concat(
		triangleKernelsOf[int8](), triangleKernelsOf[int16](), triangleKernelsOf[int32](), triangleKernelsOf[int64](),
		triangleKernelsOf[uint8](), triangleKernelsOf[uint16](), triangleKernelsOf[uint32](), triangleKernelsOf[uint64](),
	)
}

func triangleKernelsOf[T integer]() []kernelapi.Kernel {
	kernel := func(op, rows, cols string, upper bool) kernelapi.Kernel {
		return kernelapi.Kernel{Op: op, DType: attr.DataTypeOf[T](), Run: func(c *kernelapi.Call) error {
			const grain = 32 << 10
			t := triangle{c.Attrs.Int(rows), c.Attrs.Int(cols), c.Attrs.Int("offset"), upper}
			t.offset = min(max(t.offset, -t.rows), t.cols)
			out, n := kernelapi.Values[T](c.Out[0]), c.Out[0].Dims[1]
			c.Parallel(n, grain, func(lo, hi int) { listCells(t, lo, out[lo:hi], out[n+lo:n+hi]) })
			return nil
		}}
	}
	return []kernelapi.Kernel{kernel("tril_indices", "rows", "cols", false), kernel("triu_indices", "row", "col", true)}
}

// triangle is the cells of a matrix on one side of a diagonal.
type triangle struct {
	rows, cols, offset int
	upper              bool
}

// columns returns the cells of a row that has any.
func (t triangle) columns(row int) (first, end int) {
	if t.upper {
		return max(row+t.offset, 0), t.cols
	}
	return 0, row + min(t.offset, t.cols-1-row) + 1
}

// cellsAbove counts the cells before a row.
func (t triangle) cellsAbove(row int, scratch *meta.Tensor) int {
	// A part of a triangle that InferMeta accepted cannot be refused.
	if t.upper {
		_ = meta.TriuIndicesInferMeta(row, t.cols, t.offset, attr.Int64, scratch)
	} else {
		_ = meta.TrilIndicesInferMeta(row, t.cols, t.offset, attr.Int64, scratch)
	}
	return scratch.Dims[1]
}

// listCells fills rows and cols with the cells that follow the first skip.
func listCells[T integer](t triangle, skip int, rows, cols []T) {
	var scratch meta.Tensor
	row := sort.Search(t.rows, func(row int) bool { return t.cellsAbove(row+1, &scratch) > skip })
	for skip -= t.cellsAbove(row, &scratch); len(rows) > 0; row, skip = row+1, 0 {
		first, end := t.columns(row)
		first += skip
		n := min(end-first, len(rows))
		r, c := rows[:n], cols[:n]
		for i := range r {
			r[i], c[i] = T(row), T(first+i)
		}
		rows, cols = rows[n:], cols[n:]
	}
}
