package cases

func reductionCases() table {
	reduction := func(more ...string) []string {
		return append([]string{
			"x=[5,67] axis=1",
			"x=[3,{1..9,31,32,33,255,257,1031}] axis={0,1}",
			"x={[],[67],[2,3,4,5]@NHWC} keepdim={false,true}",
			"x=[3,5,7,9] axis={0,2,-1,[0,1],[1,2],[0,2],[3,1],[0,1,3]}",
			"x=[0,3] axis=1",
			"x=[9,37]~nonfinite axis={0,1}",
			"only=float16,float32,int32 x={[301,499],[2,75001],[75001,2]} axis={0,1,[]}",
		}, more...)
	}
	empty := "x={[3,0],[0,3,2]} axis={[],0,[0,1]}"
	extreme := reduction("x=[9,37]~special axis={0,1}", "x=:[[0,-0.0],[-0.0,0],[-0.0,-0.0]] axis={0,1}", empty+" allow_empty=true", "x=[3,5] allow_empty=true")
	return table{
		"sum":  reduction(empty, "only=bool,int8,int32 x=[5,67]~0..9 axis=1 dtype={int8,int32,float32,float64}", "only=float16,float32 x=[5,67] dtype=float64"),
		"mean": reduction(empty), "max": extreme, "min": extreme,
		"argmax": {
			"x=[5,67]",
			"x=[3,{1..9,31,32,33,255,257,1031}]{,~ties}",
			"x=[3,5,19]{~ties,~special,~nonfinite} axis={0,1,2} dtype={int32,int64}",
			"x={[],[3,5,7]} flatten={false,true} keepdims={false,true}",
			"x=[0,3]",
			"only=float32,int32 x={[301,499],[2,75001]} axis={0,1}",
		},
		"topk": {
			"x=[5,67] k=3",
			"x=[3,67]{,~ties,~special,~nonfinite} k={1,5,40,67} largest={true,false}",
			"x=[9,5,7]~ties k=4 axis={0,1} sorted={true,false}",
			"x={[],[1],[0,3]}",
			"only=float32,int32 x={[301,499],[2,75001]} k={1,10,300}",
		},
	}
}

func shapeCases() table {
	const large = "only=uint8,float32,complex128 "
	return table{
		"concat": {
			"x=[3,5] x=[3,7] axis=1",
			"x=[2,3,4] {x=[2,3,4],} axis={0,1,-1}",
			"x=[2,0,3] x=[2,5,3] x=[2,0,3] x=[2,1,3] axis=1",
			"x=[0,3] x=[0,2] axis=1",
			large + "x=[301,259] x=[301,259] axis={0,1}",
		},
		"split": {
			"x=[3,12] sections=[5,7] axis=1",
			"x=[6,6,6] sections={[6],[1,-1,2],[0,6,0]} axis={0,1,-1}",
			"x=[0,4] sections=[1,3] axis=1",
			large + "x=[401,401] sections=[100,-1] axis={0,1}",
		},
		"slice": {
			"input=[5,19] axes=1 starts=2 ends=11",
			"input=[5,6,7] axes={0,1,-1} starts={0,2,-2,9} ends={1,-1,99}",
			"input=[5,6,7] axes={[0,1],[2,0],[1,2]} starts=[1,2] ends=[4,5]",
			"input=[5,6,7] axes=[1,2] starts=[3,0] ends=[4,1] decrease_axis={1,[1,2]}",
			"input={[5],[0,3]} axes=[] starts=[] ends=[]",
			large + "input=[301,499] axes={0,1} starts=7 ends=-9",
		},
		"expand": {
			"x=[3,1] shape=[2,3,19]",
			"x={[],[1],[19],[3,1],[3,19],[2,1,19]} shape=[2,3,19]",
			"x=[1,3] shape={[0,3],[5,-1]}",
			"x=[] shape=[]",
			large + "x={[],[499],[301,1]} shape=[301,499]",
		},
		"gather": {
			"x=[7,19] index=int64[5]~0..7",
			"x=[7,7,7] index={int32,int64}{[],[0],[9],[2,3]}~-7..7 axis={0,1,-1}",
			"x=[3,2] index=int64:[0,{3,-4,9223372036854775807}] fails",
			"x=[0,2] index=int32:[0] fails",
			large + "x=[301,301] index=int64[499]~0..301 axis={0,1}",
		},
		"embedding": {
			"x=int64[2,5]~0..7 weight=[7,19]",
			"x={int32,int64}{[],[0],[33]}~0..4 weight=[4,{0,1,8}] padding_idx={-1,0,3}",
			"x={int32,int64}:[0,{-1,4}] weight=[4,3] fails",
			large + "x=int64[3,131]~0..99 weight=[99,384]",
		},
		"arange": {
			"start=3 end=70",
			"start={0,100} end={0,7,127} step={1,3,-1,-7}",
			"start=-1.5 end=2 step={0.1,0.25}",
			"start=9223372036854775800 end=9223372036854775807 step=2",
			"start=0 end=" + threaded,
		},
	}
}
