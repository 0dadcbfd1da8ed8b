package gemm

import (
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/backends/internal/simd"
)

// A Matrix has its rows Stride elements apart, or its columns if it is Transposed.
type Matrix[E Stored] struct {
	Data       []E
	Stride     int
	Transposed bool
}

// Dense returns a matrix of rows by cols with no gaps.
func Dense[E Stored](data []E, rows, cols int, transposed bool) Matrix[E] {
	if transposed {
		return Matrix[E]{data, rows, true}
	}
	return Matrix[E]{data, cols, false}
}

// Rows returns a matrix whose rows are stride elements apart.
func Rows[E Stored](data []E, stride int) Matrix[E] { return Matrix[E]{data, stride, false} }

// From returns the part that starts at an element.
func (m *Matrix[E]) From(row, col int) Matrix[E] {
	return Matrix[E]{m.from(row, col), m.Stride, m.Transposed}
}

// T returns the transpose.
func (m Matrix[E]) T() Matrix[E] { return Matrix[E]{m.Data, m.Stride, !m.Transposed} }

func (m *Matrix[E]) offset(row, col int) int {
	if m.Transposed {
		return col*m.Stride + row
	}
	return row*m.Stride + col
}

func (m *Matrix[E]) from(row, col int) []E { return m.Data[m.offset(row, col):] }

func (m *Matrix[E]) at(row, col int) *E { return &m.Data[m.offset(row, col)] }

// A Buffer is working memory for a matrix that is converted or copied.
type Buffer[S Stored, T Float] struct {
	sums   scratch.Aligned[T]
	turned scratch.Aligned[S] // halves between their transposition and their conversion
}

// Take returns a matrix of arbitrary values. Its rows are an odd number of
// lines apart, which spreads them over the cache.
func (b *Buffer[S, T]) Take(rows, cols int) Matrix[T] {
	line := panelBytes / sizeOf[T]()
	stride := (cols+line-1)&-line | line
	return Rows(b.sums.Take(rows*stride), stride)
}

// View returns rows by cols of m, not transposed: where they lie if that can be, and otherwise in b.
func (f *Format[S, T]) View(b *Buffer[S, T], m Matrix[S], rows, cols int) Matrix[T] {
	if f.native() && !m.Transposed {
		return Rows(viewAs[T](m.Data), m.Stride)
	}
	copied := b.Take(rows, cols)
	f.Read(b, copied, m, rows, cols)
	return copied
}

// Read copies rows by cols of src to dst, which is not transposed. It leaves alone what b.Take gave.
func (f *Format[S, T]) Read(b *Buffer[S, T], dst Matrix[T], src Matrix[S], rows, cols int) {
	switch {
	case !src.Transposed:
		f.widen(&dst.Data[0], &src.Data[0], rows, cols, dst.Stride, src.Stride)
	case f.native():
		Transpose(dst.Data, viewAs[T](src.Data), cols, rows, dst.Stride, src.Stride)
	default:
		turned := b.turned.Take(rows * cols)
		Transpose(turned, src.Data, cols, rows, cols, src.Stride)
		f.widen(&dst.Data[0], &turned[0], rows, cols, dst.Stride, cols)
	}
}

// Write is the reverse of Read: it is src that is not transposed.
func (f *Format[S, T]) Write(b *Buffer[S, T], dst Matrix[S], src Matrix[T], rows, cols int) {
	switch {
	case !dst.Transposed:
		f.narrow(&dst.Data[0], &src.Data[0], rows, cols, dst.Stride, src.Stride)
	case f.native():
		Transpose(viewAs[T](dst.Data), src.Data, rows, cols, dst.Stride, src.Stride)
	default:
		turned := b.turned.Take(rows * cols)
		f.narrow(&turned[0], &src.Data[0], rows, cols, cols, src.Stride)
		Transpose(dst.Data, turned, rows, cols, dst.Stride, cols)
	}
}

// Transpose writes the transpose of src, which is rows by cols, to dst.
func Transpose[E Stored](dst, src []E, rows, cols, dstStride, srcStride int) {
	const leastBytes = 16
	switch size, large := sizeOf[E](), rows*cols > transposeSide*transposeSide; {
	case large && rows > cols:
		Transpose(dst, src, rows/2, cols, dstStride, srcStride)
		Transpose(dst[rows/2:], src[rows/2*srcStride:], rows-rows/2, cols, dstStride, srcStride)
	case large:
		Transpose(dst, src, rows, cols/2, dstStride, srcStride)
		Transpose(dst[cols/2*dstStride:], src[cols/2:], rows, cols-cols/2, dstStride, srcStride)
	case min(rows, cols)*size >= leastBytes:
		simd.Transpose(attr.Bytes(dst), attr.Bytes(src), dstStride*size, srcStride*size, rows, cols, size)
	default:
		for i := range rows {
			for j, v := range src[i*srcStride:][:cols] {
				dst[j*dstStride+i] = v
			}
		}
	}
}
