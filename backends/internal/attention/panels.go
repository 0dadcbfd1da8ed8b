package attention

import (
	"math"
	"slices"

	"github.com/opkit/opkit/backends/internal/gemm"
	"github.com/opkit/opkit/backends/internal/simd"
)

// Queries lie across the lanes of a panel, and everything is computed transposed.
// So k·qᵀ is already the packed operand of vᵀ·weights, the keys need no packing,
// and the softmax never adds across lanes.

// A softmax has, for each query, the shift of its mask, its largest score so far, and
// the total of e^(score - peak).
type softmax struct{ shifts, peaks, totals [lanes]float32 }

// lowest is the peak before any key. It is finite, so that -Inf gets no weight.
const lowest = -math.MaxFloat32

// A panel is the state of up to 16 queries.
type panel struct {
	*softmax
	first, count  int
	queries, sums []float32
}

// A block is some keys, from first on.
type block struct {
	first        int
	keys, values gemm.Matrix[float32] // the values have a column for each key
}

func (p *problem[S]) attendByPanels(first, end int) {
	var all [taskPanels]panel
	panels := all[:gemm.CeilDiv(end-first, lanes)]
	queries, sums := p.w.queries.Take(len(panels)*p.dim*lanes), p.w.sums.Take(len(panels)*p.valueDim*lanes)
	clear(sums)
	for i := range panels {
		at := first + i*lanes
		panels[i] = panel{&p.w.softmaxes[i], at, min(lanes, end-at), queries[i*p.dim*lanes:], sums[i*p.valueDim*lanes:]}
		p.start(&panels[i])
	}
	for key, seen := 0, p.seenBy(end); key < seen; key += keyBlock {
		b := p.blockAt(key, min(keyBlock, seen-key), len(panels))
		for left := panels; len(left) > 0; {
			strip := p.strip(left, key)
			p.prefetch(strip, key+keyBlock, seen, len(panels)-len(left), len(panels))
			if keys := p.keysFor(&strip[0], key); keys > 0 {
				p.addBlock(strip, &b, keys)
			}
			left = left[len(strip):]
		}
	}
	var spoilt [taskPanels]bool
	for n := range panels {
		spoilt[n] = p.maySeeHiddenValue(&panels[n])
		p.finish(&panels[n])
	}
	for n, panel := range panels {
		// A query alone takes in only the keys that it sees, and its bits are the same.
		for i := 0; spoilt[n] && i < panel.count; i++ {
			p.attendByPanels(panel.first+i, panel.first+i+1)
		}
	}
}

func (p *problem[S]) start(panel *panel) {
	if panel.count < lanes {
		clear(panel.queries[:p.dim*lanes])
	}
	p.Read(&p.w.rows, gemm.Rows(panel.queries, lanes), p.q.From(panel.first, 0).T(), p.dim, panel.count)
	*panel.softmax = softmax{}
	for i := range lanes {
		panel.peaks[i] = lowest
	}
	p.findShifts(panel.shifts[:panel.count], &p.mask, panel.first)
}

func (p *problem[S]) finish(panel *panel) {
	for i, total := range panel.totals {
		panel.totals[i] = reciprocal(total)
	}
	zeros := p.w.terms.Take(p.valueDim * lanes)
	clear(zeros)
	p.isa.ScaleAddPanelF32(&panel.sums[0], &panel.totals[0], &zeros[0], p.valueDim)
	p.Write(&p.w.rows, p.out.From(panel.first, 0).T(), gemm.Rows(panel.sums, lanes), p.valueDim, panel.count)
}

// blockAt reads count keys and their values, for the use of so many panels.
func (p *problem[S]) blockAt(key, count, panels int) block {
	const leastToCopy = 8 // a copy lies better in the cache
	b := block{first: key, values: p.View(&p.w.values, p.v.From(key, 0).T(), p.valueDim, count)}
	if keys := p.k.From(key, 0); panels < leastToCopy || keys.Stride == p.dim {
		b.keys = p.View(&p.w.keys, keys, count, p.dim)
	} else {
		b.keys = gemm.Rows(p.w.keys.Take(count, p.dim).Data, p.dim)
		p.Read(&p.w.keys, b.keys, keys, count, p.dim)
	}
	p.meter.Count(count * (p.dim + p.valueDim) * panels)
	return b
}

