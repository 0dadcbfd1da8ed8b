package gemm

// A block is the part of a task that one sweep over the panels computes.
type block[T Float] struct {
	row, rows int
	p, depth  int
	a         Matrix[T]
	staged    Matrix[T] // its rows of C, from column direct on
	start     []T       // what the chains start from
	direct    int       // the columns of C before this one are summed where they lie
	inPlace   int       // the columns of B before this one are not packed
}

// A strip is the panels that one call of the micro-kernel takes. Their rows are
// stride elements apart, and they themselves are gap apart.
type strip[T Float] struct {
	first       *T
	stride, gap int
}

// multiplyTiles computes the task with the micro-kernel for many rows. A is read
// where it lies unless it is transposed or of halves, and so is a small B.
func (t *task[S, T]) multiplyTiles() {
	var b block[T]
	whole := t.n & -t.width()
	if b.start = t.w.zeros[:]; t.bias != nil {
		b.start = t.paddedBias()
	}
	if t.native() && !t.c.Transposed {
		b.direct = whole
	}
	if t.native() && t.panels == nil && !t.b.Transposed && t.k*t.b.Stride*sizeOf[S]() <= inPlaceBytes {
		b.inPlace = whole
	}
	depths, heights := t.blocks()
	if b.direct < t.n {
		rows := min(t.m, blockRows)
		if depths.parts > 1 {
			rows = t.m
		}
		b.staged = t.w.c.Take(rows, t.n-b.direct)
	}
	staged := b.staged.Data
	for d := range depths.parts {
		b.p, b.depth = depths.part(d)
		t.meter.Count((t.m + t.n) * b.depth)
		if !t.isPacked() && !t.packsAsItGoes() && b.inPlace < t.n {
			t.pack(b.p, b.inPlace, b.depth, t.n-b.inPlace)
		}
		for h := range heights.parts {
			b.row, b.rows = heights.part(h)
			t.viewA(&b)
			if depths.parts > 1 && b.direct < t.n { // the rows wait there for the rest of the depth
				b.staged.Data = staged[b.row*b.staged.Stride:]
			}
			t.multiplyBlock(&b)
		}
	}
}

// blocks cuts A. A block that has fewer rows is deeper.
func (t *task[S, T]) blocks() (depths, heights cut) {
	depth, times := blockBytes/sizeOf[T](), 1
	switch {
	case t.k <= depth:
	case t.isPacked():
		times = max(1, min(blockRows/t.m, deepest))
	case t.m > blockRows:
		times = CeilDiv(min(t.k, tallDepth), depth) // which saves passes over a large C
	}
	return newCut(t.k, 16, depth*times), newCut(t.m, tileRows, blockRows/times)
}

// viewA sets b.a. It spares small products the call of View.
func (t *task[S, T]) viewA(b *block[T]) {
	if t.native() && !t.a.Transposed {
		b.a.Data, b.a.Stride = viewAs[T](t.a.from(b.row, b.p)), t.a.Stride
	} else {
		b.a = t.View(&t.w.a, t.a.From(b.row, b.p), b.rows, b.depth)
	}
}

func (t *task[S, T]) multiplyBlock(b *block[T]) {
	for col := 0; col < t.n; {
		panels := t.panelsAt(col)
		t.multiplyStrip(b, col, panels)
		col += panels * t.width()
	}
	if b.p+b.depth == t.k {
		t.finish(b.row, b.rows, b.direct, &b.staged)
	}
}

// paddedBias returns the bias for all of the task's panels.
func (t *task[S, T]) paddedBias() []T {
	bias := t.w.bias.Take(1, t.n)
	clear(bias.Data[t.n:])
	t.widen(&bias.Data[0], &t.bias[0], 1, t.n, 0, 0)
	return bias.Data
}

// isPacked reports whether the micro-kernel can read a packed constant.
func (t *task[S, T]) isPacked() bool { return t.panels != nil && t.native() }

// packsAsItGoes reports whether each strip is packed just before its only use,
// while the next one is on its way from memory.
func (t *task[S, T]) packsAsItGoes() bool {
	return (t.b.Transposed || t.panels != nil) && t.m <= blockRows
}

