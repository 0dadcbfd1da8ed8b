package main

import (
	"math"

	"github.com/opkit/opkit/backends/internal/gen/vm"
)

func init() { family("logic", logic) }

// logic describes the comparisons, and the ops on truths and bits.
func logic(f *vm.File) {
	test := func(op operation) operation {
		op.compares = true
		return op
	}
	for _, op := range []operation{
		test(binaryOperation("equal", vm.Vec.Eq)),
		test(binaryOperation("not_equal", func(x, y vm.Vec) vm.Vec { return x.Eq(y).Not() })),
	} {
		op.define(f, floatDTypes...)
		op.defineForBits(f)
	}
	for _, op := range []operation{test(binaryOperation("less_than", vm.Vec.Lt)), test(binaryOperation("less_equal", vm.Vec.Le))} {
		op.define(f, f16, bf16, f32, f64, i8, i16, i32, i64, u16, u32, u64)
		op.on(u8, boolean).add(f)
	}
	test(unaryOperation("isnan", lanewise(vm.Vec.IsNaN))).define(f, floatDTypes...)
	test(unaryOperation("isinf", func(x source) batch { return x().abs().with(vm.Vec.Eq, math.Inf(1)) })).define(f, floatDTypes...)
	test(unaryOperation("isfinite", func(x source) batch { return x().abs().with(vm.Vec.Lt, math.Inf(1)) })).define(f, floatDTypes...)

	binaryOperation("bitwise_and", vm.Vec.And).defineForBits(f)
	binaryOperation("bitwise_or", vm.Vec.Or).defineForBits(f)
	binaryOperation("bitwise_xor", vm.Vec.Xor).defineForBits(f)
	unaryOperation("bitwise_not", func(x source) batch { return x().with(vm.Vec.Xor, -1) }).defineSignless(f)
	unaryOperation("bitwise_not", func(x source) batch { return x().with(vm.Vec.Xor, 1) }).on(u8).servingOnly(boolean).add(f)

	for _, d := range unsignedDTypes {
		where := operation{name: "where", parameters: []bool{false, false}, of: func(in []source) batch {
			condition := in[0]()
			return condition.each(vm.Vec.Eq, condition.zero()).choose(in[2](), in[1]())
		}}.on(d).servingOnly(ofSize(d.size())...)
		where.in[0].dtype = boolean.in(d.lanes)
		where.add(f)
		shifts(f, d)
	}
}

// shifts describes those of an unsigned dtype and its signed one.
func shifts(f *vm.File, d dtype) {
	binaryOperation("bitwise_left_shift", func(x, by vm.Vec) vm.Vec { return shifted(x, by, true) }).on(d, d.signed()).add(f)
	binaryOperation("logical_right_shift", func(x, by vm.Vec) vm.Vec { return shifted(x, by, false) }).on(d, d.signed()).add(f)
	binaryOperation("arithmetic_right_shift", func(x, by vm.Vec) vm.Vec {
		negative := x.Lt(x.Kernel().Zero(x.Type))
		return shifted(bitsOf(x.Xor(negative)), bitsOf(by), false).Xor(negative)
	}).define(f, d.signed())
}

// shifted moves each unsigned lane by its own count, which may be any. Narrow lanes take a step for each bit of that.
func shifted(x, by vm.Vec, left bool) vm.Vec {
	k, t, width := x.Kernel(), x.Type, 8*x.Type.Size()
	switch {
	case width >= 32 && left:
		x = x.ShlBy(by)
	case width >= 32:
		x = x.ShrBy(by)
	}
	for n, ones := 1, uint64(1)<<width-1; width < 32 && n < width; n *= 2 {
		var moved vm.Vec
		if left {
			moved = x.As(vm.U16).Shl(n).And(k.Bits(t, ones<<n))
		} else {
			moved = x.As(vm.U16).Shr(n).And(k.Bits(t, ones>>n))
		}
		x = by.And(k.Const(t, float64(n))).Eq(k.Zero(t)).Select(x, moved.As(t))
	}
	return x.And(by.And(k.Const(t, float64(-width))).Eq(k.Zero(t)))
}
