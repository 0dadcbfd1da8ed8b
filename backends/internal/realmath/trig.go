package realmath

import (
	"math"
	"math/bits"
)

// π/2 as a sum of three.
const (
	halfPiHigh   = 0x1.921fb54442d18p+0
	halfPiMiddle = 0x1.1a62633145c07p-54
	halfPiLow    = -0x1.f1976b7ed8fbcp-110
)

// Sin returns the sine of x.
func Sin(x float64) float64 {
	if x == 0 {
		return x
	}
	return sineOfTurns(quarterTurns(x))
}

// Cos returns the cosine of x.
func Cos(x float64) float64 {
	turns, r, rest := quarterTurns(x)
	return sineOfTurns(turns+1, r, rest)
}

// Tan returns the tangent of x.
func Tan(x float64) float64 {
	if x == 0 {
		return x
	}
	turns, r, rest := quarterTurns(x)
	return sineOfTurns(turns, r, rest) / sineOfTurns(turns+1, r, rest)
}

// UnitRoot returns the cosine and sine of k/n of a full turn, for k from 0 to n.
// Quarter turns are exact.
func UnitRoot(k, n int) (cos, sin float64) {
	turns := (8*k + n) / (2 * n)
	r := float64(float64(4*k-turns*n) / float64(n) * (math.Pi / 2))
	return sineOfTurns(turns+1, r, 0), sineOfTurns(turns, r, 0)
}

// sineOfTurns returns the sine of turns·π/2 + r + rest, with |r| about π/4 at most.
func sineOfTurns(turns int, r, rest float64) (sine float64) {
	square := float64(r * r)
	if turns&1 == 0 {
		series := polynomial(square, 1.0/355687428096000, -1.0/1307674368000, 1.0/6227020800, -1.0/39916800,
			1.0/362880, -1.0/5040, 1.0/120, -1.0/6)
		sine = r + math.FMA(r*square, series, rest)
	} else {
		series := polynomial(square, 1.0/20922789888000, -1.0/87178291200, 1.0/479001600, -1.0/3628800,
			1.0/40320, -1.0/720, 1.0/24, -1.0/2)
		sine = 1 + math.FMA(square, series, -r*rest)
	}
	if turns&2 != 0 {
		return -sine
	}
	return sine
}

// quarterTurns writes x as turns·π/2 + r + rest. Only the last two bits of turns are right.
func quarterTurns(x float64) (turns int, r, rest float64) {
	switch {
	case math.Abs(x) < 1<<30:
		const shift = 0x1.8p52 // adding it rounds to a whole number
		n := math.FMA(x, 2/math.Pi, shift) - shift
		head := math.FMA(n, -halfPiHigh, x) // exact
		middle, middleRest := exactProduct(n, -halfPiMiddle)
		r = head + middle
		taken := r - head // either of the two may be the larger
		return int(n), r, head - (r - taken) + (middle - taken) + math.FMA(n, -halfPiLow, middleRest)
	case math.IsNaN(x - x):
		return 0, math.NaN(), 0
	case x < 0:
		turns, r, rest = manyQuarterTurns(-x)
		return -turns, -r, -rest
	}
	return manyQuarterTurns(x)
}

// twoOverPi holds the binary digits of 2/π, after a word for its whole part.
var twoOverPi = [...]uint64{
	0, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561,
	0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41,
	0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7,
	0x4f463f669e5fea2d, 0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab,
}

// manyQuarterTurns is quarterTurns for a large, positive x. As Payne and Hanek do,
// it skips the digits of 2/π that would only add whole turns.
func manyQuarterTurns(x float64) (turns int, r, rest float64) {
	fraction, exponent := math.Frexp(x)
	whole := uint64(math.Ldexp(fraction, 53))
	first := exponent - 53 + 62 // the digit that makes half a turn of whole's last bit
	digits := func(word int) uint64 {
		at := first/64 + word
		return twoOverPi[at]<<(first%64) | twoOverPi[at+1]>>(64-first%64)
	}
	below, _ := bits.Mul64(whole, digits(2))
	high, low := bits.Mul64(whole, digits(1))
	low, carry := bits.Add64(low, below, 0)
	high += whole*digits(0) + carry

	turns, high, low = int(high>>62), high<<2|low>>62, low<<2
	sign := 1.0
	if high>>63 != 0 { // the next quarter turn is nearer
		turns, high, low, sign = turns+1, ^high, ^low, -1
	}
	var part, partRest float64
	for i, piece := range [...]uint64{high >> 32, high & math.MaxUint32, low >> 32, low & math.MaxUint32} {
		var lost float64
		part, lost = exactSum(part, math.Ldexp(sign*float64(piece), -32*(i+1)))
		partRest += lost
	}
	r, rest = exactProduct(part, halfPiHigh)
	return turns, r, math.FMA(part, halfPiMiddle, math.FMA(partRest, halfPiHigh, rest))
}

// atanOfEighths[k] is the arctangent of k/8.
var atanOfEighths = [...]float64{
	0, 0.12435499454676144, 0.24497866312686414, 0.35877067027057225, 0.4636476090008061,
	0.5585993153435624, 0.6435011087932844, 0.7188299996216245, 0.7853981633974483,
}

// Atan returns the arctangent of x.
func Atan(x float64) float64 {
	size := math.Abs(x)
	switch {
	case math.IsNaN(x):
		return x
	case size > 1:
		return math.Copysign(halfPiHigh-(Atan(1/size)-halfPiMiddle), x)
	}
	k := int(8 * size)
	near := float64(float64(k) / 8)
	t := (size - near) / math.FMA(size, near, 1)
	series := polynomial(t*t, 1.0/17, -1.0/15, 1.0/13, -1.0/11, 1.0/9, -1.0/7, 1.0/5, -1.0/3)
	return math.Copysign(atanOfEighths[k]+math.FMA(t*t*t, series, t), x)
}

// Asin returns the arcsine of x.
func Asin(x float64) float64 { return Atan(x / math.Sqrt(math.FMA(-x, x, 1))) }

// Acos returns the arccosine of x.
func Acos(x float64) float64 { return float64(2 * Atan(math.Sqrt((1-x)/(1+x)))) }
