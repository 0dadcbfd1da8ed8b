package generic

import (
	"math"

	"github.com/opkit/opkit/backends/internal/realmath"
	"github.com/opkit/opkit/kernelapi"
)

// functionKernels are the ops that apply a real function to each element.
func functionKernels() []kernelapi.Kernel {
	return forFloats(functionsOf[float32](), functionsOf[float64]())
}

func functionsOf[T float]() []kernelapi.Kernel {
	kernel := func(op string, f func(float64) float64) kernelapi.Kernel { return kernelapi.Unary(op, inFloat64[T](f)) }
	exactGelu, tanhGelu := kernel("gelu", gelu), kernel("gelu", approximateGelu)
	return []kernelapi.Kernel{
		kernel("sqrt", math.Sqrt),
		kernel("rsqrt", rsqrt),
		kernel("exp", realmath.Exp),
		kernel("log", realmath.Log),
		kernel("erf", realmath.Erf),
		kernel("tanh", realmath.Tanh),
		kernel("sigmoid", sigmoid),
		kernel("silu", silu),
		configured[T]("gelu", func(c *kernelapi.Call) kernelapi.Kernel {
			if c.Attrs.Bool("approximate") {
				return tanhGelu
			}
			return exactGelu
		}),
		configured[T]("pow", func(c *kernelapi.Call) kernelapi.Kernel {
			y := c.Attrs.Scalar("y").Float()
			return kernel("pow", func(x float64) float64 { return realmath.Pow(x, y) })
		}),
	}
}

// configured makes a kernel whose loop depends on the call's attributes.
func configured[T realNumber](op string, choose func(*kernelapi.Call) kernelapi.Kernel) kernelapi.Kernel {
	kernel := kernelOf[T](op, nil)
	kernel.Run = func(c *kernelapi.Call) error { return choose(c).Run(c) }
	return kernel
}

func inFloat64[T float](f func(float64) float64) func(x, out []T) {
	return func(x, out []T) {
		for i, v := range x {
			out[i] = T(f(float64(v)))
		}
	}
}

// activationNamed returns the loop for linear's activation attribute.
func activationNamed[T float](name string) func(x, out []T) {
	switch name {
	case "relu":
		return relu[T]
	case "gelu":
		return inFloat64[T](gelu)
	case "silu":
		return inFloat64[T](silu)
	}
	return func(x, out []T) { copy(out, x) }
}

func relu[T realNumber](x, out []T) {
	for i, v := range x {
		out[i] = max(v, 0)
	}
}

func rsqrt(x float64) float64 { return 1 / math.Sqrt(x) }

func sigmoid(x float64) float64 {
	small := realmath.Exp(-math.Abs(x))
	if x < 0 {
		return small / (1 + small)
	}
	return 1 / (1 + small)
}

// As their formulas say, silu and gelu of -Inf are NaN.
func silu(x float64) float64 { return x * sigmoid(x) }

func gelu(x float64) float64 { return x * (0.5 * realmath.Erfc(-x/math.Sqrt2)) }

// approximateGelu uses (1 + tanh u)/2 = sigmoid(2u).
func approximateGelu(x float64) float64 {
	const twiceRootTwoOverPi = 2 * math.Sqrt2 / math.SqrtPi
	return x * sigmoid(twiceRootTwoOverPi*(x+float64(0.044715*x*x*x)))
}
