package cases

import "maps"

func arrangeCases() table {
	all := table{"shape": {"input={[2,3],[],[0,5],[2,3,4,5]@NHWC}"}}
	for _, family := range []table{remapCases(), scatterCases(), orderCases()} {
		maps.Copy(all, family)
	}
	return all
}

// eachElementSize limits a large case of an op that only moves elements.
const eachElementSize = "only=uint8,float32,complex128 "

func remapCases() table {
	triangle := []string{
		"x=[5,19]",
		"x={[2,3,5,4],[1,1],[0,3],[3,0]} diagonal={-9223372036854775808,-2,0,1,9223372036854775807}",
		eachElementSize + "x={[301,499],[2,150001]} diagonal=7",
	}
	return table{
		"strided_slice": {
			"x=[5,19] axes=1 starts=2 ends=17 strides=3",
			"x=[5,6,7] axes={0,-1} starts={0,-2,99} ends={-99,3,99} strides={1,2,-1,-3}",
			"x=[5,6,7] axes=[2,0] starts=[-1,1] ends=[-9223372036854775808,9223372036854775807] strides={[-2,2],[-9223372036854775808,9223372036854775807]}",
			"x=[0,3] axes={0,1} starts=-1 ends=-9 strides=-1",
			eachElementSize + "x={[601,499],[3,150001]} axes={0,1} starts=-1 ends=-999999 strides=-2",
		},
		"flip": {
			"x=[5,19] axis=1",
			"x=[3,4,5] axis={[],0,1,-1,[2,0],[0,1,2]}",
			"x={[],[0,3]} axis=0",
			eachElementSize + "x={[301,499],[2,75001],[75001,2]} axis={0,1}",
		},
		"tile": {
			"x=[3,5] repeat_times=[2,3]",
			"x={[],[1],[3,1],[2,1,3],[0,2]} repeat_times={[],[4],[3,1],[2,0],[2,1,1,3]}",
			eachElementSize + "x={[3,1],[7,5],[1,1301]} repeat_times=[31,17]",
			eachElementSize + "x={[],[3]} repeat_times=150001",
		},
		"pad": {
			"x=[3,5] paddings=[1,2,3,4] pad_value=1",
			"x={[3,4,5],[3,1,4]} paddings={[0,0,1,2,0,0],[2,0,0,0,1,3],[-1,2,0,0,9,-2],[0,7,3,3,-1,-1]} mode={constant,reflect,edge,wrap}",
			"x=[0,3] paddings={[1,1,0,0],[0,0,1,1]} pad_value=1",
			"x=[] paddings=[]",
			eachElementSize + "x={[301,499],[2,75001]} paddings={[1,1,0,0],[0,1,3,2]} mode={constant,reflect}",
		},
		"tril": triangle, "triu": triangle,
	}
}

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

func orderCases() table {
	return table{
		"argsort": {
			"x=[5,67]",
			"x=[3,5,19]{~ties,~special} axis={0,1,2} descending={false,true}",
			"x={[],[1],[0,3],[3,0]}",
			"only=float32,int8 x={[101,499],[2,20001]} axis={0,1}",
		},
		"nonzero": {
			"condition=[5,67]~ties",
			"condition={[],[0,3],[9],[2,3,4,5]}{~ties,~special}",
			"only=bool,float32 condition=[301,499]~ties",
		},
		"unique": {
			"x=[5,67]~ties",
			"x={[],[0],[3,37]}~special sorted={true,false}",
			"x={[19,2],[2,19,1],[0,3],[3,0]}~ties axis={0,1,-1} sorted={true,false}",
			"only=float32,int8 x=[20001,2] axis={[],0} sorted={true,false}",
		},
		"non_max_suppression": {
			"boxes=[2,33,4] scores=[2,3,33] max_per_class=9 iou_threshold=0.3",
			"boxes=[1,33,4]{,~ties,~nonfinite} scores=[1,2,33]{~ties,~special} max_per_class={0,99} iou_threshold={0,0.5,1} centered={false,true}",
			"boxes=[1,33,4] scores=[1,2,33] max_per_class=9 iou_threshold=0.5 score_threshold={0,9}",
			"boxes=[1,0,4] scores=[1,2,0] max_per_class=9 iou_threshold=0.5",
			"only=float32 boxes=[1,5001,4] scores=[1,3,5001] max_per_class=300 iou_threshold=0.5",
		},
	}
}
