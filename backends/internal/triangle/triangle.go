// Package triangle walks the cells that tril_indices and triu_indices list.
package triangle

import (
	"sort"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// Index is a type of row and column numbers.
type Index interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

// Kernels returns the two ops. They call list for each row, or part of one, to
// set rows[i] to row and cols[i] to col + i.
func Kernels[T Index](list func(rows, cols []T, row, col T)) []kernelapi.Kernel {
	kernel := func(op, rows, cols string, upper bool) kernelapi.Kernel {
		return kernelapi.Kernel{Op: op, DType: attr.DataTypeOf[T](), Run: func(c *kernelapi.Call) error {
			const grain = 32 << 10
			height, width := c.Attrs.Int(rows), c.Attrs.Int(cols)
			t := triangle{height, width, min(max(c.Attrs.Int("offset"), -height), width), upper}
			out, n := kernelapi.Values[T](c.Out[0]), c.Out[0].Dims[1]
			if n <= grain {
				listCells(t, 0, out[:n], out[n:], list)
				return nil
			}
			c.Parallel(n, grain, func(lo, hi int) { listCells(t, lo, out[lo:hi], out[n+lo:n+hi], list) })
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

// find returns the row of the i-th cell, and how many cells precede it there.
func (t triangle) find(i int) (row, before int) {
	switch {
	case i == 0 && t.upper:
		return 0, 0
	case i == 0:
		return max(-t.offset, 0), 0
	}
	var scratch meta.Tensor
	row = sort.Search(t.rows, func(row int) bool { return t.cellsAbove(row+1, &scratch) > i })
	return row, i - t.cellsAbove(row, &scratch)
}

// listCells fills rows and cols with the cells that follow the first skip.
func listCells[T Index](t triangle, skip int, rows, cols []T, list func(rows, cols []T, row, col T)) {
	for row, skip := t.find(skip); len(rows) > 0; row, skip = row+1, 0 {
		first, end := t.columns(row)
		first += skip
		n := min(end-first, len(rows))
		list(rows[:n], cols[:n], T(row), T(first))
		rows, cols = rows[n:], cols[n:]
	}
}
