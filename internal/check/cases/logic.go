package cases

func logicCases() table {
	binary := comparingLines()
	shift := append(binaryLines("~0..9"), "x=[1031]{,~special} y=[1031]{~-3..70,~special} is_arithmetic={true,false}")
	return table{
		"equal": binary, "less_than": binary, "greater_than": binary,
		"isnan": specialUnary(), "isinf": specialUnary(), "isfinite": specialUnary(),
		"not_equal": binary, "less_equal": binary, "greater_equal": binary,
		"logical_and": boolLines(), "logical_or": boolLines(), "logical_xor": boolLines(), "logical_not": unaryLines(""),
		"bitwise_and": binary, "bitwise_or": binary, "bitwise_xor": binary, "bitwise_not": specialUnary(),
		"bitwise_left_shift": shift, "bitwise_right_shift": shift,
		"where": {
			"S={[67],[],[3,0],[2,3,4,5]@NHWC,[" + threaded + "]} condition=bool$S x=$S y=$S",
			"N=" + tails + " condition=bool[$N] x=[$N]~special y=[$N]~special",
			"condition=bool{[],[37],[3,1]} x={[],[3,37]} y={[37],[2,1,1]}",
		},
		"bitcast": {
			"x=[67]~special dtype={int8,uint16,bfloat16,int32,float32,uint64,complex64,complex128}",
			"only=float32 x={[],[3,0],[2,3,4,5]@NHWC,[" + threaded + "]} dtype=uint32",
		},
	}
}

// boolLines are binaryLines without the last, which is for numbers.
func boolLines() []string {
	lines := binaryLines("")
	return lines[:len(lines)-1]
}
