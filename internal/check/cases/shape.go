package cases

func shapeCases() table {
	const large = "only=uint8,float32,complex128 "
	return table{
		"shape": {"input={[2,3],[],[0,5],[2,3,4,5]@NHWC}"},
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
	}
}
