package vector

import (
	"math"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
)

func init() { family(arithmeticKernels) }

func arithmeticKernels(m machine) []kernelapi.Kernel {
	kernels := []kernelapi.Kernel{
		scaleLoop[float32](m.isa.ScaleF32).kernel(m.cache),
		scaleLoop[float64](m.isa.ScaleF64).kernel(m.cache),
		scaleLoop[int32](m.isa.ScaleI32).kernel(m.cache),
		scaleLoop[int64](m.isa.ScaleI64).kernel(m.cache),
	}
	return slices.Concat(withMinWork(arithmeticMinWork, kernels),
		newBinary(m.cache, m.isa.AddF32, simd.AddRowsF32).kernels("add", "rowwise_add"),
		newBinary(m.cache, m.isa.SubF32, simd.SubRowsF32).kernels("subtract"),
		newBinary(m.cache, m.isa.MulF32, simd.MulRowsF32).kernels("multiply"),
		newBinary(m.cache, m.isa.AddReluF32, simd.AddReluRowsF32).kernels("add_relu"),

		newBinary(m.cache, m.isa.AddF64, simd.AddRowsF64).kernels("add", "rowwise_add"),
		newBinary(m.cache, m.isa.SubF64, simd.SubRowsF64).kernels("subtract"),
		newBinary(m.cache, m.isa.MulF64, simd.MulRowsF64).kernels("multiply"),
		newBinary(m.cache, m.isa.AddReluF64, simd.AddReluRowsF64).kernels("add_relu"),

		newBinary(m.cache, m.isa.AddI32, simd.AddRowsI32).kernels("add", "rowwise_add"),
		newBinary(m.cache, m.isa.SubI32, simd.SubRowsI32).kernels("subtract"),
		newBinary(m.cache, m.isa.MulI32, simd.MulRowsI32).kernels("multiply"),
		newBinary(m.cache, m.isa.AddReluI32, simd.AddReluRowsI32).kernels("add_relu"),

		newBinary(m.cache, m.isa.AddI64, simd.AddRowsI64).kernels("add", "rowwise_add"),
		newBinary(m.cache, m.isa.SubI64, simd.SubRowsI64).kernels("subtract"),
		newBinary(m.cache, m.isa.MulI64, simd.MulRowsI64).kernels("multiply"),
		newBinary(m.cache, m.isa.AddReluI64, simd.AddReluRowsI64).kernels("add_relu"),
	)
}

type scaleLoop[T lane] func(dst, x []T, before, factor, after T, stream bool)

func (loop scaleLoop[T]) kernel(cache cache) kernelapi.Kernel {
	grain, nothing := pieceBytes/attr.DataTypeOf[T]().Size(), T(math.Copysign(0, -1))
	return kernelapi.Kernel{Op: "scale", DType: attr.DataTypeOf[T](), Run: func(c *kernelapi.Call) error {
		x, out := kernelapi.Values[T](c.In[0]), kernelapi.Values[T](c.Out[0])
		factor, bias := kernelapi.ScalarAttr[T](c, "scale"), kernelapi.ScalarAttr[T](c, "bias")
		terms := [2]T{nothing, nothing}
		if bias != 0 && c.Attrs.Bool("bias_after_scale") {
			terms[1] = bias
		} else if bias != 0 {
			terms[0] = bias
		}
		before, after := terms[0], terms[1]
		if len(out) <= grain {
			loop(out, x, before, factor, after, false)
			return nil
		}
		stream := cache.streams(c)
		c.Parallel(len(out), grain, func(lo, hi int) {
			line := lo + beforeLine(out[lo:hi])
			loop(out[lo:line], x[lo:line], before, factor, after, false)
			loop(out[line:hi], x[line:hi], before, factor, after, stream)
		})
		return nil
	}}
}