// maySeeHiddenValue reports whether a value that only the later queries of a panel
// see is NaN or infinite, which a weight of 0 does not hide from the earlier ones.
func (p *problem[S]) maySeeHiddenValue(panel *panel) bool {
	first, end := p.seenBy(panel.first+1), p.seenBy(panel.first+panel.count)
	if first == end {
		return false
	}
	var squares float32
	simd.AddDotsF32(&squares, &panel.sums[0], &panel.sums[0], 1, 1, p.valueDim*lanes, 0, 0, 0)
	for key := first; key < end && !finite(squares); key++ {
		value := p.View(&p.w.values, p.v.From(key, 0), 1, p.valueDim).Data[:p.valueDim]
		if slices.ContainsFunc(value, func(v float32) bool { return !finite(v) }) {
			return true
		}
	}
	return false
}

func finite(v float32) bool { return v >= lowest && v <= math.MaxFloat32 }

// keysFor counts the keys of the block at key that a panel sees.
func (p *problem[S]) keysFor(panel *panel, key int) int {
	return min(keyBlock, p.seenBy(panel.first+panel.count)-key)
}

// strip returns the first of some panels, and those that can share its products.
func (p *problem[S]) strip(panels []panel, key int) []panel {
	n := 1
	for n < min(len(panels), p.TilePanels, stripPanels) && p.keysFor(&panels[n], key) == p.keysFor(&panels[0], key) {
		n++
	}
	return panels[:n]
}

// addBlock takes in the first keys of b. Their terms are summed on their own, so
// that the error grows little with the length of the sequence.
func (p *problem[S]) addBlock(strip []panel, b *block, keys int) {
	scores, terms := p.w.scores.Take(len(strip)*keys*lanes), p.w.terms.Take(len(strip)*p.valueDim*lanes)
	p.multiply(scores, b.keys, strip[0].queries, len(strip), keys, p.dim)
	var decays [stripPanels][lanes]float32
	for i := range strip {
		p.weigh(&strip[i], &scores[i*keys*lanes], &decays[i], b.first, keys)
	}
	p.multiply(terms, b.values, scores, len(strip), p.valueDim, keys)
	for i := range strip {
		p.isa.ScaleAddPanelF32(&strip[i].sums[0], &decays[i][0], &terms[i*p.valueDim*lanes], p.valueDim)
	}
}

// multiply sets c = a·b, where b and c are runs of dense panels.
func (p *problem[S]) multiply(c []float32, a gemm.Matrix[float32], b []float32, panels, rows, depth int) {
	p.isa.MulPanelsF32(&c[0], &p.w.zeros[0], &a.Data[0], &b[0], &b[0], rows, depth, lanes, 0, a.Stride, lanes, 0, panels, rows*lanes, 0, depth*lanes, 0)
}

// weigh turns a panel's scores into weights, and sets decay to the factor that corrects its earlier sums.
func (p *problem[S]) weigh(panel *panel, scores *float32, decay *[lanes]float32, key, keys int) {
	fromDiagonal := -keys
	if p.causal {
		fromDiagonal = key - panel.first - p.ahead
	}
	mask, maskStep, perQuery := p.maskFor(panel, key, keys)
	*decay = panel.peaks
	p.isa.MaskPanelF32(scores, &panel.peaks[0], mask, &panel.shifts[0], keys, fromDiagonal, maskStep, perQuery, p.scale)
	var totals [lanes]float32
	p.isa.ExpPanelF32(&decay[0], &totals[0], &panel.peaks[0], 1)
	p.isa.ExpPanelF32(scores, &totals[0], &panel.peaks[0], keys)
	p.isa.ScaleAddPanelF32(&panel.totals[0], &decay[0], &totals[0], 1)
}
