package main

import (
	"fmt"
	"math"

	"github.com/opkit/opkit/backends/internal/gen/vm"
)

func init() { family("norms", norms) }

// norms describes layer_norm and rms_norm.
func norms(f *vm.File) {
	const doc = rowsDoc + " share is 1/n."
	for _, d := range floatDTypes {
		layer, rms := row.layerNorm, row.rmsNorm
		if d == f64 {
			layer, rms = row.doubleLayerNorm, row.doubleRMSNorm
		}
		f.Func(fmt.Sprintf("LayerNorm%s(dst, x, scale, bias []%s, n int, share, epsilon float64)", d.suffix(), d.stored.Go()),
			"sets dst to the layer_norm"+doc+" scale and bias may each be empty.", func(k *vm.Kernel) { eachRow(k, d, layer) })
		f.Func(fmt.Sprintf("RMSNorm%s(dst, x, scale []%s, n int, share, epsilon float64)", d.suffix(), d.stored.Go()),
			"sets dst to the rms_norm"+doc, func(k *vm.Kernel) { eachRow(k, d, rms) })
	}
}

func (r row) rmsNorm(dst, x vm.Int) {
	k := r.k
	_, square := r.moments(dst, x, false)
	spread, from := square.Add(k.SplatArg("epsilon")).Var(), k.Int(x)
	k.If(outOfRange(square).Any(), func() {
		_, exact := r.wideMoments(x, k.Zero(vm.F32))
		r.rescaleIfExtreme(dst, from, spread, exact)
	})
	inverse := r.narrow(rsqrt(spread))
	r.finish(dst, from, x, func(b batch) batch { return b.each(vm.Vec.Mul, inverse) }, "scale")
}

// finish writes the row that normalise makes of the one at from, with the arguments scale and bias if they are named.
// It fetches the row after x meanwhile.
func (r row) finish(dst, from, x vm.Int, normalise func(batch) batch, args ...string) {
	starts := []vm.Int{dst, from, r.after(x)}
	for _, name := range args {
		starts = append(starts, r.k.Arg(name))
	}
	r.pass(func(s stretch, at []vm.Array) {
		s.prefetch(r.k, at[2], 0)
		b := normalise(r.read(s, at[1]))
		r.write(s, at[0], b.build(func(i int) vm.Vec {
			arg := func(j int) vm.Vec { return r.read(s[i:i+1], at[3+j])[0] }
			switch {
			case len(args) == 2:
				return b[i].MulAdd(arg(0), arg(1))
			case len(args) == 0:
				return b[i]
			case args[0] == "scale":
				return b[i].Mul(arg(0))
			}
			return b[i].Add(arg(0))
		}))
	}, starts...)
}

// finishLayer is finish with those of scale and bias that are not empty.
func (r row) finishLayer(dst, from, x vm.Int, normalise func(batch) batch) {
	k := r.k
	with := func(args ...string) func() { return func() { r.finish(dst, from, x, normalise, args...) } }
	k.IfElse(k.Len("scale").Ne(0),
		func() { k.IfElse(k.Len("bias").Ne(0), with("scale", "bias"), with("scale")) },
		func() { k.IfElse(k.Len("bias").Ne(0), with("bias"), with()) })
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
		pivot := r.first(x)
		offset, square := r.wideMoments(x, pivot)
		mean.Set(offset.Add(pivot.Widen()))
		r.rescaleIfExtreme(dst, from, spread, square.SubMul(offset, offset), mean)
	})
	wideInverse := rsqrt(spread)
	centre, inverse := r.narrow(mean), r.narrow(wideInverse)
	residue := r.narrow(centre.Widen().Sub(mean).Mul(wideInverse)) // of rounding the mean
	r.finishLayer(dst, from, x, func(b batch) batch {
		return b.apply(func(v vm.Vec) vm.Vec { return v.Sub(centre).MulAdd(inverse, residue) })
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
		by := r.narrow(factor)
		r.pass(func(s stretch, at []vm.Array) { r.write(s, at[0], r.read(s, at[1]).each(vm.Vec.Mul, by)) }, dst, from)
		from.Set(dst)
	})
}

// moments returns the means of x, if wanted, and of x², as F64 variables. It
// fetches dst meanwhile.
func (r row) moments(dst, x vm.Int, wantMean bool) (mean, square vm.Vec) {
	sum, squares := newTally(r.k, vm.F32), newTally(r.k, vm.F32)
	r.pass(func(s stretch, at []vm.Array) {
		s.prefetch(r.k, at[1], 0)
		b := r.read(s, at[0])
		if wantMean {
			sum.add(b.fold(vm.Vec.Add))
		}
		products := b[0].Mul(b[0])
		for _, v := range b[1:] {
			products = products.AddMul(v, v)
		}
		squares.add(products)
	}, x, dst)
	if wantMean {
		mean = r.average(sum.total())
	}
	return mean, r.average(squares.total())
}

// wideMoments returns the means of x - pivot and of its square, all in float64.
func (r row) wideMoments(x vm.Int, pivot vm.Vec) (mean, square vm.Vec) {
	sum, squares, wide := r.k.Zero(vm.F64).Var(), r.k.Zero(vm.F64).Var(), pivot.Widen()
	r.pass(func(s stretch, at []vm.Array) {
		for _, v := range s.pad(r.read(s, at[0]), pivot) {
			low, high := v.Widen().Sub(wide), v.High().Widen().Sub(wide)
			sum.Set(sum.Add(low.Add(high)))
			squares.Set(squares.Add(low.Mul(low).AddMul(high, high)))
		}
	}, x)
	return r.average(sum.Reduce(vm.Vec.Add)), r.average(squares.Reduce(vm.Vec.Add))
}

func (r row) average(sum vm.Vec) vm.Vec {
	return sum.Mul(r.k.SplatArg("share")).Var()
}

// outOfRange masks a mean of squares that may have overflowed or underflowed in float32.
func outOfRange(square vm.Vec) vm.Vec {
	k := square.Kernel()
	return square.Lt(k.Const(vm.F64, 0x1p-100)).Or(square.Gt(k.Const(vm.F64, math.MaxFloat32)))
}
