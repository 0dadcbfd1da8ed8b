package cases

// The larger cases are for the dtypes that have loops of their own.
const (
	wide   = "only=float32,float64 "
	single = "only=float32 "
)

func linalgCases() table {
	return table{
		"matmul": {
			"x=[7,19] y=[19,21]",
			"K={0,1,37} x=[{0,1,2,7},$K] y=[$K,{0,1,9,33}]",
			single + "x=[{1..13},5] y=[5,{7,8,15,16,17,24,25,49}]",
			"M={1,13} N={1,19} x=[$M,35] y=[$N,35] transpose_y=true",
			"M={1,13} N={1,19} x=[35,$M] y=[35,$N] transpose_x=true",
			"x=[2,35,13] y=[2,19,35] transpose_x=true transpose_y=true",
			"x={[17],[5,17],[2,3,17]} y={[17],[17,9],[2,17,9]}",
			"x=[17] y=[17] transpose_x=true transpose_y=true",
			"x={[2,1,5,9],[1,5,9],[0,1,5,9]} y={[3,9,7],[1,1,9,7]}",
			"only=floats x=[9,11]~nonfinite y=[11,19]~nonfinite",
			"only=float32,float64,int32 x=[131,269] y=[269,75]",
			single + "x=[{1,3,67},1031] y=[1031,83]",
			single + "x=[{1,4,33},384] y=[301,384] transpose_y=true",
			single + "x=[2,9] y=[9,4099]",
			single + "x=[1031,67] y=[67]",
			single + "x=[97,9,17] y=[97,17,11]",
		},
		"linear": {
			"x=[7,19] weight=[19,21] bias=[21]",
			"x={[19],[1,19],[2,7,19]} weight=[19,{1,37}] activation={none,relu,gelu,silu}",
			"x=[{0,1,3,13},19] weight=[37,19] bias=[37] transpose_weight=true activation={none,relu,gelu,silu}",
			"x=[3,0] weight=[0,5] bias=[5] activation={none,relu}",
			"x=[3,5] weight=[5,0] bias=[0]",
			"x=:[[1,nan],[1,2]] weight=[2,19] bias=[19] activation={none,relu,gelu,silu}",
			wide + "x=[67,269] weight=[269,131] bias=[131] activation=gelu",
			single + "x=[{1,17},1031] weight=[83,1031] bias=[83] transpose_weight=true activation={none,relu}",
		},
		"attention": {
			"q=[2,5,3,8] k=[2,7,3,8] v=[2,7,3,8]",
			"T={1,9,35} D={1,7,32} q=[1,{1,9,35},2,$D] k=[1,$T,2,$D] v=[1,$T,2,$D] causal={false,true}",
			"q=[2,5,3,8] k=[2,19,3,8] v=[2,19,3,8] mask={[],[19],[5,1],[5,19],[3,1,19],[2,1,1,19],[2,3,5,19]} causal={false,true}",
			"q=[2,5,3,8] k=[2,7,3,8] v=[2,7,3,{0,3,19}] scale=0.25",
			"q=[1,3,2,8] k=[1,4,2,8] v=[1,4,2,8] mask=:[[0,0,-inf,-inf],[-inf,-inf,-inf,-inf],[-inf,-10000,0,0]] causal={false,true}",
			"q=[1,2,1,8] k=[1,2,1,8] v=[1,2,1,8] mask=:[[0,nan],[0,0]]",
			"H={1,2,6} T={1,19} q=[2,{1,3,19},6,8] k=[2,$T,$H,8] v=[2,$T,$H,5] grouped_heads=true causal={false,true}",
			"q=[2,5,4,8] k=[2,7,2,8] v=[2,7,2,8] mask=[2,4,5,7] grouped_heads=true",
			"T={0,2,19,35} q=[1,{1,3,19},2,8] k=[1,$T,2,8] v=[1,$T,2,8] {mask=[$T],} causal_from_end=true",
			single + "T={37,150,301} q=[1,150,4,8] k=[1,$T,2,8] v=[1,$T,2,8] grouped_heads=true causal_from_end=true",
			"q=[1,3,1,2] k=:[[[[1,2]],[[0,1]],[[{1,nan,inf},0]]]] v=:[[[[1,2]],[[3,4]],[[{5,nan},6]]]] causal=true",
			"T={0,3} q=[1,{0,3},2,8] k=[1,$T,2,8] v=[1,$T,2,8]",
			"q=[1,3,2,0] k=[1,4,2,0] v=[1,4,2,8]",
			wide + "q=[2,67,2,32] k=[2,67,2,32] v=[2,67,2,32] mask=[2,1,1,67]",
			single + "q=[1,{1,37},2,16] k=[1,1031,2,16] v=[1,1031,2,16]",
			single + "q=[1,301,1,16] k=[1,301,1,16] v=[1,301,1,16] causal=true",
		},
	}
}

