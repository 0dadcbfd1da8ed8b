package vector

import (
	"fmt"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/lanes"
	"github.com/opkit/opkit/backends/internal/pairwise"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
)

func init() { family(reductionKernels) }

func reductionKernels(m machine) []kernelapi.Kernel {
	kernel := func(op string, minWork int, reduce lanes.Reduction[float32]) kernelapi.Kernel {
		return float32Kernel(op, minWork, func(c *kernelapi.Call, _, _ []float32) { reduce.Run(c) })
	}
	sums := lanes.Sums(sumLoops(simd.SumRowsF32, simd.SumColumnsF32, simd.CarryColumnsF32))
	sum := kernel("sum", sumMinWork, sums)
	sum.Accept = func(c *kernelapi.Call) error {
		if dtype := c.Attrs.DType("dtype"); dtype != attr.Float32 {
			return fmt.Errorf("it sums in float32, not in %v", dtype)
		}
		return nil
	}
	return []kernelapi.Kernel{
		sum,
		float32Kernel("mean", sumMinWork, func(c *kernelapi.Call, x, out []float32) {
			sums.Run(c)
			pairwise.DivideInPlace(c, out, len(x)/len(out))
		}),
		kernel("max", searchMinWork, (&extreme{rows: simd.MaxRowsF32, pairs: m.isa.MaximumF32}).reduce),
		kernel("min", searchMinWork, (&extreme{rows: simd.MinRowsF32, pairs: m.isa.MinimumF32}).reduce),
	}
}

// An extreme is max or min. No order of comparisons changes those, so a long
// lane is reduced in parts, and then those are.
type extreme struct {
	rows  func(dst, x []float32, n int)
	pairs func(dst, x, y []float32, stream bool)
	room  scratch.Pool[float32]
}

func (e *extreme) reduce(c *kernelapi.Call, l lanes.View, x, out []float32) {
	switch n := l.Length; {
	case len(out) == 0:
	case l.Inner > 1:
		e.columns(c, l, x, out)
	case n > pieceFloats:
		p := cutRows(n, pieceFloats)
		e.reduce(c, lanes.Rows(len(out), p.parts), ofParts(c, e.rows, p, x), out)
	case len(out) <= rowGrain(n):
		e.rows(out, x, n)
	default:
		c.Parallel(len(out), rowGrain(n), func(lo, hi int) { e.rows(out[lo:hi], x[lo*n:hi*n], n) })
	}
}

// ofParts reduces each part of each row of x.
func ofParts(c *kernelapi.Call, rows func(dst, x []float32, n int), p cut, x []float32) []float32 {
	results := make([]float32, len(x)/p.length*p.parts)
	c.Parallel(len(results), 2, func(lo, hi int) {
		for i := lo; i < hi; i++ {
			part := p.part(x, i)
			rows(results[i:i+1], part, len(part))
		}
	})
	return results
}

// columns cuts each matrix into bands of rows, and those into tiles of columns.
func (e *extreme) columns(c *kernelapi.Call, l lanes.View, x, out []float32) {
	const widestTile, fewestRows = 2048, 64
	tiles := cutRows(l.Inner, min(l.Inner, widestTile))
	height := min(l.Length, max(fewestRows, 2*pieceFloats/tiles.partLen))
	bands := cutRows(l.Length*l.Inner, height*l.Inner)
	results := out
	if bands.parts > 1 {
		buf := e.room.Get(len(out) * bands.parts)
		defer e.room.Put(buf)
		results = (*buf)[:len(out)*bands.parts]
	}
	c.Parallel(l.Outer*bands.parts*tiles.parts, rowGrain(height*tiles.partLen), func(lo, hi int) {
		for i := lo; i < hi; i++ {
			band := bands.part(x, i/tiles.parts)
			e.tile(tiles.part(results, i), band[i%tiles.parts*tiles.partLen:], l.Inner)
		}
	})
	if bands.parts > 1 {
		e.columns(c, lanes.View{Outer: l.Outer, Length: bands.parts, Inner: l.Inner}, results, out)
	}
}

// tile reduces the first len(best) columns of x, whose rows are stride apart.
func (e *extreme) tile(best, x []float32, stride int) {
	const narrowRow, manyRows = 64, 16
	if stride < narrowRow && len(x) >= manyRows*stride {
		// Folding the rows in halves makes a few long calls of many short ones.
		buf := e.room.Get(len(x))
		defer e.room.Put(buf)
		for rows := len(x) / stride; rows > 1; rows = len(x) / stride {
			half := (*buf)[:(rows+1)/2*stride] // an odd middle row is in both
			e.pairs(half, x[:len(half)], x[len(x)-len(half):], false)
			x = half
		}
	}
	copy(best, x)
	for at := stride; at < len(x); at += stride {
		e.pairs(best, best, x[at:][:len(best)], false)
	}
}
