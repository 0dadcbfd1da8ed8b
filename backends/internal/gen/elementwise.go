package main

import (
	"github.com/opkit/opkit/backends/internal/gen/vm"
)

func init() {
	family("elementwise", elementwise)
	family("merged", merged)
}

var (
	addition       = binaryOperation("add", vm.Vec.Add)
	subtraction    = binaryOperation("subtract", vm.Vec.Sub)
	multiplication = binaryOperation("multiply", times)
	division       = binaryOperation("divide", vm.Vec.Div)
	rectification  = unaryOperation("relu", lanewise(relu)).exactly()
	hardSwish      = unaryOperation("hardswish", func(x source) batch {
		v := x()
		return withinUnit(v.with(vm.Vec.Mul, 1.0/6).with(vm.Vec.Add, 0.5)).zip(vm.Vec.Mul, v)
	})

	// These are maximum and minimum for a parameter that is neither NaN nor zero.
	raising  = tunedOperation("at_least", 1, func(in []source) batch { return in[0]().zip(vm.Vec.AtLeast, in[1]()) })
	lowering = tunedOperation("at_most", 1, func(in []source) batch { return in[0]().zip(vm.Vec.AtMost, in[1]()) })
)

// elementwise describes the ops that take a few instructions, in every real dtype.
func elementwise(f *vm.File) {
	// Adding -0 changes no float, so that leaves out the term before or after.
	scale := tunedOperation("scale", 3, func(in []source) batch {
		return in[0]().zip(vm.Vec.Add, in[1]()).zip(times, in[2]()).zip(vm.Vec.Add, in[3]())
	})
	for _, op := range []operation{addition, subtraction, multiplication, scale} {
		op.define(f, floatDTypes...)
		op.defineSignless(f)
	}
	for _, op := range []operation{
		{name: "add_relu", parameters: []bool{false}, of: func(in []source) batch {
			sum := addition.of(in)
			return sum.each(larger, sum.zero())
		}},
		binaryOperation("maximum", vm.Vec.Max).exactly(),
		binaryOperation("minimum", vm.Vec.Min).exactly(),
		tunedOperation("clip", 2, func(in []source) batch { return in[0]().zip(vm.Vec.Max, in[1]()).zip(vm.Vec.Min, in[2]()) }),
		unaryOperation("sign", sign).exactly(),
	} {
		op.define(f, realDTypes...)
	}
	for _, op := range []operation{rectification, unaryOperation("abs", magnitude).exactly()} {
		op.define(f, floatDTypes...)
		op.define(f, signedDTypes...)
	}
	for _, op := range []operation{
		division,
		unaryOperation("reciprocal", func(x source) batch { return x().with(func(v, one vm.Vec) vm.Vec { return one.Div(v) }, 1) }),
		unaryOperation("sqrt", lanewise(vm.Vec.Sqrt)),
		unaryOperation("rsqrt", lanewise(rsqrt)),
		unaryOperation("round", lanewise(vm.Vec.Round)).exactly(),
		unaryOperation("floor", lanewise(vm.Vec.Floor)).exactly(),
		unaryOperation("ceil", lanewise(vm.Vec.Ceil)).exactly(),
		unaryOperation("trunc", lanewise(vm.Vec.Trunc)).exactly(),
		hardSwish,
		binaryOperation("prelu", leak),
		tunedOperation("leaky_relu", 1, func(in []source) batch { return in[0]().zip(leak, in[1]()) }),
		tunedOperation("hardsigmoid", 2, func(in []source) batch {
			ramp := withinUnit(in[0]().zip(vm.Vec.Mul, in[1]()).zip(vm.Vec.Add, in[2]()))
			return ramp.each(vm.Vec.Add, ramp.zero())
		}),
	} {
		op.define(f, floatDTypes...)
	}
	for _, d := range unsignedDTypes {
		unaryOperation("copy", func(x source) batch { return x() }).on(d).servingOnly(ofSize(d.size())...).add(f)
	}
}

// merged describes the runs of steps that formulas often have. Package formula finds them by their names.
func merged(f *vm.File) {
	add, multiply, divide, relu := addition, multiplication, division, rectification
	for _, op := range []operation{
		raising, lowering, raising.then(lowering), relu.then(lowering),
		add.then(relu), add.then(add), add.then(add, relu), add.then(relu, lowering), add.then(multiply), add.then(multiply, add),
		subtraction.then(multiply), multiply.then(add), multiply.then(add, relu), multiply.then(add, relu, lowering),
		add.then(hardSwish), hardSwish.then(multiply, add), multiply.then(add, hardSwish, multiply, add),
		// These quantise and dequantise again, and add a residual that was quantised.
		divide.then(raising, lowering, add, subtraction, multiply), divide.then(relu, lowering, add, subtraction, multiply),
		subtraction.then(multiply, add),
		add.then(geluOperation), add.then(geluTanhOperation), add.then(siluOperation),
	} {
		op.define(f, f32)
	}
	for _, op := range []operation{raising, lowering} {
		op.define(f, f64)
	}
}

// times is Mul, also for bytes.
func times(x, y vm.Vec) vm.Vec {
	if x.Type.Size() > 1 {
		return x.Mul(y)
	}
	a, b, low := x.As(vm.U16), y.As(vm.U16), x.Kernel().Bits(vm.U16, 0xFF)
	return a.Mul(b).And(low).Or(a.Shr(8).Mul(b.AndNot(low))).As(x.Type)
}

// larger is Larger, in the fewest instructions for integers too.
func larger(x, y vm.Vec) vm.Vec {
	if x.Type.IsFloat() {
		return x.Larger(y)
	}
	return x.Max(y)
}

func relu(x vm.Vec) vm.Vec {
	zero := x.Kernel().Zero(x.Type)
	if x.Type.IsFloat() {
		return x.AndNot(x.Le(zero))
	}
	return x.Max(zero)
}

func magnitude(x source) batch {
	v := x()
	if v[0].Type.IsFloat() {
		return v.abs()
	}
	return v.apply(func(v vm.Vec) vm.Vec { return v.Max(v.Neg()) })
}

func sign(x source) batch {
	v := x()
	zero, one := v.zero(), v.constant(1)
	return v.apply(func(v vm.Vec) vm.Vec {
		switch {
		case v.Type.IsFloat():
			return v.Gt(zero).And(one).Sub(v.Lt(zero).And(one)).Or(v.IsNaN())
		case v.Type.IsSigned():
			return v.Lt(zero).Sub(v.Gt(zero))
		}
		return one.AndNot(v.Eq(zero))
	})
}

func leak(x, slope vm.Vec) vm.Vec { return x.Lt(x.Kernel().Zero(x.Type)).Select(x.Mul(slope), x) }

// withinUnit limits x to the range from 0 to 1. The targets differ on the sign of the result for -0.
func withinUnit(x batch) batch { return x.each(vm.Vec.AtLeast, x.zero()).with(vm.Vec.AtMost, 1) }
