package generic

import (
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/kernelapi"
)

func arangeKernels() []kernelapi.Kernel {
	return []kernelapi.Kernel{
		floatArange(func(x float64) float64 { return x }), floatArange(func(x float64) float32 { return float32(x) }),
		floatArange(attr.NewF16[float64]), floatArange(attr.NewBF16[float64]),
		integerArange[int8](), integerArange[int16](), integerArange[int32](), integerArange[int64](),
		integerArange[uint8](), integerArange[uint16](), integerArange[uint32](), integerArange[uint64](),
	}
}

func floatArange[T attr.Element](round func(float64) T) kernelapi.Kernel {
	return kernelOf[T]("arange", func(c *kernelapi.Call) {
		start, step := c.Attrs.Scalar("start").Float(), c.Attrs.Scalar("step").Float()
		generate(c, func(i int) T { return round(start + float64(float64(i)*step)) })
	})
}

// integerArange may wrap on the way: InferMeta has checked that every result fits.
func integerArange[T integer]() kernelapi.Kernel {
	return kernelOf[T]("arange", func(c *kernelapi.Call) {
		start, step := kernelapi.ScalarAttr[T](c, "start"), T(kernelapi.ScalarAttr[int64](c, "step"))
		generate(c, func(i int) T { return start + T(i)*step })
	})
}

func generate[T attr.Element](c *kernelapi.Call, element func(i int) T) {
	out := kernelapi.Values[T](c.Out[0])
	c.Parallel(len(out), pieceWork, func(lo, hi int) {
		for i := lo; i < hi; i++ {
			out[i] = element(i)
		}
	})
}
