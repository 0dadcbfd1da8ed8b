package attention

import (
	"github.com/opkit/opkit/backends/internal/gemm"
	"github.com/opkit/opkit/backends/internal/simd"
)

// A row is the softmax of one query, with a lane for each key.
type row[S gemm.Stored] struct {
	mask        mask[S]
	shift       [1]float32
	peak, total float32
}

// attendByRows takes one query, where a panel would be nearly empty. It does so for
// a few heads that have the same keys, which are then read only once.
func (p *problem[S]) attendByRows(query, heads int) {
	var all [gemm.ThinRows]row[S]
	rows := all[:heads]
	for i := range rows {
		rows[i].mask, rows[i].peak = p.mask, lowest
		rows[i].mask.data = p.mask.data[i*p.mask.headStep:]
		p.findShifts(rows[i].shift[:], &rows[i].mask, query)
	}
	q := p.View(&p.w.rows, gemm.Rows(p.q.From(query, 0).Data, p.dim), heads, p.dim)
	sums, terms, scores := p.w.sums.Take(heads*p.valueDim), p.w.terms.Take(heads*p.valueDim), p.w.scores.Take(heads*keyBlock)
	clear(sums)
	for key, seen := 0, p.seenBy(query+1); key < seen; key += keyBlock {
		keys := min(keyBlock, seen-key)
		clear(scores)
		for i := 0; i < heads; i += 2 {
			p.AddDots(&scores[i*keyBlock], &q.Data[i*q.Stride], &p.k.From(key, 0).Data[0], min(2, heads-i), keys, p.dim, keyBlock, q.Stride, p.k.Stride)
		}
		var decays [gemm.ThinRows]float32
		for i := range rows {
			decays[i] = p.weighRow(&rows[i], scores[i*keyBlock:][:keys], query, key)
		}
		clear(terms)
		p.MulRows(&terms[0], &scores[0], &p.v.From(key, 0).Data[0], heads, p.valueDim, keys, p.valueDim, keyBlock, p.v.Stride, lanes)
		for i := range rows {
			p.addScaled(terms[i*p.valueDim:], decays[i], sums[i*p.valueDim:])
		}
		sums, terms = terms, sums
		p.meter.Count(keys * (p.dim + p.valueDim))
	}
	clear(terms)
	for i := range rows {
		p.addScaled(terms[i*p.valueDim:], reciprocal(rows[i].total), sums[i*p.valueDim:])
	}
	p.Write(&p.w.rows, gemm.Rows(p.out.From(query, 0).Data, p.valueDim), gemm.Rows(terms, p.valueDim), heads, p.valueDim)
}

// weighRow turns a block's scores into weights, and returns the factor that corrects the earlier sums.
func (p *problem[S]) weighRow(r *row[S], scores []float32, query, key int) (decay float32) {
	mask := p.View(&p.w.mask, r.mask.from(query, key), 1, r.mask.span(len(scores)))
	simd.MaskRowF32(scores, &mask.Data[0], r.mask.keyStep == 0, p.scale, r.shift[0])
	before := [1]float32{r.peak}
	// A NaN reaches the result through the total, whatever peak it gives.
	r.peak = max(r.peak, simd.PeakF32(scores))
	decay = simd.ExpSumF32(before[:], before[:], r.peak)
	r.total = float32(r.total*decay) + simd.ExpSumF32(scores, scores, r.peak)
	return decay
}

// addScaled adds factor·x to one head's dst.
func (p *problem[S]) addScaled(dst []float32, factor float32, x []float32) {
	p.isa.MulRowsF32(&dst[0], &factor, &x[0], 1, p.valueDim, 1, 0, 0, 0, lanes)
}
