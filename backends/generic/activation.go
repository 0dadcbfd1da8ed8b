package generic

import (
	"math"

	"github.com/opkit/opkit/backends/internal/realmath"
	"github.com/opkit/opkit/kernelapi"
)

func activationKernels() []kernelapi.Kernel {
	return forFloats(activations[float32](), activations[float64]())
}

func activations[T float]() []kernelapi.Kernel {
	exactGelu, tanhGelu := functionKernel[T]("gelu", gelu), functionKernel[T]("gelu", approximateGelu)
	return []kernelapi.Kernel{
		functionKernel[T]("tanh", realmath.Tanh),
		functionKernel[T]("sigmoid", sigmoid),
		functionKernel[T]("silu", silu),
		configured[T]("gelu", func(c *kernelapi.Call) kernelapi.Kernel {
			if c.Attrs.Bool("approximate") {
				return tanhGelu
			}
			return exactGelu
		}),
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
