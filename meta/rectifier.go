package meta

//opgen:spell PRelu HardSigmoid HardSwish

// rectifierOps are the relatives of relu.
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
			Optional("alpha", 1.0, "the result tends to -alpha for very negative x")),
		rectifier("softplus", nearOne, "gives log(1 + exp(beta·x))/beta, a smooth relu.",
			Optional("beta", 1.0, "the sharpness of the bend"),
			Optional("threshold", 20.0, "where beta·x is above this, the result is x")),
		ramp("hardsigmoid", "gives slope·x + offset, limited to the range from 0 to 1.",
			Optional("slope", 0.2, "the factor"), Optional("offset", 0.5, "the result at 0")),
		ramp("hardswish", "gives x·hardsigmoid(x), with a slope of 1/6 and an offset of 0.5."),
	}
}
