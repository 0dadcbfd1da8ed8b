package generic

import (
	"math"
	"slices"

	"github.com/opkit/opkit/backends/internal/realmath"
	"github.com/opkit/opkit/kernelapi"
)

func mathKernels() []kernelapi.Kernel {
	return slices.Concat(
		integerMath[int8](), integerMath[int16](), integerMath[int32](), integerMath[int64](),
		integerMath[uint8](), integerMath[uint16](), integerMath[uint32](), integerMath[uint64](),
		forFloats(floatMath[float32](), floatMath[float64](), tileRule{"argmin", tileSearch}),
		truthKernels(), bitwiseKernels(), fourierKernels(), forAllDTypes("bitcast", copyBits),
	)
}

func integerMath[T integer]() []kernelapi.Kernel {
	return slices.Concat(integerDivisions[T](), orderTests[T](), cumulations[T, T](), []kernelapi.Kernel{kernelapi.Unary("sign", sign[T])})
}

func floatMath[T float]() []kernelapi.Kernel {
	kernels := []kernelapi.Kernel{
		kernelapi.Unary("sign", sign[T]), configured[T]("round", rounder[T]),
		kernelOf[T]("logcumsumexp", logCumSumExp[T]), kernelOf[T]("det", det[T]),
	}
	for _, f := range []struct {
		op string
		of func(float64) float64
	}{
		{"sin", realmath.Sin}, {"cos", realmath.Cos}, {"tan", realmath.Tan},
		{"asin", realmath.Asin}, {"acos", realmath.Acos}, {"atan", realmath.Atan},
		{"sinh", realmath.Sinh}, {"cosh", realmath.Cosh},
		{"asinh", realmath.Asinh}, {"acosh", realmath.Acosh}, {"atanh", realmath.Atanh},
		{"log1p", realmath.Log1p}, {"expm1", realmath.Expm1},
		{"floor", math.Floor}, {"ceil", math.Ceil}, {"trunc", math.Trunc},
		{"reciprocal", func(x float64) float64 { return 1 / x }},
	} {
		kernels = append(kernels, kernelapi.Unary(f.op, inFloat64[T](f.of)))
	}
	return slices.Concat(kernels, rectifiers[T](), floatDivisions[T](), orderTests[T](), classTests[T](), cumulations[T, float64]())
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
