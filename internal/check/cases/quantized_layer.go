package cases

func quantizedLayerCases() table {
	const (
		small     = "~0.0001..0.002"
		quantised = " {dtype=uint8 out_zero_point=100,dtype=int8 out_zero_point=-7} out_scale=0.03"
		// The result is quantised and dequantised, and then a quantised operand is added.
		residual = " formula=divide(x0,0.03);maximum(t0,-100);minimum(t1,155);add(t2,12582912);subtract(t3,12582912);multiply(t4,0.03);" +
			"subtract(x1,3);multiply(t6,0.01);add(t5,t7)"
		linear = " x_zero_point=[] x_scale=float32:0.02"
		conv   = " input_zero_point=[] input_scale=float32:0.02"
	)
	return table{
		"quantized_linear": {
			"x=[7,9] weight=int8[9,19] weight_scale=float32[19]" + small + " bias=float32[19]" + linear,
			"Q={int8,uint8} x={[33],[2,13,33]} {weight=$Q[33,35],weight=$Q[35,33] transpose_weight=true} " +
				"{,weight_zero_point=$Q[],weight_zero_point=$Q[35]} {,bias=int32[35]}" + linear,
			"x=[2,13,36] weight=int8[36,70] weight_scale=float32[]" + small + " bias=float32[70] formula={,relu(x0)}" + linear + quantised,
			"x=[2,13,36] weight=int8[36,70] weight_scale=float32[70]" + small + " operands={float32,uint8,int8}{[2,13,70],[70],[2,1,1],[]}" + linear + residual,
			"x=[5,16] weight=int8[16,21] weight_scale=float32[21]" + small + " formula={gelu,tanh}(x0)" + linear,
			"x=[5,16] weight=int8[16,67] weight_scale=float32[67]~special" + quantised,
			"K={0,5} x=[{0,3},$K] weight=int8[$K,4] bias=float32[4] formula=relu(x0)" + linear,
			"x=[{1,101},1100] weight=int8[1100,130]" + weights + " weight_scale=float32[130]" + small + linear + " dtype=uint8 out_scale=0.2",
		},
		"quantized_conv2d": {
			"input=[1,5,6,4]@NHWC filter=int8[3,4,3,3] filter_scale=float32[3]" + small + " bias=float32[3] paddings=1" + conv,
			"input=[2,4,9,11] filter=uint8[5,4,3,3] filter_zero_point=uint8[5] filter_scale=float32[5]" + small +
				" bias={int32,float32}[5] operands=uint8{[2,5,9,11],[5,1,1]} paddings=1" + conv + residual,
			"input=[2,9,11,8]@NHWC filter=int8[70,8,3,3] filter_scale=float32[70]" + small +
				" bias=float32[70] operands={uint8[2,9,11,70],float32[2,1,1,70]} paddings=1" + conv + residual + quantised,
			"input=[2,9,11,6]@NHWC filter=uint8[38,3,3,2] filter_zero_point=uint8[38] filter_scale=float32[38]" + small +
				" bias=int32[38] groups=2 dilations=2" + conv,
			"input=[1,7,21,83]@NHWC filter=int8[83,1,3,3] filter_scale=float32[83]~0.001..0.01 bias=float32[83] groups=83 paddings=1 strides={1,2} " +
				"formula={,hardswish(x0)}" + conv + quantised,
			"C={0,4} input=[{0,1},5,5,$C]@NHWC filter=int8[3,$C,3,3] bias=float32[3] formula=relu(x0)" + conv,
			"input=[1,14,14,64]@NHWC filter=int8[80,64,{1,3},3]" + weights + " filter_scale=float32[80]" + small + " paddings=1" + conv + " dtype=uint8 out_scale=0.2",
		},
		"block_quantized_linear": {
			"x=[7,32] weight=uint8[19,2,8] scale=[19,2] bias=[19]",
			"x=[{1,2,3,4,5,13},{96,75}] {weight=uint8[35,3,8] bits=2,weight=uint8[35,3,16],weight=uint8[35,3,32] bits=8} scale=[35,3] " +
				"{,zero_point=uint8[35,3]~0..4,zero_point=[35,3]}",
			"x={[5],[2,3,5]} weight=uint8[4,3,1] scale=[4,3]",
			"x=[2,{1,9},64] weight=uint8[70,1,32] scale=[70,1] bias=[70] operands={[70],[2,1,70],[]} formula=add(x0,x1);gelu(t0)",
			"x=[3,0] weight=uint8[4,0,16] scale=[4,0] bias=[4]",
			"N={0,4} x=[0,32] weight=uint8[$N,1,16] scale=[$N,1]",
			"x=[{1,150},1100] {weight=uint8[131,9,64] scale=[131,9],weight=uint8[131,2,512] scale=[131,2]}",
		},
	}
}
