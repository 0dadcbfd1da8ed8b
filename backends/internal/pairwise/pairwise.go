// Package pairwise sums rows and columns in an order that the shape alone fixes,
// so that every backend and thread count gives the same bits.
//
// There is one rule. The terms are laid out in groups of equal length, the last
// one padded with zeros. The groups are added elementwise in adjacent pairs,
// then those sums in adjacent pairs, and so on; the one group that remains is
// folded in halves. So no term passes through more than ceil(log2 n) roundings,
// each step is a vector addition, and any aligned power of two of groups can go
// to a thread of its own. No sum is -0.
//
// Along a row a group is 8 elements, with the padding first, and a row longer
// than 65536 is summed in parts of that length, which form a row in turn. Down
// the columns a group is the fewest rows, a power of two, that hold 256
// elements or else the whole matrix.
package pairwise

import (
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/kernelapi"
)

// Number is a type in which sums are accumulated.
type Number interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | float32 | float64 | complex64 | complex128
}

// Loops are the inner loops of a Summer.
type Loops[A Number] struct {
	// Rows sets dst[i] to the sum of x[i*n : (i+1)*n], as one part.
	Rows func(dst, x []A, n int)
	// Columns adds 2, 4 or 8 rows of len(dst) elements, which start stride apart
	// in x. The first of them may be dst.
	Columns func(dst, x []A, stride, rows int)
	// Carry is Columns for 8 rows, but goes on to add one or more pending sums, from
	// the last to the first. They lie end to end from dst on. It may be nil.
	Carry func(dst, x []A, stride, pending int)
}

// A Summer adds elements of type In, in type A, for results of type Out. It is
// safe for concurrent use.
type Summer[In attr.Element, A Number, Out attr.Element] struct {
	Loops[A]
	// Widen converts elements. It is nil if In is A.
	Widen func(x []In, wide []A)
	// FirstRows and FirstColumns, which may be nil, are Rows and Columns that convert the elements
	// as they read them. The first takes rows of a whole group or more.
	FirstRows    func(dst []A, x []In, n int)
	FirstColumns func(dst []A, x []In, stride, rows int)
	// Finish turns sums of so many terms into results. It may overwrite sums.
	Finish func(sums []A, terms int, out []Out)

	scratch scratch.Pool[A]
}

// Sum returns the Summer that gives the sums themselves.
func Sum[A Number](loops Loops[A]) *Summer[A, A, A] {
	return &Summer[A, A, A]{Loops: loops, Finish: func(sums []A, _ int, out []A) { copy(out, sums) }}
}

// Mean returns the Summer that gives means.
func Mean[A float32 | float64](loops Loops[A]) *Summer[A, A, A] {
	return &Summer[A, A, A]{Loops: loops, Finish: Divide[A]}
}

// InFloat32 returns the Summers of a 16-bit float, which round once at the end.
func InFloat32[H attr.F16 | attr.BF16](
	loops Loops[float32], widen func(x []H, wide []float32), narrow func(wide []float32, out []H),
) (sum, mean *Summer[H, float32, H]) {
	sum = &Summer[H, float32, H]{Loops: loops, Widen: widen, Finish: func(sums []float32, _ int, out []H) { narrow(sums, out) }}
	mean = &Summer[H, float32, H]{Loops: loops, Widen: widen, Finish: func(sums []float32, terms int, out []H) {
		Divide(sums, terms, sums)
		narrow(sums, out)
	}}
	return sum, mean
}

// Divide sets out to sums / terms, which is NaN for no terms.
func Divide[A float32 | float64](sums []A, terms int, out []A) {
	out = out[:len(sums)]
	for i, sum := range sums {
		out[i] = A(float64(sum) / float64(terms))
	}
}

// DivideInPlace is Divide for all the sums of a call, on its threads.
func DivideInPlace[A float32 | float64](c *kernelapi.Call, sums []A, terms int) {
	if len(sums) <= pieceLen {
		Divide(sums, terms, sums)
		return
	}
	c.Parallel(len(sums), pieceLen, func(lo, hi int) { Divide(sums[lo:hi], terms, sums[lo:hi]) })
}

// pieceLen elements are enough work for a thread.
const pieceLen = 64 << 10

// wide returns x as sums, in buf if it has to be converted.
func (s *Summer[In, A, Out]) wide(x []In, buf []A) []A {
	if s.Widen == nil {
		return attr.Elements[A](attr.Bytes(x))
	}
	s.Widen(x, buf[:len(x)])
	return buf[:len(x)]
}

// sumRows is Rows for elements, which it converts in parts that stay in the cache.
func (s *Summer[In, A, Out]) sumRows(dst []A, x []In, n int) {
	switch {
	case s.Widen == nil || n == 0:
		s.Rows(dst, s.wide(x, nil), n)
	case s.FirstRows != nil && n >= Lanes:
		s.FirstRows(dst, x, n)
	default:
		rows := ceilDiv(tileLen, n)
		buf := s.scratch.Get(rows * n)
		defer s.scratch.Put(buf)
		for sums := range slices.Chunk(dst, rows) {
			s.Rows(sums, s.wide(x[:len(sums)*n], *buf), n)
			x = x[len(sums)*n:]
		}
	}
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
