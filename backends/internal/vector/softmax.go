package vector

import (
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/formula"
	"github.com/opkit/opkit/backends/internal/lanes"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
)

const (
	// longestWholeRow is the longest row of a softmax that stays on one thread. The
	// shape alone decides, since a row in parts rounds differently.
	longestWholeRow = 4 * pieceFloats
	// tallestColumn is the most rows that simd.SoftmaxColumnsF32 takes.
	tallestColumn = 256
	// Fewer columns than this are made rows.
	fewestColumns = 32
)

// A softmax is that op or its logarithm, for elements of type T, whose sums have the type Sum.
type softmax[T floatBits, Sum float32 | float64] struct {
	rows    func(dst, x []T, n int)
	columns func(dst, x []T, stride, rows int) // or nil

	// Other lanes take a pass for each step: peaks, sums, what comes of a sum, and the results.
	peaks               *extreme
	expTotal            func(x []T, peak *T) float64
	addExp, ofSum, last *simd.Map
	addSums             lanes.Reduction[Sum]
	room                scratch.Pool[Sum]
}

func init() { family(softmaxKernels) }

func softmaxKernels(m machine) []kernelapi.Kernel {
	single, double := lanes.Sums(sumsF32), lanes.Sums(sumsF64)
	return slices.Concat(
		softmaxesOf(m, attr.Float16, single, simd.ExpTotalF16, m.isa.SoftmaxF16, simd.LogSoftmaxF16, nil, nil),
		softmaxesOf(m, attr.BFloat16, single, simd.ExpTotalBF16, m.isa.SoftmaxBF16, simd.LogSoftmaxBF16, nil, nil),
		softmaxesOf(m, attr.Float32, single, simd.ExpTotalF32, m.isa.SoftmaxF32, simd.LogSoftmaxF32, simd.SoftmaxColumnsF32, simd.LogSoftmaxColumnsF32),
		softmaxesOf(m, attr.Float64, double, simd.ExpTotalF64, m.isa.SoftmaxF64, simd.LogSoftmaxF64, nil, nil),
	)
}

func softmaxesOf[T floatBits, Sum float32 | float64](m machine, dtype attr.DataType, addSums lanes.Reduction[Sum],
	expTotal func([]T, *T) float64, rows, logRows func(dst, x []T, n int), columns, logColumns func(dst, x []T, stride, rows int),
) []kernelapi.Kernel {
	loops, peaks := simd.Maps(dtype.String()), newExtreme(m, newRowMaker(m.cache), "max", dtype)
	kernel := func(op, ofSum string, s *softmax[T, Sum]) kernelapi.Kernel {
		s.peaks, s.expTotal, s.addSums = peaks, expTotal, addSums
		s.addExp, s.ofSum, s.last = loops["softmax_sum"], simd.Maps(attr.DataTypeOf[Sum]().String())[ofSum], loops[op+"_finish"]
		return kernelOf(op, dtype, functionMinWork, s.run)
	}
	return []kernelapi.Kernel{
		kernel("softmax", "reciprocal", &softmax[T, Sum]{rows: rows, columns: columns}),
		kernel("log_softmax", "log", &softmax[T, Sum]{rows: logRows, columns: logColumns}),
	}
}

func (s *softmax[T, Sum]) run(c *kernelapi.Call, x, out []T) {
	switch l := searched(c, c.In[0]); {
	case l.Inner == 1:
		s.alongRows(c, out, x, l.Length)
	case l.Length <= tallestColumn && s.columns != nil:
		s.alongColumns(c, out, x, l)
	case l.Inner >= fewestColumns:
		s.inSteps(c, out, x, l)
	default:
		s.peaks.changeTransposed(c, l, s.peaks.size, attr.Bytes(out), attr.Bytes(x), func(rows []byte) {
			s.alongRows(c, attr.Elements[T](rows), attr.Elements[T](rows), l.Length)
		})
	}
}

