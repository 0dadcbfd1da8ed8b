package formula

import (
	"math"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/realmath"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/backends/internal/simd"
)

const (
	// tileBytes of each operand keep a loop's results in the first-level cache for the next.
	tileBytes = 8 << 10
	// Rows below shortRowBytes are joined, which repays laying out the operands that repeat.
	shortRowBytes = 512
)

// A view is a tensor's part of a block.
type view struct {
	data      []byte
	size      int
	rowStride int  // in bytes
	repeats   bool // it has one element for each row
}

// A buffer holds a tile of a tensor that has been laid out anew, or of a temporary.
type buffer struct {
	data  []byte
	holds layout
	rows  int
}

// A layout identifies the copy of an input that is the same for every row.
type layout struct {
	serial uint64
	first  *byte
	width  int
}

func (b *buffer) first() *byte {
	if b.data == nil {
		const slack = 256 // for RepeatElements; it also keeps buffers from sharing cache sets
		b.data = make([]byte, tileBytes+slack)
	}
	return &b.data[0]
}

// A worker is one thread's state while it applies a Program.
type worker struct {
	p        *Program
	x0       source
	views    [maxTensors]view
	buffers  [firstNumber]buffer
	operands [maxTensors]simd.Operand // of the tile
	grid     simd.Grid
}

var workers scratch.Objects[worker]

// block computes the rectangle that the views start at, tile by tile.
func (w *worker) block(rows, columns int) {
	p, out := w.p, &w.views[output]
	short := rows > 1 && columns*(tileBytes/p.tileLen) < shortRowBytes && out.rowStride == columns*out.size
	height, width := tileBytes/p.span, columns
	if short || columns < p.lanes || len(p.loops) > 1 {
		width = min(columns, p.tileLen)
		height = p.tileLen / width
	}
	for row := 0; row < rows; row += height {
		for column := 0; column < columns; column += width {
			n := min(width, columns-column)
			w.tile(row, column, min(height, rows-row), n, short || n < p.lanes)
		}
	}
}

// tile runs the loops on a part of the block. If joined is set, they see it as one row.
func (w *worker) tile(row, column, rows, columns int, joined bool) {
	p := w.p
	var staged *byte // where the output goes, if the loops write elsewhere
	for i := range p.tensors {
		v := &w.views[i]
		at, width := row*v.rowStride, columns*v.size
		if !v.repeats {
			at += column * v.size
		}
		first := &v.data[at]
		switch dense := rows == 1 || v.rowStride == width; {
		case v.repeats:
			w.operands[i] = w.repeat(i, first, rows, width, joined)
		case joined && (!dense || rows*columns < p.lanes):
			b := &w.buffers[i]
			if w.operands[i] = (simd.Operand{First: b.first(), RowStride: width, Advances: simd.Along}); i == int(output) {
				staged = first
			} else if !b.keeps(v, layout{p.serial, first, width}, rows) {
				simd.CopyCells(b.first(), first, width, v.rowStride, rows, width)
			}
		default:
			_ = v.data[at+(rows-1)*v.rowStride+width-1]
			w.operands[i] = simd.Operand{First: first, RowStride: v.rowStride, Advances: simd.Along}
		}
	}
	for i := range p.loops {
		w.run(&p.loops[i], rows, columns, joined)
	}
	out := &w.views[output]
	if staged != nil {
		simd.CopyCells(staged, w.buffers[output].first(), out.rowStride, columns*out.size, rows, columns*out.size)
	}
}

// keeps reports whether b has so many rows of an input already. If not, the caller must fill it.
func (b *buffer) keeps(v *view, wanted layout, rows int) bool {
	if v.rowStride != 0 {
		b.holds = layout{}
		return false
	}
	if b.holds == wanted && b.rows >= rows {
		return true
	}
	b.holds, b.rows = wanted, rows
	return false
}

// repeat lays out an input that has one element for each row.
func (w *worker) repeat(i int, first *byte, rows, width int, joined bool) simd.Operand {
	v, b := &w.views[i], &w.buffers[i]
	o := simd.Operand{First: b.first(), RowStride: width, Advances: simd.Along}
	switch {
	case rows == 1 || v.rowStride == 0:
		rows, width, o.RowStride, o.Advances = 1, w.p.span, 0, simd.Still
	case !joined && width > w.p.span:
		width, o.RowStride, o.Advances = w.p.span, w.p.span, simd.Still
	}
	if !b.keeps(v, layout{w.p.serial, first, 0}, rows) {
		simd.RepeatElements(o.First, first, width, v.rowStride, rows, v.size)
	}
	return o
}

func (w *worker) run(l *loop, rows, columns int, joined bool) {
	p, g, oneRow := w.p, &w.grid, true
	for i, size := range l.Sizes {
		switch s, o := l.operands[i], &g.Operands[i]; {
		case s >= firstNumber:
			*o = p.number(s)
		case s >= firstTemporary:
			*o = simd.Operand{First: w.buffers[s].first(), RowStride: columns * size, Advances: simd.Along}
		default:
			*o = w.operands[s]
			oneRow = oneRow && o.RowStride == columns*size&o.Advances
		}
	}
	if oneRow || joined {
		rows, columns = 1, rows*columns
	}
	g.Rows, g.Columns, g.Stream = rows, max(columns, l.Lanes), p.stream && l.operands[0] == output && g.Operands[0].First != w.buffers[output].first()
	p.run(l, g, columns)
}

func (p *Program) number(s slot) simd.Operand {
	return simd.Operand{First: &p.numbers[int(s-firstNumber)*p.span], Advances: simd.Still}
}

// run applies a loop to a grid, of which so many columns are wanted.
func (p *Program) run(l *loop, g *simd.Grid, columns int) {
	if p.isa.Run(l.Map, g); g.Unfinished {
		g.Unfinished = false
		p.finish(l, g.Operands[0], g.Rows, columns)
	}
}

// finish gives the sines or cosines that the micro-kernel left, of numbers too large for it.
func (p *Program) finish(l *loop, out simd.Operand, rows, columns int) {
	f, dtype := realmath.Sin, p.dtype
	if l.Op == "cos" {
		f = realmath.Cos
	}
	for r := range rows {
		row := out.Row(r, columns*dtype.Size())
		for i := range columns {
			if x := attr.ScalarAt(dtype, row, i).Float(); math.Abs(x) > 2 {
				y, _ := attr.ScalarOf(f(x)).To(dtype) // any float fits
				y.AppendBytes(row[:i*dtype.Size()])
			}
		}
	}
}
