package gemm

// A thin product has so few rows that reading B is all the work.

func (t *task[S, T]) multiplyThin(how method) {
	sums := t.startFromBias(t.m)
	depths := newCut(t.k, 1, thinDepth)
	for d := range depths.parts {
		p, depth := depths.part(d)
		switch a := t.View(&t.w.a, t.a.From(0, p), t.m, depth); {
		case how == byDots:
			t.addDots(sums, a, t.b.From(p, 0), depth)
		case t.panels != nil:
			t.addPanels(sums, a, t.panels[p*t.width():], depth)
		default:
			t.addRows(sums, a, t.b.From(p, 0), depth)
		}
	}
	t.finish(0, t.m, 0, &sums)
}

// startFromBias returns the matrix that a thin product is summed in.
func (t *task[S, T]) startFromBias(rows int) Matrix[T] {
	sums := t.w.c.Take(rows, t.n)
	if t.bias == nil {
		clear(sums.Data)
	} else {
		t.Read(&t.w.c, sums, Rows(t.bias, 0), rows, t.n)
	}
	return sums
}

// addRows streams a few rows of B at a time past the sums.
func (t *task[S, T]) addRows(sums, a Matrix[T], b Matrix[S], depth int) {
	step := roundUp(CeilDiv(rowBand, t.n), streams)
	for p := 0; p < depth; p += step {
		t.MulRows(&sums.Data[0], a.at(0, p), b.at(p, 0), t.m, t.n, min(step, depth-p), sums.Stride, a.Stride, b.Stride, t.width())
		t.meter.Count(step * t.n)
	}
}

// addPanels reads a few packed panels side by side, which memory serves faster than one.
func (t *task[S, T]) addPanels(sums, a Matrix[T], panels []S, depth int) {
	width, step := t.width(), panelTurn
	if t.m == 1 {
		step = lonePanelTurn
	}
	for col := 0; col < t.n; col += thinPanels * width {
		cols := min(thinPanels*width, t.n-col)
		for p := 0; p < depth; p += step {
			t.MulRows(sums.at(0, col), a.at(0, p), &panels[col*t.k+p*width], t.m, cols, min(step, depth-p), sums.Stride, a.Stride, width, t.k*width)
		}
		t.meter.Count(cols * depth)
	}
}

// addDots streams the columns of a transposed B past the rows of A.
func (t *task[S, T]) addDots(sums, a Matrix[T], b Matrix[S], depth int) {
	step := roundUp(CeilDiv(dotStrip, depth), 4)
	for col := 0; col < t.n; col += step {
		cols := min(step, t.n-col)
		for i := 0; i < t.m; i += 2 {
			t.AddDots(sums.at(i, col), a.at(i, 0), b.at(0, col), min(2, t.m-i), cols, depth, sums.Stride, a.Stride, b.Stride)
		}
		t.meter.Count(cols * depth)
	}
}
