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
