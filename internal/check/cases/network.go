package cases

import "maps"

func networkCases() table {
	all := windowCases()
	for _, family := range []table{resampleCases(), recurrentCases(), quantizeCases()} {
		maps.Copy(all, family)
	}
	return all
}

func windowCases() table {
	const volume, image = "{[2,4,5,6,7],[2,5,6,7,4]@NDHWC}", "x={[2,4,5,7],[2,5,7,4]@NHWC}"
	pools := func(kind string) []string {
		x := "x=" + volume + kind
		return []string{
			x + " kernel_size=2 strides=2",
			x + " kernel_size={1,[1,3,2],[5,6,7]} strides={1,[3,1,2]}",
			x + " kernel_size=3 strides=2 paddings={1,[0,2,1,0,2,2]} dilations={1,[1,2,3]} ceil_mode={false,true}",
			x + " kernel_size=[6,1,1] strides=2 ceil_mode=true",
			x + " kernel_size=2 paddings=3",
			x + " kernel_size=[4,3,2] strides=2 padding_algorithm={SAME,VALID}",
			x + " kernel_size={1,[2,4,3],[7,6,9]} adaptive=true",
			x + " global_pooling=true",
			"x={[0,3,2,2,2],[1,2,4,5,6]~nonfinite,[1,2,4,5,6]~ties}" + kind + " kernel_size=2",
			wide + "x=[2,5,9,31,37]" + kind + " kernel_size=3 strides=2 paddings=1",
		}
	}
	return table{
		"conv3d": {
			"input={[1,2,3,4,5],[1,3,4,5,2]@NDHWC} filter=[3,2,2,3,2] bias=[3] paddings=1",
			"input=" + volume + " filter=[5,4,{1,2},2,3] strides={1,[2,3,1]} paddings={0,[0,1,2,0,3,1]} dilations={1,[2,1,3]}",
			"input=" + volume + " filter=[3,4,2,3,4] strides=2 padding_algorithm={SAME,VALID}",
			"input=[1,4,3,4,5] filter=[8,2,2,2,2] bias=[8] groups=2",
			"input=" + volume + " filter=[{4,8},1,3,3,3] groups=4 paddings=1",
			"input=[0,2,3,3,3] filter=[3,2,2,2,2]",
			"input=[1,0,3,3,3] filter=[3,0,2,2,2] bias=[3]",
			"input=[1,4,4,4,3]~nonfinite filter=[5,3,2,2,2] paddings=1 data_format=NDHWC",
			wide + "input=[1,19,5,9,11] filter=[21,19,3,3,3] paddings=1",
			single + "input=[1,3,2,5,9] filter=[261,3,1,2,2] bias=[261]",
		},
		"conv2d_transpose": {
			image + " filter=[4,3,3,3] bias=[3] strides=2 paddings=1",
			image + " filter=[4,{1,17},{1,4},{2,3}] strides={1,2,[3,5]}",
			image + " filter=[4,3,3,2] strides={1,[2,3]} paddings={[2,1],[0,1,4,3]} dilations={1,[2,3]} output_padding={0,[1,4]}",
			image + " filter=[4,3,3,3] strides=2 output_size={[12,16],[3,40]}",
			image + " filter=[4,3,2,2] bias=[6] groups=2 strides=2",
			image + " filter=[4,1,4,4] groups=4 strides=2 paddings=1",
			"x=[0,2,3,3] filter=[2,3,2,2]",
			"x=[1,0,3,3] filter=[0,3,2,2] bias=[3] strides=2",
			"x=[1,5,5,3]~nonfinite filter=[3,2,3,3] strides=2 data_format=NHWC",
			wide + "x=[1,35,1,131] filter=[35,19,1,16] bias=[19] strides=[1,8] paddings=[0,4]",
			single + "x=[2,24,19,23] filter=[24,{1,24},2,2] strides=2",
			single + "x=[1,4,1,70001] filter=[4,5,1,8] bias=[10] groups=2 strides=[1,3]",
			single + "x=[1,300,3,4] filter=[300,261,1,2] bias=[261]",
		},
		"conv3d_transpose": {
			"x={[1,2,3,4,5],[1,3,4,5,2]@NDHWC} filter=[2,3,2,3,2] bias=[3] strides=2",
			"x=" + volume + " filter=[4,2,3,2,3] strides={1,[2,3,1]} paddings={0,[0,1,2,0,3,1]} dilations=[2,1,3] output_padding=[1,0,2]",
			"x=" + volume + " filter=[4,3,2,2,2] bias=[6] groups=2",
			"x=[0,2,3,3,3] filter=[2,3,2,2,2]",
		},
		"pool3d":                append(pools(" pooling_type={max,avg,sum}"), "x="+volume+" pooling_type=avg kernel_size=3 strides=2 paddings=1 ceil_mode=true exclusive=false"),
		"max_pool3d_with_index": pools(""),
		"fold": {
			"x=[2,12,12] output_sizes=4,5 kernel_sizes=2",
			"x=[{0,2},6,5] output_sizes=7 kernel_sizes=3",
			"x=[1,12,12]{,~nonfinite} output_sizes=5,9 kernel_sizes=2,3 strides=2,3 paddings=1,2,3,1 dilations=2,2",
			"x=[1,8,16] output_sizes=3,2 kernel_sizes=2 paddings=1,2,1,1",
			"x=[1,16,24] output_sizes=3,4,5 kernel_sizes=2",
			wide + "x=[2,27,3599] output_sizes=59,61 kernel_sizes=3 paddings=1",
		},
	}
}