func normCases() table {
	softmax := []string{
		"x=[3,37]",
		"x=[3," + tails + "]",
		"x={[],[0,3],[5]}",
		"x=[3,5,19] axis={0,1,-1}",
		"x=[5,67]{~-60..60,~1000..1010,~-1010..-1000}",
		"x=[40,19]~nonfinite axis={0,1}",
		"x=:[[0,-inf,1],[-inf,-inf,-inf],[inf,0,1],[nan,0,1]]",
		wide + "x={[301,259],[2,30011]} axis={0,1}",
	}
	return table{
		"softmax": softmax, "log_softmax": softmax,
		"layer_norm": {
			"x=[3,37] scale=[37] bias=[37]",
			"N={0,1,7,8,9,31,32,33,65,384,1031} x=[{0,3},$N] scale=[$N] bias=[$N]",
			"x=[2,3,19] {scale=[19],} {bias=[19],} begin_norm_axis=-1 epsilon={1e-12,0.1}",
			"x=[2,3,19] scale={[57],[3,19]} bias=[57]",
			"x=[2,3,19] begin_norm_axis=0",
			"x=[5,384]~10..14", // too far from 0 for a variance by mean(x²) - mean(x)²
			"x=[40,19]~nonfinite",
			"x=:[[60000,-60000,-60000,0],[60000,60000,60000,60000]]",
			"only=float32,float64,bfloat16 x=:[[1e30,-2e30,3e30,0],[3.3e38,-3.3e38,-3.3e38,-3.3e38],[3e38,3e38,3e38,3e38]]",
			wide + "x=[5,67]{~-3.4e38..3.4e38,~3e38..3.4e38,~1e6..1.00001e6}",
			"only=float64 x=[5,67]{~-8e307..8e307,~1e308..1.7e308,~1e15..1.00000000001e15}",
			wide + "x={[301,259],[2,30011]}",
		},
		"rms_norm": {
			"x=[3,37] scale=[37]",
			"N=" + tails + " x=[3,$N] scale=[$N]",
			"x={[19],[0,19],[2,3,19]} scale=[19] epsilon={0,0.1}",
			"x=[40,19]~nonfinite scale=[19]",
			"x=:[[60000,-60000,-60000,0]] scale=[4]",
			"only=float32,float64,bfloat16 x=:[[1e30,-2e30,3e30,0],[3.3e38,-3.3e38,-3.3e38,-3.3e38]] scale=[4]",
			"only=float64 x=[5,67]{~-8e307..8e307,~1e308..1.7e308} scale=[67]",
			wide + "x=[301,259] scale=[259]",
			wide + "x=[2,30011] scale=[30011]",
		},
		"batch_norm": {
			"x=[2,3,5,3]{,@NHWC} mean=[3] variance=[3]~positive {scale=[3],} {bias=[3],}",
			"C={1,8,19} x={[2,$C,3,7],[2,3,7,$C]@NHWC,[5,$C],[2,$C,9],[2,9,$C]@NHWC,[0,$C,2,2],[2,$C,2,3,2]@NCDHW,[2,2,3,2,$C]@NDHWC}" +
				" mean=[$C] variance=[$C]~positive scale=[$C] bias=[$C]",
			"x=[2,3,5,9]~nonfinite mean=[9] variance=[9]~positive data_format=NHWC epsilon=0.1",
			wide + "x=[2,37,31,37]{,@NHWC} mean=[37] variance=[37]~positive scale=[37] bias=[37]",
		},
	}
}

func convCases() table {
	// images gives one shape in both layouts.
	images := func(n, c, h, w string) string {
		return "{[" + n + "," + c + "," + h + "," + w + "],[" + n + "," + h + "," + w + "," + c + "]@NHWC}"
	}
	input, x := "input="+images("2", "4", "9", "11"), "x="+images("2", "11", "9", "12")+" pooling_type={max,avg}"
	return table{
		"conv2d": {
			input + " filter=[5,4,3,3] bias=[5] paddings=1",
			input + " filter=[{1,17},4,{1,3},{1,2}] strides={1,[2,3]}",
			input + " filter=[6,4,3,2] paddings={[2,1],[0,1,4,3]} dilations={1,[2,3]}",
			input + " filter=[6,4,4,3] strides={1,2} dilations={1,2} padding_algorithm={SAME,VALID}",
			input + " filter=[6,4,9,11]",
			input + " filter=[6,2,3,3] bias=[6] groups=2",
			input + " filter=[{4,8},1,3,3] groups=4 paddings=1 strides={1,2}",
			"input=" + images("1", "19", "7", "21") + " filter=[19,1,{3,5},3] bias=[19] groups=19 paddings=1 strides={1,2}",
			"input=" + images("0", "4", "5", "5") + " filter=[3,4,3,3]",
			"input=" + images("1", "0", "5", "5") + " filter=[3,0,3,3] bias=[3]",
			"input=" + images("1", "2", "1", "1") + " filter=[3,2,3,3] paddings={1,4}",
			"input=[1,7,7,3]~nonfinite filter=[5,3,3,3] paddings=1 data_format=NHWC",
			wide + "input=" + images("1", "3", "37", "41") + " filter=[16,3,7,7] strides=2 paddings=3",
			single + "input=" + images("2", "35", "14", "14") + " filter=[37,35,3,3] bias=[37] paddings=1 strides={1,2}",
			single + "input=" + images("1", "300", "7", "7") + " filter=[67,300,1,1] strides={1,2}",
		},
		"pool2d": {
			x + " kernel_size=2 strides=2",
			x + " kernel_size={1,3,[2,5],[9,12]} strides={1,[3,2]}",
			x + " kernel_size=3 strides=2 paddings={1,[0,2,1,0]} ceil_mode={false,true} exclusive={false,true}",
			x + " kernel_size=2 strides=3 paddings=1 ceil_mode=true",
			x + " kernel_size={[10,3],[11,14]} strides=3 paddings={0,[1,0,0,1]} ceil_mode=true exclusive={false,true}",
			x + " kernel_size=[4,3] strides=2 padding_algorithm={SAME,VALID}",
			x + " kernel_size={1,[3,4],[4,5],[11,13]} adaptive=true",
			x + " global_pooling=true",
			"x=" + images("0", "3", "4", "4") + " pooling_type=max kernel_size=2",
			"x=[2,9,9,9]{,@NHWC}~nonfinite pooling_type={max,avg} kernel_size=3 paddings=1",
			wide + "x=" + images("2", "19", "37", "41") + " pooling_type={max,avg} kernel_size=3 strides=2 paddings=1",
		},
	}
}
