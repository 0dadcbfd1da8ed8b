package main

import (
	"math"

	"github.com/opkit/opkit/backends/internal/gen/vm"
)

func init() { family("norms", norms) }

// norms describes layer_norm and rms_norm.
func norms(f *vm.File) {
	const doc = rowsDoc + " share is 1/n."
	f.Func("LayerNormF32(dst, x, scale, bias []float32, n int, share, epsilon float64)",
		"sets dst to the layer_norm"+doc+" scale and bias may each be empty.", func(k *vm.Kernel) {
			eachRow(k, func(r row, dst, x vm.Int) { r.layerNorm(dst, x) })
		})
	f.Func("RMSNormF32(dst, x, scale []float32, n int, share, epsilon float64)",
		"sets dst to the rms_norm"+doc, func(k *vm.Kernel) {
			eachRow(k, func(r row, dst, x vm.Int) {
				_, square := r.moments(dst, x, false)
				spread, from := square.Add(k.SplatArg("epsilon")).Var(), k.Int(x)
				k.If(outOfRange(square).Any(), func() {
					_, exact := r.wideMoments(x, k.Zero(vm.F32))
					r.rescaleIfExtreme(dst, from, spread, exact)
				})
				inverse := narrow(rsqrt(spread))
				r.pass(func(s stretch, at []vm.Array) {
					s.prefetch(k, at[2], 0)
					s.store(at[0], s.load(at[1]).each(vm.Vec.Mul, inverse).zip(vm.Vec.Mul, s.load(at[3])))
				}, dst, from, r.after(x), k.Arg("scale"))
			})
		})
}

// layerNorm finds the variance in one pass, as mean(x²) - mean(x)². It looks
// again, in float64, at a row for which that cancels or leaves float32's range.
func (r row) layerNorm(dst, x vm.Int) {
	k := r.k
	mean, square := r.moments(dst, x, true)
	variance := square.SubMul(mean, mean)
	spread, from := variance.Add(k.SplatArg("epsilon")).Var(), k.Int(x)
	const mostCancellation = 5
	k.If(square.Gt(variance.Mul(k.Const(vm.F64, mostCancellation))).Or(outOfRange(square)).Any(), func() {
		pivot := k.Broadcast(vm.F32, x.At(0))
		offset, square := r.wideMoments(x, pivot)
		mean.Set(offset.Add(pivot.Widen()))
		r.rescaleIfExtreme(dst, from, spread, square.SubMul(offset, offset), mean)
	})
	wideInverse := rsqrt(spread)
	centre, inverse := narrow(mean), narrow(wideInverse)
	residue := narrow(centre.Widen().Sub(mean).Mul(wideInverse)) // of rounding the mean

	write := func(finish func(v vm.Vec, operands batch) vm.Vec, args ...string) func() {
		return func() {
			starts := []vm.Int{dst, from, r.after(x)}
			for _, name := range args {
				starts = append(starts, k.Arg(name))
			}
			r.pass(func(s stretch, at []vm.Array) {
				s.prefetch(k, at[2], 0)
				for _, span := range s {
					v := span.Load(at[1]).Sub(centre).MulAdd(inverse, residue)
					span.Store(at[0], finish(v, make(batch, len(args)).build(func(i int) vm.Vec { return span.Load(at[3+i]) })))
				}
			}, starts...)
		}
	}
	k.IfElse(k.Len("scale").Ne(0), func() {
		k.IfElse(k.Len("bias").Ne(0),
			write(func(v vm.Vec, by batch) vm.Vec { return v.MulAdd(by[0], by[1]) }, "scale", "bias"),
			write(func(v vm.Vec, by batch) vm.Vec { return v.Mul(by[0]) }, "scale"))
	}, func() {
		k.IfElse(k.Len("bias").Ne(0),
			write(func(v vm.Vec, by batch) vm.Vec { return v.Add(by[0]) }, "bias"),
			write(func(v vm.Vec, _ batch) vm.Vec { return v }))
	})
}

// rescaleIfExtreme sets spread to variance + epsilon. Where float32 could not hold the deviations or the
// inverse of spread's root, the row moves to dst, times a power of two, and from, spread and means follow it.
func (r row) rescaleIfExtreme(dst, from vm.Int, spread, variance vm.Vec, means ...vm.Vec) {
	k := r.k
	spread.Set(variance.Add(k.SplatArg("epsilon")))
	huge := variance.Gt(k.Const(vm.F64, 0x1p200))
	tiny := variance.Gt(k.Zero(vm.F64)).And(spread.Lt(k.Const(vm.F64, 0x1p-200)))
	k.If(huge.Or(tiny).Any(), func() {
		factor := huge.Select(k.Const(vm.F64, 0x1p-64), k.Const(vm.F64, 0x1p64))
		spread.Set(spread.Mul(factor).Mul(factor))
		for _, mean := range means {
			mean.Set(mean.Mul(factor))
		}
		by := narrow(factor)
		r.pass(func(s stretch, at []vm.Array) { s.store(at[0], s.load(at[1]).each(vm.Vec.Mul, by)) }, dst, from)
		from.Set(dst)
	})
}

// moments returns the means of x, if wanted, and of x², as F64 variables. It
// fetches dst meanwhile.
func (r row) moments(dst, x vm.Int, wantMean bool) (mean, square vm.Vec) {
	sum, squares := r.k.Zero(vm.F64).Var(), r.k.Zero(vm.F64).Var()
	r.pass(func(s stretch, at []vm.Array) {
		s.prefetch(r.k, at[1], 0)
		b := s.load(at[0])
		if wantMean {
			accumulate(sum, b.fold(vm.Vec.Add))
		}
		products := b[0].Mul(b[0])
		for _, v := range b[1:] {
			products = products.AddMul(v, v)
		}
		accumulate(squares, products)
	}, x, dst)
	if wantMean {
		mean = r.average(sum)
	}
	return mean, r.average(squares)
}

// wideMoments returns the means of x - pivot and of its square, all in float64.
func (r row) wideMoments(x vm.Int, pivot vm.Vec) (mean, square vm.Vec) {
	sum, squares, wide := r.k.Zero(vm.F64).Var(), r.k.Zero(vm.F64).Var(), pivot.Widen()
	r.pass(func(s stretch, at []vm.Array) {
		for _, v := range s.pad(s.load(at[0]), pivot) {
			low, high := v.Widen().Sub(wide), v.High().Widen().Sub(wide)
			sum.Set(sum.Add(low.Add(high)))
			squares.Set(squares.Add(low.Mul(low).AddMul(high, high)))
		}
	}, x)
	return r.average(sum), r.average(squares)
}

func (r row) average(sum vm.Vec) vm.Vec {
	return sum.Reduce(vm.Vec.Add).Mul(r.k.SplatArg("share")).Var()
}

// outOfRange masks a mean of squares that may have overflowed or underflowed in float32.
func outOfRange(square vm.Vec) vm.Vec {
	k := square.Kernel()
	return square.Lt(k.Const(vm.F64, 0x1p-100)).Or(square.Gt(k.Const(vm.F64, math.MaxFloat32)))
}
