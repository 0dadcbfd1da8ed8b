package generic

import (
	"math"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/random"
	"github.com/opkit/opkit/kernelapi"
)

// The vector backends repeat these loops step for step: see docs/random.md.

func randomKernels() []kernelapi.Kernel { return random.Kernels(portableRandomLoops()) }

func portableRandomLoops() random.Loops {
	return random.Loops{
		Philox:  random.Philox,
		Float32: randomLoops[float32, uint32](), Float64: randomLoops[float64, uint64](),
		NarrowF16: narrow[attr.F16], NarrowBF16: narrow[attr.BF16],
	}
}

func randomLoops[T float, W floatBits]() random.FloatLoops[T] {
	return random.FloatLoops[T]{Uniform: drawUniform[T, W], Gaussian: drawGaussian[T, W], Truncated: drawTruncated[T, W]}
}

// floatBits is as wide as the float that it goes with.
type floatBits interface{ uint32 | uint64 }

func isDouble[W floatBits]() bool { return uint64(^W(0)) > math.MaxUint32 }

// unitInterval returns a multiple of 2^-24 or 2^-52 in [0, 1).
func unitInterval[T float, W floatBits](w W) T {
	if isDouble[W]() {
		return T(T(int64(w>>12)) * 0x1p-52)
	}
	return T(T(int32(w>>8)) * 0x1p-24)
}

// signedInterval is unitInterval stretched to lie evenly about 0, within (-1, 1).
func signedInterval[T float, W floatBits](w W) T {
	if isDouble[W]() {
		return T(int64(w>>11|1)-1<<52) * 0x1p-52
	}
	return T(int32(w>>7|1)-1<<24) * 0x1p-24
}

func drawUniform[T float, W floatBits](v []T, low, span, factor, highest T) {
	words := attr.Elements[W](attr.Bytes(v))[:len(v)]
	for i := 0; i < len(v)-1; i += 2 {
		x, y := (T(unitInterval[T](words[i])*span)+low)*factor, (T(unitInterval[T](words[i+1])*span)+low)*factor
		if v[i], v[i+1] = x, y; x < highest && y < highest {
			continue
		}
		if x >= highest {
			v[i] = highest
		}
		if y >= highest {
			v[i+1] = highest
		}
	}
}

// drawGaussian is the Box-Muller transform of each pair, with the angle taken
// from half a turn and the cosine given a random sign.
func drawGaussian[T float, W floatBits](v, log, sine []T, mean, std T) {
	var e, s, radii [pairsAtOnce]T
	all := attr.Elements[W](attr.Bytes(v))
	for i := 0; i < len(v); i += 2 * pairsAtOnce {
		words := (*[2 * pairsAtOnce]W)(all[i:])
		splitLogarithms(&e, &s, words)
		findRadii[T, W](&radii, &e, &s, log)
		turn((*[2 * pairsAtOnce]T)(v[i:]), &radii, words, sine, mean, std)
	}
}

// pairsAtOnce go through each step together, so that the CPU overlaps them. For the
// same reason the steps spell out Horner's rule, as far as float32's series go.
const pairsAtOnce = 16

// splitLogarithms takes each pair's first word as a number u in (0, 1], and sets e and s such that
// log u = e log 2 + 2 atanh s. That is, u = m 2^e with m in [√½, √2), and s = (m-1)/(m+1).
func splitLogarithms[T float, W floatBits](e, s *[pairsAtOnce]T, words *[2 * pairsAtOnce]W) {
	for i := range pairsAtOnce {
		var m T
		if w := words[2*i]; isDouble[W]() {
			const rootHalf = 0x3FE6A09E667F3BCD
			above := int64(math.Float64bits(float64(int64(w>>11|1))*0x1p-53)) - rootHalf
			e[i], m = T(above>>52), T(math.Float64frombits(uint64(above&(1<<52-1)+rootHalf)))
		} else {
			const rootHalf = 0x3F3504F3
			above := int32(math.Float32bits((float32(int32(w>>1))+0.5)*0x1p-31)) - rootHalf
			e[i], m = T(above>>23), T(math.Float32frombits(uint32(above&(1<<23-1)+rootHalf)))
		}
		s[i] = (m - 1) / (m + 1)
	}
}

// findRadii sets radii to sqrt(-2 log u).
func findRadii[T float, W floatBits](radii, e, s *[pairsAtOnce]T, log []T) {
	c := (*[4]T)(log[len(log)-4:])
	c0, c1, c2, c3 := c[0], c[1], c[2], c[3]
	for i, s := range s {
		p, ss := c0, T(s*s)
		if isDouble[W]() {
			p, _ = polynomialPair(log[:len(log)-3], ss, ss)
		}
		p = T((T((T(p*ss)+c1)*ss)+c2)*ss) + c3
		radii[i] = T(math.Sqrt(float64(T(e[i]*(-2*math.Ln2)) + T(s*p))))
	}
}

// turn sets each pair to its radius, at the angle of its second word.
func turn[T float, W floatBits](v *[2 * pairsAtOnce]T, radii *[pairsAtOnce]T, words *[2 * pairsAtOnce]W, sine []T, mean, std T) {
	c, sign := (*[5]T)(sine[len(sine)-5:]), [2]T{1, -1}
	c0, c1, c2, c3, c4 := c[0], c[1], c[2], c[3], c[4]
	for i, radius := range radii {
		w := words[2*i+1]
		x := T(signedInterval[T](w))
		y := 1 - T(x*sign[highestBit(^w)]) // 1 - |x|
		cos, sin, yy, xx := c0, c0, T(y*y), T(x*x)
		if isDouble[W]() {
			cos, sin = polynomialPair(sine[:len(sine)-4], yy, xx)
		}
		cos = T((T((T((T(cos*yy)+c1)*yy)+c2)*yy)+c3)*yy) + c4
		sin = T((T((T((T(sin*xx)+c1)*xx)+c2)*xx)+c3)*xx) + c4
		v[2*i], v[2*i+1] = T(y*cos*radius*sign[w&1]*std)+mean, T(x*sin*radius*std)+mean
	}
}

func highestBit[W floatBits](w W) W {
	if isDouble[W]() {
		return W(uint64(w) >> 63)
	}
	return w >> 31 & 1
}

// drawTruncated inverts the distribution function.
func drawTruncated[T float, W floatBits](v, quantile []T, mean, std, lowest, highest T) {
	const massSquared = 0.9110697462219214282 // erf(√2)²
	words := attr.Elements[W](attr.Bytes(v))
	for i := 0; i+2 <= len(v); i += 2 {
		x, y := T(signedInterval[T](words[i])), T(signedInterval[T](words[i+1]))
		p, q := polynomialPair(quantile,
			T(math.Sqrt(float64(1-T(x*x*massSquared))))-0.625,
			T(math.Sqrt(float64(1-T(y*y*massSquared))))-0.625)
		v[i], v[i+1] = T(x*p*std)+mean, T(y*q*std)+mean
	}
	for i, x := range v {
		if x <= lowest {
			v[i] = lowest
		}
		if v[i] >= highest {
			v[i] = highest
		}
	}
}

// polynomialPair is Horner's rule at two points, whose steps the CPU overlaps.
func polynomialPair[T float](coefficients []T, x, y T) (p, q T) {
	p, q = coefficients[0], coefficients[0]
	for _, c := range coefficients[1:] {
		p, q = T(p*x)+c, T(q*y)+c
	}
	return p, q
}
