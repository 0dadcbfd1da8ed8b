package main

import (
	"math"

	"github.com/opkit/opkit/backends/internal/gen/vm"
)

// The polynomials here and in functions.go are minimax fits: Lawson's
// reweighted least squares on 2000 Chebyshev nodes, weighted by the error that
// they cause in the final result. Each coefficient, from the lowest up, was
// rounded to float32 and the rest were fitted again. An ε is 2^-23.

const (
	// Adding rounder leaves the nearest whole number in a float32's low bits.
	rounder      = 3 << 22
	exponentBias = 127
	fractionBits = 23

	ln2High = 0x1.62e4p-1 // short, so that its product with an exponent is exact
	ln2Low  = math.Ln2 - ln2High
)

// expTail is (e^r - 1 - r)/r² for |r| <= ln(2)/2, within 0.03ε of e^r.
func expTail() []float64 {
	return []float64{0.49999994, 0.16666521, 0.041668277, 0.008368687, 0.0013819825}
}

// shortExp is e^r for |r| <= ln(2)/2, within 0.8ε.
func shortExp(r batch) batch {
	return r.polynomial(1, 0.9999997, 0.49999148, 0.16667649, 0.041898247, 0.008289685)
}

// powerOfTwo returns 2^n, given rounder + exponentBias + n. It is 0 for an n of
// -127, and infinite for 128.
func powerOfTwo(v vm.Vec) vm.Vec { return v.As(vm.I32).Shl(fractionBits).As(vm.F32) }

// reduceByLn2 splits x into n·ln(2) + r, and returns n as rounder + bias + n.
// Each part of ln(2) costs an instruction.
func reduceByLn2(x batch, bias float64, ln2 ...float64) (n, r batch) {
	k := x.kernel()
	offset, log2e := k.Const(vm.F32, rounder+bias), k.Const(vm.F32, math.Log2E)
	n = x.apply(func(v vm.Vec) vm.Vec { return v.MulAdd(log2e, offset) })
	whole := n.each(vm.Vec.Sub, offset)
	for _, part := range ln2 {
		c := k.Const(vm.F32, part)
		x = x.zip(func(v, w vm.Vec) vm.Vec { return v.SubMul(w, c) }, whole)
	}
	return n, x
}

// exp is e^x for every x, subnormal results included.
func exp(x batch) batch {
	x = x.with(vm.Vec.AtLeast, -104).with(vm.Vec.AtMost, 89)
	n, r := reduceByLn2(x, 2*exponentBias, ln2High, ln2Low)
	return r.polynomial(append([]float64{1, 1}, expTail()...)...).zip(func(p, n vm.Vec) vm.Vec {
		// 2^n may be out of range, but neither of its halves is.
		half := n.As(vm.I32).Shr(1)
		return p.Mul(powerOfTwo(half)).Mul(powerOfTwo(n.As(vm.I32).Sub(half)))
	}, n)
}

// expOfNegative is 2^gain·e^x for x <= 0, within about (2 + |x|/40)ε. Results
// below 2^-126.5 are 0.
func expOfNegative(x batch, gain float64) batch {
	x = x.with(vm.Vec.AtLeast, -(exponentBias+gain)*math.Ln2)
	n, r := reduceByLn2(x, exponentBias+gain, math.Ln2)
	return shortExp(r).zip(vm.Vec.Mul, n.apply(powerOfTwo))
}

// exp2 is 2^x for x from -127, which gives 0, to 128, which gives infinity.
func exp2(x batch) batch {
	offset := x.kernel().Const(vm.F32, rounder+exponentBias)
	n := x.each(vm.Vec.Add, offset)
	r := x.zip(func(x, n vm.Vec) vm.Vec { return x.Sub(n.Sub(offset)) }, n)
	p := r.polynomial(1, 0.693147, 0.24022247, 0.055507112, 0.009671294, 0.0013269406) // 0.8ε
	return p.zip(vm.Vec.Mul, n.apply(powerOfTwo))
}
