package cases

func fourierCases() table {
	return table{
		"as_complex": {"x={[67,2],[2],[0,2],[3,5,2],[" + threaded + ",2]}~special"},
		"as_real":    {"x={[67],[],[0],[3,5],[" + threaded + "]}~special"},
		"fft_c2c":    fourierLines(),
		"fft_r2c":    append(fourierLines(), "x=[4,{5,6}] axes={0,1,[0,1]} onesided=false forward={false,true}"),
		"fft_c2r":    append(fourierLines(), "x=[4,{1,5}] axes={0,1,[0,1]} last_dim_size={1,2,7,8,9,20}"),
	}
}

func fourierLines() []string {
	return []string{
		"x=[3,12]",
		"x=[2,{2..17,30,64,97,400,1031}]",
		"x=[4,5,6] axes={0,1,[0,2],[2,0,1]} normalization={backward,forward,ortho} forward={false,true}",
		"x=[0,4]",
		"x={[300,128],[40000],[33013]}",
	}
}
