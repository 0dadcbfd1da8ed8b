package vector

import (
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/lanes"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/kernelapi"
)

// pieceFloats is pieceBytes in float32s.
const pieceFloats = pieceBytes / 4

// rowGrain is how many rows of so many bytes make a piece of work. A short row
// costs more than its length.
func rowGrain(bytes int) int { return max(1, pieceBytes/max(bytes, 256)) }

// A rowMaker lets kernels for rows work along any axis, by transposing.
type rowMaker struct {
	transposer
	copies scratch.Pool[byte]
}

func newRowMaker(cache cache) *rowMaker { return &rowMaker{transposer: transposer{cache: cache}} }

// asRows lends use the lanes of x, whose elements have the given size, one after another.
// Unless l.Inner is 1, they are a copy that it may change.
func (m *rowMaker) asRows(c *kernelapi.Call, l lanes.View, size int, x []byte, use func(rows []byte)) {
	if l.Inner == 1 {
		use(x)
		return
	}
	m.transposed(c, l, size, x, use)
}

// transposed lends use a copy of x with the view's last two axes swapped.
func (m *rowMaker) transposed(c *kernelapi.Call, l lanes.View, size int, x []byte, use func(copied []byte)) {
	buf := m.copies.Get(len(x))
	defer m.copies.Put(buf)
	m.permute(c, (*buf)[:len(x)], x, size, []int{l.Outer, l.Length, l.Inner}, []int{0, 2, 1})
	use((*buf)[:len(x)])
}

// changeTransposed fills out with what change makes, in place, of x with the view's last two axes swapped.
func (m *rowMaker) changeTransposed(c *kernelapi.Call, l lanes.View, size int, out, x []byte, change func(copied []byte)) {
	m.transposed(c, l, size, x, func(copied []byte) {
		change(copied)
		m.permute(c, out, copied, size, []int{l.Outer, l.Inner, l.Length}, []int{0, 2, 1})
	})
}

// A cut divides each row into the same number of parts, for threads to share.
type cut struct{ length, partLen, parts int }

func cutRows(length, partLen int) cut { return cut{length, partLen, (length + partLen - 1) / partLen} }

// partOf returns the i-th part of x, counting through all rows.
func partOf[T any](p cut, x []T, i int) []T {
	rest := x[i/p.parts*p.length:][i%p.parts*p.partLen : p.length]
	return rest[:min(p.partLen, len(rest))]
}

// floatBits is an element of a float dtype as micro-kernels take it: a half is only its bits.
type floatBits interface{ uint16 | float32 | float64 }

// kernelOf makes a kernel of a function of its first input and output, and spares it empty outputs.
func kernelOf[T attr.Element](op string, dtype attr.DataType, minWork int, run func(c *kernelapi.Call, x, out []T)) kernelapi.Kernel {
	return kernelapi.Kernel{Op: op, DType: dtype, MinWork: minWork, Run: func(c *kernelapi.Call) error {
		if out := attr.Elements[T](c.Out[0].Data); len(out) > 0 {
			run(c, attr.Elements[T](c.In[0].Data), out)
		}
		return nil
	}}
}
