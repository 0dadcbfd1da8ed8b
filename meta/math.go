package meta

import (
	"slices"

	"github.com/opkit/opkit/attr"
)

func mathOps() []*Op {
	return slices.Concat(functionOps(), roundingOps(), divisionOps(), rectifierOps(), logicOps(), cumulativeOps(), fourierOps(),
		[]*Op{detOp()})
}

func functionOps() []*Op {
	function := func(name, doc string) *Op { return unaryOp(name, Floats, Bound{Epsilons: 4}, doc) }
	withinOne := func(name, doc string) *Op { return withExample(function(name, doc), "x='[-0.5,0,0.5]'") }
	return []*Op{
		function("sin", "gives the sine of x, which is in radians."),
		function("cos", "gives the cosine of x, which is in radians."),
		function("tan", "gives the tangent of x, which is in radians."),
		withinOne("asin", "gives the arcsine of x, or NaN outside -1 to 1."),
		withinOne("acos", "gives the arccosine of x, or NaN outside -1 to 1."),
		function("atan", "gives the arctangent of x."),
		function("sinh", "gives the hyperbolic sine of x."),
		function("cosh", "gives the hyperbolic cosine of x."),
		function("asinh", "gives the inverse hyperbolic sine of x."),
		withExample(function("acosh", "gives the inverse hyperbolic cosine of x, or NaN below 1."), "x='[1,2,4]'"),
		withinOne("atanh", "gives the inverse hyperbolic tangent of x, or NaN outside -1 to 1."),
		function("log1p", "gives log(1 + x), accurately also for x near 0."),
		function("expm1", "gives exp(x) - 1, accurately also for x near 0."),
		unaryOp("reciprocal", Floats, Bound{}, "gives 1/x."),
	}
}

func roundingOps() []*Op {
	rounding := func(name string, dtypes DTypeSet, doc string) *Op {
		return withExample(unaryOp(name, dtypes, Bound{}, doc), "x='[-1.5,0,0.5,2.7]'")
	}
	round := rounding("round", Floats, "rounds x to the nearest whole number, and halves to the even one.")
	round.Attrs = []Attr{Optional("decimals", int64(0), "round x·10^decimals, and scale back; from -38 to 38")}
	round.Infer = func(c *Call) error {
		const most = 38 // float32 holds no higher power of ten
		if decimals := c.Attrs.Int("decimals"); decimals < -most || decimals > most {
			return Invalidf("decimals", "got %d; want %d to %d", decimals, -most, most)
		}
		return sameAsFirst(c)
	}
	return []*Op{
		round,
		rounding("floor", Floats, "rounds x down to a whole number."),
		rounding("ceil", Floats, "rounds x up to a whole number."),
		rounding("trunc", Floats, "rounds x toward zero, to a whole number."),
		rounding("sign", Reals, "gives -1, 0 or 1, as x is negative, zero or positive. NaN stays NaN."),
	}
}

func divisionOps() []*Op {
	division := func(name, doc string) *Op {
		return withExample(binaryOp(name, Reals, doc+" A y of 0 is an error for integers."), "x='[7,-7]' y=2")
	}
	power := binaryOp("elementwise_pow", Reals,
		"raises x to the power y. Integers wrap, and with a negative y they give 0 unless x is 1 or -1.")
	power.Example, power.Exact, power.Bound = "x='[2,3,4]' y='[3,2,0.5]'", false, Bound{Epsilons: 4}
	return []*Op{
		power,
		division("floor_divide", "divides x by y, and rounds down."),
		division("remainder", "gives what is left of x after floor_divide, which has the sign of y, as Python's % does."),
		division("fmod", "gives what is left of x after a division that rounds toward zero, which has the sign of x, as Go's % does."),
	}
}

//opgen:spell PRelu HardSigmoid HardSwish

func rectifierOps() []*Op {
	rectifier := func(name string, bound Bound, doc string, attrs ...Attr) *Op {
		op := withExample(unaryOp(name, Floats, bound, doc), "x='[-4,-1,0,2]'")
		op.Attrs = attrs
		return op
	}
	nearOne := Bound{Epsilons: 4, Of: OfResultOrOne}
	ramp := func(name, doc string, attrs ...Attr) *Op {
		op := rectifier(name, nearOne, doc, attrs...)
		op.Exact = true
		return op
	}
	prelu := binaryOp("prelu", Floats, "gives alpha·x where x is below 0, and x elsewhere.")
	prelu.Inputs[1].Name, prelu.Example = "alpha", "x='[[-1,2],[3,-4]]' alpha='[0.1,0.5]'"
	return []*Op{
		prelu,
		rectifier("leaky_relu", Bound{}, "gives negative_slope·x where x is below 0, and x elsewhere.",
			positional(Optional("negative_slope", 0.02, "the factor below 0"))),
		rectifier("elu", nearOne, "gives alpha·(exp(x) - 1) where x is below 0, and x elsewhere.",
			Optional("alpha", 1.0, "the result tends to minus this")),
		rectifier("softplus", nearOne, "gives log(1 + exp(beta·x))/beta, a smooth relu.",
			Optional("beta", 1.0, "the sharpness of the bend"),
			Optional("threshold", 20.0, "where beta·x is above this, the result is x")),
		ramp("hardsigmoid", "gives slope·x + offset, limited to the range from 0 to 1.",
			Optional("slope", 0.2, "the factor"), Optional("offset", 0.5, "the result at 0")),
		ramp("hardswish", "gives x·hardsigmoid(x), with a slope of 1/6 and an offset of 0.5."),
	}
}

func withExample(op *Op, example string) *Op {
	op.Example = example
	return op
}

// sameButFor returns the Infer of an op whose output is like its first input, but of dtype.
func sameButFor(dtype attr.DataType) func(*Call) error {
	return func(c *Call) error {
		c.Out[0].SetLike(c.In[0])
		c.Out[0].DType = dtype
		return nil
	}
}
