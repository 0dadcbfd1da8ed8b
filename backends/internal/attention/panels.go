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

// valueStride spreads the rows of a block of vᵀ over the cache.
const valueStride = keyBlock + lanes

// A softmax has, for each query, its maskShift, its largest score so far, and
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

func (p *problem) attendByPanels(w *workspace, first, end int) {
	var all [taskPanels]panel
	panels := all[:gemm.CeilDiv(end-first, lanes)]
	queries, sums := w.queries.Take(len(panels)*p.dim*lanes), w.sums.Take(len(panels)*p.valueDim*lanes)
	clear(sums)
	for i := range panels {
		at := first + i*lanes
		panels[i] = panel{&w.softmaxes[i], at, min(lanes, end-at), queries[i*p.dim*lanes:][:p.dim*lanes], sums[i*p.valueDim*lanes:]}
		p.start(&panels[i])
	}
	values := w.values.Take(p.valueDim * valueStride)
	for key, seen := 0, p.seenBy(end); key < seen; key += keyBlock {
		gemm.Transpose(values, p.v[key*p.keyStep*p.valueDim:], min(keyBlock, seen-key), p.valueDim, valueStride, p.keyStep*p.valueDim)
		p.meter.Count(keyBlock * (p.dim + p.valueDim))
		for left := panels; len(left) > 0; {
			strip := p.strip(left, key)
			if keys := p.keysFor(&strip[0], key); keys > 0 {
				p.addBlock(w, strip, key, keys)
			}
			left = left[len(strip):]
		}
	}
	zeros := w.terms.Take(p.valueDim * lanes)
	clear(zeros)
	var spoilt [taskPanels]bool
	for n, panel := range panels {
		spoilt[n] = p.maySeeHiddenValue(&panel)
		for i, total := range panel.totals {
			panel.totals[i] = reciprocal(total)
		}
		simd.ScaleAddPanelF32(&panel.sums[0], &panel.totals[0], &zeros[0], p.valueDim)
		gemm.Transpose(p.out[panel.first*p.heads*p.valueDim:], panel.sums, p.valueDim, panel.count, p.heads*p.valueDim, lanes)
	}
	for n, panel := range panels {
		// A query alone takes in only the keys that it sees, and its bits are the same.
		for i := 0; spoilt[n] && i < panel.count; i++ {
			p.attendByPanels(w, panel.first+i, panel.first+i+1)
		}
	}
}

// maySeeHiddenValue reports whether a value that only the later queries of a panel
// see is NaN or infinite, which a weight of 0 does not hide from the earlier ones.
func (p *problem) maySeeHiddenValue(panel *panel) bool {
	first, end := p.seenBy(panel.first+1), p.seenBy(panel.first+panel.count)
	if first == end {
		return false
	}
	var squares float32
	simd.AddDotsF32(&squares, &panel.sums[0], &panel.sums[0], 1, 1, p.valueDim*lanes, 0, 0, 0)
	for key := first; key < end && !finite(squares); key++ {
		if slices.ContainsFunc(p.v[key*p.keyStep*p.valueDim:][:p.valueDim], func(v float32) bool { return !finite(v) }) {
			return true
		}
	}
	return false
}

func finite(v float32) bool { return v >= lowest && v <= math.MaxFloat32 }

func (p *problem) start(panel *panel) {
	if panel.count < lanes {
		clear(panel.queries)
	}
	gemm.Transpose(panel.queries, p.q[panel.first*p.heads*p.dim:], panel.count, p.dim, lanes, p.heads*p.dim)
	var shift float32
	for i := range lanes {
		if i == 0 || i < panel.count && (p.causal || p.maskSteps[queryAxis] != 0) {
			shift = p.maskShift(panel.first + i)
		}
		panel.shifts[i], panel.peaks[i], panel.totals[i] = shift, lowest, 0
	}
}

// keysFor counts the keys of the block at key that a panel sees.
func (p *problem) keysFor(panel *panel, key int) int {
	return min(keyBlock, p.seenBy(panel.first+panel.count)-key)
}

// strip returns the first of some panels, and those that can share its products.
func (p *problem) strip(panels []panel, key int) []panel {
	n := 1
	for n < min(len(panels), p.isa.TilePanels()) && p.keysFor(&panels[n], key) == p.keysFor(&panels[0], key) {
		n++
	}
	return panels[:n]
}

// addBlock takes in some keys, whose values are in w. Their terms are summed on
// their own, so that the error grows little with the length of the sequence.
func (p *problem) addBlock(w *workspace, strip []panel, key, keys int) {
	scores, terms := w.scores.Take(len(strip)*keys*lanes), w.terms.Take(len(strip)*p.valueDim*lanes)
	p.multiply(w, scores, &p.k[key*p.keyStep*p.dim], &strip[0].queries[0], len(strip), keys, p.dim, p.keyStep*p.dim)
	var decays [taskPanels][lanes]float32
	for i := range strip {
		p.weigh(w, &strip[i], &scores[i*keys*lanes], &decays[i], key, keys)
	}
	p.multiply(w, terms, &w.values[0], &scores[0], len(strip), p.valueDim, keys, valueStride)
	for i := range strip {
		simd.ScaleAddPanelF32(&strip[i].sums[0], &decays[i][0], &terms[i*p.valueDim*lanes], p.valueDim)
	}
}

// multiply sets c = a·b, where b and c are runs of dense panels.
func (p *problem) multiply(w *workspace, c []float32, a, b *float32, panels, rows, depth, aStride int) {
	p.isa.MulPanelsF32(&c[0], &w.zeros[0], a, b, b, rows, depth, lanes, 0, aStride, lanes, 0, panels, rows*lanes, 0, depth*lanes, 0)
}

// weigh turns a panel's scores into weights, and sets decay to the factor that corrects its earlier sums.
func (p *problem) weigh(w *workspace, panel *panel, scores *float32, decay *[lanes]float32, key, keys int) {
	fromDiagonal := -keys
	if p.causal {
		fromDiagonal = key - panel.first - p.ahead
	}
	mask, maskStep, perQuery := p.maskOf(w, panel, key, keys)
	*decay = panel.peaks
	simd.MaskPanelF32(scores, &panel.peaks[0], mask, &panel.shifts[0], keys, fromDiagonal, maskStep, perQuery, p.scale)
	var totals [lanes]float32
	simd.ExpPanelF32(&decay[0], &totals[0], &panel.peaks[0], 1)
	simd.ExpPanelF32(scores, &totals[0], &panel.peaks[0], keys)
	simd.ScaleAddPanelF32(&panel.totals[0], &decay[0], &totals[0], 1)
}

// maskOf returns a block of the mask, in a form that simd.MaskPanelF32 takes.
func (p *problem) maskOf(w *workspace, panel *panel, key, keys int) (mask *float32, step int, perQuery bool) {
	from, keyStep, queryStep := p.maskFrom(panel.first, key), p.maskSteps[keyAxis], p.maskSteps[queryAxis]
	if queryStep == 0 {
		return &from[0], keyStep, false
	}
	if keyStep == 0 {
		keys = 1
	}
	block := w.mask.Take(keys * lanes)
	if panel.count < lanes {
		clear(block)
	}
	gemm.Transpose(block, from, panel.count, keys, lanes, queryStep)
	return &block[0], keyStep * lanes, true
}
