package main

import (
	"fmt"
	"math"

	"github.com/opkit/opkit/backends/internal/gen/vm"
)

func init() { family("softmax", softmaxes) }

const rowsDoc = " of each run of n > 0 elements of x.\ndst may be x."

// liftOf gives a power of two that keeps what will be a subnormal probability, and cancels in the division by the sum.
func liftOf(lanes vm.Type) float64 { return float64(8 * lanes.Size()) }

// softmaxes describes softmax, whole and in steps.
func softmaxes(f *vm.File) {
	f.Func("PeakF32(x []float32) (peak float32)",
		"returns the largest element, or -Inf if there is none. It is the first step\n"+
			"of a softmax: a NaN in x may give any result, and a zero is +0.",
		func(k *vm.Kernel) { k.SetFloatResult("peak", row{k, k.Len("x"), f32}.peak(k.Arg("x"))) })
	f.Func("ExpSumF32(dst, x []float32, peak float32) (sum float32)",
		"sets dst, which may be x, to e^(x - peak) and returns its sum. No element\nmay be above peak. Results below 2^-126.5 are 0.",
		func(k *vm.Kernel) {
			k.SetFloatResult("sum", row{k, k.Len("dst"), f32}.expSum(k.Arg("dst"), k.Arg("x"), k.SplatArg("peak"), 0).Narrow())
		})
	softmaxColumns(f, "Softmax", false)
	softmaxColumns(f, "LogSoftmax", true)
	for _, d := range floatDTypes {
		softmaxRows(f, d)
		softmaxSteps(f, d)
	}
}

func softmaxRows(f *vm.File, d dtype) {
	trials := []vm.Trial{{"n": 511}, {"dst": 21, "n": 7}}
	signature := fmt.Sprintf("%s(dst, x []%s, n int)", d.suffix(), d.stored.Go())
	f.Func("Softmax"+signature, "sets dst to the softmax"+rowsDoc, func(k *vm.Kernel) {
		eachRow(k, d, func(r row, dst, x vm.Int) {
			peak, lift := r.peak(x), liftOf(d.lanes)
			inverse := func(sum vm.Vec) vm.Vec { return k.Const(d.lanes, 1).Div(r.narrow(sum)) }
			if d.stored == d.lanes {
				factor := inverse(r.expSum(dst, x, peak, lift))
				r.pass(func(s stretch, at []vm.Array) { r.write(s, at[0], r.read(s, at[0]).each(vm.Vec.Mul, factor)) }, dst)
				return
			}
			// dst is too coarse to hold the powers meanwhile, so they are found again.
			factor := inverse(r.expTotal(dst, x, peak, lift))
			r.pass(func(s stretch, at []vm.Array) {
				r.write(s, at[0], expOfNegative(r.read(s, at[1]).each(vm.Vec.Sub, peak), lift).each(vm.Vec.Mul, factor))
			}, dst, x)
		})
	}).AnyWidth(trials...)

	f.Func("LogSoftmax"+signature, "sets dst to the logarithm of the softmax"+rowsDoc, func(k *vm.Kernel) {
		eachRow(k, d, func(r row, dst, x vm.Int) {
			peak := r.peak(x)
			sum := r.narrow(r.expTotal(dst, x, peak, 0))
			logSum := logarithm(func() batch { return batch{sum} })[0]
			r.pass(func(s stretch, at []vm.Array) {
				r.write(s, at[0], r.read(s, at[1]).each(vm.Vec.Sub, peak).each(vm.Vec.Sub, logSum))
			}, dst, x)
		})
	})
}

// softmaxSteps describes those of a softmax whose lanes are not short rows. Sums have the type of the dtype's lanes.
func softmaxSteps(f *vm.File, d dtype) {
	decl := fmt.Sprintf("ExpTotal%s(x []%s, peak *%[2]s) (sum float64)", d.suffix(), d.stored.Go())
	f.Func(decl, "returns the sum of e^(x - peak). No element may be above peak.", func(k *vm.Kernel) {
		r, x := row{k, k.Len("x"), d}, k.Arg("x")
		k.SetFloatResult("sum", r.expTotal(x, x, r.first(k.Arg("peak")), 0))
	})

	// Each takes x, its peak, and a sum or what comes of it.
	sums, lift := operand{dtype: plainDType(d.lanes)}, liftOf(d.lanes)
	step := func(name string, out dtype, width int, of func(below batch, third source) batch) {
		mapping{op: name, serves: []dtype{d}, out: out, in: []operand{{dtype: d}, {dtype: d}, sums}, width: width, anyWidth: d.size() > 2 && width > 2,
			of: func(in []source) batch { return of(subtraction.of(in), in[2]) },
		}.add(f)
	}
	step("softmax_sum", sums.dtype, 4, func(below batch, sum source) batch { return expOfNegative(below, 0).zip(vm.Vec.Add, sum()) })
	step("softmax_finish", d, 4, func(below batch, inverse source) batch {
		return expOfNegative(below, lift).zip(vm.Vec.Mul, inverse()).with(vm.Vec.Mul, math.Exp2(-lift))
	})
	step("log_softmax_finish", d, 2, func(below batch, log source) batch { return below.zip(vm.Vec.Sub, log()) })
}

// peak is a maximum in one instruction a vector. The targets differ on NaN,
// but that reaches every result through the sum.
func (r row) peak(x vm.Int) vm.Vec {
	return r.extreme(x, vm.Vec.AtLeast, r.k.Const(r.lanes, math.Inf(-1))).Add(r.k.Zero(r.lanes))
}

// expSum stores and sums 2^gain·e^(x - peak). That leaves the memory idle, so
// it fetches the next row meanwhile.
func (r row) expSum(dst, x vm.Int, peak vm.Vec, gain float64) vm.Vec {
	return r.sum(func(s stretch, at []vm.Array) batch {
		s.prefetch(r.k, at[2], 0)
		e := expOfNegative(r.read(s, at[1]).each(vm.Vec.Sub, peak), gain)
		r.write(s, at[0], e)
		return e
	}, dst, x, r.after(x))
}

// expTotal is expSum that only fetches dst.
func (r row) expTotal(dst, x vm.Int, peak vm.Vec, gain float64) vm.Vec {
	return r.sum(func(s stretch, at []vm.Array) batch {
		s.prefetch(r.k, at[1], 0)
		s.prefetch(r.k, at[2], 0)
		return expOfNegative(r.read(s, at[0]).each(vm.Vec.Sub, peak), gain)
	}, x, dst, r.after(x))
}
