package generic

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/lanes"
	"github.com/opkit/opkit/backends/internal/pace"
	"github.com/opkit/opkit/kernelapi"
)

func elementwiseKernels() []kernelapi.Kernel {
	return slices.Concat(
		integerElementwise[int8](), integerElementwise[int16](), integerElementwise[int32](), integerElementwise[int64](),
		integerElementwise[uint8](), integerElementwise[uint16](), integerElementwise[uint32](), integerElementwise[uint64](),
		forFloats(floatElementwise[float32](), floatElementwise[float64]()),
		complexElementwise[complex64, float32](), complexElementwise[complex128, float64](),
	)
}

func realElementwise[T realNumber](more ...kernelapi.Kernel) []kernelapi.Kernel {
	return append(more,
		kernelapi.Binary("maximum", maximum[T]),
		kernelapi.Binary("minimum", minimum[T]),
		kernelapi.Unary("relu", relu[T]),
		configured[T]("clip", func(c *kernelapi.Call) kernelapi.Kernel {
			low, high := kernelapi.ScalarAttr[T](c, "min"), kernelapi.ScalarAttr[T](c, "max")
			return kernelapi.Unary("clip", func(x, out []T) {
				for i, v := range x {
					out[i] = min(max(v, low), high)
				}
			})
		}),
	)
}

func floatElementwise[T float]() []kernelapi.Kernel {
	return realElementwise[T](kernelapi.Binary("divide", divide[T]), kernelapi.Unary("abs", inFloat64[T](math.Abs)))
}

func integerElementwise[T integer]() []kernelapi.Kernel {
	return realElementwise[T](
		refusingZeros[T](kernelapi.Binary("divide", divide[T])),
		kernelapi.Unary("abs", func(x, out []T) {
			for i, v := range x {
				if out[i] = v; v < 0 {
					out[i] = -v
				}
			}
		}),
		configured[T]("pow", func(c *kernelapi.Call) kernelapi.Kernel {
			y := kernelapi.ScalarAttr[T](c, "y")
			return kernelapi.Unary("pow", func(x, out []T) {
				for i, v := range x {
					out[i] = integerPower(v, y)
				}
			})
		}),
	)
}

func complexElementwise[C complex64 | complex128, Part float]() []kernelapi.Kernel {
	return []kernelapi.Kernel{
		kernelapi.Binary("divide", func(x, y, out []C) {
			for i := range out {
				out[i] = C(complexQuotient(complex128(x[i]), complex128(y[i])))
			}
		}),
		kernelapi.Unary("abs", func(x []C, out []Part) {
			for i, v := range x {
				out[i] = Part(magnitude(complex128(v)))
			}
		}),
	}
}

func maximum[T realNumber](x, y, out []T) {
	for i := range out {
		out[i] = max(x[i], y[i])
	}
}

func minimum[T realNumber](x, y, out []T) {
	for i := range out {
		out[i] = min(x[i], y[i])
	}
}

func divide[T realNumber](x, y, out []T) {
	for i := range out {
		out[i] = x[i] / y[i]
	}
}

var errDivisionByZero = errors.New("integer division by zero")

// refusingZeros makes a division look for them first, so that a refused call writes nothing.
func refusingZeros[T integer](unchecked kernelapi.Kernel) kernelapi.Kernel {
	return kernelapi.Kernel{Op: unchecked.Op, DType: attr.DataTypeOf[T](), Run: func(c *kernelapi.Call) error {
		y := kernelapi.Values[T](c.In[1])
		for lo, hi := range pace.Spans(c, len(y)) {
			if at := slices.Index(y[lo:hi], 0); at >= 0 && len(c.Out[0].Data) > 0 {
				return fmt.Errorf("%w: %s is 0", errDivisionByZero, lanes.ElementName("y", c.In[1].Dims, lo+at))
			}
		}
		return unchecked.Run(c)
	}}
}

func integerPower[T integer](x, y T) T {
	power := T(1)
	for ; y > 0; x, y = x*x, y>>1 {
		if y&1 != 0 {
			power *= x
		}
	}
	return power
}

// complexQuotient is Smith's method, which squares nothing and so seldom overflows.
func complexQuotient(x, y complex128) complex128 {
	a, b, c, d := real(x), imag(x), real(y), imag(y)
	if y == 0 {
		return complex(a/math.Abs(c), b/math.Abs(d))
	}
	if math.Abs(c) < math.Abs(d) {
		a, b, c, d = b, -a, d, -c // both times -i
	}
	ratio := d / c
	divisor := c + float64(d*ratio)
	return complex((a+float64(b*ratio))/divisor, (b-float64(a*ratio))/divisor)
}

func magnitude(x complex128) float64 {
	a, b := math.Abs(real(x)), math.Abs(imag(x))
	if math.IsInf(a, 0) || math.IsInf(b, 0) {
		return math.Inf(1)
	}
	// Scaling by a power of two is exact, and keeps the squares in range.
	_, exponent := math.Frexp(max(a, b))
	a, b = math.Ldexp(a, -exponent), math.Ldexp(b, -exponent)
	return math.Ldexp(math.Sqrt(float64(a*a)+float64(b*b)), exponent)
}
