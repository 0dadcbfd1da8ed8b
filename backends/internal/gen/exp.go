package main

import (
	"math"

	"github.com/opkit/opkit/backends/internal/gen/vm"
)

// The polynomials of this package are minimax fits: Lawson's reweighted least squares on
// Chebyshev nodes, weighted by the error that they cause in the final result. An ε is
// 2^-23 in float32 and 2^-52 in float64.

const (
	// Adding rounder leaves the nearest whole number in a float32's low bits.
	rounder      = 3 << 22
	exponentBias = 127
	fractionBits = 23
)

// A precision holds the constants that differ between float32 and float64.
type precision struct {
	fractionBits  int
	bias, rounder float64
	ln2           []float64 // in parts; the first is short, so that its product with an exponent is exact
	expTail       []float64 // (e^r - 1 - r)/r² for |r| <= ln(2)/2, within 0.1ε of e^r
	// e^x is 0 below the first, and infinite above the second.
	underflow, overflow float64
}

func precisionOf(b batch) precision {
	if b[0].Type == vm.F32 {
		return precision{
			fractionBits, exponentBias, rounder, []float64{0x1.62e4p-1, math.Ln2 - 0x1.62e4p-1},
			[]float64{0.49999994, 0.16666521, 0.041668277, 0.008368687, 0.0013819825}, -104, 89,
		}
	}
	return precision{
		52, 1023, 3 << 51, []float64{0x1.62e42feep-1, math.Ln2 - 0x1.62e42feep-1},
		[]float64{
			0.5000000000000006, 0.16666666666666685, 0.04166666666657332, 0.008333333333315525, 0.00138888889324674,
			0.00019841269900989548, 2.4801504345519305e-05, 2.7557229786949103e-06, 2.76263652645623e-07, 2.5113891282083992e-08,
		}, -746, 710,
	}
}

// bitsOf returns floats as unsigned integers.
func bitsOf(v vm.Vec) vm.Vec { return v.As(vm.Unsigned(v.Type.Size())) }

// fullExp is e^r for |r| <= ln(2)/2.
func fullExp(r batch) batch {
	return r.polynomial(append([]float64{1, 1}, precisionOf(r).expTail...)...)
}

// shortExp is fullExp within 0.8ε.
func shortExp(r batch) batch {
	if r[0].Type == vm.F64 {
		return fullExp(r)
	}
	return r.polynomial(1, 0.9999997, 0.49999148, 0.16667649, 0.041898247, 0.008289685)
}

// powerOfTwo returns 2^n, given rounder + bias + n. It is 0 for an n of -bias, and infinite for bias + 1.
func powerOfTwo(v vm.Vec) vm.Vec { return bitsOf(v).Shl(precisionOf(batch{v}).fractionBits).As(v.Type) }

// timesAnyPowerOfTwo returns p·2^n, given rounder + 2·bias + n. 2^n may be out of range, but neither of its halves is.
func timesAnyPowerOfTwo(p, n vm.Vec) vm.Vec {
	half := bitsOf(n).Shr(1)
	return p.Mul(powerOfTwo(half.As(n.Type))).Mul(powerOfTwo(bitsOf(n).Sub(half).As(n.Type)))
}

// reduceByLn2 splits x into n·ln(2) + r, and returns n as rounder + bias + n.
// Each part of ln(2) costs an instruction.
func reduceByLn2(x batch, bias float64, ln2 ...float64) (n, r batch) {
	offset, log2e := x.constant(precisionOf(x).rounder+bias), x.constant(math.Log2E)
	n = x.apply(func(v vm.Vec) vm.Vec { return v.MulAdd(log2e, offset) })
	return n, x.lessMultiples(n.each(vm.Vec.Sub, offset), ln2...)
}

// lessMultiples returns b less whole times a constant, which is given in parts.
func (b batch) lessMultiples(whole batch, parts ...float64) batch {
	for _, part := range parts {
		c := b.constant(part)
		b = b.zip(func(v, w vm.Vec) vm.Vec { return v.SubMul(w, c) }, whole)
	}
	return b
}

// exp is e^x for every x, subnormal results included.
func exp(x batch) batch {
	p := precisionOf(x)
	n, r := reduceByLn2(x.with(vm.Vec.AtLeast, p.underflow).with(vm.Vec.AtMost, p.overflow), 2*p.bias, p.ln2...)
	return fullExp(r).zip(timesAnyPowerOfTwo, n)
}

// expOfNegative is 2^gain·e^x for x <= 0, within about (2 + |x|/40)ε. Results
// that would be subnormal may be 0.
func expOfNegative(x batch, gain float64) batch {
	p := precisionOf(x)
	if x[0].Type == vm.F32 {
		p.ln2 = []float64{math.Ln2}
	}
	n, r := reduceByLn2(x.with(vm.Vec.AtLeast, -(p.bias+gain)*math.Ln2), p.bias+gain, p.ln2...)
	return shortExp(r).zip(vm.Vec.Mul, n.apply(powerOfTwo))
}

// exp2 is 2^x for float32s from -127, which gives 0, to 128, which gives infinity.
func exp2(x batch) batch {
	offset := x.constant(rounder + exponentBias)
	n := x.each(vm.Vec.Add, offset)
	r := x.zip(func(x, n vm.Vec) vm.Vec { return x.Sub(n.Sub(offset)) }, n)
	p := r.polynomial(1, 0.693147, 0.24022247, 0.055507112, 0.009671294, 0.0013269406) // 0.8ε
	return p.zip(vm.Vec.Mul, n.apply(powerOfTwo))
}

// scaledExpm1 is 2^gain·(e^x - 1), without cancellation, where 2^gain·e^x is a normal number.
func scaledExpm1(x batch, gain float64, ln2 ...float64) batch {
	p := precisionOf(x)
	n, r := reduceByLn2(x, p.bias+gain, ln2...)
	m := r.polynomial(p.expTail...).zip(func(tail, r vm.Vec) vm.Vec { return tail.Mul(r).MulAdd(r, r) }, r)
	one := x.constant(math.Exp2(gain))
	return m.zip(func(m, scale vm.Vec) vm.Vec { return m.MulAdd(scale, scale.Sub(one)) }, n.apply(powerOfTwo))
}

// expm1 is e^x - 1. It works on half of that, whose power of two is in range.
func expm1(x source) batch {
	v := x()
	p := precisionOf(v)
	half := scaledExpm1(v.with(vm.Vec.AtLeast, -40).with(vm.Vec.AtMost, p.overflow), -1, p.ln2...)
	return withSignOf(half.zip(vm.Vec.Add, half), x())
}
