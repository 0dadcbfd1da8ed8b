package generic

import (
	"math"
	"slices"

	"github.com/opkit/opkit/backends/internal/realmath"
	"github.com/opkit/opkit/kernelapi"
)

func divisionKernels() []kernelapi.Kernel {
	return slices.Concat(
		integerDivisions[int8](), integerDivisions[int16](), integerDivisions[int32](), integerDivisions[int64](),
		integerDivisions[uint8](), integerDivisions[uint16](), integerDivisions[uint32](), integerDivisions[uint64](),
		forFloats(floatDivisions[float32](), floatDivisions[float64]()),
	)
}

func integerDivisions[T integer]() []kernelapi.Kernel {
	division := func(op string, f func(x, y T) T) kernelapi.Kernel { return refusingZeros[T](pairKernel(op, f)) }
	return []kernelapi.Kernel{
		division("fmod", func(x, y T) T { return x % y }),
		division("remainder", func(x, y T) T {
			left := x % y
			if signsDiffer(left, y) {
				return left + y
			}
			return left
		}),
		division("floor_divide", func(x, y T) T {
			if signsDiffer(x%y, y) {
				return x/y - 1
			}
			return x / y
		}),
		pairKernel("elementwise_pow", func(x, y T) T {
			switch {
			case y >= 0:
				return integerPower(x, y)
			case x == 1 || x+1 == 0:
				return integerPower(x, y&1)
			}
			return 0
		}),
	}
}

func floatDivisions[T float]() []kernelapi.Kernel {
	kernel := func(op string, f func(x, y float64) float64) kernelapi.Kernel {
		return pairKernel(op, func(x, y T) T { return T(f(float64(x), float64(y))) })
	}
	return []kernelapi.Kernel{
		kernel("fmod", realmath.Mod), kernel("remainder", flooredRemainder), kernel("floor_divide", flooredQuotient),
		kernel("elementwise_pow", realmath.Pow),
	}
}

// pairKernel makes a broadcasting kernel of a function that costs more than calling it.
func pairKernel[T realNumber](op string, f func(x, y T) T) kernelapi.Kernel {
	return kernelapi.Binary(op, func(x, y, out []T) {
		for i := range out {
			out[i] = f(x[i], y[i])
		}
	})
}

// signsDiffer reports whether a division that rounded toward zero, and left this much, rounded up.
func signsDiffer[T realNumber](left, y T) bool { return left != 0 && (left < 0) != (y < 0) }

func flooredRemainder(x, y float64) float64 {
	left := realmath.Mod(x, y)
	if signsDiffer(left, y) {
		return left + y
	}
	return math.Copysign(left, y)
}

// flooredQuotient agrees with flooredRemainder, which the floor of a rounded x/y may not.
func flooredQuotient(x, y float64) float64 {
	if y == 0 {
		return x / y
	}
	left := realmath.Mod(x, y)
	quotient := math.RoundToEven((x - left) / y)
	if signsDiffer(left, y) {
		quotient--
	}
	return math.Copysign(quotient, x/y)
}
