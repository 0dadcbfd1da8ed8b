package cases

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
