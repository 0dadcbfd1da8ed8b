package generic

import "github.com/opkit/opkit/backends/internal/pace"

// A matrix is a strided view: element (i, j) is data[i*rowStep + j*columnStep].
type matrix[T number] struct {
	data                []T
	rows, columns       int
	rowStep, columnStep int
}

func denseMatrix[T number](data []T, rows, columns int) matrix[T] {
	return matrix[T]{data, rows, columns, columns, 1}
}

func (m matrix[T]) at(i, j int) *T { return &m.data[i*m.rowStep+j*m.columnStep] }

// row returns row i of a matrix whose columnStep is 1.
func (m matrix[T]) row(i int) []T { return m.data[i*m.rowStep:][:m.columns] }

func (m matrix[T]) transposed() matrix[T] {
	return matrix[T]{m.data, m.columns, m.rows, m.columnStep, m.rowStep}
}

// from moves the view so many elements along its data, of which an empty one has none.
func (m matrix[T]) from(offset int) matrix[T] {
	m.data = m.data[min(offset, len(m.data)):]
	return m
}

// rowsFrom returns at most n rows, starting at first.
func (m matrix[T]) rowsFrom(first, n int) matrix[T] {
	m.rows = min(n, m.rows-first)
	return m.from(first * m.rowStep)
}

func (m matrix[T]) columnsFrom(first, n int) matrix[T] {
	return m.transposed().rowsFrom(first, n).transposed()
}

// contiguous returns m with a columnStep of 1, copied to scratch if need be.
func (m matrix[T]) contiguous(scratch *[]T) matrix[T] {
	if m.columnStep == 1 {
		return m
	}
	step := m.columns + 4 // not a power of two, which would put all rows in one cache set
	if len(*scratch) < m.rows*step {
		*scratch = make([]T, m.rows*step)
	}
	packed := matrix[T]{*scratch, m.rows, m.columns, step, 1}
	for j := range m.columns {
		from, to := m.data[j*m.columnStep:], packed.data[j:]
		for i := range m.rows {
			to[i*step] = from[i*m.rowStep]
		}
	}
	return packed
}

const (
	// productSide rows of each factor, productDepth long, stay in the cache.
	productSide  = 64
	productDepth = 256
)

// A multiplier computes matrix products on one thread.
type multiplier[T number] struct {
	// addDots adds the dot product of row i of a and row j of b to out(i, j).
	addDots            func(out, a, b matrix[T])
	meter              pace.Meter
	aScratch, bScratch []T
}

// multiply sets out to a·bᵀ. Each element's terms are added in order, in runs
// of productDepth, so it does not matter how a product is cut into parts.
func (m *multiplier[T]) multiply(out, a, b matrix[T]) {
	for i := range out.rows {
		for lo, hi := range pace.Spans(m.meter.Call, out.columns) {
			for j := lo; j < hi; j++ {
				*out.at(i, j) = 0
			}
		}
		m.meter.Count(out.columns)
	}
	for k := 0; k < a.columns; k += productDepth {
		left := a.columnsFrom(k, productDepth).contiguous(&m.aScratch)
		for j := 0; j < b.rows; j += productSide {
			right := b.rowsFrom(j, productSide).columnsFrom(k, productDepth).contiguous(&m.bScratch)
			for i := 0; i < left.rows; i += productSide {
				rows := left.rowsFrom(i, productSide)
				m.addDots(out.rowsFrom(i, productSide).columnsFrom(j, productSide), rows, right)
				m.meter.Count(rows.rows * right.rows * right.columns)
			}
		}
	}
}

// realDots works on 2 by 3 elements at a time, which is what the registers
// hold. At an edge it repeats the last row and drops the result.
func realDots[T realNumber](out, a, b matrix[T]) {
	for i := 0; i < a.rows; i += 2 {
		a0, a1 := a.row(i), a.row(min(i+1, a.rows-1))
		for j, last := 0, b.rows-1; j <= last; j += 3 {
			var sums [2][3]T
			dots(&sums, a0, a1, b.row(j), b.row(min(j+1, last)), b.row(min(j+2, last)))
			for di := range min(2, a.rows-i) {
				for dj := range min(3, b.rows-j) {
					*out.at(i+di, j+dj) += sums[di][dj]
				}
			}
		}
	}
}

func dots[T realNumber](sums *[2][3]T, a0, a1, b0, b1, b2 []T) {
	n := len(a0)
	a1, b0, b1, b2 = a1[:n], b0[:n], b1[:n], b2[:n]
	var s00, s01, s02, s10, s11, s12 T
	for k, x := range a0 {
		y := a1[k]
		s00, s10 = s00+T(x*b0[k]), s10+T(y*b0[k])
		s01, s11 = s01+T(x*b1[k]), s11+T(y*b1[k])
		s02, s12 = s02+T(x*b2[k]), s12+T(y*b2[k])
	}
	*sums = [2][3]T{{s00, s01, s02}, {s10, s11, s12}}
}

func complexDots[C complex64 | complex128](times func(a, b C) C) func(out, a, b matrix[C]) {
	return func(out, a, b matrix[C]) {
		for i := range a.rows {
			for j := range b.rows {
				var sum C
				right := b.row(j)
				for k, x := range a.row(i) {
					sum += times(x, right[k])
				}
				*out.at(i, j) += sum
			}
		}
	}
}
