package main

import (
	"math"

	"github.com/opkit/opkit/backends/internal/gen/vm"
)

// A circle holds the constants of the sine in one precision.
type circle struct {
	reach  float64   // the largest x that these parts of π/2 reduce well
	halfPi []float64 // in parts
	tail   []float64 // (sin(r)/r - 1)/r² in r², within 0.2ε of sin(r) for |r| a little beyond π/2
}

var circles = map[vm.Type]circle{
	vm.F32: {
		0x1p19, []float64{0x1.921fb6p0, -0x1.777a5cp-25, -0x1.ee59dap-50},
		[]float64{-0.16666658, 0.008333035, -0.00019807159, 2.6001703e-06},
	},
	vm.F64: {
		0x1p40, []float64{0x1.921fb54442d18p0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110},
		[]float64{
			-0.16666666666666666, 0.00833333333333319, -0.00019841269841207212, 2.755731921078475e-06,
			-2.505210683976958e-08, 1.6058938009645527e-10, -7.642946465191226e-13, 2.72069209246164e-15,
		},
	},
}

func sine(x source) batch {
	return leavingFar(x, shiftedSine(x().abs(), 0).zip(vm.Vec.Xor, signsOf(x())))
}

func cosine(x source) batch { return leavingFar(x, shiftedSine(x().abs(), 1)) }

// shiftedSine is sin(a + quarters·π/2), for a >= 0 and 0 or 1 quarters.
func shiftedSine(a batch, quarters float64) batch {
	c, offset := circles[a[0].Type], a.constant(precisionOf(a).rounder)
	halfTurns := a.with(vm.Vec.Mul, 1/math.Pi)
	if quarters != 0 {
		halfTurns = halfTurns.with(vm.Vec.Add, quarters/2)
	}
	halfTurns = halfTurns.each(vm.Vec.Add, offset)
	whole := halfTurns.each(vm.Vec.Sub, offset)
	if whole = whole.zip(vm.Vec.Add, whole); quarters != 0 {
		whole = whole.with(vm.Vec.Sub, quarters)
	}
	r := a.lessMultiples(whole, c.halfPi...)
	r = r.zip(func(r, n vm.Vec) vm.Vec { return r.Xor(bitsOf(n).Shl(8*n.Type.Size() - 1)) }, halfTurns)
	square := r.zip(vm.Vec.Mul, r)
	return square.polynomial(c.tail...).zip(vm.Vec.Mul, square).zip(func(tail, r vm.Vec) vm.Vec { return tail.MulAdd(r, r) }, r)
}

// leavingFar puts back those x that are out of reach, for the driver to finish. Their size tells them from results.
func leavingFar(x source, results batch) batch {
	k, results := results.kernel(), results.apply(vm.Vec.Var)
	far := func() batch { return x().abs().with(vm.Vec.Gt, circles[results[0].Type].reach) }
	k.If(far().fold(vm.Vec.Or).Any(), func() {
		results.set(far().choose(x(), results))
		markUnfinished(k)
	})
	return results
}
