package cases

func scatterCases() table {
	const reductions = " reduce={assign,add,mul,amax,amin}"
	return table{
		"take_along_axis": {
			"arr=[7,19] indices=int64[5,19]~0..7 axis=0",
			"arr=[5,5,5] indices={int32,int64}{[5,5,5],[2,1,3],[2,0,3]}~-5..5 axis={0,1,-1}",
			"arr=[3] indices=int64:[0,{3,-4,9223372036854775807}] axis=0 fails",
			"arr=[0] indices=int32:[0] axis=0 fails",
			eachElementSize + "arr=[301,301] indices=int64[301,301]~0..301 axis={0,1}",
		},
		"put_along_axis": {
			"arr=[7,19] indices=int64[5,19]~0..7 values=[5,19] axis=0",
			"arr=[5,5,5] S={[5,5,5],[2,1,3]} indices=int32$S~-5..5 values=$S axis={0,1,-1} include_self={true,false}" + reductions,
			"arr=[3,2] indices=int64[0,2] values=[0,2] axis={0,1}",
			"arr=[3] indices=int64:[0,{3,-4}] values=[2] axis=0 fails",
			"only=float32,int32 S={[301,301],[2,75001]} arr=$S indices=int64$S~0..2 values=$S axis={0,1} reduce={assign,add}",
		},
		"gather_nd": {
			"x=[7,19] index=int64[5,1]~0..7",
			"x=[4,4,4] index={int32,int64}{[1],[3],[0],[5,2],[2,3,1],[0,2],[2,0]}~-4..4",
			"x=[2,4,4,3] index=int64{[2,1],[2,5,2],[2,4,0]}~-4..4 batch_dims=1",
			"x=[] index=int64[2,0]",
			"x=[3,{2,0}] index=int64:[[0],[{3,-4,9223372036854775807}]] fails",
			eachElementSize + "x=[301,301] index=int64{[499,1],[75001,2]}~0..301",
		},
		"scatter_nd": {
			"x=[7,19] index=int64[5,1]~0..7 updates=[5,19]",
			"x=[4,4,3] index={int32,int64}[2,9,2]~-4..4 updates=[2,9,3]" + reductions,
			"x=[4,4]~special index=int64[33,2]~-4..4 updates=[33]~special" + reductions,
			"x=[4,3] index=int64[2,0] updates=[2,4,3] reduce={assign,add}",
			"x=[4,3] index=int64[0,1] updates=[0,3]",
			"x=[3] index=int64:[[0],[{3,-4}]] updates=[2] fails",
			"only=float32,int32 x=[3,2001] index=int64[99,1]~0..3 updates=[99,2001] reduce={assign,add}",
			"only=float32,int32 x=[99] index=int64[75001,1]~0..99 updates=[75001] reduce={assign,add}",
		},
		"one_hot": {
			"x=int64[2,5]~0..7 num_classes=7",
			"x={int32,int64}{[],[0],[33]}~0..1 num_classes={1,4}",
			"x=int64:[0,{-1,4}] num_classes=4 fails",
			eachElementSize + "x=int64[75001]~0..3 num_classes=3",
		},
	}
}
