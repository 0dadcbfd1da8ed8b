package generic

import (
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/kernelapi"
)

func arangeKernels() []kernelapi.Kernel {
	floats := kernelOf[float64]("arange", func(c *kernelapi.Call) {
		start, step := c.Attrs.Scalar("start").Float(), c.Attrs.Scalar("step").Float()
		generate(c, func(i int) float64 { return start + float64(float64(i)*step) })
	})
	return []kernelapi.Kernel{
		floats, widened(attr.Float32, floats), widened(attr.Float16, floats), widened(attr.BFloat16, floats),
		integerArange[int8](), integerArange[int16](), integerArange[int32](), integerArange[int64](),
		integerArange[uint8](), integerArange[uint16](), integerArange[uint32](), integerArange[uint64](),
	}
}

// integerArange may wrap on the way: InferMeta has checked that every result fits.
func integerArange[T integer]() kernelapi.Kernel {
	return kernelOf[T]("arange", func(c *kernelapi.Call) {
		start, step := kernelapi.ScalarAttr[T](c, "start"), T(kernelapi.ScalarAttr[int64](c, "step"))
		generate(c, func(i int) T { return start + T(i)*step })
	})
}

func generate[T realNumber](c *kernelapi.Call, element func(i int) T) {
	out := kernelapi.Values[T](c.Out[0])
	c.Parallel(len(out), pieceWork, func(lo, hi int) {
		for i := lo; i < hi; i++ {
			out[i] = element(i)
		}
	})
}
