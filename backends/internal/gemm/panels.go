package gemm

import (
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/backends/internal/simd"
)

// A workspace is the memory of one running task.
type workspace struct {
	a, b, c scratch.Floats
	start   [PanelWidth]float32 // what the chains start from, where the bias will not do
}

// A block is the part of a task that one sweep over the panels computes.
type block struct {
	row, rows int
	p, depth  int
	a         Matrix
	staged    []float32 // the panels of C from column direct on, each t.m by PanelWidth
	direct    int
	inPlace   int // the columns of B before this one are not packed
}

// multiplyPanels computes the task with the micro-kernel. A is read where it
// lies unless it is transposed, and so is a small B.
func (t *task) multiplyPanels(w *workspace) {
	var b block
	whole := t.n / PanelWidth * PanelWidth
	if !t.c.Transposed {
		b.direct = whole
	}
	if t.panels == nil && t.rowAt == nil && !t.b.Transposed && t.k*t.b.Stride <= inPlaceSpan {
		b.inPlace = whole
	}
	width := roundUp(t.n, PanelWidth)
	b.staged = w.c.Take((width - b.direct) * t.m)
	depths, heights := newCut(t.k, 16, blockDepth), newCut(t.m, tileRows, blockRows)
	for d := range depths.parts {
		b.p, b.depth = depths.part(d)
		if t.panels == nil && !t.packsAsItGoes() && b.inPlace < t.n {
			pack(w.b.Take((width-b.inPlace)*b.depth), &t.b, b.p, b.inPlace, b.depth, t.n-b.inPlace)
		}
		for h := range heights.parts {
			b.row, b.rows = heights.part(h)
			b.a = t.blockOfA(w, &b)
			for col := 0; col < t.n; col += PanelWidth {
				t.multiplyPanel(w, &b, col)
			}
			if d == depths.parts-1 {
				t.unstage(&b)
				t.activate(b.row, b.rows)
			}
		}
	}
}

// packsAsItGoes reports whether each panel is packed just before its only use,
// while the next one is on its way from memory.
func (t *task) packsAsItGoes() bool { return t.b.Transposed && t.m <= blockRows }

func (t *task) blockOfA(w *workspace, b *block) Matrix {
	switch {
	case t.rowAt != nil:
		return t.a
	case !t.a.Transposed:
		return Matrix{Data: t.a.from(b.row, b.p), Stride: t.a.Stride}
	}
	stride := roundUp(b.depth, PanelWidth) | PanelWidth // an odd number of lines spreads over the cache
	a := w.a.Take(b.rows * stride)
	Transpose(a, t.a.from(b.row, b.p), b.depth, b.rows, stride, t.a.Stride)
	return Matrix{Data: a, Stride: stride}
}

// panelOfB returns a panel, and the memory that the next one will come from.
func (t *task) panelOfB(w *workspace, b *block, col int) (panel Matrix, next []float32) {
	size, last := b.depth*PanelWidth, col+PanelWidth >= t.n
	switch {
	case t.panels != nil:
		at := col*t.k + b.p*PanelWidth
		after := at + t.k*PanelWidth
		switch {
		case last && b.row+b.rows < t.m:
			after = b.p * PanelWidth
		case last && b.p+b.depth < t.k:
			after = (b.p + b.depth) * PanelWidth
		case last:
			after = at + size
		}
		return Matrix{Data: t.panels[at:], Stride: PanelWidth}, t.panels[after:]
	case col < b.inPlace:
		return Matrix{Data: t.b.from(b.p, col), Stride: t.b.Stride}, nil
	case t.packsAsItGoes():
		pack(w.b.Take(size), &t.b, b.p, col, b.depth, min(PanelWidth, t.n-col))
		if t.b.Stride == b.depth {
			next = t.b.Data[min((col+PanelWidth)*b.depth, len(t.b.Data)):]
		}
		return Matrix{Data: w.b, Stride: PanelWidth}, next
	}
	at := (col - b.inPlace) * b.depth
	return Matrix{Data: w.b[at:], Stride: PanelWidth}, w.b[at+size:]
}

func (t *task) multiplyPanel(w *workspace, b *block, col int) {
	c := Matrix{Stride: PanelWidth}
	if col < b.direct {
		c = Matrix{Data: t.c.from(b.row, col), Stride: t.c.Stride}
	} else {
		c.Data = b.stagedPanel(t, col)
	}
	from := c
	if b.p == 0 {
		from = Matrix{Data: t.startOf(w, col)}
	}
	panel, next := t.panelOfB(w, b, col)
	ahead, step := t.lookahead(b, col, next)
	if t.rowAt != nil {
		simd.MulPanelIndexedF32(&c.Data[0], &from.Data[0], &b.a.Data[0], &panel.Data[0], ahead,
			t.rowAt[b.row:][:b.rows], t.depthAt[b.p:][:b.depth], c.Stride, from.Stride, step)
		return
	}
	simd.MulPanelF32(&c.Data[0], &from.Data[0], &b.a.Data[0], &panel.Data[0], ahead,
		b.rows, b.depth, c.Stride, from.Stride, b.a.Stride, panel.Stride, step)
}

// lookahead chooses what the micro-kernel prefetches, spread evenly over its run:
// a share of the next block of A where that lies in one piece, and else the next panel.
func (t *task) lookahead(b *block, col int, nextPanel []float32) (ahead *float32, step int) {
	const size, lineBytes = 4, 64
	if t.m > blockRows && t.rowAt == nil && !t.a.Transposed && t.a.Stride == b.depth {
		panels := CeilDiv(t.n, PanelWidth)
		if at := (b.row+b.rows)*b.depth + b.rows*b.depth*(col/PanelWidth)/panels; at < len(t.a.Data) {
			return &t.a.Data[at], CeilDiv(2*tileRows*size, panels)
		}
	}
	if len(nextPanel) == 0 {
		return &b.a.Data[0], 0
	}
	return &nextPanel[0], min(lineBytes, CeilDiv(2*PanelWidth*size, CeilDiv(b.rows, tileRows)))
}

// startOf returns the values that a panel's chains start from.
func (t *task) startOf(w *workspace, col int) []float32 {
	if t.bias != nil && col+PanelWidth <= t.n {
		return t.bias[col:]
	}
	clear(w.start[:])
	if t.bias != nil {
		copy(w.start[:], t.bias[col:t.n])
	}
	return w.start[:]
}

func (b *block) stagedPanel(t *task, col int) []float32 {
	return b.staged[(col-b.direct)*t.m+b.row*PanelWidth:]
}

// unstage moves the block's finished rows to C, if they were not computed there.
func (t *task) unstage(b *block) {
	for col := b.direct; col < t.n; col += PanelWidth {
		dst, src, n := t.c.from(b.row, col), b.stagedPanel(t, col), min(PanelWidth, t.n-col)
		if t.c.Transposed {
			Transpose(dst, src, b.rows, n, t.c.Stride, PanelWidth)
		} else {
			simd.CopyRowsF32(&dst[0], &src[0], b.rows, n, t.c.Stride, PanelWidth)
		}
	}
}
