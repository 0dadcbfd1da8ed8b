package vector

import (
	"github.com/opkit/opkit/backends/internal/lanes"
	"github.com/opkit/opkit/backends/internal/realmath"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
)

// longestWholeRow is the longest row of a softmax that stays on one thread. The
// shape alone decides, since a row in parts rounds differently.
const longestWholeRow = 4 * pieceFloats

// tallestColumn is the most rows that simd.SoftmaxColumnsF32 takes.
const tallestColumn = 256

// A softmax is that op or its logarithm.
type softmax struct {
	*rowMaker
	rows    func(dst, x []float32, n int)
	columns func(dst, x []float32, stride, rows int)
	// A row in parts takes two steps.
	expSum func(dst, x []float32, peak float32) float32
	finish func(dst, x []float32, peak float32, sum float64)
}

func init() { family(softmaxKernels) }

func softmaxKernels(m machine) []kernelapi.Kernel {
	maker := newRowMaker(m.cache)
	plain := softmax{maker, m.isa.SoftmaxF32, simd.SoftmaxColumnsF32, simd.LiftedExpSumF32, func(dst, _ []float32, _ float32, sum float64) {
		m.isa.ScaleF32(dst, dst, 0, float32(1/sum), 0, false)
	}}
	logarithmic := softmax{maker, simd.LogSoftmaxF32, simd.LogSoftmaxColumnsF32, simd.ExpSumF32, func(dst, x []float32, peak float32, sum float64) {
		m.isa.ScaleF32(dst, x, -peak, 1, -float32(realmath.Log(sum)), false)
	}}
	return []kernelapi.Kernel{
		float32Kernel("softmax", functionMinWork, plain.run), float32Kernel("log_softmax", functionMinWork, logarithmic.run),
	}
}

func (s *softmax) run(c *kernelapi.Call, x, out []float32) {
	axis := c.Attrs.Int("axis")
	l := lanes.Along(c.In[0].Dims, axis, axis+1)
	switch {
	case l.Inner == 1:
		s.alongRows(c, out, x, l.Length)
	case l.Length <= tallestColumn:
		s.alongColumns(c, out, x, l)
	default:
		buf := s.copies.Get(len(x))
		defer s.copies.Put(buf)
		rows := (*buf)[:len(x)]
		s.swapAxes(c, out, x, l.Outer, l.Length, l.Inner)
		s.alongRows(c, rows, out, l.Length)
		s.swapAxes(c, out, rows, l.Outer, l.Inner, l.Length)
	}
}

func (s *softmax) alongColumns(c *kernelapi.Call, out, x []float32, l lanes.View) {
	const fewestLanes = 256 // make runs long enough to be prefetched
	c.Parallel(l.Count(), max(fewestLanes, pieceFloats/l.Length&-fewestLanes), func(lo, hi int) {
		for lo < hi {
			at, n := l.Start(lo), min(hi-lo, l.Inner-lo%l.Inner)
			s.columns(out[at:][:n], x[at:], l.Inner, l.Length)
			lo += n
		}
	})
}

func (s *softmax) alongRows(c *kernelapi.Call, out, x []float32, n int) {
	switch count, grain := len(x)/n, rowGrain(n); {
	case n > longestWholeRow:
		s.inParts(c, out, x, cutRows(n, pieceFloats))
	case count <= grain:
		s.rows(out, x, n)
	default:
		c.Parallel(count, grain, func(lo, hi int) { s.rows(out[lo*n:hi*n], x[lo*n:hi*n], n) })
	}
}

func (s *softmax) inParts(c *kernelapi.Call, out, x []float32, p cut) {
	count := len(x) / p.length
	ofPart, peaks, sums := make([]float32, count*p.parts), make([]float32, count), make([]float64, count)
	c.Parallel(len(ofPart), 1, func(i, _ int) { ofPart[i] = simd.PeakF32(p.part(x, i)) })
	for row := range peaks {
		peaks[row] = simd.PeakF32(p.row(ofPart, row))
	}
	c.Parallel(len(ofPart), 1, func(i, _ int) { ofPart[i] = s.expSum(p.part(out, i), p.part(x, i), peaks[i/p.parts]) })
	for i, sum := range ofPart {
		sums[i/p.parts] += float64(sum)
	}
	c.Parallel(len(ofPart), 1, func(i, _ int) { s.finish(p.part(out, i), p.part(x, i), peaks[i/p.parts], sums[i/p.parts]) })
}
