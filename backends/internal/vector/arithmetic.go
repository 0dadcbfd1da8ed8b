package vector

import (
	"math"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
)

func arithmeticKernels(cache cache) []kernelapi.Kernel {
	return slices.Concat(
		arithmetic(cache, simd.AddF32, simd.SubF32, simd.MulF32, simd.AddReluF32, simd.ScaleF32),
		arithmetic(cache, simd.AddF64, simd.SubF64, simd.MulF64, simd.AddReluF64, simd.ScaleF64),
		arithmetic(cache, simd.AddI32, simd.SubI32, simd.MulI32, simd.AddReluI32, simd.ScaleI32),
		arithmetic(cache, simd.AddI64, simd.SubI64, simd.MulI64, simd.AddReluI64, simd.ScaleI64),
	)
}

func arithmetic[T lane](cache cache, add, subtract, multiply, addRelu binaryLoop[T], scale scaleLoop[T]) []kernelapi.Kernel {
	kernel := func(op string, run func(*kernelapi.Call) error) kernelapi.Kernel {
		return kernelapi.Kernel{Op: op, DType: attr.DataTypeOf[T](), Run: run, MinWork: arithmeticMinWork}
	}
	return []kernelapi.Kernel{
		kernel("add", newBinary(cache, add).run),
		kernel("rowwise_add", newBinary(cache, add).runRowwise),
		kernel("subtract", newBinary(cache, subtract).run),
		kernel("multiply", newBinary(cache, multiply).run),
		kernel("add_relu", newBinary(cache, addRelu).run),
		kernel("scale", scale.kernel(cache)),
	}
}

type scaleLoop[T lane] func(dst, x []T, before, factor, after T, stream bool)

func (loop scaleLoop[T]) kernel(cache cache) func(*kernelapi.Call) error {
	grain, nothing := pieceBytes/attr.DataTypeOf[T]().Size(), T(math.Copysign(0, -1))
	return func(c *kernelapi.Call) error {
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
	}
}
