package main

import (
	"math"
	"slices"

	"github.com/opkit/opkit/backends/internal/gen/vm"
)

// Winograd's method evaluates polynomials at a few points, multiplies the values and interpolates.
// The points here are 0, then plus and minus each of some numbers, and infinity. A pair shares its
// even and odd terms. The numbers lie around 1, which keeps the errors least, and their powers are exact.
type points struct {
	numbers []float64
	held    map[float64]vm.Vec // constants that stay in registers
}

var (
	sixPoints   = points{numbers: []float64{0.625, 1.5}}
	eightPoints = points{numbers: []float64{0.5, 1, 2}}
)

func (p points) count() int { return 2*len(p.numbers) + 2 }

// holdingPowers loads the numbers and their squares once, for a loop that has registers to spare.
func (p points) holdingPowers(k *vm.Kernel) points {
	p.held = map[float64]vm.Vec{}
	for _, a := range p.numbers {
		p.held[a], p.held[a*a] = k.Const(vm.F32, a), k.Const(vm.F32, a*a)
	}
	return p
}

func (p points) constant(k *vm.Kernel, value float64) vm.Vec {
	if v, ok := p.held[value]; ok {
		return v
	}
	return k.Const(vm.F32, value)
}

// vanishing returns the coefficients of the product of (s - a²) for every number a but one, from the constant up.
func (p points) vanishing(but float64) []float64 {
	c := []float64{1}
	for _, a := range p.numbers {
		if a == but {
			continue
		}
		c = slices.Insert(c, 0, 0)
		for i := range len(c) - 1 {
			c[i] -= float64(a * a * c[i+1])
		}
	}
	return c
}

// divisor is the product of the distances from the point a to the other finite ones.
func (p points) divisor(a float64) float64 {
	d := 1.0
	if a != 0 {
		d = 2 * a * a
	}
	for _, b := range p.numbers {
		if b != a {
			d *= float64(a*a) - float64(b*b)
		}
	}
	return d
}

// addScaled returns sum + factor·v, member by member.
func (p points) addScaled(sum batch, factor float64, v batch) batch {
	switch factor {
	case 1:
		return sum.zip(vm.Vec.Add, v)
	case -1:
		return sum.zip(vm.Vec.Sub, v)
	}
	c, op := p.constant(sum.kernel(), math.Abs(factor)), vm.Vec.AddMul
	if factor < 0 {
		op = vm.Vec.SubMul
	}
	return sum.build(func(i int) vm.Vec { return op(sum[i], c, v[i]) })
}

// spread gives put the transform of as many elements of the input as there are points, in their order.
func (p points) spread(x batch, put func(vm.Vec)) {
	// combine weighs every second element of x, from each of some places on.
	combine := func(c []float64, places ...int) batch {
		column := func(i int) batch {
			return make(batch, len(places)).build(func(j int) vm.Vec { return x[places[j]+2*i] })
		}
		sum := column(len(c) - 1)
		for i, factor := range c[:len(c)-1] {
			sum = p.addScaled(sum, factor, column(i))
		}
		return sum
	}
	ends := combine(p.vanishing(0), 0, 1)
	put(ends[0])
	for _, a := range p.numbers {
		terms := combine(p.vanishing(a), 2, 1)
		put(p.addScaled(terms[:1], a, terms[1:])[0])
		put(p.addScaled(terms[:1], -a, terms[1:])[0])
	}
	put(ends[1])
}

// evaluate gives put the values at the points of the polynomial whose coefficients are a filter's taps.
func (p points) evaluate(taps []batch, put func(batch)) {
	put(taps[0])
	for _, a := range p.numbers {
		terms := [2]batch{taps[0], taps[1]}
		for i := 2; i < len(taps); i++ {
			terms[i%2] = p.addScaled(terms[i%2], math.Pow(a, float64(i&^1)), taps[i])
		}
		put(p.addScaled(terms[0], a, terms[1]))
		put(p.addScaled(terms[0], -a, terms[1]))
	}
	put(taps[len(taps)-1])
}

// collect returns some outputs, as variables, from the products at the points, which get gives in their order.
func (p points) collect(outputs int, get func() vm.Vec) batch {
	y := make([]batch, outputs)
	y[0] = batch{get()}.with(vm.Vec.Mul, 1/p.divisor(0))
	for _, a := range p.numbers {
		plus, minus := get(), get()
		terms := [2]batch{{plus.Add(minus)}, {plus.Sub(minus)}}
		for i := range y {
			if factor := math.Pow(a, float64(i)) / p.divisor(a); y[i] == nil {
				y[i] = terms[i%2].with(vm.Vec.Mul, factor)
			} else {
				y[i] = p.addScaled(y[i], factor, terms[i%2])
			}
		}
	}
	y[outputs-1] = p.addScaled(y[outputs-1], 1, batch{get()})
	return slices.Concat(y...).apply(vm.Vec.Var)
}