func resampleCases() table {
	const methods = " interp_method={nearest,linear,cubic}"
	return table{
		"interpolate": {
			"x=[2,3,4,5] out_size=7,8" + methods,
			"x=[2,6,7] out_size={[1,1],[4,3],[6,17]} coordinate_mode={half_pixel,pytorch_half_pixel,asymmetric,asymmetric_centres,align_corners}" + methods,
			"x=[2,6,7] scale={[0.6,0.8],[2,2.5],[1,1]} coordinate_mode={half_pixel,half_pixel_symmetric}" + methods,
			"x=[3,6] out_size={4,12} coordinate_mode=asymmetric nearest_mode={round_prefer_floor,round_prefer_ceil,floor,ceil}",
			"x=[2,19,23] out_size=5,30 interp_method={linear,cubic} antialias={false,true} exclude_outside={false,true} cubic_coefficient=-0.5",
			"x=[2,5,6,3] out_size={[4,9],[1,1]} axes={[1,2],[-2,0]} coordinate_mode=crop roi={[0.25,-0.3,1.4,0.7],[1,1,0,0]} extrapolation_value=7" + methods,
			"x=[3,4,5,2] out_size=5,3,8 axes=0,1,2" + methods,
			"x=[4,5] out_size=6,6 scale=1.25,1.25" + methods,
			"x={[0,3,4],[2,3,4]} out_size={[0,2],[5,5]}" + methods,
			"x=[3,9,9]~nonfinite scale=2,2" + methods,
			wide + "x=[3,61,67] out_size={[122,134],[20,31]} antialias=true" + methods,
			single + "x=[2,9001] scale={0.1,2}" + methods,
			single + "x=[3,9001] out_size=5 axes=0" + methods,
		},
		"grid_sample": {
			"x=[2,3,4,5] grid=[2,3,6,2]",
			"x=[1,2,{1,4},5] grid=[1,7,6,2]~-4..4 mode={bilinear,nearest,bicubic} padding_mode={zeros,border,reflection} align_corners={false,true}",
			"x=[2,2,3,4,5] grid=[2,3,2,4,3]~-1.2..1.2 mode={bilinear,nearest,bicubic}",
			"x=[2,35,9] grid=[2,11,1] mode={bilinear,nearest,bicubic}",
			"x=[1,{0,2},3,3] grid=[1,{0,2},2,2]",
			"x=[1,2,4,4] grid=[1,9,9,2]~special padding_mode={zeros,border}",
			wide + "x=[2,35,19,23] grid=[2,31,29,2]~-1..1",
		},
		"roi_align": {
			"x=[1,3,9,11] boxes=:[[1,2,7,8],[0,0,11,9]] pooled_height=2 pooled_width=3",
			"x=[2,3,9,11] boxes=[5,4]~-4..24 batch_indices=int64[5]~0..2 pooled_height=2 pooled_width=2 spatial_scale=0.5 sampling_ratio={-1,2} aligned={false,true} mode={avg,max}",
			"x=[3,2,5,5] boxes=[3,4]~0..5 boxes_num=int32:[1,0,2]",
			"x=[1,2,5,5] boxes=[0,4]",
			wide + "x=[1,2,5,5] boxes=:[[-1e30,-1e30,1e30,1e30],[-1e6,2,1e6,3]] mode={avg,max}",
			"x=[1,2,5,5] boxes=:[[0,0,nan,1]] fails",
			"x=[2,2,5,5] boxes=[2,4] {batch_indices=int64:[0,2],boxes_num=int64:[1,2],boxes_num=int64:[1,0]} fails",
			wide + "x=[1,35,31,37] boxes=[19,4]~0..31 pooled_height=8 pooled_width=8 sampling_ratio=2",
		},
	}
}

func recurrentCases() table {
	// layer gives the lines for an op whose x is so wide with 1, 5, 19 and 131 units.
	layer := func(one, five, many, most, own string, functions ...string) []string {
		small := "x=[4,3," + five + "] weight=[" + five + ",5]~-0.3..0.3"
		lines := []string{
			small,
			small + " initial_h=[3,5] " + own + " {sequence_length=int32:[4,0,2],} is_reverse={false,true} clip={0,0.75}",
			"x=[{0,1},{0,2}," + one + "] weight=[" + one + ",1]~-0.5..0.5",
			"x=[0,3," + five + "] weight=[" + five + ",5] initial_h=[3,5]",
			"x=[2,3,0] weight=[0,0]",
			"x=[3,9," + many + "]~nonfinite weight=[" + many + ",19]~-0.2..0.2",
			small + " sequence_length=int64:[1,{5,-1},1] fails",
			wide + "x=[7,{1,5}," + most + "] weight=[" + most + ",131]~-0.08..0.08",
		}
		for _, names := range functions {
			lines = append(lines, small+" activations="+names)
		}
		return lines
	}
	return table{
		"lstm": layer("4", "20", "76", "524", "initial_c=[3,5] peephole=[15]~-0.5..0.5 input_forget={false,true}",
			"hard_sigmoid,scaled_tanh,softsign activation_alpha=0.2,0.9,0 activation_beta=0.5,0.7,0"),
		"gru": layer("3", "15", "57", "393", "bias=[15] linear_before_reset={false,true}", "sigmoid,relu"),
		"simple_rnn": layer("1", "5", "19", "131", "",
			"{relu,affine,leaky_relu,thresholded_relu,elu,softplus} activation_alpha=0.5 activation_beta=0.25"),
	}
}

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
