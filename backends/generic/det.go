package generic

import (
	"math"

	"github.com/opkit/opkit/backends/internal/pace"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/kernelapi"
)

// eachOf runs body over count items of so many steps each. Small items are shared
// among the threads, and body then gets a Call that has none. Large ones go one after
// another, and body shares out its own loops, so that they can be cancelled.
func eachOf(c *kernelapi.Call, count, steps int, body func(c *kernelapi.Call, lo, hi int)) {
	const large = 32 * pieceWork
	if steps >= large {
		body(c, 0, count)
		return
	}
	alone := new(kernelapi.Call)
	c.Parallel(count, grainFor(steps), func(lo, hi int) { body(alone, lo, hi) })
}

func det[T float](c *kernelapi.Call) {
	x, out := kernelapi.Values[T](c.In[0]), kernelapi.Values[T](c.Out[0])
	n := c.In[0].Dims[c.In[0].Rank()-1]
	eachOf(c, len(out), n*n*n/3, func(c *kernelapi.Call, lo, hi int) {
		matrix := scratch.Make[float64](n * n)
		for i := lo; i < hi; i++ {
			toReal(x[i*n*n:][:n*n], matrix)
			out[i] = T(eliminate(c, matrix, n))
			pace.Check(c)
		}
	})
}

// eliminate makes the matrix triangular, and returns its determinant.
func eliminate(c *kernelapi.Call, matrix []float64, n int) float64 {
	product, exponent := 1.0, 0 // kept apart, so that only the result can overflow
	for k := range n {
		row := func(i int) []float64 { return matrix[i*n+k : (i+1)*n] }
		best := k
		for i := k + 1; i < n; i++ {
			if above(math.Abs(row(i)[0]), math.Abs(row(best)[0])) {
				best = i
			}
		}
		pivot := row(k)
		if other := row(best); best != k {
			for j := range pivot {
				pivot[j], other[j] = other[j], pivot[j]
			}
			product = -product
		}
		fraction, power := math.Frexp(product * pivot[0])
		product, exponent = fraction, exponent+power
		if pivot[0] == 0 {
			continue
		}
		c.Parallel(n-k-1, grainFor(n-k), func(lo, hi int) {
			for i := lo; i < hi; i++ {
				below := row(k + 1 + i)
				times := below[0] / pivot[0]
				for j, v := range pivot {
					below[j] -= float64(times * v)
				}
			}
		})
	}
	return math.Ldexp(product, exponent) + 0 // not -0
}
