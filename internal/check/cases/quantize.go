package cases

// weights are domains of int8 in which no two neighbours add up to more than 128, a few do, and many do.
const weights = "{~-64..65,~-72..72,~-128..128}"

func quantizeCases() table {
	const dtypes = "Q={int8,uint8,int16,uint16,int32} "
	// grouped gives the lines for each way to share scales, given how x's shape begins and what follows a scale's.
	grouped := func(x, domain string) []string {
		scaled := func(shape, scale, rest string) string {
			return dtypes + "x=" + x + shape + " scale=" + scale + domain + " zero_point=$Q" + scale + rest
		}
		return []string{
			scaled("[3,37]", "[]", ""),
			scaled("{[],[0,3],[5]}", "[1]", ""),
			scaled("[5,5,5]", "[5]", " quant_axis={0,1,-1}"),
			scaled("[2,7,3]", "[2,3,3]", " quant_axis=1 block_size=3"),
			scaled("[3,10]", "[3,3]", " quant_axis=-1 block_size=4"),
			scaled("[0,4]", "[4]", " quant_axis=1"),
			single + scaled("[259,259]", "[259]", " quant_axis={0,1}"),
			single + scaled("[259,259]", "[259,9]", " quant_axis=1 block_size=32"),
		}
	}
	return table{
		"quantize_linear": append(grouped("", "~0.005..0.1"),
			"x=[67]~special scale=:{0.5,0} dtype={int8,uint8,int32}",
			"x=:[-2.5,-1.5,-0.5,0.5,1.5,2.5,300] scale=:1",
			"x=[67] scale=:0.125 dtype={int8,uint8} bit_length={2,4}",
		),
		"dequantize_linear": append(grouped("$Q", "~0.005..0.1"), dtypes+"x=$Q[67] scale=[67]~special"),
		"dynamic_quantize_linear": append(unaryLines(""),
			"x=[67]{~positive,~-9..-1,~special,~nonfinite}", "x=:{[0,-0],[1,inf],[-inf,1],[1,nan],[1e-44,0],[-3e38,3e38]}",
		),
		"conv2d_integer": {
			"input=[1,5,6,4]@NHWC filter=int8[3,4,3,3] input_zero_point=[] paddings=1",
			"Q={int8,uint8} input={[2,5,9,11],[2,9,11,5]@NHWC} filter=$Q[17,5,{1,3},2] strides={1,[2,3]} dilations={1,2} paddings=[1,0,2,3] " +
				"{,input_zero_point=[] filter_zero_point=$Q[17]}",
			"input=[2,9,11,8]@NHWC filter=uint8[70,8,1,1] strides={1,2} filter_zero_point=uint8[]",
			"input=[2,9,11,12]@NHWC {filter=int8[6,6,3,3] groups=2,filter=int8[36,1,3,3] groups=12} paddings=1 input_zero_point=[]",
			"Q={int8,uint8} C={3,16,83} input=[2,7,13,$C]@NHWC filter=$Q[$C,1,{3,5},3] groups=$C paddings={0,1} strides={1,2} " +
				"input_zero_point=[] filter_zero_point=$Q[$C]",
			"C={0,4} input=[{0,1},5,5,$C]@NHWC filter=int8[{0,3},$C,3,3] input_zero_point=[]",
			"input=[1,0,3,4]@NHWC filter=int8[3,4,1,1] paddings=1 input_zero_point=[]",
			"input=[1,29,31,3]@NHWC filter=int8[20,3,7,7]" + weights + " strides=2 paddings=3 input_zero_point=[]",
			"input=[1,11,10,132]@NHWC filter=int8[67,132,3,3]" + weights + " paddings=1 input_zero_point=[]",
		},
		"matmul_integer": {
			"x=[7,19] y={int8,uint8}[19,21]",
			"Q={int8,uint8} x=[2,7,19] y=$Q[19,21] {x_zero_point=[],x_zero_point=[7],x_zero_point=[2,7,1],} {y_zero_point=$Q[1],y_zero_point=$Q[21],}",
			"x=[3,1,5,9] y=int8[2,9,7] y_zero_point=int8[2,1,7]",
			"x={[17],[5,17]} y={uint8[17],uint8[2,17,9]} x_zero_point=[] y_zero_point=uint8[]",
			"K={0,1} x=[{0,2},$K] y=int8[$K,{0,3}] x_zero_point=[]",
			"x=[{1,67},1031] y=int8[1031,83] x_zero_point=[] y_zero_point=int8[83]",
			"x=[515,3] y=int8[3,2051] x_zero_point=[515] y_zero_point=int8[2051]",
			"x=[2,259]~-128..1 y=int8[259,3]~126..128 x_zero_point=:127 y_zero_point=int8:-128",
			"x=[{1,2,3,4,5,13,101},64] y=int8[64,70]" + weights + " x_zero_point=[]",
			"x=[{1,7},2101] y=int8[2101,70]" + weights,
			"only=uint8 x=[7,8]~254..256 y=int8[8,17]{~63..66,~-66..-62}",
			"only=uint8 x=[2,2100]~254..256 y=uint8[2100,19]~254..256",
		},
	}
}
