package cases

func cumulativeCases() table {
	running := func(axis, domain string) []string {
		return []string{
			"x=[5,67]" + domain,
			"x=[3,{1..9,31,32,33,257}]" + domain + " " + axis + "={0,1}",
			"x=[3,5,19]{" + domain + ",~special,~nonfinite} " + axis + "={0,1,-1} exclusive={false,true} reverse={false,true}",
			"x={[],[0,3],[3,0],[2,3,4,5]@NHWC}",
			"only=float16,float32,int32 x={[301,499],[2,75001],[75001,2]}" + domain + " " + axis + "={0,1} reverse={false,true}",
		}
	}
	return table{
		"cumsum":  append(running("axis", ""), "x={[],[3,0],[3,5,7]} flatten=true reverse={false,true}"),
		"cumprod": running("dim", "~nonzero"),
		"prod": {
			"x=[5,7] axis=1",
			"x=[3,{1..9,17}]~nonzero axis={0,1}",
			"x={[],[9],[2,1,3,2]@NHWC}~nonzero keepdim={false,true}",
			"x=[3,2,2,3]~1..3 axis={0,2,-1,[0,1],[0,2],[3,1]}",
			"x={[3,0],[0,3,2]} axis={[],0,[0,1]}",
			"x=[9,11]~nonfinite axis={0,1}",
			"only=float32,float64 x={[301,499],[2,75001],[75001,2]}~0.999..1.001 axis={0,1,[]}",
		},
		"logcumsumexp": append(running("axis", ""), "x=[3,67]~-1000..1000"),
		"argmin":       reductionCases()["argmax"],
	}
}
