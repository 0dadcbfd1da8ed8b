package cases

import "slices"

func elementwiseCases() table {
	special := []string{"N={5,1031} x=[$N]~special y=[$N]~special", "x=[67,1]~special y=[67]~special", "x=[67]~special y=[67,1]~special"}
	binary := slices.Concat(binaryLines(""), special, []string{"x=[259]~ties y=[259]~ties"})
	// The ranges reach where a function saturates, underflows and overflows.
	function := func(domain, attrs string) []string {
		return append(unaryLines(domain+attrs), "x=[259]~special"+attrs, "x=[2053]{~-0.001..0.001,~-1..1,~-6..6,~-20..20,~-110..110}"+attrs)
	}
	return table{
		"maximum": binary, "minimum": binary, "equal": binary, "less_than": binary, "greater_than": binary,
		"divide": append(binaryLines("~nonzero"),
			"only=floats,complexes N={5,1031} x=[$N]~special y=[$N]~special",
			"only=int8,int16,int32,int64 x=[67]~special y=:[-1]",
			"only=integers x=[2,3] y=:[1,0,2] fails",
		),
		"abs": append(unaryLines(""), "x=[259]~special"), "relu": append(unaryLines(""), "x=[259]~special"),
		"clip": append(unaryLines(" min=0 max=1"), "x=[259]~special {min=-1,min=0,} {max=0,max=1.5,}"),
		"pow": append(unaryLines(" y=3"),
			"x=[259]~special y={0,1,2,3,-1,-2,0.5,-0.5,inf,nan}", "x=[1031]~positive y={1.5,0.3,-2.7,31}"),
		"sqrt": function("~positive", ""), "rsqrt": function("~positive", ""),
		"log": append(function("~positive", ""), "x=[2053]{~0.9..1.1,~1..60000}"),
		"exp": function("", ""), "erf": function("", ""), "tanh": function("", ""), "sigmoid": function("", ""), "silu": function("", ""),
		"gelu": function("", " approximate={false,true}"),
		"where": {
			"S={[67],[],[3,0],[2,3,4,5]@NHWC,[" + threaded + "]} condition=bool$S x=$S y=$S",
			"N=" + tails + " condition=bool[$N] x=[$N]~special y=[$N]~special",
			"condition=bool{[],[37],[3,1]} x={[],[3,37]} y={[37],[2,1,1]}",
		},
	}
}
