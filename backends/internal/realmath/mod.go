package realmath

import "math"

// Mod is math.Mod, but takes 50 bits of the quotient at a time where that takes one.
func Mod(x, y float64) float64 {
	left, size := math.Abs(x), math.Abs(y)
	if !(size > 0 && left <= math.MaxFloat64) {
		return math.NaN()
	}
	for left >= size {
		step := size
		if left/size > 1<<50 {
			_, high := math.Frexp(left)
			_, low := math.Frexp(size)
			step = math.Ldexp(size, high-low-50)
		}
		times := math.Floor(left / step)
		if math.FMA(-times, step, left) < 0 { // the quotient was rounded up
			times--
		}
		left = math.FMA(-times, step, left)
	}
	return math.Copysign(left, x)
}
