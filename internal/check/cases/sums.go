package cases

func sumCases() table {
	matrices := []string{
		"x=[5,67]",
		"x=[{0,1,3,19},{0..9,31,32,33,255,257,1031}]",
		"x=[{1031,4099},{1,2,3,7}]",
		"x=[9,37]~nonfinite",
		"only=float16,float32,float64,int32 x={[301,499],[2,75001],[75001,2]}",
	}
	return table{
		"rowwise_sum": matrices, "rowwise_mean": matrices,
		"colwise_sum": append([]string{"x={[5,3,7],[9],[2,3,0]}"}, matrices...),
	}
}
