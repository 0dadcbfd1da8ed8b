package realmath

import "math"

// Erf returns the error function of x.
func Erf(x float64) float64 {
	if size := math.Abs(x); size >= 1 {
		return math.Copysign(1-tail(size), x)
	}
	// The Chebyshev interpolant of erf(x)/x - 1, in x² from 0 to 1.
	p := polynomial(x*x,
		5.957176147748911e-11, -1.1372848856791674e-09, 1.4659775274047436e-08, -1.6350312701054695e-07,
		1.6461000484121368e-06, -1.4925595266831182e-05, 0.0001205533111164271, -0.000854832698083379,
		0.0052239776248180145, -0.026866170645076792, 0.11283791670954879, -0.3761263890318375,
		0.1283791670955126,
	)
	return math.FMA(x, p, x)
}

// Erfc returns 1 - Erf(x), without losing its small values.
func Erfc(x float64) float64 {
	if x >= 1 {
		return tail(x)
	}
	return 1 - Erf(x)
}

// tail is Erfc from 1 on.
func tail(x float64) float64 {
	if x > 28 {
		return 0
	}
	// The Chebyshev interpolant of x·exp(x²)·erfc(x), in (x-3)/(x+3) for x from 1 to 28.
	p := polynomial((x-3)/(x+3),
		2.938720393145798e-09, -8.251905893828005e-09, -7.863548440962606e-09, 3.1260571454585844e-08,
		5.010168964628196e-08, -9.907784588732456e-08, -3.218427549038174e-07, 2.9836705916341305e-07,
		1.8828614126981726e-06, -9.930437235238723e-07, -1.1110228831207433e-05, 6.464106202794964e-06,
		6.897992283211164e-05, -8.460823587225696e-05, -0.0004125437868001033, 0.001242876161052625,
		0.0009108226888932228, -0.014019825626246726, 0.04635026333129714, -0.0954697503066262,
		0.13988054760176993, -0.14658304803289104, 0.09530622695922802, 0.5370034535441699,
	)
	square, rest := exactProduct(x, x)
	return float64(expOfSum(-square, -rest) * (p / x))
}
