package realmath

import "math"

// Expm1 returns e^x - 1, without losing its small values.
func Expm1(x float64) float64 {
	switch {
	case x == 0:
		return x
	case math.Abs(x) < 40:
		k, r, rest := reduce(x, 0)
		return math.FMA(r+rest, powerOfTwo(k), powerOfTwo(k)-1)
	}
	return Exp(x) - 1
}

// Log1p returns the natural logarithm of 1 + x, without losing its small values.
func Log1p(x float64) float64 {
	sum := 1 + x
	switch {
	case sum == 1:
		return x
	case !(sum > 0 && sum <= math.MaxFloat64):
		return Log(sum)
	}
	log, rest := preciseLog(sum)
	return log + (rest + (x-(sum-1))/sum)
}

// From oneSided on, e^-x is lost beside e^x.
const oneSided = 20

// halfExp returns e^x/2, which may be finite where e^x is not.
func halfExp(x float64) float64 { return expOfSum(x-ln2High, -ln2Low) }

// Sinh returns the hyperbolic sine of x.
func Sinh(x float64) float64 {
	size := math.Abs(x)
	if size > oneSided {
		return math.Copysign(halfExp(size), x)
	}
	e := Expm1(size)
	return math.Copysign((e+e/(e+1))/2, x)
}

// Cosh returns the hyperbolic cosine of x.
func Cosh(x float64) float64 {
	size := math.Abs(x)
	if size > oneSided {
		return halfExp(size)
	}
	e := Exp(size)
	return float64((e + 1/e) / 2)
}

// From swampsOne on, 1 is lost beside x².
const swampsOne = 1 << 28

// Asinh returns the inverse hyperbolic sine of x.
func Asinh(x float64) float64 {
	size := math.Abs(x)
	if size > swampsOne {
		return math.Copysign(Log(size)+math.Ln2, x)
	}
	return math.Copysign(Log1p(size+x*x/(1+math.Sqrt(math.FMA(x, x, 1)))), x)
}

// Acosh returns the inverse hyperbolic cosine of x.
func Acosh(x float64) float64 {
	switch {
	case x < 1:
		return math.NaN()
	case x > swampsOne:
		return Log(x) + math.Ln2
	}
	return Log1p(x - 1 + math.Sqrt(math.FMA(x, x, -1)))
}

// Atanh returns the inverse hyperbolic tangent of x.
func Atanh(x float64) float64 {
	size := math.Abs(x)
	return math.Copysign(Log1p((size+size)/(1-size))/2, x)
}
