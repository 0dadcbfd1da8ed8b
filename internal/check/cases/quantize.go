package cases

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
		"matmul_integer": {
			"x=[7,19] y={int8,uint8}[19,21]",
			"Q={int8,uint8} x=[2,7,19] y=$Q[19,21] {x_zero_point=[],x_zero_point=[7],x_zero_point=[2,7,1],} {y_zero_point=$Q[1],y_zero_point=$Q[21],}",
			"x=[3,1,5,9] y=int8[2,9,7] y_zero_point=int8[2,1,7]",
			"x={[17],[5,17]} y={uint8[17],uint8[2,17,9]} x_zero_point=[] y_zero_point=uint8[]",
			"K={0,1} x=[{0,2},$K] y=int8[$K,{0,3}] x_zero_point=[]",
			"x=[{1,67},1031] y=int8[1031,83] x_zero_point=[] y_zero_point=int8[83]",
			"x=[515,3] y=int8[3,2051] x_zero_point=[515] y_zero_point=int8[2051]",
			"x=[2,259]~-128..1 y=int8[259,3]~126..128 x_zero_point=:127 y_zero_point=int8:-128",
			"only=uint8 x=[2,2100]~254..256 y=uint8[2100,19]~254..256",
		},
	}
}
