package generic

import (
	"math"

	"github.com/opkit/opkit/backends/internal/realmath"
	"github.com/opkit/opkit/kernelapi"
)

// functionKernels apply a real function to each element.
func functionKernels() []kernelapi.Kernel {
	return forFloats(functionsOf[float32](), functionsOf[float64]())
}

func functionsOf[T float]() []kernelapi.Kernel {
	return []kernelapi.Kernel{
		functionKernel[T]("sqrt", math.Sqrt),
		functionKernel[T]("rsqrt", rsqrt),
		functionKernel[T]("reciprocal", func(x float64) float64 { return 1 / x }),
		functionKernel[T]("exp", realmath.Exp),
		functionKernel[T]("expm1", realmath.Expm1),
		functionKernel[T]("log", realmath.Log),
		functionKernel[T]("log1p", realmath.Log1p),
		functionKernel[T]("erf", realmath.Erf),
		functionKernel[T]("sin", realmath.Sin),
		functionKernel[T]("cos", realmath.Cos),
		functionKernel[T]("tan", realmath.Tan),
		functionKernel[T]("asin", realmath.Asin),
		functionKernel[T]("acos", realmath.Acos),
		functionKernel[T]("atan", realmath.Atan),
		functionKernel[T]("sinh", realmath.Sinh),
		functionKernel[T]("cosh", realmath.Cosh),
		functionKernel[T]("asinh", realmath.Asinh),
		functionKernel[T]("acosh", realmath.Acosh),
		functionKernel[T]("atanh", realmath.Atanh),
		configured[T]("pow", func(c *kernelapi.Call) kernelapi.Kernel {
			y := c.Attrs.Scalar("y").Float()
			return functionKernel[T]("pow", func(x float64) float64 { return realmath.Pow(x, y) })
		}),
	}
}

func functionKernel[T float](op string, f func(float64) float64) kernelapi.Kernel {
	return kernelapi.Unary(op, inFloat64[T](f))
}

func inFloat64[T float](f func(float64) float64) func(x, out []T) {
	return func(x, out []T) {
		for i, v := range x {
			out[i] = T(f(float64(v)))
		}
	}
}

func rsqrt(x float64) float64 { return 1 / math.Sqrt(x) }
