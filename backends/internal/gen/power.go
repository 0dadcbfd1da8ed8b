package main

import (
	"math"

	"github.com/opkit/opkit/backends/internal/gen/vm"
)

func init() { family("power", powers) }

// powers describes pow, for any exponent and for those that have a short cut.
func powers(f *vm.File) {
	square := func(x vm.Vec) vm.Vec { return times(x, x) }
	for _, op := range []operation{
		unaryOperation("square", lanewise(square)),
		unaryOperation("cube", lanewise(func(x vm.Vec) vm.Vec { return times(square(x), x) })),
	} {
		op.define(f, floatDTypes...)
		op.defineSignless(f)
	}
	inverse := func(x vm.Vec) vm.Vec { return x.Kernel().Const(x.Type, 1).Div(x) }
	for _, op := range []operation{
		unaryOperation("root", lanewise(halfPower)),
		unaryOperation("inverse_root", func(x source) batch { return x().apply(halfPower).apply(inverse) }),
		unaryOperation("inverse_square", func(x source) batch { return x().apply(inverse).apply(square) }),
	} {
		op.define(f, floatDTypes...)
	}
	for _, d := range floatDTypes {
		power := operation{name: "elementwise_pow", parameters: []bool{false}, width: 2, of: func(in []source) batch {
			if d == f64 {
				return withPowerSigns(precisePower(in[0], in[1]), in[0](), in[1]())
			}
			sizes := exp(logarithm(func() batch { return in[0]().abs() }).zip(vm.Vec.Mul, in[1]()))
			return withPowerSigns(sizes, in[0](), in[1]())
		}}
		if d == f64 {
			power.width = 1
		}
		m := power.on(d.in(vm.F64))
		m.anyWidth = d.size() > 2
		if m.add(f); d.size() == 2 { // pow's exponent is a float32
			m.op, m.in = "pow", []operand{m.in[0], {dtype: f32.in(vm.F64)}}
			m.add(f)
		}
	}
}

// halfPower is the square root, but for -0 and -Inf.
func halfPower(x vm.Vec) vm.Vec {
	k := x.Kernel()
	return x.Eq(k.Const(x.Type, math.Inf(-1))).Select(x.Abs(), x.Add(k.Zero(x.Type)).Sqrt())
}

// withPowerSigns turns |x|^y, which may be NaN where it should be 1, into x^y with the special cases of math.Pow.
func withPowerSigns(sizes, xs, ys batch) batch {
	constant := sizes.constant
	return sizes.build(func(i int) vm.Vec {
		x, y := xs[i], ys[i]
		whole, half := y.Trunc().Eq(y), y.Mul(constant(0.5))
		power := sizes[i].Or(x.And(constant(math.Copysign(0, -1))).And(whole).AndNot(half.Trunc().Eq(half)))
		power = power.Or(x.Lt(sizes.zero()).And(x.Gt(constant(math.Inf(-1)))).AndNot(whole))
		one := constant(1)
		isOne := x.Abs().Eq(one).And(y.Abs().Eq(constant(math.Inf(1)))).Or(x.Eq(one)).Or(y.Eq(sizes.zero()))
		return isOne.Select(one, power)
	})
}

// exactSum returns a + b and its rounding error. Unless a is 0, |a| must be at least |b|.
func exactSum(a, b vm.Vec) (sum, rest vm.Vec) {
	sum = a.Add(b)
	return sum, a.Sub(sum).Add(b)
}

// exactProduct returns a·b and its rounding error.
func exactProduct(a, b vm.Vec) (product, rest vm.Vec) {
	product = a.Mul(b)
	return product, product.Neg().AddMul(a, b)
}

// precisePower is |x|^y for float64. The exponential magnifies the logarithm's error, so that is found as a sum.
func precisePower(x, y source) batch {
	e, f := splitExponent(x().abs())
	p, sizes, ys := precisionOf(f), x().abs(), y()
	return f.build(func(i int) vm.Vec {
		log, logRest := preciseLog(e[i], f[i])
		product, rest := exactProduct(ys[i], withLogLimits(batch{log}, sizes[i:i+1])[0])
		rest = rest.AddMul(ys[i], logRest).And(product.Abs().Lt(f.constant(-p.underflow)))
		n, r := reduceByLn2(batch{product}.with(vm.Vec.AtLeast, p.underflow).with(vm.Vec.AtMost, p.overflow), 2*p.bias, p.ln2...)
		return timesAnyPowerOfTwo(fullExp(r.each(vm.Vec.Add, rest))[0], n[0])
	})
}

// preciseLog returns log(2^e·(1 + f)) with about 64 good bits. It sums 2s + 2s³/3 + 2s⁵/5..., for s = f/(2 + f).
func preciseLog(e, f vm.Vec) (log, rest vm.Vec) {
	constant, ln2 := batch{f}.constant, precisionOf(batch{f}).ln2
	divisor, divisorRest := exactSum(constant(2), f)
	inverse := constant(1).Div(divisor)
	s := f.Mul(inverse)
	sRest := f.SubMul(s, divisor).SubMul(s, divisorRest).Mul(inverse)
	square, squareRest := exactProduct(s, s)
	cube, cubeRest := exactProduct(square, s)
	third := cube.Mul(constant(2.0 / 3))
	thirdRest := cube.SubMul(third, constant(1.5)).Add(cubeRest.AddMul(squareRest, s)).Mul(constant(2.0 / 3))
	series := batch{square}.polynomial(2.0/5, 2.0/7, 2.0/9, 2.0/11, 2.0/13, 2.0/15, 2.0/17, 2.0/19, 2.0/21, 2.0/23, 2.0/25)[0]
	small := thirdRest.AddMul(sRest, batch{square}.polynomial(2, 2, 2, 2)[0]).AddMul(cube.Mul(square), series)

	head, lostFirst := exactSum(s.Add(s), third)
	head, lostSecond := exactSum(e.Mul(constant(ln2[0])), head)
	return exactSum(head, small.Add(lostFirst).Add(lostSecond).AddMul(e, constant(ln2[1])))
}
