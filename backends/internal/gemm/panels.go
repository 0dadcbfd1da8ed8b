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
		t.meter.Count((t.m + t.n) * b.depth)
		if t.panels == nil && !t.packsAsItGoes() && b.inPlace < t.n {
			pack(w.b.Take((width-b.inPlace)*b.depth), &t.b, b.p, b.inPlace, b.depth, t.n-b.inPlace)
		}
		for h := range heights.parts {
			b.row, b.rows = heights.part(h)
			b.a = t.blockOfA(w, &b)
			for col := 0; col < t.n; {
				panels := t.panelsAt(col)
				t.multiplyStrip(w, &b, col, panels)
				col += panels * PanelWidth
			}
			if d == depths.parts-1 {
				t.unstage(&b)
				t.activate(b.row, b.rows)
			}
		}
	}
}

// packsAsItGoes reports whether each strip is packed just before its only use,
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

// A strip is the panels that one call of the micro-kernel takes. Their rows are
// stride elements apart, and they themselves are gap apart.
type strip struct {
	data        []float32
	stride, gap int
}

// panelsAt returns the number of panels in the strip that starts at a column. A
// partial panel goes alone, since it may lie apart from the others.
func (t *task) panelsAt(col int) int {
	whole, most := (t.n-col)/PanelWidth, t.isa.TilePanels()
	if whole == most+1 {
		most-- // a lone panel cannot hide the latency of a multiply-add
	}
	return max(1, min(whole, most))
}

// stripOfB returns a strip, and the memory that the next one will come from.
func (t *task) stripOfB(w *workspace, b *block, col, panels int) (s strip, next []float32) {
	size, end := b.depth*PanelWidth, col+panels*PanelWidth
	switch last := end >= t.n; {
	case t.panels != nil:
		at := col*t.k + b.p*PanelWidth
		after := end*t.k + b.p*PanelWidth
		switch {
		case last && b.row+b.rows < t.m:
			after = b.p * PanelWidth
		case last && b.p+b.depth < t.k:
			after = (b.p + b.depth) * PanelWidth
		case last:
			after = end * t.k
		}
		return strip{t.panels[at:], PanelWidth, t.k * PanelWidth}, t.panels[after:]
	case col < b.inPlace:
		return strip{t.b.from(b.p, col), t.b.Stride, PanelWidth}, nil
	case t.packsAsItGoes():
		pack(w.b.Take(panels*size), &t.b, b.p, col, b.depth, min(end, t.n)-col)
		if t.b.Stride == b.depth {
			next = t.b.Data[min(end*b.depth, len(t.b.Data)):]
		}
		return strip{w.b, PanelWidth, size}, next
	}
	at := (col - b.inPlace) * b.depth
	return strip{w.b[at:], PanelWidth, size}, w.b[at+panels*size:]
}

func (t *task) multiplyStrip(w *workspace, b *block, col, panels int) {
	var c strip
	if col < b.direct {
		c = strip{t.c.from(b.row, col), t.c.Stride, PanelWidth}
	} else {
		c = strip{b.stagedPanel(t, col), PanelWidth, t.m * PanelWidth}
	}
	from := c
	if b.p == 0 {
		from = t.startOf(w, col)
	}
	right, next := t.stripOfB(w, b, col, panels)
	ahead, step, gap := t.lookahead(b, col, next, right.gap)
	c0, from0, a0, b0 := &c.data[0], &from.data[0], &b.a.Data[0], &right.data[0]
	if t.rowAt == nil {
		t.isa.MulPanelsF32(c0, from0, a0, b0, ahead, b.rows, b.depth, c.stride, from.stride, b.a.Stride, right.stride, step,
			panels, c.gap, from.gap, right.gap, gap)
	} else {
		t.isa.MulPanelsIndexedF32(c0, from0, a0, b0, ahead, t.rowAt[b.row:][:b.rows], t.depthAt[b.p:][:b.depth], c.stride, from.stride, step,
			panels, c.gap, from.gap, right.gap, gap)
	}
}

// lookahead chooses what the micro-kernel prefetches, spread evenly over its run:
// a share of the next block of A where that lies in one piece, and else the next strip.
func (t *task) lookahead(b *block, col int, next []float32, nextGap int) (ahead *float32, step, gap int) {
	const size, lineBytes = 4, 64
	if t.m > blockRows && t.rowAt == nil && !t.a.Transposed && t.a.Stride == b.depth {
		panels := CeilDiv(t.n, PanelWidth)
		if at := (b.row+b.rows)*b.depth + b.rows*b.depth*(col/PanelWidth)/panels; at < len(t.a.Data) {
			return &t.a.Data[at], CeilDiv(2*tileRows*size, panels), b.rows * b.depth / panels
		}
	}
	if len(next) == 0 {
		return &b.a.Data[0], 0, 0
	}
	return &next[0], min(lineBytes, CeilDiv(2*PanelWidth*size, CeilDiv(b.rows, tileRows))), nextGap
}

// startOf returns the values that a strip's chains start from.
func (t *task) startOf(w *workspace, col int) strip {
	if t.bias != nil && col+PanelWidth <= t.n {
		return strip{data: t.bias[col:], gap: PanelWidth}
	}
	clear(w.start[:])
	if t.bias != nil {
		copy(w.start[:], t.bias[col:t.n])
	}
	return strip{data: w.start[:]}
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
