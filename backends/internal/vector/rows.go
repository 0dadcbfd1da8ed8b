package vector

import (
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/lanes"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/kernelapi"
)

// pieceFloats is pieceBytes in float32s.
const pieceFloats = pieceBytes / 4

// rowGrain is how many rows of n float32s make a piece of work. A short row
// costs more than its length.
func rowGrain(n int) int { return max(1, pieceFloats/max(n, 64)) }

// A rowMaker lets kernels for rows work along any axis, by transposing.
type rowMaker struct {
	transposer
	copies scratch.Pool[float32]
}

func newRowMaker(cache cache) *rowMaker { return &rowMaker{transposer: transposer{cache: cache}} }

// asRows lends use the lanes of x, one after another. Unless l.Inner is 1, they
// are a copy that it may change.
func (m *rowMaker) asRows(c *kernelapi.Call, l lanes.View, x []float32, use func(rows []float32)) {
	if l.Inner == 1 {
		use(x)
		return
	}
	buf := m.copies.Get(len(x))
	defer m.copies.Put(buf)
	rows := (*buf)[:len(x)]
	m.swapAxes(c, rows, x, l.Outer, l.Length, l.Inner)
	use(rows)
}

// swapAxes transposes each of count matrices.
func (m *rowMaker) swapAxes(c *kernelapi.Call, dst, src []float32, count, height, width int) {
	m.permute(c, attr.Bytes(dst), attr.Bytes(src), attr.Float32.Size(), []int{count, height, width}, []int{0, 2, 1})
}

// A cut divides each row into the same number of parts, for threads to share.
type cut struct{ length, partLen, parts int }

func cutRows(length, partLen int) cut { return cut{length, partLen, (length + partLen - 1) / partLen} }

// part returns the i-th part of x, counting through all rows.
func (p cut) part(x []float32, i int) []float32 {
	rest := x[i/p.parts*p.length:][i%p.parts*p.partLen : p.length]
	return rest[:min(p.partLen, len(rest))]
}

// row returns those of values, which has one for each part, that belong to a row.
func (p cut) row(values []float32, row int) []float32 { return values[row*p.parts:][:p.parts] }

// float32Kernel makes a kernel of a function of its first input and output.
func float32Kernel(op string, minWork int, run func(c *kernelapi.Call, x, out []float32)) kernelapi.Kernel {
	return kernelapi.Kernel{Op: op, DType: attr.Float32, MinWork: minWork, Run: func(c *kernelapi.Call) error {
		if out := kernelapi.Values[float32](c.Out[0]); len(out) > 0 {
			run(c, kernelapi.Values[float32](c.In[0]), out)
		}
		return nil
	}}
}
