package cases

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
			single + "x=[3,{1,13}," + most + "] weight=[" + most + ",131]~-0.08..0.08 is_reverse=true clip={0,2}",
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
