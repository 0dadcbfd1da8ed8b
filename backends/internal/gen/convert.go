package main

import (
	"math"

	"github.com/opkit/opkit/backends/internal/gen/vm"
)

func init() { family("convert", conversions) }

// Adding wholeInLowBits to a whole float64 of up to 51 bits leaves it in the low bits, in two's complement.
const wholeInLowBits = 3 << 51

// conversions describes the cast op, between all real dtypes and bool. Each rounds at most once.
// Those that change no bit are left to copy, and an integer serves as the target for its unsigned dtype too.
func conversions(f *vm.File) {
	define := func(from, to dtype, convert func(vm.Vec) vm.Vec, alike ...dtype) {
		m := unaryOperation("cast_to_"+to.name, lanewise(convert)).on(from, alike...)
		m.out, m.anyWidth = to, from.isFloat() && to.isFloat() && from.size()+to.size() == 6
		m.add(f)
	}
	same := func(v vm.Vec) vm.Vec { return v }
	isTrue := func(v vm.Vec) vm.Vec { return v.Eq(v.Kernel().Zero(v.Type)).Not() }
	for _, from := range floatDTypes {
		define(from, boolean, isTrue)
		for _, to := range integerDTypes {
			if from.size() <= 4 && (to.size() < 4 || to == i32) {
				define(from, to, func(v vm.Vec) vm.Vec { return saturate(v, to) })
			} else {
				define(from.in(vm.F64), to, func(v vm.Vec) vm.Vec { return saturate(v, to) })
			}
		}
		for _, to := range floatDTypes {
			switch {
			case from == to:
			case from == f64 && to.size() == 2:
				define(from, to, forHalves)
			case to == f64:
				define(from.in(vm.F64), to, same)
			default:
				define(from, to, same)
			}
		}
	}
	for _, from := range integerDTypes {
		var truths []dtype
		if from == u8 {
			truths = []dtype{boolean}
		}
		for _, to := range floatDTypes {
			wide := from.in(from.lanes[:1] + "64")
			switch {
			case to == f64:
				define(wide, to, func(v vm.Vec) vm.Vec { return toFloat64(v, from) }, truths...)
			case from.size() < 4 || from == i32 && to == f32:
				define(from.in(vm.I32), to, vm.Vec.ToFloat, truths...)
			case to == f32:
				define(wide, to, func(v vm.Vec) vm.Vec { return toFloat64(withStickyBit(v, from), from) })
			default:
				define(wide, to, func(v vm.Vec) vm.Vec { return forHalves(toFloat64(withStickyBit(v, from), from)) })
			}
		}
		for _, to := range signedDTypes {
			if to.size() > from.size() {
				define(from.in(to.lanes), to, same, truths...)
			} else if to.size() < from.size() && from.lanes.IsSigned() {
				define(from, to, same, from.unsigned())
			}
		}
		if from.lanes.IsSigned() {
			define(from, boolean, isTrue, from.unsigned())
		}
	}
}

// roundedToOdd drops so many low bits, and sets the bit above them if any was set. A later rounding
// that drops two more bits or so then gives what it would have given the original.
func roundedToOdd(v vm.Vec, dropped int) vm.Vec {
	bits, low := bitsOf(v), v.Kernel().Bits(vm.U64, 1<<dropped-1)
	return bits.And(low).Add(low).Or(bits).AndNot(low).As(v.Type)
}

// forHalves keeps 14 bits of a float64, which a float32 holds wherever a half type does not round to zero.
func forHalves(v vm.Vec) vm.Vec { return roundedToOdd(v, 53-14) }

// withStickyBit makes an integer fit in a float64, on its way to a narrower float.
func withStickyBit(v vm.Vec, from dtype) vm.Vec {
	if from.size() < 8 {
		return v
	}
	k, beyond := v.Kernel(), bitsOf(v).Shr(53)
	if from == i64 {
		beyond = bitsOf(v).Add(k.Bits(vm.U64, 1<<53)).Shr(54)
	}
	return beyond.Eq(k.Zero(vm.U64)).Select(v, roundedToOdd(v, 11))
}

// toFloat64 converts 64-bit lanes that hold values of an integer dtype.
func toFloat64(v vm.Vec, from dtype) vm.Vec {
	k, bits := v.Kernel(), bitsOf(v)
	if from.size() < 8 {
		offset := k.Const(vm.F64, wholeInLowBits)
		return bits.Add(bitsOf(offset)).As(vm.F64).Sub(offset)
	}
	// Each word becomes the low bits of a float, whose leading part is then taken away.
	leading := float64(1 << 84)
	if from == i64 {
		leading += 1 << 63
	}
	low := k.Const(vm.F64, 1<<52).Or(bits.Shl(32).Shr(32))
	return k.Const(vm.F64, leading).Xor(bits.Shr(32)).Sub(k.Const(vm.F64, leading+1<<52)).Add(low)
}

// saturate truncates floats to the values of an integer dtype, in lanes of the same size. NaN gives 0.
func saturate(v vm.Vec, to dtype) vm.Vec {
	if v.Type == vm.F32 && to == i32 {
		return v.SaturateToInt()
	}
	constant := func(value float64) vm.Vec { return v.Kernel().Const(v.Type, value) }
	lowest, values := 0.0, math.Exp2(float64(8*to.size()))
	if to.lanes.IsSigned() {
		lowest, v = -values/2, v.And(v.Eq(v))
	}
	highest := constant(lowest + values - 1) // for 64 bits it rounds up, to the first value that does not fit
	if v = v.Larger(constant(lowest)).Smaller(highest); v.Type == vm.F32 {
		return v.TruncToInt()
	}
	lowBits := func(whole vm.Vec) vm.Vec { return bitsOf(whole.Add(constant(wholeInLowBits))) }
	if v = v.Trunc(); to.size() < 8 {
		return lowBits(v)
	}
	high := v.Mul(constant(0x1p-32)).Floor()
	low := lowBits(v.SubMul(high, constant(1<<32))).Shl(32).Shr(32)
	return lowBits(high).Shl(32).Or(low).Add(bitsOf(v.Eq(highest)))
}
