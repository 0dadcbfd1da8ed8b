package main

import (
	"math"

	"github.com/opkit/opkit/backends/internal/gen/vm"
)

// splitExponent writes a positive x as 2^e·(1 + f), with 1 + f between sqrt(1/2) and sqrt(2).
func splitExponent(x batch) (e, f batch) {
	p, t := precisionOf(x), x[0].Type
	e, f = make(batch, len(x)), make(batch, len(x))
	for i, v := range x {
		subnormal := v.Lt(x.constant(math.Exp2(1 - p.bias)))
		bits := bitsOf(subnormal.Select(v.Mul(x.constant(math.Exp2(float64(p.fractionBits)))), v))
		above := bits.Sub(bitsOf(x.constant(math.Sqrt2 / 2)))
		if t == vm.F32 {
			above = above.As(vm.I32)
		}
		exponent := above.Shr(p.fractionBits)
		f[i] = bits.Sub(bitsOf(exponent.Shl(p.fractionBits))).As(t).Sub(x.constant(1))
		if t == vm.F32 {
			e[i] = exponent.ToFloat()
		} else { // the exponent, of 12 bits with its sign, becomes the low bits of a float
			e[i] = x.constant(1<<52 + 1<<11).Xor(exponent).Sub(x.constant(1<<52 + 1<<11))
		}
		e[i] = e[i].Sub(subnormal.And(x.constant(float64(p.fractionBits))))
	}
	return e, f
}

// logNearOne is log(1 + f), for an f from splitExponent.
func logNearOne(f batch) batch {
	if f[0].Type == vm.F32 {
		// (log(1 + f) - f)/f², within 0.3ε of log(1 + f).
		tail := f.polynomial(-0.4999999, 0.33333948, -0.25001782, 0.19962151, -0.16570109, 0.14916925, -0.1430936, 0.087394305)
		return f.zip(func(f, tail vm.Vec) vm.Vec { return f.AddMul(f.Mul(f), tail) }, tail)
	}
	// That is 2·atanh(s) for s = f/(2 + f), and 2s is f - s·f.
	s := f.zip(vm.Vec.Div, f.with(vm.Vec.Add, 2))
	square := s.zip(vm.Vec.Mul, s)
	tail := square.polynomial(
		0.6666666666666734, 0.3999999999941437, 0.2857142874246167, 0.22222198564988332, 0.18183564781608683, 0.1531403817688021, 0.14796080455820193)
	return f.build(func(i int) vm.Vec { return f[i].SubMul(s[i], f[i].SubMul(square[i], tail[i])) })
}

// positiveLog is the logarithm of a positive, finite x.
func positiveLog(x batch) batch {
	e, f := splitExponent(x)
	return logNearOne(f).zip(func(log, e vm.Vec) vm.Vec { return log.AddMul(e, x.constant(math.Ln2)) }, e)
}

func logarithm(x source) batch { return withLogLimits(positiveLog(x()), x()) }

// withLogLimits corrects the logarithms of those x that are not positive and finite.
func withLogLimits(logs, x batch) batch {
	return logs.zip(func(y, v vm.Vec) vm.Vec {
		y = v.Lt(x.constant(math.Inf(1))).Select(y, v)
		return v.Eq(x.zero()).Select(x.constant(math.Inf(-1)), y).Or(v.Lt(x.zero()))
	}, x)
}

// log1p makes up for what is lost in rounding 1 + x.
func log1p(x source) batch {
	sum := func() batch { return x().with(vm.Vec.Add, 1) }
	logs := positiveLog(sum())
	lost := sum().zip(func(sum, v vm.Vec) vm.Vec { return v.Sub(sum.Sub(logs.constant(1))).Div(sum) }, x())
	return withSignOf(withLogLimits(logs.zip(vm.Vec.Add, lost), sum()), x())
}
