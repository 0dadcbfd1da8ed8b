package cases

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
