package vector

import (
	"github.com/opkit/opkit/backends/internal/formula"
	"github.com/opkit/opkit/backends/internal/pace"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

func init() { family(cumsumKernels) }

func cumsumKernels(m machine) (kernels []kernelapi.Kernel) {
	for _, dtype := range meta.Reals.List() {
		r := &runningSum{isa: m.isa, loop: simd.Maps(dtype.String())["cumsum"], size: dtype.Size()}
		kernels = append(kernels, kernelOf("cumsum", dtype, searchMinWork, r.run))
	}
	return kernels
}

// A runningSum is cumsum. The order within a lane is fixed, so a vector holds several lanes.
type runningSum struct {
	isa  simd.ISA
	loop *simd.Map
	size int
	room scratch.Pool[byte]
}

// Rows are transposed in tiles of this many, by up to tileLength elements.
const tileRows, tileLength = 16, 256

func (r *runningSum) run(c *kernelapi.Call, x, out []byte) {
	l, exclusive, reverse := searched(c, c.Out[0]), c.Attrs.Bool("exclusive"), c.Attrs.Bool("reverse")
	grain := max(pieceFloats/l.Length, min(l.Inner, 1024/r.size), tileRows)
	c.Parallel(l.Count(), grain, func(lo, hi int) {
		room := r.room.Get(8*grain + tileRows*tileLength*r.size)
		defer r.room.Put(room)
		meter := pace.Meter{Call: c}
		for n := 0; lo < hi; lo += n {
			s := strip{runningSum: r, steps: l.Length, step: l.Inner * r.size, totals: (*room)[:8*grain], tile: (*room)[8*grain:]}
			if n = min(hi-lo, l.Inner-lo%l.Inner); l.Inner == 1 && hi-lo >= tileRows {
				n, s.rowStride = tileRows, l.Length*r.size
			}
			s.lanes, s.from = n, l.Start(lo)*r.size
			if reverse {
				s.from, s.step = s.from+(l.Length-1)*s.step, -s.step
			}
			if s.to = s.from; exclusive {
				s.clearFirst(out)
			}
			s.sum(out, x, &meter)
		}
	})
}

// A strip is some lanes that are summed together: neighbouring columns, or rows that are rowStride apart.
type strip struct {
	*runningSum
	lanes, steps    int
	from, to        int // of the next terms and results, in bytes
	step, rowStride int
	totals, tile    []byte
}

// clearFirst makes each lane's first result 0, so that the sums come a step late.
func (s *strip) clearFirst(out []byte) {
	for lane := range s.lanes {
		clear(out[s.to+lane*max(s.rowStride, s.size):][:s.size])
	}
	s.to, s.steps = s.to+s.step, s.steps-1
}

func (s *strip) sum(out, x []byte, meter *pace.Meter) {
	// Wide strips go down a few rows at a time, since rows that lie far apart may evict each other.
	const fewRows = 8
	most, totals := max(fewRows, 4*tileLength/s.lanes/s.lanes), formula.Rows{Data: s.totals}
	if s.rowStride != 0 {
		most = tileLength
	}
	clear(s.totals[:8*s.lanes])
	for ; s.steps > 0; s.steps -= most {
		n := min(most, s.steps)
		if s.rowStride == 0 {
			formula.InOrder(s.isa, s.loop, n, s.lanes, formula.Rows{Data: out, At: s.to, Stride: s.step}, formula.Rows{Data: x, At: s.from, Stride: s.step}, totals)
		} else {
			back, width := min(0, (n-1)*s.step), tileRows*s.size
			columns := formula.Rows{Data: s.tile, At: -back * tileRows, Stride: s.step * tileRows}
			transposeTile(s.tile, x[s.from+back:], width, s.rowStride, tileRows, n, s.size)
			formula.InOrder(s.isa, s.loop, n, tileRows, columns, columns, totals)
			transposeTile(out[s.to+back:], s.tile, s.rowStride, width, n, tileRows, s.size)
		}
		s.from, s.to = s.from+n*s.step, s.to+n*s.step
		meter.Count(n * s.lanes)
	}
}

// transposeTile is simd.Transpose for sides of any length.
func transposeTile(dst, src []byte, dstStride, srcStride, rows, columns, size int) {
	if min(rows, columns)*size >= pieceLen {
		simd.Transpose(dst, src, dstStride, srcStride, rows, columns, size)
	} else {
		moveCells(dst, src, size, axis{n: 1}, axis{rows, srcStride, size}, axis{columns, size, dstStride})
	}
}
