package gemm

import (
	"errors"

	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/kernelapi"
)

// With reduced precision a task rounds its rows of A once, and takes them past one strip of B after another.
const (
	// Those rows stay in the second-level cache.
	mostPairRows, mostPairLen     = 256, 256 << 10
	pairRowUnit                   = 32
	leastPairDepth, mostPairDepth = 8, 64 << 10
	// pairSpeed is about how many times faster than float32 a multiply-add is.
	pairSpeed = 4
)

// Reduced returns a Format for float32 or bfloat16 whose products run on a PairUnit.
func (f Format[S, T]) Reduced(unit *PairUnit) *Format[S, T] {
	f.Unit = unit
	return &f
}

// Accept declines what a Reduced format cannot do, or would not do faster.
func (f *Format[S, T]) Accept(p *Product[S], b *kernelapi.Tensor) error {
	switch {
	case p.K < leastPairDepth || p.K > mostPairDepth || p.N < PanelWidth/2:
		return errors.New("the product is too narrow, too shallow or too deep for bfloat16 instructions")
	case p.M <= ThinRows && (b.Constant == 0 || !f.Unit.HasTiles):
		return errors.New("the product has too few rows for bfloat16 instructions")
	}
	return nil
}

// packedPairs is all the matrices of a constant, as PackPairs makes them.
type packedPairs struct {
	k, n   int
	panels []uint16
}

// PackedSize implements kernelapi.PackedSizer.
func (p *packedPairs) PackedSize() int { return cap(p.panels) * halfBytes }

func (j *job[S, T]) packPairs() any {
	k, n, src, transposed, strips := j.K, j.N, j.constant, j.B.Transposed, CeilDiv(j.N, PairStrip)
	panels := scratch.Lasting[uint16](len(src) / (k * n) * PairsLen(k, n))
	j.call.Parallel(len(src)/(k*n)*strips, CeilDiv(packRows*packCols, k*PairStrip), func(lo, hi int) {
		w := j.workspaces.Get()
		for i := lo; i < hi; i++ {
			matrix, col := Dense(src[i/strips*k*n:], k, n, transposed), i%strips*PairStrip
			PackPairs(&w.pairs, panels[i/strips*PairsLen(k, n)+PairsLen(k, col):], matrix.From(0, col), k, min(PairStrip, n-col))
		}
		j.workspaces.Put(w)
	})
	return &packedPairs{k, n, panels}
}

// planPairs is plan for so many products.
func (j *job[S, T]) planPairs(b kernelapi.Tensor, count int) (tasks, grain int) {
	j.method = byPairs
	if packed, ok := j.packedForm(b, "gemm pairs", "gemm pairs, transposed", j.pairPacker).(*packedPairs); ok && packed.k == j.K && packed.n == j.N {
		j.pairs = packed.panels
	}
	j.rows = newCut(j.M, pairRowUnit, max(min(mostPairRows, mostPairLen/j.K)&-pairRowUnit, pairRowUnit))
	j.cols = newCut(j.N, PairStrip, roundUp(j.N, PairStrip))
	work, threads := (j.M/pairSpeed+readWork)*j.N*j.K, j.call.Threads()
	// Each cut of the columns rounds A again, and each cut of the rows reads B again, so there are few.
	wanted := min(CeilDiv(threads, count), work/taskWork)
	for each := j.rows.parts; each < wanted || each < tasksPerThread*wanted && each%wanted != 0; each = j.rows.parts * j.cols.parts {
		moreRows, moreCols := j.rows.parts < j.rows.units, j.cols.parts < j.cols.units
		if !moreRows && !moreCols {
			break
		}
		if moreRows && (!moreCols || 2*j.M/j.rows.parts > j.N/j.cols.parts) {
			j.rows.parts++
		} else {
			j.cols.parts++
		}
	}
	each := j.rows.parts * j.cols.parts
	return count * each, max(1, taskWork*each/work)
}

func (t *task[S, T]) multiplyPairs() {
	a := t.w.pairs.TakeRows(t.m, t.k)
	for p := 0; p < t.k; p += pairBlock {
		if depth := min(pairBlock, t.k-p); t.a.Transposed {
			wide := t.View(&t.w.a, t.a.From(0, p), t.m, depth)
			padRows(a.From(0, p), wide, t.m, depth)
		} else {
			padRows(a.From(0, p), t.a.From(0, p), t.m, depth)
		}
		t.meter.Count(t.m * pairBlock)
	}
	for col := 0; col < t.n; col += PairStrip {
		n, panels, bias := min(PairStrip, t.n-col), t.pairs, []float32(nil)
		if panels != nil {
			panels = panels[PairsLen(t.k, col):]
		} else {
			panels = t.w.ownPairs.Take(PairsLen(t.k, n))
			PackPairs(&t.w.pairs, panels, t.b.From(0, col), t.k, n)
		}
		if t.bias != nil {
			bias = viewAs[float32](t.View(&t.w.bias, Rows(t.bias[col:], 0), 1, n).Data)
		}
		t.finishStrip(t.Unit.Multiply(&t.w.pairs, &t.meter, a, panels, bias, t.m, n, t.k), col, n)
	}
}

func (t *task[S, T]) finishStrip(sums Matrix[float32], col, n int) {
	if t.formula != nil && t.native() {
		t.formula.ApplyFrom(sums.Data, sums.Stride, t.corner+col, t.m, n, t.c.Stride)
		return
	}
	if t.formula != nil {
		t.formula.ApplyToTile(sums.Data, sums.Stride, t.corner+col, t.m, n, t.c.Stride)
	}
	t.Write(&t.w.c, t.c.From(0, col), Rows(viewAs[T](sums.Data), sums.Stride), t.m, n)
}
