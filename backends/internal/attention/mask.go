package attention

import (
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/gemm"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
)

// A mask has a step of 0 along each axis where it repeats.
type mask[S gemm.Stored] struct {
	data                                    []S
	batchStep, headStep, queryStep, keyStep int
}

func maskOf[S gemm.Stored](t *kernelapi.Tensor) mask[S] {
	var steps [4]int
	step := 1
	for i, dim := range slices.Backward(t.Dims) {
		if dim != 1 {
			steps[len(steps)-len(t.Dims)+i] = step
		}
		step *= dim
	}
	return mask[S]{attr.Elements[S](t.Data), steps[0], steps[1], steps[2], steps[3]}
}

// from returns the mask from a query and a key on, with a row for each query.
func (m *mask[S]) from(query, key int) gemm.Matrix[S] {
	return gemm.Rows(m.data[query*m.queryStep+key*m.keyStep:], m.queryStep)
}

// span is the number of elements that so many keys have.
func (m *mask[S]) span(keys int) int { return (keys-1)*m.keyStep + 1 }

// findShifts finds the largest of the mask for each query, from first on. Taking that from
// the mask changes no weight, and keeps a mask such as -10000 from rounding the scores
// away. A mask so large that it would absorb them even in float64 is left to do so.
func (p *problem[S]) findShifts(shifts []float32, m *mask[S], first int) {
	const absorbing = 1 << 53
	for i := range shifts {
		shifts[i] = lowest
	}
	common, rows := p.seenBy(first+1), len(shifts)
	if m.queryStep == 0 {
		rows = 1
	}
	p.raiseShifts(shifts[:rows], m, first, 0, common)
	for i := rows; i < len(shifts); i++ {
		shifts[i] = shifts[0]
	}
	for i := range shifts {
		if seen := p.seenBy(first + i + 1); seen > common && (m.keyStep != 0 || common == 0) {
			p.raiseShifts(shifts[i:i+1], m, first+i, common, seen)
		}
		if !(shifts[i] > -absorbing && shifts[i] < absorbing) {
			shifts[i] = 0
		}
	}
}

// raiseShifts takes in the keys from one up to end.
func (p *problem[S]) raiseShifts(shifts []float32, m *mask[S], query, key, end int) {
	const piece = 4096
	for ; key < end; key += piece {
		n := m.span(min(piece, end-key))
		rows := p.View(&p.w.mask, m.from(query, key), len(shifts), n)
		simd.RowPeaksF32(shifts, &rows.Data[0], n, rows.Stride)
		p.meter.Count(n * len(shifts))
	}
}

// maskFor returns a block of the mask, in a form that MaskPanelF32 takes.
func (p *problem[S]) maskFor(panel *panel, key, keys int) (first *float32, step int, perQuery bool) {
	from, n := p.mask.from(panel.first, key), p.mask.span(keys)
	if p.mask.queryStep == 0 {
		return &p.View(&p.w.mask, from, 1, n).Data[0], p.mask.keyStep, false
	}
	block := p.w.maskPanel.Take(n * lanes)
	if panel.count < lanes {
		clear(block)
	}
	p.Read(&p.w.mask, gemm.Rows(block, lanes), from.T(), n, panel.count)
	return &block[0], p.mask.keyStep * lanes, true
}
