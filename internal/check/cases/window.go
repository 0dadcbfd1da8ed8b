package cases

func windowCases() table {
	const volume, image = "{[2,4,5,6,7],[2,5,6,7,4]@NDHWC}", "x={[2,4,5,7],[2,5,7,4]@NHWC}"
	pools := func(kind string) []string {
		x := "x=" + volume + kind
		return []string{
			x + " kernel_size=2 strides=2",
			x + " kernel_size={1,[1,3,2],[5,6,7]} strides={1,[3,1,2]}",
			x + " kernel_size=3 strides=2 paddings={1,[0,2,1,0,2,2]} dilations={1,[1,2,3]} ceil_mode={false,true}",
			x + " kernel_size=[6,1,1] strides=2 ceil_mode=true",
			x + " kernel_size=2 paddings=3",
			x + " kernel_size=[4,3,2] strides=2 padding_algorithm={SAME,VALID}",
			x + " kernel_size={1,[2,4,3],[7,6,9]} adaptive=true",
			x + " global_pooling=true",
			"x={[0,3,2,2,2],[1,2,4,5,6]~nonfinite,[1,2,4,5,6]~ties}" + kind + " kernel_size=2",
			wide + "x=[2,5,9,31,37]" + kind + " kernel_size=3 strides=2 paddings=1",
		}
	}
	return table{
		"conv3d": {
			"input={[1,2,3,4,5],[1,3,4,5,2]@NDHWC} filter=[3,2,2,3,2] bias=[3] paddings=1",
			"input=" + volume + " filter=[5,4,{1,2},2,3] strides={1,[2,3,1]} paddings={0,[0,1,2,0,3,1]} dilations={1,[2,1,3]}",
			"input=" + volume + " filter=[3,4,2,3,4] strides=2 padding_algorithm={SAME,VALID}",
			"input=[1,4,3,4,5] filter=[8,2,2,2,2] bias=[8] groups=2",
			"input=" + volume + " filter=[{4,8},1,3,3,3] groups=4 paddings=1",
			"input=[0,2,3,3,3] filter=[3,2,2,2,2]",
			"input=[1,0,3,3,3] filter=[3,0,2,2,2] bias=[3]",
			"input=[1,4,4,4,3]~nonfinite filter=[5,3,2,2,2] paddings=1 data_format=NDHWC",
			wide + "input=[1,19,5,9,11] filter=[21,19,3,3,3] paddings=1",
			single + "input=[1,3,2,5,9] filter=[261,3,1,2,2] bias=[261]",
		},
		"conv2d_transpose": {
			image + " filter=[4,3,3,3] bias=[3] strides=2 paddings=1",
			image + " filter=[4,{1,17},{1,4},{2,3}] strides={1,2,[3,5]}",
			image + " filter=[4,3,3,2] strides={1,[2,3]} paddings={[2,1],[0,1,4,3]} dilations={1,[2,3]} output_padding={0,[1,4]}",
			image + " filter=[4,3,3,3] strides=2 output_size={[12,16],[3,40]}",
			image + " filter=[4,3,2,2] bias=[6] groups=2 strides=2",
			image + " filter=[4,1,4,4] groups=4 strides=2 paddings=1",
			"x=[0,2,3,3] filter=[2,3,2,2]",
			"x=[1,0,3,3] filter=[0,3,2,2] bias=[3] strides=2",
			"x=[1,5,5,3]~nonfinite filter=[3,2,3,3] strides=2 data_format=NHWC",
			wide + "x=[1,35,1,131] filter=[35,19,1,16] bias=[19] strides=[1,8] paddings=[0,4]",
			single + "x=[2,24,19,23] filter=[24,{1,24},2,2] strides=2",
			single + "x=[1,4,1,70001] filter=[4,5,1,8] bias=[10] groups=2 strides=[1,3]",
			single + "x=[1,300,3,4] filter=[300,261,1,2] bias=[261]",
		},
		"conv3d_transpose": {
			"x={[1,2,3,4,5],[1,3,4,5,2]@NDHWC} filter=[2,3,2,3,2] bias=[3] strides=2",
			"x=" + volume + " filter=[4,2,3,2,3] strides={1,[2,3,1]} paddings={0,[0,1,2,0,3,1]} dilations=[2,1,3] output_padding=[1,0,2]",
			"x=" + volume + " filter=[4,3,2,2,2] bias=[6] groups=2",
			"x=[0,2,3,3,3] filter=[2,3,2,2,2]",
		},
		"pool3d":                append(pools(" pooling_type={max,avg,sum}"), "x="+volume+" pooling_type=avg kernel_size=3 strides=2 paddings=1 ceil_mode=true exclusive=false"),
		"max_pool3d_with_index": pools(""),
		"fold": {
			"x=[2,12,12] output_sizes=4,5 kernel_sizes=2",
			"x=[{0,2},6,5] output_sizes=7 kernel_sizes=3",
			"x=[1,12,12]{,~nonfinite} output_sizes=5,9 kernel_sizes=2,3 strides=2,3 paddings=1,2,3,1 dilations=2,2",
			"x=[1,8,16] output_sizes=3,2 kernel_sizes=2 paddings=1,2,1,1",
			"x=[1,16,24] output_sizes=3,4,5 kernel_sizes=2",
			wide + "x=[2,27,3599] output_sizes=59,61 kernel_sizes=3 paddings=1",
		},
	}
}
