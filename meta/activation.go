package meta

func activationOps() []*Op {
	gelu := unaryOp("gelu", Floats, Bound{Epsilons: 4, Of: OfResultOrOne}, "gives x times the normal distribution function of x. -Inf gives NaN, as -Inf·0 does.")
	gelu.Attrs = []Attr{Optional("approximate", false, "use the form with tanh instead of erf")}
	ops := []*Op{
		gelu,
		unaryOp("relu", Reals, Bound{}, "gives maximum(x, 0), so NaN stays NaN."),
		unaryOp("silu", Floats, Bound{Epsilons: 4, Of: OfResultOrOne}, "gives x·sigmoid(x)."),
		unaryOp("sigmoid", Floats, Bound{Epsilons: 4}, "gives 1/(1 + exp(-x))."),
		unaryOp("tanh", Floats, Bound{Epsilons: 4}, "gives the hyperbolic tangent of x."),
		// Rounding x - max alone costs up to 32 epsilons, where exp is about to underflow.
		softmaxOp("softmax", Bound{Epsilons: 64}, "gives exp(x) divided by its sum along an axis."),
		softmaxOp("log_softmax", Bound{Epsilons: 16, Of: OfResultOrOne}, "gives the logarithm of softmax, without its underflow."),
	}
	for _, op := range ops {
		op.Example = "x='[-1,0,2]'"
	}
	return ops
}

func softmaxOp(name string, bound Bound, doc string) *Op {
	return &Op{
		Name: name, Doc: doc, Inputs: []Input{{Name: "x"}},
		Attrs:   []Attr{Optional("axis", int64(-1), "the axis along which the probabilities sum to 1")},
		Outputs: oneOutput(), DTypes: Floats, Bound: bound,
		Infer: func(c *Call) error { return c.sameAlong("axis") },
	}
}
