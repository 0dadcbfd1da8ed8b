package cases

import "slices"

func mathCases() table {
	special := []string{"N={5,1031} x=[$N]~special y=[$N]~special", "x=[67,1]~special y=[67]~special"}
	binary := slices.Concat(binaryLines(""), special, []string{"x=[259]~ties y=[259]~ties"})
	unary := func(suffix string, more ...string) []string {
		return slices.Concat(unaryLines(suffix), []string{"x=[259]~special" + suffix}, more)
	}
	// The ranges reach where a function saturates, underflows and overflows.
	function := unary("", "x=[2053]{~-0.001..0.001,~-1..1,~-6..6,~-20..20,~-110..110}")
	periodic := append(slices.Clone(function), "x=[2053]~-60000..60000", "only=bfloat16,float32,float64 x=[2053]{~-1e9..1e9,~-1e30..1e30}")
	rounding := unary("", "x=:[-2.5,-1.5,-0.5,-0.0,0.5,1.5,2.5,0.49999997,8388607.5]", "x=[1031]~-3000..3000")
	division := append(binaryLines("~nonzero"),
		"only=floats N={5,1031} x=[$N]~special y=[$N]~special",
		"x=[259]~-9..9 y=[259]~1..4",
		"only=int8,int16,int32,int64 x=[67]~special y=:[-1]",
		"only=integers x=[2,3] y=:[1,0,2] fails",
	)
	shift := append(binaryLines("~0..9"), "x=[1031]{,~special} y=[1031]{~-3..70,~special} is_arithmetic={true,false}")
	running := func(axis, domain string) []string {
		return []string{
			"x=[5,67]" + domain,
			"x=[3,{1..9,31,32,33,257}]" + domain + " " + axis + "={0,1}",
			"x=[3,5,19]{" + domain + ",~special,~nonfinite} " + axis + "={0,1,-1} exclusive={false,true} reverse={false,true}",
			"x={[],[0,3],[3,0],[2,3,4,5]@NHWC}",
			"only=float16,float32,int32 x={[301,499],[2,75001],[75001,2]}" + domain + " " + axis + "={0,1} reverse={false,true}",
		}
	}
	return table{
		"sin": periodic, "cos": periodic, "tan": periodic, "asin": function, "acos": function, "atan": function,
		"sinh": function, "cosh": function, "asinh": function, "acosh": function, "atanh": function,
		"log1p": function, "expm1": function, "reciprocal": function,

		"floor": rounding, "ceil": rounding, "trunc": rounding, "sign": unary("", "x=[67]~ties"),
		"round": append(slices.Clone(rounding), "x=[259]{~-3000..3000,~special} decimals={-38,-2,1,3,38}"),

		"floor_divide": division, "remainder": division, "fmod": division,
		"elementwise_pow": slices.Concat(binaryLines("~ties"), special, []string{"x=[1031]{~positive,~-3..4} y=[1031]~-9..9"}),

		"leaky_relu":  unary("", "x=[259]{,~special} negative_slope={0,0.1,-1,3}"),
		"elu":         append(slices.Clone(function), "x=[259] alpha={0,1.67,-2}"),
		"softplus":    append(slices.Clone(function), "x=[259]~-30..30 beta={0.5,3,-1} threshold={1,20,inf}"),
		"hardsigmoid": unary("", "x=[1031]~-6..6 slope={0.2,0.1666667,-1} offset={0.5,0}"),
		"hardswish":   unary("", "x=[1031]~-6..6"),
		"prelu": {
			"x=[2,3,11] alpha=[3,1]",
			"N=" + tails + " x=[$N]~special alpha={[],[$N]~special}",
			"x={[],[3,0,1],[2,3,4,5]@NHWC} alpha={[],[5]}",
			"x=[3,50001] alpha={[],[3,1],[50001]}",
		},

		"isnan": unary(""), "isinf": unary(""), "isfinite": unary(""),
		"not_equal": binary, "less_equal": binary, "greater_equal": binary,
		"logical_and": boolLines(), "logical_or": boolLines(), "logical_xor": boolLines(), "logical_not": unaryLines(""),
		"bitwise_and": binary, "bitwise_or": binary, "bitwise_xor": binary, "bitwise_not": unary(""),
		"bitwise_left_shift": shift, "bitwise_right_shift": shift,

		"cumsum":  append(running("axis", ""), "x={[],[3,0],[3,5,7]} flatten=true reverse={false,true}"),
		"cumprod": running("dim", "~nonzero"),
		"prod": {
			"x=[5,7] axis=1",
			"x=[3,{1..9,17}]~nonzero axis={0,1}",
			"x={[],[9],[2,1,3,2]@NHWC}~nonzero keepdim={false,true}",
			"x=[3,2,2,3]~1..3 axis={0,2,-1,[0,1],[0,2],[3,1]}",
			"x={[3,0],[0,3,2]} axis={[],0,[0,1]}",
			"x=[9,11]~nonfinite axis={0,1}",
			"only=float32,float64 x={[301,499],[2,75001],[75001,2]}~0.999..1.001 axis={0,1,[]}",
		},
		"logcumsumexp": append(running("axis", ""), "x=[3,67]~-1000..1000"),
		"det":          {"x=[3,4,4]", "N={0..9,33} x={[$N,$N],[2,3,$N,$N],[0,$N,$N]}", "x=[67,3,3]{~ties,~nonfinite}", "only=float32 x={[150,150],[9001,2,2]}"},
		"bitcast": {
			"x=[67]~special dtype={int8,uint16,bfloat16,int32,float32,uint64,complex64,complex128}",
			"only=float32 x={[],[3,0],[2,3,4,5]@NHWC,[" + threaded + "]} dtype=uint32",
		},
		"as_complex": {"x={[67,2],[2],[0,2],[3,5,2],[" + threaded + ",2]}~special"},
		"as_real":    {"x={[67],[],[0],[3,5],[" + threaded + "]}~special"},
		"fft_c2c":    fourierLines(),
		"fft_r2c":    append(fourierLines(), "x=[4,{5,6}] axes={0,1,[0,1]} onesided=false forward={false,true}"),
		"fft_c2r":    append(fourierLines(), "x=[4,{1,5}] axes={0,1,[0,1]} last_dim_size={1,2,7,8,9,20}"),
		"argmin":     reductionCases()["argmax"],
	}
}

// boolLines are binaryLines without the last, which is for numbers.
func boolLines() []string {
	lines := binaryLines("")
	return lines[:len(lines)-1]
}

func fourierLines() []string {
	return []string{
		"x=[3,12]",
		"x=[2,{2..17,30,64,97,400,1031}]",
		"x=[4,5,6] axes={0,1,[0,2],[2,0,1]} normalization={backward,forward,ortho} forward={false,true}",
		"x=[0,4]",
		"x={[300,128],[40000],[33013]}",
	}
}