// panelsAt returns the number of panels in the strip that starts at a column. A
// partial panel goes alone, since it may lie apart from the others.
func (t *task[S, T]) panelsAt(col int) int {
	whole, most := (t.n-col)/t.width(), t.TilePanels
	if whole == most+1 {
		most-- // a lone panel cannot hide the latency of a multiply-add
	}
	return max(1, min(whole, most))
}

// stripOfB returns a strip, and the one to prefetch meanwhile.
func (t *task[S, T]) stripOfB(b *block[T], col, panels int) (now, next strip[T]) {
	width := t.width()
	size, end := b.depth*width, col+panels*width
	if t.panels != nil {
		next = upcoming[T](t.panels, t.panelAfter(b, end), t.k*width)
	}
	switch {
	case t.isPacked():
		return strip[T]{&viewAs[T](t.panels)[col*t.k+b.p*width], width, t.k * width}, next
	case col < b.inPlace:
		return strip[T]{&viewAs[T](t.b.from(b.p, col))[0], t.b.Stride, width}, next
	case t.packsAsItGoes():
		if t.panels == nil && t.b.Stride == b.depth {
			next = upcoming[T](t.b.Data, end*b.depth, size)
		}
		return strip[T]{&t.pack(b.p, col, b.depth, min(end, t.n)-col)[0], width, size}, next
	}
	at := (col - b.inPlace) * b.depth
	return strip[T]{&t.w.b[at], width, size}, upcoming[T](t.w.b, at+panels*size, size)
}

// upcoming returns a strip that is only to be prefetched, or none if data ends before it.
func upcoming[T Float, E Stored](data []E, at, gap int) strip[T] {
	view := viewAs[T](data[min(at, len(data)):])
	if len(view) == 0 {
		return strip[T]{}
	}
	return strip[T]{first: &view[0], gap: gap * sizeOf[E]() / sizeOf[T]()}
}

// panelAfter returns the place in a packed constant that is read after the columns before end.
func (t *task[S, T]) panelAfter(b *block[T], end int) int {
	switch {
	case end < t.n:
		return end*t.k + b.p*t.width()
	case b.row+b.rows < t.m:
		return b.p * t.width()
	case b.p+b.depth < t.k:
		return (b.p + b.depth) * t.width()
	}
	return end * t.k
}

func (t *task[S, T]) multiplyStrip(b *block[T], col, panels int) {
	var c strip[T]
	if col < b.direct {
		c = strip[T]{&viewAs[T](t.c.from(b.row, col))[0], t.c.Stride, t.width()}
	} else {
		c = strip[T]{&b.staged.Data[col-b.direct], b.staged.Stride, t.width()}
	}
	from := c
	if b.p == 0 {
		from = strip[T]{&b.start[col], 0, t.width()}
	}
	right, next := t.stripOfB(b, col, panels)
	ahead, step, gap := t.lookahead(b, col, next)
	t.MulPanels(c.first, from.first, &b.a.Data[0], right.first, ahead, b.rows, b.depth,
		c.stride, from.stride, b.a.Stride, right.stride, step, panels, c.gap, from.gap, right.gap, gap)
}

// lookahead chooses what the micro-kernel prefetches, spread evenly over its run:
// a share of the next block of A where that lies in one piece, and else the next strip.
func (t *task[S, T]) lookahead(b *block[T], col int, next strip[T]) (ahead *T, step, gap int) {
	const lineBytes = 64
	if t.m > blockRows && t.native() && !t.a.Transposed && t.a.Stride == b.depth {
		panels := CeilDiv(t.n, t.width())
		if at := b.rows*b.depth + b.rows*b.depth*(col/t.width())/panels; at < len(b.a.Data) {
			return &b.a.Data[at], CeilDiv(2*tileRows*sizeOf[T](), panels), b.rows * b.depth / panels
		}
	}
	if next.first == nil {
		return &b.a.Data[0], 0, 0
	}
	return next.first, min(lineBytes, CeilDiv(2*t.width()*sizeOf[S](), CeilDiv(b.rows, tileRows))), next.gap
}
