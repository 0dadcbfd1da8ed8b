package generic

import (
	"math"

	"github.com/opkit/opkit/backends/internal/realmath"
	"github.com/opkit/opkit/kernelapi"
)

func rectifierKernels() []kernelapi.Kernel {
	return forFloats(rectifiers[float32](), rectifiers[float64]())
}

// rectifiers are the relatives of relu.
func rectifiers[T float]() []kernelapi.Kernel {
	tuned := func(op string, loop func(c *kernelapi.Call) func(x, out []T)) kernelapi.Kernel {
		return configured[T](op, func(c *kernelapi.Call) kernelapi.Kernel { return kernelapi.Unary(op, loop(c)) })
	}
	return []kernelapi.Kernel{
		kernelapi.Binary("prelu", prelu[T]),
		tuned("leaky_relu", func(c *kernelapi.Call) func(x, out []T) {
			slope := T(c.Attrs.Float("negative_slope"))
			return func(x, out []T) {
				for i, v := range x {
					out[i] = leak(v, slope)
				}
			}
		}),
		tuned("hardsigmoid", func(c *kernelapi.Call) func(x, out []T) {
			slope, offset := T(c.Attrs.Float("slope")), T(c.Attrs.Float("offset"))
			return func(x, out []T) {
				for i, v := range x {
					out[i] = ramp(v, slope, offset)
				}
			}
		}),
		kernelapi.Unary("hardswish", hardswish[T]),
		tuned("elu", func(c *kernelapi.Call) func(x, out []T) {
			alpha := c.Attrs.Float("alpha")
			return inFloat64[T](func(x float64) float64 {
				if x < 0 {
					return alpha * realmath.Expm1(x)
				}
				return x
			})
		}),
		tuned("softplus", func(c *kernelapi.Call) func(x, out []T) {
			beta, threshold := c.Attrs.Float("beta"), c.Attrs.Float("threshold")
			return inFloat64[T](func(x float64) float64 {
				scaled := float64(beta * x)
				if scaled > threshold {
					return x
				}
				return (max(scaled, 0) + realmath.Log1p(realmath.Exp(-math.Abs(scaled)))) / beta
			})
		}),
	}
}

func prelu[T float](x, alpha, out []T) {
	for i, v := range x {
		out[i] = leak(v, alpha[i])
	}
}

func hardswish[T float](x, out []T) {
	for i, v := range x {
		out[i] = v * ramp(v, 1.0/6, 0.5)
	}
}

func leak[T float](x, slope T) T {
	if x < 0 {
		return slope * x
	}
	return x
}

func ramp[T float](x, slope, offset T) T { return min(max(T(slope*x)+offset, 0), 1) }
