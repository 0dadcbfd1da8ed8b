package generic

import (
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/lanes"
	"github.com/opkit/opkit/backends/internal/pairwise"
	"github.com/opkit/opkit/kernelapi"
)

func reductionKernels() []kernelapi.Kernel {
	// sum is keyed by its input but works in the dtype of its output.
	sums := map[attr.DataType]kernelapi.Kernel{}
	for _, k := range append(forFloats([]kernelapi.Kernel{sumKernel[float32]()}, []kernelapi.Kernel{sumKernel[float64]()}),
		sumKernel[int8](), sumKernel[int16](), sumKernel[int32](), sumKernel[int64](),
		sumKernel[uint8](), sumKernel[uint16](), sumKernel[uint32](), sumKernel[uint64](),
		sumKernel[complex64](), sumKernel[complex128](),
	) {
		sums[k.DType] = k
	}
	return slices.Concat(
		forAllDTypes("sum", func(c *kernelapi.Call) error {
			inner, dtype := *c, c.Out[0].DType
			inner.In = []kernelapi.Tensor{castTo(c, c.In[0], dtype)}
			return sums[dtype].Run(&inner)
		}),
		[]kernelapi.Kernel{meanKernel[complex64, float32](), meanKernel[complex128, float64]()},
		forFloats(append(selections[float32](), meanKernel[float32, float32]()), append(selections[float64](), meanKernel[float64, float64]())),
		selections[int8](), selections[int16](), selections[int32](), selections[int64](),
		selections[uint8](), selections[uint16](), selections[uint32](), selections[uint64](),
	)
}

// selections are the ops that pick elements by their order.
func selections[T realNumber]() []kernelapi.Kernel {
	return []kernelapi.Kernel{
		extremeKernel("max", slices.Max[[]T], maximum[T]), extremeKernel("min", slices.Min[[]T], minimum[T]),
		kernelOf[T]("argmax", argmax[T]), kernelOf[T]("topk", topK[T]),
	}
}

func sumKernel[T number]() kernelapi.Kernel {
	return kernelOf[T]("sum", lanes.Sums(pairwise.Plain[T]()).Run)
}

// meanKernel divides both parts of a complex sum by the count.
func meanKernel[T number, Part float]() kernelapi.Kernel {
	sums := lanes.Sums(pairwise.Plain[T]())
	return kernelOf[T]("mean", func(c *kernelapi.Call) {
		sums.Run(c)
		parts := attr.Elements[Part](c.Out[0].Data)
		pairwise.Divide(parts, c.In[0].Len()/c.Out[0].Len(), parts)
	})
}

// extremeKernel makes max or min, from its form for one slice and its elementwise form.
func extremeKernel[T realNumber](op string, ofRow func([]T) T, ofPairs func(x, y, out []T)) kernelapi.Kernel {
	reduce := func(c *kernelapi.Call, l lanes.View, x, out []T) {
		c.Parallel(len(out), max(grainFor(l.Length), min(l.Inner, 64)), func(lo, hi int) {
			for lane, n := lo, 0; lane < hi; lane += n {
				start := l.Start(lane)
				if n = min(hi-lane, l.Inner-lane%l.Inner); l.Inner == 1 {
					out[lane] = ofRow(x[start:][:l.Length])
					continue
				}
				best := out[lane:][:n]
				copy(best, x[start:])
				for i := 1; i < l.Length; i++ {
					ofPairs(best, x[start+i*l.Inner:], best)
				}
			}
		})
	}
	return kernelOf[T](op, lanes.Reduction[T](reduce).Run)
}
