// Package realmath has elementary functions that give the same bits on every
// architecture. Those of package math do not: some are in assembly, and the
// compiler fuses the products in the rest on some CPUs only. Here each product
// is either fused by hand or kept apart by a conversion.
package realmath

import "math"

// ln2High has room to be multiplied by any exponent exactly.
const (
	ln2High = 0x1.62e42feep-1
	ln2Low  = math.Ln2 - ln2High
)

// polynomial takes the coefficients from the highest power down.
func polynomial(x float64, coefficients ...float64) float64 {
	sum := coefficients[0]
	for _, c := range coefficients[1:] {
		sum = math.FMA(sum, x, c)
	}
	return sum
}

// exactSum returns a+b and its rounding error. Unless a is 0, |a| must be at least |b|.
func exactSum(a, b float64) (sum, rest float64) {
	sum = a + b
	return sum, a - sum + b
}

// exactProduct returns a·b and its rounding error.
func exactProduct(a, b float64) (product, rest float64) {
	product = float64(a * b)
	return product, math.FMA(a, b, -product)
}

func powerOfTwo(k int) float64 { return math.Float64frombits(uint64(k+1023) << 52) }

// reduce writes e^(x+small) as 2^k·(1 + r + rest), with |r| below 0.35.
func reduce(x, small float64) (k int, r, rest float64) {
	const shift = 0x1.8p52 // adding it rounds to a whole number
	n := math.FMA(x, math.Log2E, shift) - shift
	r, rest = exactSum(math.FMA(n, -ln2High, x), math.FMA(n, -ln2Low, small))
	series := polynomial(r, 1.0/6227020800, 1.0/479001600, 1.0/39916800, 1.0/3628800, 1.0/362880,
		1.0/40320, 1.0/5040, 1.0/720, 1.0/120, 1.0/24, 1.0/6, 1.0/2)
	return int(n), r, math.FMA(r*r, series, math.FMA(r, rest, rest))
}

// Exp returns e^x.
func Exp(x float64) float64 { return expOfSum(x, 0) }

func expOfSum(x, small float64) float64 {
	switch {
	case math.IsNaN(x):
		return x
	case x > 710:
		return math.Inf(1)
	case x < -746:
		return 0
	}
	k, r, rest := reduce(x, small)
	head, lost := exactSum(1, r)
	// Two steps reach the subnormal numbers with one rounding.
	return float64((head + (lost + rest)) * powerOfTwo(k/2) * powerOfTwo(k-k/2))
}

// Tanh returns the hyperbolic tangent of x.
func Tanh(x float64) float64 {
	switch size := math.Abs(x); {
	case math.IsNaN(x):
		return x
	case size > 20:
		return math.Copysign(1, x)
	default:
		k, r, rest := reduce(size+size, 0)
		expMinusOne := math.FMA(r+rest, powerOfTwo(k), powerOfTwo(k)-1)
		return math.Copysign(expMinusOne/(expMinusOne+2), x)
	}
}

// Log returns the natural logarithm of x.
func Log(x float64) float64 {
	if !(x > 0 && x <= math.MaxFloat64) {
		return math.Log(x) // an infinity or NaN
	}
	log, _ := preciseLog(x)
	return log
}

// preciseLog returns the logarithm of a positive, finite x as a sum with about 64 good bits.
func preciseLog(x float64) (log, rest float64) {
	m, exponent := math.Frexp(x)
	if m < math.Sqrt2/2 {
		m, exponent = m+m, exponent-1
	}
	// log m = 2·atanh s = 2s + 2s³/3 + 2s⁵/5 + ..., where s = (m-1)/(m+1).
	f := m - 1
	divisor, divisorRest := exactSum(2, f)
	s := f / divisor
	sRest := math.FMA(-s, divisorRest, math.FMA(-s, divisor, f)) / divisor
	square, squareRest := exactProduct(s, s)
	cube, cubeRest := exactProduct(square, s)
	third := cube / 1.5
	thirdRest := (math.FMA(-third, 1.5, cube) + math.FMA(squareRest, s, cubeRest)) / 1.5
	series := polynomial(square, 2.0/25, 2.0/23, 2.0/21, 2.0/19, 2.0/17, 2.0/15, 2.0/13, 2.0/11, 2.0/9, 2.0/7, 2.0/5)
	small := math.FMA(cube*square, series, thirdRest+(sRest+sRest)/(1-square))

	k := float64(exponent)
	head, lostFirst := exactSum(s+s, third)
	head, lostSecond := exactSum(float64(k*ln2High), head)
	return exactSum(head, math.FMA(k, ln2Low, small+lostFirst+lostSecond))
}

// Pow returns x^y, with the special cases of math.Pow.
func Pow(x, y float64) float64 {
	switch {
	case y == 2:
		return float64(x * x)
	case x == 0 || y == 0 || math.IsNaN(x-x) || math.IsNaN(y-y):
		return math.Pow(x, y) // 0, 1, an infinity or NaN
	case x < 0 && y != math.Trunc(y):
		return math.NaN()
	}
	log, logRest := preciseLog(math.Abs(x))
	product, rest := exactProduct(y, log)
	size := expOfSum(product, math.FMA(y, logRest, rest))
	if x < 0 && math.Mod(y, 2) != 0 {
		return -size
	}
	return size
}
