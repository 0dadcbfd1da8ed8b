package cases

func fusedCases() table {
	const (
		unary    = "{abs,cos,erf,exp,gelu,gelu_tanh,hardswish,relu,sigmoid,silu,sin,tanh}"
		binary   = "{add,subtract,multiply,maximum,minimum,prelu}"
		residual = " formula=add(x0,x1);relu(t0)"
		// The shape of what follows convolutions in the mobile networks.
		affine = " formula=multiply(x0,0.75);add(t0,0.25);hardswish(t1);multiply(t2,x1);add(t3,-1)"
	)
	return table{
		"fused_elementwise": {
			"x=[3,37] x=[37]" + residual,
			"x=[{1,9,1031}] formula=" + unary + "(x0)",
			"x=[67]~positive formula={log,sqrt,rsqrt}(x0);divide(t0,x0)",
			"x=[5,19] x={[5,19],[5,1],[]} formula=" + binary + "(x0,x1)",
			"x=[19] x=[5,19] formula=" + binary + "(x0,x1);subtract(1.5,t0);multiply(t1,t0)",
			"x=[41]~special x=[41]~special formula={maximum,minimum,prelu}(x0,x1);maximum(t0,0);minimum(t1,6)",
			"x=[2,5,7,{3,24}] x={[2,1,1,1],[1,5,1,1],[2,1,7,1]}" + affine,
			"x=[2,5,7,24] x=[2,1,1,24] x=[24] x=[2,5,7,24] formula=multiply(x0,x1);add(t0,x2);add(t1,x3);sigmoid(t2);multiply(t3,t2)",
			"x=[4,1] x=[1,9] formula={,add(1,2),add(x1,x1)}",
			"x=[0,3] x=[3]" + residual,
			"x=[70,1031] x=[1031]" + affine,
		},
		"fused_conv2d": {
			"input=[2,9,11,4]@NHWC filter=[5,4,3,3] bias=[5] operands=[2,9,11,5] paddings=1" + residual,
			"input=[2,4,9,11] filter=[5,4,3,3] bias=[5] operands={[2,5,9,11],[5,1,1],[11]} paddings=1" + residual,
			"input={[2,4,9,11],[2,9,11,4]@NHWC} filter=[17,4,{1,3},2] strides={1,[2,3]} dilations={1,2} formula={,relu(x0),silu(x0)}",
			"input=[2,9,11,4]@NHWC filter=[6,2,3,3] bias=[6] groups=2 operands={[6],[2,1,1,6],[7,1,1],[]}" + affine,
			"input=[1,7,21,19]@NHWC filter=[19,1,{3,5},3] bias=[19] groups=19 paddings=1 strides={1,2} operands=[19]" + affine,
			"input=[1,7,21,19]@NHWC filter=[19,1,3,3] groups=19 paddings=1 formula=maximum(x0,0);minimum(t0,6)",
			"C={0,4} input=[{0,1},5,5,$C]@NHWC filter=[3,$C,3,3] bias=[3] formula=relu(x0)",
			"input=[2,14,14,35]@NHWC filter=[37,35,3,3] bias=[37] operands=[2,14,14,37] paddings=1" + residual,
			"input={[1,24,13,18],[1,13,18,24]@NHWC} filter=[33,24,3,3] bias=[33] paddings={0,2} dilations={1,2} formula={relu(x0),silu(x0)}",
			"input=[2,1,101,40]@NHWC filter=[48,40,1,{3,5,7,11}] bias=[48] dilations=1,3 formula=prelu(x0,0.1)",
			"input=[1,6,11,24]@NHWC filter=[{1,3,24},24,1,1] formula=hardswish(x0);multiply(t0,0.75);add(t1,0.25)",
			"input=[1,7,7,300]@NHWC filter=[67,300,1,1] operands=[1,7,7,67]" + residual,
		},
		"fused_linear": {
			"x=[7,9] weight=[9,19] bias=[19] operands=[7,19]" + residual,
			"x=[2,{1,13},33] weight=[33,35] operands={[35],[2,1,35],[2,1,1],[]}" + affine,
			"x={[33],[1,33],[13,33]} weight=[35,33] bias=[35] transpose_weight=true formula={,gelu_tanh(x0)}",
			"K={0,5} x=[{0,3},$K] weight=[$K,4] bias=[4] formula=relu(x0)",
			"x=[50,500] weight=[500,70] operands=[50,70] operands=[70] formula=multiply(x0,x2);add(t0,x1)",
		},
	}
}
