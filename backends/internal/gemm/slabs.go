package gemm

import (
	"github.com/opkit/opkit/backends/internal/pace"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
)

// A thin product with a large B waits for memory, which serves a few long streams
// faster than many short ones. Threads that shared out the columns would each read
// only a part of every row. So they take slabs of whole rows, and read each in streams.

// countSlabs returns how many slabs the depth is cut into, or less than 2 for none.
func (p *Product) countSlabs() int {
	if p.axes > 0 || p.K*p.N < leastSlabbed || p.N < slabCols {
		return 0
	}
	return min(p.K/slabRows, p.K*p.N/slabLen, slabSums/p.N, mostSlabs)
}

func (j *job) runSlabs(c *kernelapi.Call) {
	j.sums.Take(j.slabs * j.M * j.sumStride())
	// The columns are cut too if threads would lack work, or if that leaves long rows.
	least, most := CeilDiv(c.Threads(), j.slabs), CeilDiv(tasksPerThread*c.Threads(), j.slabs)
	j.cols = newCut(j.N, PanelWidth, j.N)
	j.cols.parts = min(max(least, min(most, j.N/thinCols)), j.cols.units)
	c.Parallel(j.slabs*j.cols.parts, 1, j.slabBody)
	c.Parallel(j.N, slabCols*mostSlabs/j.slabs&-PanelWidth, j.sumBody)
}

func (j *job) sumStride() int { return roundUp(j.N, PanelWidth) }

// sumOf returns a slab's share of a row of C.
func (j *job) sumOf(slab, row int) []float32 { return j.sums[(row*j.slabs+slab)*j.sumStride():][:j.N] }

func (j *job) multiplySlab(task, _ int) {
	slab := task / j.cols.parts
	col, n := j.cols.part(task % j.cols.parts)
	first, depth := cut{j.K, streams, CeilDiv(j.K, streams), j.slabs}.part(slab)
	// addRows adds count rows of B, from row p on and gap apart.
	addRows := func(p, count, gap int) {
		var factors [streams]float32
		for i := range j.M {
			a := j.A.from(i, p)
			for s := range count {
				factors[s] = a[s*gap]
			}
			simd.AddScaledRowsF32(j.sumOf(slab, i)[col:][:n], factors[:count], &j.B.from(p, col)[0], gap*j.B.Stride)
		}
	}
	for i := range j.M {
		clear(j.sumOf(slab, i)[col:][:n])
	}
	gap, meter := depth/streams, pace.Meter{Call: j.call}
	for p := range gap {
		meter.Count(streams * n)
		addRows(first+p, streams, gap)
	}
	if left := depth % streams; left > 0 {
		addRows(first+depth-left, left, 1)
	}
}

// addSlabs finishes some columns of C, as the product of ones and the slabs' sums.
func (j *job) addSlabs(lo, hi int) {
	var ones [mostSlabs]float32
	for i := range ones {
		ones[i] = 1
	}
	for i := range j.M {
		row := j.C.from(i, lo)[:hi-lo]
		if j.Bias == nil {
			clear(row)
		} else {
			copy(row, j.Bias[lo:])
		}
		simd.AddScaledRowsF32(row, ones[:j.slabs], &j.sumOf(0, i)[lo], j.sumStride())
		if j.Activation != nil {
			j.Activation(row, row)
		}
	}
}
