package cases

func rowwiseCases() table {
	matrices := []string{
		"x=[5,67]",
		"x=[{0,1,3,19},{0..9,31,32,33,255,257,1031}]",
		"x=[{1031,4099},{1,2,3,7}]",
		"x=[9,37]~nonfinite",
		"only=float16,float32,float64,int32 x={[301,499],[2,75001],[75001,2]}",
	}
	return table{
		"rowwise_add": {
			"N={37,0,1,3,8,64,1031} x=[{5,0,1},$N] vec=[$N]",
			"x=[3,4,5]~special vec={[20],[4,5],[2,10]}~special",
			"x=[9] vec={[],[1]}",
			"x=[301,499] vec=[499]",
			"x=[50021,3] vec=[3]",
			"x=[2,70001] vec=[70001]",
		},
		"rowwise_sum": matrices, "rowwise_mean": matrices,
		"colwise_sum": append([]string{"x={[5,3,7],[9],[2,3,0]}"}, matrices...),
	}
}
