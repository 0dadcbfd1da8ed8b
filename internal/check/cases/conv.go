package cases

func convCases() table {
	// images gives one shape in both layouts.
	images := func(n, c, h, w string) string {
		return "{[" + n + "," + c + "," + h + "," + w + "],[" + n + "," + h + "," + w + "," + c + "]@NHWC}"
	}
	input, x := "input="+images("2", "4", "9", "11"), "x="+images("2", "11", "9", "12")+" pooling_type={max,avg}"
	return table{
		"conv2d": {
			input + " filter=[5,4,3,3] bias=[5] paddings=1",
			input + " filter=[{1,17},4,{1,3},{1,2}] strides={1,[2,3]}",
			input + " filter=[6,4,3,2] paddings={[2,1],[0,1,4,3]} dilations={1,[2,3]}",
			input + " filter=[6,4,4,3] strides={1,2} dilations={1,2} padding_algorithm={SAME,VALID}",
			input + " filter=[6,4,9,11]",
			input + " filter=[6,2,3,3] bias=[6] groups=2",
			input + " filter=[{4,8},1,3,3] groups=4 paddings=1 strides={1,2}",
			"input=" + images("1", "19", "7", "21") + " filter=[19,1,{3,5},3] bias=[19] groups=19 paddings=1 strides={1,2}",
			"input=" + images("0", "4", "5", "5") + " filter=[3,4,3,3]",
			"input=" + images("1", "0", "5", "5") + " filter=[3,0,3,3] bias=[3]",
			"input=" + images("1", "2", "1", "1") + " filter=[3,2,3,3] paddings={1,4}",
			"input=[1,7,7,3]~nonfinite filter=[5,3,3,3] paddings=1 data_format=NHWC",
			wide + "input=" + images("1", "3", "37", "41") + " filter=[16,3,7,7] strides=2 paddings=3",
			single + "input=" + images("2", "35", "14", "14") + " filter=[37,35,3,3] bias=[37] paddings=1 strides={1,2}",
			single + "input=" + images("1", "300", "7", "7") + " filter=[67,300,1,1] strides={1,2}",
		},
		"pool2d": {
			x + " kernel_size=2 strides=2",
			x + " kernel_size={1,3,[2,5],[9,12]} strides={1,[3,2]}",
			x + " kernel_size=3 strides=2 paddings={1,[0,2,1,0]} ceil_mode={false,true} exclusive={false,true}",
			x + " kernel_size=2 strides=3 paddings=1 ceil_mode=true",
			x + " kernel_size={[10,3],[11,14]} strides=3 paddings={0,[1,0,0,1]} ceil_mode=true exclusive={false,true}",
			x + " kernel_size=[4,3] strides=2 padding_algorithm={SAME,VALID}",
			x + " kernel_size={1,[3,4],[4,5],[11,13]} adaptive=true",
			x + " global_pooling=true",
			"x=" + images("0", "3", "4", "4") + " pooling_type=max kernel_size=2",
			"x=[2,9,9,9]{,@NHWC}~nonfinite pooling_type={max,avg} kernel_size=3 paddings=1",
			wide + "x=" + images("2", "19", "37", "41") + " pooling_type={max,avg} kernel_size=3 strides=2 paddings=1",
		},
	}
}
