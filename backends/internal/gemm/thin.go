package gemm

import "github.com/opkit/opkit/backends/internal/simd"

// Thin products have so few rows that packing B would cost more than using it.

func (t *task) startFromBias() {
	for i := range t.m {
		if row := t.c.from(i, 0)[:t.n]; t.bias == nil {
			clear(row)
		} else {
			copy(row, t.bias)
		}
	}
}

// addScaledRows streams the rows of B past those of C.
func (t *task) addScaledRows() {
	t.startFromBias()
	step := roundUp(CeilDiv(thinStrip, t.n), 8)
	for p := 0; p < t.k; p += step {
		t.meter.Count(min(step, t.k-p) * t.n)
		for i := range t.m {
			simd.AddScaledRowsF32(t.c.from(i, 0)[:t.n], t.a.from(i, p)[:min(step, t.k-p)], &t.b.from(p, 0)[0], t.b.Stride)
		}
	}
	t.activate(0, t.m)
}

// addDots streams the columns of a transposed B past the rows of A.
func (t *task) addDots() {
	t.startFromBias()
	depths := newCut(t.k, 1, dotDepth)
	for d := range depths.parts {
		p, depth := depths.part(d)
		step := roundUp(CeilDiv(dotStrip, depth), 4)
		for col := 0; col < t.n; col += step {
			t.meter.Count(min(step, t.n-col) * depth)
			for i := 0; i < t.m; i += 2 {
				simd.AddDotsF32(&t.c.from(i, col)[0], &t.a.from(i, p)[0], &t.b.from(p, col)[0],
					min(2, t.m-i), min(step, t.n-col), depth, t.c.Stride, t.a.Stride, t.b.Stride)
			}
		}
	}
	t.activate(0, t.m)
}
