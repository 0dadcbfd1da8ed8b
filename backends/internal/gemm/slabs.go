package gemm

// A thin product with a large B waits for memory, which serves a few long streams
// faster than many short ones. Threads that shared out the columns would each read
// only a part of every row. So they take slabs of whole rows, and read each in streams.

// countSlabs returns how many slabs the depth is cut into, or less than 2 for none.
func (p *Product[S]) countSlabs() int {
	if p.axes > 0 || p.K*p.N < leastSlabbed || p.N < slabCols {
		return 0
	}
	return min(p.K/slabRows, p.K*p.N/slabLen, slabSums/p.N, mostSlabs)
}

func (j *job[S, T]) runSlabs() {
	c := j.call
	j.slabSums.Take(j.slabs * j.M * j.sumStride())
	// The columns are cut too if threads would lack work, or if that leaves long rows.
	least, most := CeilDiv(c.Threads(), j.slabs), CeilDiv(tasksPerThread*c.Threads(), j.slabs)
	j.cols = newCut(j.N, PanelWidth, j.N)
	j.cols.parts = min(max(least, min(most, j.N/thinCols)), j.cols.units)
	c.Parallel(j.slabs*j.cols.parts, 1, j.slabBody)
	c.Parallel(j.N, slabCols*mostSlabs/j.slabs&-PanelWidth, j.sumBody)
}

func (j *job[S, T]) sumStride() int { return roundUp(j.N, PanelWidth) | PanelWidth }

// sumsOf returns a slab's share of C, from a column on.
func (j *job[S, T]) sumsOf(slab, col int) Matrix[T] {
	return Rows(j.slabSums[slab*j.M*j.sumStride()+col:], j.sumStride())
}

func (j *job[S, T]) multiplySlab(i, _ int) {
	t, slab := j.newTask(), i/j.cols.parts
	col, n := j.cols.part(i % j.cols.parts)
	first, depth := cut{j.K, streams, CeilDiv(j.K, streams), j.slabs}.part(slab)
	sums, factors := j.sumsOf(slab, col), t.w.c.Take(j.M, streams)
	a := j.View(&t.w.a, j.A.From(0, first), j.M, depth)
	// addRows adds count rows of the slab, from row p on and gap apart.
	addRows := func(p, count, gap int) {
		for i := range j.M {
			for s := range count {
				*factors.at(i, s) = *a.at(i, p+s*gap)
			}
		}
		j.MulRows(&sums.Data[0], &factors.Data[0], j.B.at(first+p, col), j.M, n, count, sums.Stride, factors.Stride, gap*j.B.Stride, j.width())
		t.meter.Count(count * n)
	}
	for i := range j.M {
		clear(sums.from(i, 0)[:n])
	}
	gap := depth / streams
	for p := range gap {
		addRows(p, streams, gap)
	}
	if left := depth % streams; left > 0 {
		addRows(depth-left, left, 1)
	}
	j.workspaces.Put(t.w)
}

// addSlabs finishes some columns of C, as the product of ones and the slabs' sums.
func (j *job[S, T]) addSlabs(lo, hi int) {
	t := j.newTask()
	t.m, t.n, t.corner, t.c = j.M, hi-lo, lo, j.C.From(0, lo)
	if j.Bias != nil {
		t.bias = j.Bias[lo:]
	}
	sums, first, ones := t.startFromBias(j.M), j.sumsOf(0, lo), t.w.b.Take(j.slabs)
	for i := range ones {
		ones[i] = 1
	}
	for i := range j.M {
		j.mulSums(sums.at(i, 0), &ones[0], first.at(i, 0), 1, t.n, j.slabs, 0, 0, j.M*j.sumStride(), j.width())
	}
	t.finish(0, j.M, 0, &sums)
	j.workspaces.Put(t.w)
}
