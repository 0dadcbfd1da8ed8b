package main

import (
	"errors"
	"math"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/kernelapi"
)

// The output is cut into tiles by its shape alone, and each is one call of
// OpenBLAS. So no result depends on the number of threads.
const (
	tileSide  = 256     // repays packing the operands again for each tile
	pieceWork = 1 << 18 // the least multiply-adds to hand to a thread
)

type float interface{ float32 | float64 }

// matrix is a view of a row-major matrix or, if transposed, a column-major one.
type matrix[T float] struct {
	data                  []T
	rows, columns, stride int
	transposed            bool
}

func (m matrix[T]) transpose() matrix[T] {
	m.rows, m.columns, m.transposed = m.columns, m.rows, !m.transposed
	return m
}

// at returns the matrix at the given index of the batch that m starts.
func (m matrix[T]) at(index int) matrix[T] {
	m.data = m.data[index*m.rows*m.columns:]
	return m
}

// tileRows returns up to tileSide rows, from the given one on.
func (m matrix[T]) tileRows(first int) matrix[T] {
	m.rows = min(tileSide, m.rows-first)
	if !m.transposed {
		first *= m.stride
	}
	m.data = m.data[first:]
	return m
}

func (m matrix[T]) tileColumns(first int) matrix[T] { return m.transpose().tileRows(first).transpose() }

// operand returns t's first matrix and its batch dims. A vector is one row.
func operand[T float](t kernelapi.Tensor, transposed bool) (m matrix[T], batch []int) {
	last := len(t.Dims) - 1
	m = matrix[T]{data: kernelapi.Values[T](t), rows: 1, columns: t.Dims[last], stride: t.Dims[last]}
	if last == 0 {
		return m, nil
	}
	if m.rows = t.Dims[last-1]; transposed {
		m = m.transpose()
	}
	return m, t.Dims[:last-1]
}

// blas holds the routines for one dtype. Neither takes an empty matrix.
type blas[T float] struct {
	gemm func(a, b, out matrix[T])     // out = a·b
	gemv func(a matrix[T], x, out []T) // out += a·x
}

func matmulKernel[T float](gemm func(a, b, out matrix[T]), gemv func(a matrix[T], x, out []T)) kernelapi.Kernel {
	return kernelapi.Kernel{Op: "matmul", DType: attr.DataTypeOf[T](), Accept: dimsFitBLAS, Run: blas[T]{gemm, gemv}.matmul}
}

func dimsFitBLAS(c *kernelapi.Call) error {
	if max(slices.Max(c.In[0].Dims), slices.Max(c.In[1].Dims)) > math.MaxInt32 {
		return errors.New("OpenBLAS takes only dims that fit in 32 bits")
	}
	return nil
}

func (l blas[T]) matmul(c *kernelapi.Call) error {
	a, aBatch := operand[T](c.In[0], c.Attrs.Bool("transpose_x"))
	bColumns, bBatch := operand[T](c.In[1], !c.Attrs.Bool("transpose_y"))
	b := bColumns.transpose()
	out := matrix[T]{data: kernelapi.Values[T](c.Out[0]), rows: a.rows, columns: b.columns, stride: b.columns}
	if len(out.data) == 0 || a.columns == 0 {
		clear(out.data)
		return nil
	}

	var batch kernelapi.Broadcast
	batch.Init(c.Out[0].Dims[:max(len(aBatch), len(bBatch))], aBatch, bBatch)
	down, across := (out.rows+tileSide-1)/tileSide, (out.columns+tileSide-1)/tileSide
	products := len(out.data) / (out.rows * out.columns)
	tileWork := min(out.rows, tileSide) * min(out.columns, tileSide) * a.columns
	c.Parallel(products*down*across, pieceWork/tileWork, func(lo, hi int) {
		for tile := lo; tile < hi; tile++ {
			product, row, column := tile/(down*across), tile/across%down*tileSide, tile%across*tileSide
			batch.Rows(product, product+1, func(_, _ int, in [kernelapi.MaxOperands]int) {
				x, y := a.at(in[0]).tileRows(row), b.at(in[1]).tileColumns(column)
				z := out.at(product).tileRows(row).tileColumns(column)
				// gemv spares a vector's partner the packing, which would cost more than the product.
				switch {
				case out.rows == 1:
					clear(z.data[:z.columns])
					l.gemv(y.transpose(), x.data, z.data)
				case out.columns == 1:
					clear(z.data[:z.rows])
					l.gemv(x, y.data, z.data)
				default:
					l.gemm(x, y, z)
				}
			})
		}
	})
	return nil
}
