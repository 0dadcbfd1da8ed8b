package cases

import (
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
)

// ModelSized is For with the sizes of MiniLM, BERT, GPT-2, ResNet and MobileNet, where libraries
// take other paths than for small calls. They take longer, so only the conformance kit runs them.
func ModelSized(op *meta.Op, dtype attr.DataType, layout attr.Layout) []*Case {
	return Of(op, dtype, layout, modelCases()[op.Name]...)
}

func modelCases() table {
	const (
		residual = " formula=add(x0,x1);relu(t0)"
		hidden   = single + "x=[1,128,384]"
		widest   = single + "x=[1,128,1536]"
		bytes    = "only=uint8,int8 "
	)
	convolutions := []string{
		single + "input={[1,3,224,224],[1,224,224,3]@NHWC} filter=const:[32,3,3,3] bias=const:[32] strides=2 paddings=1",
		single + "input={[1,64,56,56],[1,56,56,64]@NHWC} filter=const:[64,64,3,3] bias=const:[64] paddings=1",
		single + "input={[1,1024,14,14],[1,14,14,1024]@NHWC} filter=const:[256,1024,1,1]",
		single + "input={[1,512,7,7],[1,7,7,512]@NHWC} filter=const:[512,512,3,3] strides=2 paddings=1",
		single + "input={[1,96,56,56],[1,56,56,96]@NHWC} filter=const:[96,1,3,3] groups=96 paddings=1",
	}
	return table{
		"matmul": {
			hidden + " y=const:[384,{384,1536}]",
			widest + " y=const:[1536,384]",
			single + "x=[1,12,128,32] y=[1,12,128,32] transpose_y=true",
			single + "x=[1,12,128,128] y=[1,12,128,32]",
			single + "x=[{1,16},768] y=const:[768,3072]",
			single + "x=[2,4,3072] y=const:[3072,768]",
			single + "x=[1,2048] y=const:[1000,2048] transpose_y=true",
			single + "x=[1,64] y=const:[50257,64] transpose_y=true",
		},
		"linear": {
			hidden + " weight=const:[384,1536] bias=const:[1536] activation=gelu",
			widest + " weight=const:[384,1536] bias=const:[384] transpose_weight=true",
			single + "x=[1,3072] weight=const:[3072,768] bias=const:[768]",
		},
		"fused_linear": {widest + " weight=const:[1536,384] bias=const:[384] operands=[1,128,384] formula=add(x0,x1)"},
		"attention": {
			single + "S=[1,128,12,32] q=$S k=$S v=$S mask=[1,1,1,128]",
			single + "S=[1,512,12,64] q=[1,1,12,64] k=$S v=$S",
		},
		"conv2d":         convolutions,
		"fused_conv2d":   {convolutions[0] + " formula=hardswish(x0)", single + "S=[1,56,56,64] input=$S@NHWC filter=const:[64,64,3,3] operands=$S paddings=1" + residual},
		"pool2d":         {single + "x={[1,64,112,112],[1,112,112,64]@NHWC} pooling_type=max kernel_size=3 strides=2 paddings=1"},
		"matmul_integer": {bytes + "x=[1,128,1536] y=const:int8[1536,384] x_zero_point=[]"},
		"conv2d_integer": {bytes + "input=[1,14,14,256]@NHWC filter=const:int8[64,256,3,3] paddings=1 input_zero_point=[]"},
		"softmax":        {single + "x={[1,12,128,128],[4,50257]}"},
		"layer_norm":     {single + "x=[2,128,768] scale=const:[768] bias=const:[768] begin_norm_axis=2"},
		"rms_norm":       {single + "x=[1,32,4096] scale=const:[4096]"},
		"embedding":      {single + "x=int64[1,128]~0..30522 weight=const:[30522,64]"},
		"transpose":      {single + "x=[2,128,12,32] perm={[0,2,1,3],[0,2,3,1]}"},
		"add":            {widest + " y=const:[1536]", single + "S=[1,256,56,56] x=$S y=$S"},
	}
}
