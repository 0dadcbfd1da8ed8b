package formula

import "github.com/opkit/opkit/backends/internal/simd"

// Rows are an operand of InOrder. The first starts At so many bytes into Data, and the others follow a Stride apart.
// A micro-kernel's parameter is a single element.
type Rows struct {
	Data       []byte
	At, Stride int
}

// InOrder runs a micro-kernel on one row after another, so that a row may read what the last one wrote.
// With a Stride of 0, that folds rows into one. The output comes first among the operands.
func InOrder(isa simd.ISA, m *simd.Map, rows, columns int, operands ...Rows) {
	if rows == 0 || columns == 0 {
		return
	}
	w := workers.Get()
	defer workers.Put(w)
	g := &w.grid
	if g.Stream = false; columns >= m.Lanes {
		for i, o := range operands {
			g.Operands[i] = simd.Operand{First: &o.Data[o.At], RowStride: o.Stride, Advances: simd.Along}
		}
		g.Rows, g.Columns = rows, columns
		isa.Run(m, g)
		return
	}
	for row := range rows {
		for i, o := range operands {
			b := &w.buffers[i]
			b.holds, g.Operands[i] = layout{}, simd.Operand{First: b.first(), Advances: simd.Along}
			copy(b.data[:columns*m.Sizes[i]], o.Data[o.At+row*o.Stride:])
		}
		g.Rows, g.Columns = 1, m.Lanes
		isa.Run(m, g)
		out := operands[0]
		copy(out.Data[out.At+row*out.Stride:], w.buffers[0].data[:columns*m.Sizes[0]])
	}
}