func (s *softmax[T, Sum]) alongColumns(c *kernelapi.Call, out, x []T, l lanes.View) {
	const fewestLanes = 256 // make runs long enough to be prefetched
	c.Parallel(l.Count(), max(fewestLanes, pieceFloats/l.Length&-fewestLanes), func(lo, hi int) {
		for lo < hi {
			at, n := l.Start(lo), min(hi-lo, l.Inner-lo%l.Inner)
			s.columns(out[at:][:n], x[at:], l.Inner, l.Length)
			lo += n
		}
	})
}

func (s *softmax[T, Sum]) alongRows(c *kernelapi.Call, out, x []T, n int) {
	switch count, grain := len(x)/n, rowGrain(4*n); {
	case n > longestWholeRow:
		s.inSteps(c, out, x, lanes.Rows(count, n))
	case count <= grain:
		s.rows(out, x, n)
	default:
		c.Parallel(count, grain, func(lo, hi int) { s.rows(out[lo*n:hi*n], x[lo*n:hi*n], n) })
	}
}

func (s *softmax[T, Sum]) inSteps(c *kernelapi.Call, out, x []T, l lanes.View) {
	room := s.room.Get(2 * l.Count())
	defer s.room.Put(room)
	sums, peaks := (*room)[:l.Count()], attr.Elements[T](attr.Bytes((*room)[l.Count():]))[:l.Count()]
	if s.peaks.reduce(c, l, attr.Bytes(x), attr.Bytes(peaks)); l.Inner == 1 {
		s.sumRows(c, x, peaks, sums, l)
	} else {
		s.sumColumns(c, x, peaks, sums, l)
	}
	ofLanes := kernelapi.NewTensor(sums, l.Outer, 1, l.Inner)
	p := formula.Single(s.peaks.isa, s.ofSum, &ofLanes)
	p.Tensor(ofLanes.Data, ofLanes.Dims)
	p.Run(c, pieceBytes, false)

	whole := kernelapi.NewTensor(out, l.Outer, l.Length, l.Inner)
	p = formula.Single(s.peaks.isa, s.last, &whole)
	p.Tensor(attr.Bytes(x), whole.Dims)
	p.Tensor(attr.Bytes(peaks), ofLanes.Dims)
	p.Tensor(ofLanes.Data, ofLanes.Dims)
	p.Run(c, pieceBytes, false)
}

func (s *softmax[T, Sum]) sumRows(c *kernelapi.Call, x, peaks []T, sums []Sum, l lanes.View) {
	p := cutRows(l.Length, pieceFloats)
	ofParts := make([]Sum, l.Outer*p.parts)
	c.Parallel(len(ofParts), 1, func(i, _ int) { ofParts[i] = Sum(s.expTotal(partOf(p, x, i), &peaks[i/p.parts])) })
	s.addSums(c, lanes.Rows(l.Outer, p.parts), ofParts, sums)
}

// sumColumns adds a few rows one by one, and then those sums pairwise.
func (s *softmax[T, Sum]) sumColumns(c *kernelapi.Call, x, peaks []T, sums []Sum, l lanes.View) {
	const bandRows, widestTile = 16, 1024
	bands, tiles := cutRows(l.Length*l.Inner, bandRows*l.Inner), cutRows(l.Inner, min(l.Inner, widestTile))
	room := s.room.Get(l.Count() * bands.parts)
	defer s.room.Put(room)
	ofBands := (*room)[:l.Count()*bands.parts]
	c.Parallel(l.Outer*bands.parts*tiles.parts, pieceFloats/bandRows/tiles.partLen, func(lo, hi int) {
		for i := lo; i < hi; i++ {
			band, column, sum := partOf(bands, x, i/tiles.parts), i%tiles.parts*tiles.partLen, partOf(tiles, ofBands, i)
			clear(sum)
			formula.InOrder(s.peaks.isa, s.addExp, len(band)/l.Inner, len(sum), formula.Rows{Data: attr.Bytes(sum)},
				formula.Rows{Data: attr.Bytes(band[column:]), Stride: l.Inner * s.peaks.size},
				formula.Rows{Data: attr.Bytes(peaks[i/tiles.parts/bands.parts*l.Inner+column:])}, formula.Rows{Data: attr.Bytes(sum)})
		}
	})
	s.addSums(c, lanes.View{Outer: l.Outer, Length: bands.parts, Inner: l.Inner}, ofBands, sums)
}
