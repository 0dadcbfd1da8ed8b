package generic

import (
	"math"
	"slices"

	"github.com/opkit/opkit/kernelapi"
)

func roundingKernels() []kernelapi.Kernel {
	return slices.Concat(
		signs[int8](), signs[int16](), signs[int32](), signs[int64](),
		signs[uint8](), signs[uint16](), signs[uint32](), signs[uint64](),
		forFloats(roundings[float32](), roundings[float64]()),
	)
}

func signs[T realNumber]() []kernelapi.Kernel {
	return []kernelapi.Kernel{kernelapi.Unary("sign", sign[T])}
}

func roundings[T float]() []kernelapi.Kernel {
	return append(signs[T](), configured[T]("round", rounder[T]),
		functionKernel[T]("floor", math.Floor), functionKernel[T]("ceil", math.Ceil), functionKernel[T]("trunc", math.Trunc))
}

func sign[T realNumber](x, out []T) {
	var zero T
	for i, v := range x {
		switch {
		case v > 0:
			out[i] = 1
		case v < 0:
			out[i] = zero - 1
		default:
			out[i] = v + zero // NaN stays, and -0 becomes 0
		}
	}
}

// rounder scales in T, as NumPy does, so that float32's 0.35 counts as a half.
func rounder[T float](c *kernelapi.Call) kernelapi.Kernel {
	decimals := c.Attrs.Int("decimals")
	scale := T(math.Pow10(max(decimals, -decimals)))
	whole := func(v T) T { return T(math.RoundToEven(float64(v))) }
	return kernelapi.Unary("round", func(x, out []T) {
		for i, v := range x {
			switch {
			case decimals == 0:
				out[i] = whole(v)
			case decimals < 0:
				out[i] = whole(v/scale) * scale
			case math.IsInf(float64(v*scale), 0): // it has no such decimals
				out[i] = v
			default:
				out[i] = whole(v*scale) / scale
			}
		}
	})
}
