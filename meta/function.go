package meta

func functionOps() []*Op {
	function := func(name, doc string) *Op { return unaryOp(name, Floats, Bound{Epsilons: 4}, doc) }
	withinOne := func(name, doc string) *Op { return withExample(function(name, doc), "x='[-0.5,0,0.5]'") }
	return []*Op{
		unaryOp("sqrt", Floats, Bound{}, "gives the square root of x."),
		unaryOp("rsqrt", Floats, Bound{Epsilons: 2}, "gives 1/sqrt(x)."),
		unaryOp("exp", Floats, Bound{Epsilons: 2}, "raises e to the power x."),
		unaryOp("log", Floats, Bound{Epsilons: 2}, "gives the natural logarithm of x."),
		unaryOp("erf", Floats, Bound{Epsilons: 2}, "gives the error function of x."),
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
