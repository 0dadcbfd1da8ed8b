package generic

import (
	"math"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/kernelapi"
)

func logicKernels() []kernelapi.Kernel {
	kernels := slices.Concat(
		comparisons[int8](), comparisons[int16](), comparisons[int32](), comparisons[int64](),
		comparisons[uint8](), comparisons[uint16](), comparisons[uint32](), comparisons[uint64](),
		forFloats(comparisons[float32](), comparisons[float64]()),
		servingAs(attr.Bool, comparisons[uint8]()),
		forFloats(classTests[float32](), classTests[float64]()),
		forAllDTypes("where", whereBySize),
	)
	return append(kernels,
		kernelapi.Binary("equal", equal[complex64]), kernelapi.Binary("equal", equal[complex128]),
		kernelapi.Binary("not_equal", notEqual[complex64]), kernelapi.Binary("not_equal", notEqual[complex128]),
	)
}

func comparisons[T realNumber]() []kernelapi.Kernel {
	return []kernelapi.Kernel{
		kernelapi.Binary("equal", equal[T]),
		kernelapi.Binary("not_equal", notEqual[T]),
		kernelapi.Binary("less_than", lessThan[T]),
		kernelapi.Binary("less_equal", lessEqual[T]),
		kernelapi.Binary("greater_equal", func(x, y []T, out []bool) { lessEqual(y, x, out) }),
		kernelapi.Binary("greater_than", func(x, y []T, out []bool) { lessThan(y, x, out) }),
	}
}

func equal[T number](x, y []T, out []bool) {
	for i := range out {
		out[i] = x[i] == y[i]
	}
}

func lessThan[T realNumber](x, y []T, out []bool) {
	for i := range out {
		out[i] = x[i] < y[i]
	}
}

func whereBySize(c *kernelapi.Call) error {
	switch c.Out[0].DType.Size() {
	case 1:
		where[uint8](c)
	case 2:
		where[uint16](c)
	case 4:
		where[uint32](c)
	case 8:
		where[uint64](c)
	default:
		where[complex128](c)
	}
	return nil
}

func where[T attr.Element](c *kernelapi.Call) {
	condition := c.In[0].Data
	x, y, out := attr.Elements[T](c.In[1].Data), attr.Elements[T](c.In[2].Data), attr.Elements[T](c.Out[0].Data)
	var walk kernelapi.Broadcast
	walk.Init(c.Out[0].Dims, c.In[0].Dims, c.In[1].Dims, c.In[2].Dims)
	step := walk.Strides[0]
	c.Parallel(len(out), pieceWork, func(lo, hi int) {
		walk.Rows(lo, hi, func(at, n int, in [kernelapi.MaxOperands]int) {
			for i := range n {
				if condition[in[0]+i*step[0]] != 0 {
					out[at+i] = x[in[1]+i*step[1]]
				} else {
					out[at+i] = y[in[2]+i*step[2]]
				}
			}
		})
	})
}

func notEqual[T number](x, y []T, out []bool) {
	for i := range out {
		out[i] = x[i] != y[i]
	}
}

func lessEqual[T realNumber](x, y []T, out []bool) {
	for i := range out {
		out[i] = x[i] <= y[i]
	}
}

func classTests[T float]() []kernelapi.Kernel {
	kernel := func(op string, holds func(float64) bool) kernelapi.Kernel {
		return kernelapi.Unary(op, func(x []T, out []bool) {
			for i, v := range x {
				out[i] = holds(float64(v))
			}
		})
	}
	return []kernelapi.Kernel{
		kernel("isnan", math.IsNaN),
		kernel("isinf", func(x float64) bool { return math.IsInf(x, 0) }),
		kernel("isfinite", func(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }),
	}
}
