package main

import "github.com/opkit/opkit/backends/internal/gen/vm"

// These are the norms of float64, which has no wider type to fall back on.

// rangeFactor returns a power of two that brings the row to where its squares are in range. It is 1 for most.
func (r row) rangeFactor(x vm.Int) vm.Vec {
	constant := func(value float64) vm.Vec { return r.k.Const(vm.F64, value) }
	largest := r.extreme(x, vm.Vec.AtLeast, r.k.Zero(vm.F64), batch.abs)
	// Beside any epsilon that is not tiny too, tiny squares do not count.
	tiny := largest.Lt(constant(0x1p-400)).And(r.k.SplatArg("epsilon").Lt(constant(0x1p-700)))
	return largest.Gt(constant(0x1p400)).Select(constant(0x1p-600), tiny.Select(constant(0x1p600), constant(1)))
}

// inverseSpread is 1/sqrt(mean(terms²) + epsilon), for terms that have been multiplied by factor.
func (r row) inverseSpread(dst, x vm.Int, factor vm.Vec, terms func(batch) batch) vm.Vec {
	k := r.k
	square := r.average(r.sum(func(s stretch, at []vm.Array) batch {
		s.prefetch(k, at[1], 0)
		b := terms(r.read(s, at[0]))
		return b.zip(vm.Vec.Mul, b)
	}, x, dst))
	// An epsilon must not vanish, or a constant row would give 0/0.
	epsilon := k.SplatArg("epsilon")
	return rsqrt(square.Add(epsilon.Mul(factor).Mul(factor).Larger(epsilon.Smaller(k.Const(vm.F64, 0x1p-1000)))))
}

func (r row) doubleRMSNorm(dst, x vm.Int) {
	factor, one := r.rangeFactor(x), r.k.Const(vm.F64, 1)
	inverse := r.inverseSpread(dst, x, factor, func(b batch) batch { return b.each(vm.Vec.Mul, factor) })
	// A small factor comes last, so that no small element is lost to it.
	before, after := factor.Larger(one), inverse.Mul(factor.Smaller(one))
	r.finish(dst, x, x, func(b batch) batch { return b.each(vm.Vec.Mul, before).each(vm.Vec.Mul, after) }, "scale")
}

// doubleLayerNorm measures from the row's first element, so that a mean far from zero costs no digits.
func (r row) doubleLayerNorm(dst, x vm.Int) {
	factor := r.rangeFactor(x)
	pivot := r.first(x).Mul(factor).Neg()
	offsets := func(b batch) batch { return b.apply(func(v vm.Vec) vm.Vec { return v.MulAdd(factor, pivot) }) }
	mean := r.average(r.sum(func(s stretch, at []vm.Array) batch { return offsets(r.read(s, at[0])) }, x))
	deviations := func(b batch) batch { return offsets(b).each(vm.Vec.Sub, mean) }
	inverse := r.inverseSpread(dst, x, factor, deviations)
	r.finishLayer(dst, x, x, func(b batch) batch { return deviations(b).each(vm.Vec.Mul, inverse) })
}
