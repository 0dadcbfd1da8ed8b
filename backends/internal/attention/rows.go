package attention

import "github.com/opkit/opkit/backends/internal/simd"

// attendByRows takes the queries one by one, where a panel would be nearly empty.
func (p *problem) attendByRows(w *workspace) {
	terms := w.terms.Take(p.valueDim)
	for query := range p.queries {
		sums, peak, total := p.out[query*p.heads*p.valueDim:][:p.valueDim], float32(lowest), float32(0)
		shift := p.maskShift(query)
		clear(sums)
		for key, seen := 0, p.seenBy(query+1); key < seen; key += keyBlock {
			scores, before := w.scores.Take(min(keyBlock, seen-key)), [1]float32{peak}
			p.score(scores, query, key, shift)
			// A NaN reaches the result through the total, whatever peak it gives.
			peak = max(peak, simd.PeakF32(scores))
			decay := simd.ExpSumF32(before[:], before[:], peak)
			total = float32(total*decay) + simd.ExpSumF32(scores, scores, peak)
			clear(terms)
			simd.AddScaledRowsF32(terms, scores, &p.v[key*p.keyStep*p.valueDim], p.keyStep*p.valueDim)
			simd.AddScaledRowsF32(terms, before[:], &sums[0], 0)
			copy(sums, terms)
			p.meter.Count(len(scores) * (p.dim + p.valueDim))
		}
		factor := reciprocal(total)
		for i := range sums {
			sums[i] *= factor
		}
	}
}

func (p *problem) score(scores []float32, query, key int, shift float32) {
	clear(scores)
	stride := p.keyStep * p.dim
	simd.AddDotsF32(&scores[0], &p.q[query*p.heads*p.dim], &p.k[key*stride], 1, len(scores), p.dim, 0, 0, stride)
	mask, step := p.maskFrom(query, key), p.maskSteps[keyAxis]
	for i, score := range scores {
		scores[i] = float32(score*p.scale) + (mask[i*step] - shift)
	}
}
