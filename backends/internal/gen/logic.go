package main

import (
	"math"
	"math/bits"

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

// shifts describes those of an unsigned dtype and its signed one. Only lanes of 32 bits or more shift each by its own count.
func shifts(f *vm.File, d dtype) {
	lanes := plainDType(vm.Unsigned(max(d.size(), 4)))
	shift := func(op func(x, by vm.Vec) vm.Vec) func(x, by vm.Vec) vm.Vec {
		return func(x, by vm.Vec) vm.Vec {
			x, by = bitsOf(x), bitsOf(by)
			return op(x, by).And(by.Shr(bits.Len(uint(8*lanes.size() - 1))).Eq(x.Kernel().Zero(by.Type)))
		}
	}
	left, right := shift(vm.Vec.ShlBy), shift(vm.Vec.ShrBy)
	binaryOperation("bitwise_left_shift", left).on(d.in(lanes.lanes), d.signed()).add(f)
	binaryOperation("logical_right_shift", right).exactly().on(d.in(lanes.lanes), d.signed()).add(f)
	binaryOperation("arithmetic_right_shift", func(x, by vm.Vec) vm.Vec {
		negative := x.Lt(x.Kernel().Zero(x.Type))
		return right(x.Xor(negative), by).Xor(negative)
	}).define(f, d.signed().in(lanes.signed().lanes))
}
