package generic

import (
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/pace"
	"github.com/opkit/opkit/kernelapi"
)

func linalgKernels() []kernelapi.Kernel {
	return append(forFloats(floatLinalg[float32](), floatLinalg[float64](), linalgTiles...),
		matmulKernel(realDots[int32]), matmulKernel(realDots[int64]),
		widened(attr.Int8, matmulKernel(realDots[int32]), tileElements, linalgTiles...),
		matmulKernel(complexDots(times64)), matmulKernel(complexDots(times128)),
	)
}

var linalgTiles = []tileRule{{"matmul", tileMatmul}, {"linear", tileLinear}, {"attention", tileAttention}}

func floatLinalg[T float]() []kernelapi.Kernel {
	return []kernelapi.Kernel{matmulKernel(realDots[T]), kernelOf[T]("linear", linear[T]), attentionKernel[T](), kernelOf[T]("det", det[T])}
}

// factor views the first matrix of t with the summed axis along its rows, and
// returns the dims before it.
func factor[T number](t kernelapi.Tensor, summedLast bool) (m matrix[T], batch []int) {
	data, n := kernelapi.Values[T](t), t.Rank()
	if n == 1 {
		return denseMatrix(data, 1, t.Dims[0]), nil
	}
	if m = denseMatrix(data, t.Dims[n-2], t.Dims[n-1]); !summedLast {
		m = m.transposed()
	}
	return m, t.Dims[:n-2]
}

func matmulKernel[T number](addDots func(out, a, b matrix[T])) kernelapi.Kernel {
	return kernelOf[T]("matmul", func(c *kernelapi.Call) {
		a, aBatch := factor[T](c.In[0], !c.Attrs.Bool("transpose_x"))
		b, bBatch := factor[T](c.In[1], c.Attrs.Bool("transpose_y"))
		p := products[T]{a: a, b: b, addDots: addDots}
		p.batch.Init(c.Out[0].Dims[:max(len(aBatch), len(bBatch))], aBatch, bBatch)
		p.run(c, func(matrix[T], int) {})
	})
}

func linear[T float](c *kernelapi.Call) {
	activatedProduct(c, activationNamed[T](c.Attrs.Text("activation")))
}

func activatedProduct[T float](c *kernelapi.Call, activate func(x, out []T)) {
	weight, _ := factor[T](c.In[1], c.Attrs.Bool("transpose_weight"))
	x := denseMatrix(kernelapi.Values[T](c.In[0]), c.Out[0].Len()/weight.rows, weight.columns)
	bias := kernelapi.Values[T](c.In[2])
	p := products[T]{a: x, b: weight, addDots: realDots[T]}
	p.batch.Init(nil)
	p.run(c, func(tile matrix[T], column int) {
		for i := range tile.rows {
			row := tile.row(i)
			if bias != nil {
				add(row, bias[column:], row)
			}
			activate(row, row)
		}
	})
}

// products are a batch of a·bᵀ, which fill a call's output.
type products[T number] struct {
	a, b    matrix[T]
	batch   kernelapi.Broadcast
	addDots func(out, a, b matrix[T])
}

// run computes the products tile by tile. It passes each, with its first column, to finish.
func (p *products[T]) run(c *kernelapi.Call, finish func(tile matrix[T], column int)) {
	m, n, k := p.a.rows, p.b.rows, p.a.columns
	out := denseMatrix(kernelapi.Values[T](c.Out[0]), m, n)
	across := ceilDiv(n, productSide)
	tiles := ceilDiv(m, productSide) * across
	c.Parallel(len(out.data)/(m*n)*tiles, grainFor(min(m, productSide)*min(n, productSide)*k/16), func(lo, hi int) {
		worker := multiplier[T]{addDots: p.addDots, meter: pace.Meter{Call: c}}
		for item := lo; item < hi; item++ {
			index, i, j := item/tiles, item%tiles/across*productSide, item%across*productSide
			p.batch.Rows(index, index+1, func(_, _ int, in [kernelapi.MaxOperands]int) {
				tile := out.from(index*m*n).rowsFrom(i, productSide).columnsFrom(j, productSide)
				worker.multiply(tile, p.a.from(in[0]*m*k).rowsFrom(i, productSide), p.b.from(in[1]*n*k).rowsFrom(j, productSide))
				finish(tile, j)
			})
		}
	})
}

func tileMatmul(c *kernelapi.Call, axis int) []int {
	x, y := c.In[0].Rank(), c.In[1].Rank()
	switch batch := max(x, y, 2) - 2; {
	case axis < batch:
		return []int{axis - batch + x - 2, axis - batch + y - 2}
	case axis == batch && x > 1:
		return []int{keptAxis(x, !c.Attrs.Bool("transpose_x")), uncut}
	}
	return []int{uncut, keptAxis(y, c.Attrs.Bool("transpose_y"))}
}

// keptAxis is that one of a factor's last two axes which is not summed.
func keptAxis(rank int, summedLast bool) int {
	if summedLast {
		return rank - 2
	}
	return rank - 1
}

func tileLinear(c *kernelapi.Call, axis int) []int {
	if axis < c.Out[0].Rank()-1 {
		return []int{axis, uncut, uncut}
	}
	return []int{uncut, keptAxis(2, c.Attrs.Bool("transpose_weight")), 0}
}
