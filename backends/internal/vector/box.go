package vector

import (
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
)

// boxAxes are enough for tile, which has two for each of a tensor's, and for the bytes of a long cell.
const boxAxes = 2*attr.MaxRank + 1

// A box is a copy of cells, which are runs of bytes, along axes whose strides may be zero or negative.
type box struct {
	dst, src     []byte
	dstAt, srcAt int // of the first cell
	cell         int
	axes         [boxAxes]axis // the innermost first
	depth        int
	short        axis // of an innermost axis that is too short to loop along, and so is no longer among the axes
}

// extend adds an axis outside the others, or makes it part of the last.
func (b *box) extend(next axis) {
	switch last := &b.axes[max(b.depth-1, 0)]; {
	case next.n == 1:
	case b.depth == 0 && next.src == b.cell && next.dst == b.cell:
		b.cell *= next.n
	case b.depth > 0 && next.src == last.src*last.n && next.dst == last.dst*last.n:
		last.n *= next.n
	default:
		b.axes[b.depth] = next
		b.depth++
	}
}

// move does the copy, on the call's threads.
func (b *box) move(c *kernelapi.Call) {
	const fewCells, pieceCells = 12, 32 << 10
	b.short = axis{n: 1}
	switch {
	case b.cell >= longRun || b.depth == 0: // threads may share a cell
		copy(b.axes[1:], b.axes[:])
		b.axes[0], b.cell, b.depth = axis{b.cell, 1, 1}, 1, b.depth+1
	case b.depth > 1 && b.axes[0].n < min(fewCells, b.axes[1].n) && b.cell < lineBytes:
		b.short, b.depth = b.axes[0], b.depth-1
		copy(b.axes[:], b.axes[1:])
	}
	items := 1
	for _, a := range b.axes[:b.depth] {
		items *= a.n
	}
	if items*b.cell*b.short.n == 0 {
		return
	}
	grain := 2 * pieceBytes / (b.cell * b.short.n)
	if b.axes[0].src != b.cell {
		grain = min(grain, pieceCells)
	}
	if items <= grain {
		b.do(0, items)
		return
	}
	shared := *b // only this copy goes to the heap
	c.Parallel(items, grain, shared.do)
}

func (b *box) do(lo, hi int) {
	var index [boxAxes]int
	dst, src := b.dstAt, b.srcAt
	step := func(axis, by int) {
		index[axis] += by
		dst, src = dst+by*b.axes[axis].dst, src+by*b.axes[axis].src
	}
	for axis, rest := 0, lo; rest > 0; axis++ {
		step(axis, rest%b.axes[axis].n)
		rest /= b.axes[axis].n
	}
	for {
		row := b.axes[0]
		row.n = min(row.n-index[0], hi-lo)
		if b.short.n == 1 {
			b.copyAlong(dst, src, row)
		} else {
			b.copyPlane(dst, src, row)
		}
		if lo += row.n; lo == hi {
			return
		}
		step(0, -index[0])
		axis := 1
		for ; index[axis] == b.axes[axis].n-1; axis++ {
			step(axis, -index[axis])
		}
		step(axis, 1)
	}
}

// copyPlane goes along the long axis once for each place on the short one, in parts that stay in the cache.
func (b *box) copyPlane(dst, src int, long axis) {
	const partLen = 128
	for done := 0; done < long.n; done += partLen {
		part := axis{min(partLen, long.n-done), long.src, long.dst}
		for i := range b.short.n {
			b.copyAlong(dst+done*long.dst+i*b.short.dst, src+done*long.src+i*b.short.src, part)
		}
	}
}

func (b *box) copyAlong(dst, src int, a axis) {
	const vectorBytes = 32
	cell, lastDst, lastSrc := b.cell, dst+(a.n-1)*a.dst, src+(a.n-1)*a.src
	inVectors := a.dst == cell && cell <= 8 && cell&(cell-1) == 0 && a.n*cell > vectorBytes
	switch {
	case a.dst == cell && a.src == cell:
		copy(b.dst[dst:lastDst+cell], b.src[src:])
	case inVectors && a.src == 0:
		var p pattern
		p.repeat(b.src[src:][:cell])
		simd.Fill(b.dst[dst:lastDst+cell], p[0], p[1], false)
	case inVectors && a.src == -cell:
		simd.Reverse(b.dst[dst:lastDst+cell], b.src[lastSrc:src+cell], cell)
	case inVectors && a.src == 2*cell:
		simd.EveryOther(b.dst[dst:lastDst], b.src[src:lastSrc], cell)
		copy(b.dst[lastDst:][:cell], b.src[lastSrc:])
	default:
		_, _ = b.dst[max(dst, lastDst)+cell-1], b.src[max(src, lastSrc)+cell-1]
		simd.CopyCells(&b.dst[dst], &b.src[src], a.dst, a.src, a.n, cell)
	}
}
