package main

import (
	"math"

	"github.com/opkit/opkit/backends/internal/gen/vm"
)

func init() { family("softmax", softmaxes) }

const rowsDoc = " of each run of n > 0 elements of x.\ndst may be x."

// A factor of 2^lift keeps what will be a subnormal probability, and cancels in
// the division by the sum.
const lift = 32

// softmaxes describes softmax, whole and in steps.
func softmaxes(f *vm.File) {
	f.Func("PeakF32(x []float32) (peak float32)",
		"returns the largest element, or -Inf if there is none. It is the first step\n"+
			"of a softmax: a NaN in x may give any result, and a zero is +0.",
		func(k *vm.Kernel) { k.SetFloatResult("peak", row{k, k.Len("x")}.peak(k.Arg("x"))) })

	expSum := func(name string, gain float64, doc string) {
		f.Func(name+"(dst, x []float32, peak float32) (sum float32)", doc, func(k *vm.Kernel) {
			sum := row{k, k.Len("dst")}.expSum(k.Arg("dst"), k.Arg("x"), k.SplatArg("peak"), gain)
			k.SetFloatResult("sum", sum.Narrow())
		})
	}
	expSum("ExpSumF32", 0, "sets dst, which may be x, to e^(x - peak) and returns its sum. No element\n"+
		"may be above peak. Results below 2^-126.5 are 0. ScaleF32 finishes a softmax.")
	expSum("LiftedExpSumF32", lift, "is ExpSumF32 times a power of two, so that no result is lost that\n"+
		"would be subnormal once divided by the sum.")

	f.Func("SoftmaxF32(dst, x []float32, n int)", "sets dst to the softmax"+rowsDoc, func(k *vm.Kernel) {
		eachRow(k, func(r row, dst, x vm.Int) {
			r.divide(dst, r.expSum(dst, x, r.peak(x), lift))
		})
	}).AnyWidth(vm.Trial{"n": 511}, vm.Trial{"dst": 21, "n": 7})

	softmaxColumns(f, "Softmax", false)
	softmaxColumns(f, "LogSoftmax", true)

	f.Func("LogSoftmaxF32(dst, x []float32, n int)", "sets dst to the logarithm of the softmax"+rowsDoc, func(k *vm.Kernel) {
		eachRow(k, func(r row, dst, x vm.Int) {
			peak := r.peak(x)
			sum := narrow(r.sum(func(s stretch, at []vm.Array) batch {
				s.prefetch(k, at[1], 0)
				s.prefetch(k, at[2], 0)
				return expOfNegative(s.load(at[0]).each(vm.Vec.Sub, peak), 0)
			}, x, dst, r.after(x)))
			logSum := logarithm(func() batch { return batch{sum} })[0]
			r.pass(func(s stretch, at []vm.Array) {
				s.store(at[0], s.load(at[1]).each(vm.Vec.Sub, peak).each(vm.Vec.Sub, logSum))
			}, dst, x)
		})
	})
}

// peak is a maximum in one instruction a vector. The targets differ on NaN,
// but that reaches every result through the sum.
func (r row) peak(x vm.Int) vm.Vec {
	return r.extreme(x, vm.Vec.AtLeast, math.Inf(-1)).Add(r.k.Zero(vm.F32))
}

// expSum stores and sums 2^gain·e^(x - peak). That leaves the memory idle, so
// it fetches the next row meanwhile.
func (r row) expSum(dst, x vm.Int, peak vm.Vec, gain float64) vm.Vec {
	return r.sum(func(s stretch, at []vm.Array) batch {
		s.prefetch(r.k, at[2], 0)
		e := expOfNegative(s.load(at[1]).each(vm.Vec.Sub, peak), gain)
		s.store(at[0], e)
		return e
	}, dst, x, r.after(x))
}

// divide divides the row at dst by an F64 that is in every lane.
func (r row) divide(dst vm.Int, sum vm.Vec) {
	factor := r.k.Const(vm.F32, 1).Div(narrow(sum))
	r.pass(func(s stretch, at []vm.Array) { s.store(at[0], s.load(at[0]).each(vm.Vec.Mul, factor)) }, dst)
}
