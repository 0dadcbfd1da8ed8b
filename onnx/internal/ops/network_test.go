package ops_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/opkit/opkit/onnx/internal/onnxtest"
)

// layer is a case of one node, whose outputs are those of the model.
func layer(name string, opset int, node, in, want string) onnxtest.Case {
	outputs, _, _ := strings.Cut(node, " = ")
	model := fmt.Sprintf("opset %d\nopset com.microsoft 1\n%s\n", opset, node)
	for output := range strings.SplitSeq(outputs, ",") {
		model += "output " + output + "\n"
	}
	return onnxtest.Case{Name: name, Model: model, In: in, Want: want, Tolerance: 1e-5}
}

func failingLayer(name string, opset int, node, in, message string) onnxtest.Case {
	c := layer(name, opset, node, in, "")
	c.Error = message
	return c
}

func TestWindows(t *testing.T) {
	const row = "x=[[[1,2,3,4,5]]]"
	onnxtest.Check(t,
		layer("SAME_UPPER", 11, `y = Conv x float32:[[[1,10]]] auto_pad="SAME_UPPER" strides=[2]`, row, "[[[21,43,5]]]"),
		layer("SAME_LOWER", 11, `y = Conv x float32:[[[1,10]]] auto_pad="SAME_LOWER" strides=[2]`, row, "[[[10,32,54]]]"),
		layer("pads list all starts first", 11, `y = Conv x float32:[[[[1]]]] float32:[1] pads=[1,0,0,1]`, "x=[[[[5]]]]", "[[[[1,1],[6,1]]]]"),
		layer("3-D", 11, `y = Conv x float32:[[[[[1]],[[-1]]]]]`, "x=[[[[[7,5]],[[1,2]]]]]", "[[[[[6,3]]]]]"),
		failingLayer("another kernel_shape", 11, `y = Conv x float32:[[[1,10]]] kernel_shape=[3]`, row, "kernel_shape is [3]"),
		failingLayer("a stride of 0", 11, `y = Conv x float32:[[[1,10]]] strides=[0]`, row, "strides is [0]"),
		layer("transposed", 11, `y = ConvTranspose x float32:[[[1,10,100]]] strides=[2] output_padding=[1]`, "x=[[[1,2]]]", "[[[1,10,102,20,200,0]]]"),
		layer("output_shape cuts the start", 11, `y = ConvTranspose x float32:[[[1,10,100]]] strides=[2] output_shape=[4]`, "x=[[[1,2]]]", "[[[10,102,20,200]]]"),
		layer("a state", 27, `y,s = CausalConvWithState x float32:[[[1,10]]] _ float32:[[[7,8]]] dilation=2`, "x=[[[1]]]", "[[[17]]] [[[8,1]]]"),
		layer("no state", 27, `y,s = CausalConvWithState x float32:[[[1,10]]]`, "x=[[[1,2]]]", "[[[10,21]]] [[[2]]]"),
		layer("ceil_mode", 10, `y = MaxPool x kernel_shape=[2] strides=[2] ceil_mode=1`, row, "[[[2,4,5]]]"),
		layer("indices count channels", 12, `y,i = MaxPool x kernel_shape=[2] dilations=[2]`, "x=int8:[[[1,9,3],[6,9,4]]]", "int8:[[[3],[6]]] int64:[[[2],[3]]]"),
		layer("an overhang never counts", 19, `y = AveragePool x kernel_shape=[4] strides=[4] pads=[1,1] ceil_mode=1 count_include_pad=1`, row, "[[[1.5,3]]]"),
		layer("LpPool", 18, `y = LpPool x kernel_shape=[2] strides=[3] p=1`, row, "[[[3,9]]]"),
		layer("Col2Im with a dilation", 18, `y = Col2Im x int64:[4] int64:[2] dilations=[2]`, "x=[[[1,2],[3,4]]]", "[[[1,2,3,4]]]"),
	)
}

func TestResizing(t *testing.T) {
	const row = "x=[0,10,20,30]"
	onnxtest.Check(t,
		layer("opset 10 rounds up to shrink", 10, `y = Resize x float32:[0.6]`, row, "[0,20]"),
		layer("opset 7", 7, `y = Upsample x scales=[2.0] mode="linear"`, "x=[0,10]", "[0,5,10,10]"),
		layer("ties go down", 13, `y = Resize x _ _ size`, row+" size=int64:[2]", "[0,20]"),
		layer("empty roi and scales", 11, `y = Resize x none none int64:[2] mode="linear"`, row+" none=float32[0]", "[5,25]"),
		layer("ten times 0.7", 13, `y = Resize x _ float32:[0.7]`, "x=int8:[1,1,1,1,1,1,1,1,1,1]", "int8:[1,1,1,1,1,1,1]"),
		layer("corners by the whole length", 18, `y = Resize x _ float32:[0.6] mode="linear" coordinate_transformation_mode="align_corners"`, row, "[0,30]"),
		layer("integers are rounded", 18, `y = Resize x _ _ int64:[4] mode="linear"`, "x=uint8:[0,255]", "uint8:[0,64,191,255]"),
		layer("a crop", 18, `y = Resize x float32:[0.5,1.5] _ int64:[3] mode="linear" coordinate_transformation_mode="tf_crop_and_resize" extrapolation_value=7.0`, row, "[15,30,7]"),
		failingLayer("a negative scale", 13, `y = Resize x _ float32:[-1]`, row, "scale"),
	)
}

func TestNorms(t *testing.T) {
	onnxtest.Check(t,
		layer("not spatial", 7, `y = BatchNormalization x w w w float32:[[1,4]] spatial=0 epsilon=0.0`, "x=[[[3,6]]] w=[[1,2]]", "[[[3,6]]]"),
		layer("a scale that broadcasts", 17, `y,m,d = LayerNormalization x float32:[3] epsilon=0.0`, "x=[[1,5]]", "[[-3,3]] [[3]] [[0.5]]"),
		layer("a scale for each group", 18, `y = GroupNormalization x float32:[1,2] float32:[0,0] num_groups=2 epsilon=0.0`, "x=[[[1],[3],[9],[5]]]", "[[[-1],[1],[2],[-2]]]"),
		layer("half precision", 23, `y = RMSNormalization x float16:[[1,2]] axis=0`, "x=float16:[[300,-300]]", "float16:[[1,-2]]"),
		layer("a norm of 0", 13, `y = LpNormalization x`, "x=[[0,0],[3,4]]", "[[0,0],[0.6,0.8]]"),
		layer("an even size", 13, `y = LRN x size=2 alpha=2.0 beta=1.0 bias=0.0`, "x=[[[[1]],[[2]]]]", "[[[[0.2]],[[0.5]]]]"),
	)
}

func TestRecurrentLayers(t *testing.T) {
	const linear = ` activation_alpha=[1.0,1.0,1.0] activation_beta=[0.0,0.0,0.0] hidden_size=1`
	onnxtest.Check(t,
		layer("each sequence turns at its own end", 14,
			`y,h = RNN x float32:[[[1]]] float32:[[[10]]] _ int32:[2,1] direction="reverse" activations=["Relu"] hidden_size=1`,
			"x=[[[1],[3]],[[2],[4]]]", "[[[[21],[3]]],[[[2],[0]]]] [[[21],[3]]]"),
		layer("the gates are i, o, f, c", 14,
			`y,h,c = LSTM x float32:[[[2],[3],[5],[7]]] float32:[[[0],[0],[0],[0]]] _ _ _ float32:[[[10]]] activations=["Affine","Affine","Affine"]`+linear,
			"x=[[[1]]]", "[[[[192]]]] [[[192]]] [[[64]]]"),
		layer("the gates are z, r, h", 14,
			`y,h = GRU x float32:[[[2],[3],[5]]] float32:[[[0],[0],[1]]] float32:[[0,0,0,0,0,1]] _ float32:[[[7]]] activations=["Affine","Affine"] layout=1`+linear,
			"x=[[[1]]]", "[[[[-13]]]] [[[-13]]]"),
		failingLayer("too long a sequence", 14, `y = RNN x float32:[[[1]]] float32:[[[1]]] _ int32:[2] hidden_size=1`, "x=[[[1]]]", "sequence_length[0] is 2"),
	)
}

func TestQuantisation(t *testing.T) {
	many := func(dtype, value string) string {
		return dtype + ":[[" + strings.Repeat("["+value+"],", 1000) + "[" + value + "]]]"
	}
	onnxtest.Check(t,
		layer("ties go to even", 13, `y = QuantizeLinear x float32:2 int8:1`, "x=[1,3,5,-999]", "int8:[1,3,3,-128]"),
		layer("output_dtype", 21, `y = QuantizeLinear x float32:1 output_dtype=3`, "x=[200]", "int8:[127]"),
		layer("blocks", 21, `y = DequantizeLinear x float32:[[1,10]] block_size=2`, "x=int8:[[1,2,3]]", "[[1,2,30]]"),
		layer("a range with 0 in it", 11, `y,s,z = DynamicQuantizeLinear x`, "x=[-51,-510]", "uint8:[229,0] 2.0 uint8:255"),
		layer("zero points by row", 10, `y = MatMulInteger x int8:[[-128],[1]] uint8:[1,2]`, "x=uint8:[[255,1],[2,5]]", "int32:[[-32512],[3]]"),
		layer("products saturate", 21, `y = QLinearMatMul x float32:1 int8:0 int8:[[100]] float32:1 int8:0 float32:1 int8:0`, "x=int8:[[-100]]", "int8:[[-128]]"),
		layer("sums beyond float32's digits", 10, `y = ConvInteger x `+many("uint8", "255"), "x="+many("uint8", "255"), "int32:[[[65090025]]]"),
		layer("the largest byte", 12, `y = MaxPool x kernel_shape=[2] pads=[1,0]`, "x=int8:[[[-128,127,-5,-6]]]", "int8:[[[-128,127,127,-5]]]"),
		layer("the low bits come first", 17, `y = com.microsoft:MatMulNBits x uint8:[[[249,0,0,0,0,0,0,0]]] float32:[2] K=2 N=1 block_size=16`, "x=[[1,10]]", "[[142]]"),
	)
}

func TestAttentionLayers(t *testing.T) {
	// With queries of 0, each output is the mean of the values that its query sees.
	const two, past = "q=[[[[0],[0]]]] v=[[[[2],[6]]]]", " p=[[[[10]]]]"
	onnxtest.Check(t,
		layer("causal", 23, `y = Attention q v v is_causal=1`, two, "[[[[2],[4]]]]"),
		layer("after a past", 23, `y,k = Attention q v v _ p p is_causal=1`, two+past, "[[[[6],[6]]]] [[[[10],[2],[6]]]]"),
		layer("no key in sight", 24, `y = Attention q v v _ _ _ int64:[1] is_causal=1 softcap=1.0`, two, "[[[[0],[2]]]]"),
		layer("a short mask", 24, `y = Attention q v v bool:[[true]]`, two, "[[[[2],[2]]]]"),
		layer("a window", 25, `y = Attention q v v left_window_size=0`, two, "[[[[4],[6]]]]"),
		layer("neighbours turn", 23, `y = RotaryEmbedding x float32:[[[0]]] float32:[[[1]]] interleaved=1 rotary_embedding_dim=2 num_heads=1`, "x=[[[1,2,3,4]]]", "[[[-2,1,3,4]]]"),
		layer("a cache with room", 17, `y,k = com.microsoft:GroupQueryAttention q v v p p int32:[1] int32:2 num_heads=2 kv_num_heads=1`,
			"q=[[[0,0]]] v=[[[2]]] p=[[[[10],[99],[99]]]]", "[[[6,6]]] [[[[10],[2],[99]]]]"),
	)
}

func TestTablesOfWeights(t *testing.T) {
	onnxtest.Check(t,
		onnxtest.Case{Name: "FP4 codes, high bits first", In: "x=[[1,10,100]]", Want: "[[-38]]", Model: `opset 17
			opset com.microsoft 1
			y = com.microsoft:MatMulBnb4 x uint8:[53,240] float32:[2] K=3 N=1 block_size=16 quant_type=0
			output y`},
		onnxtest.Case{Name: "n-grams' weights, in the pool's order", In: "x=int64:[7,8,8]", Want: "[20,3]", Model: `opset 9
			y = TfIdfVectorizer x mode="TFIDF" min_gram_length=1 max_gram_length=1 max_skip_count=0 pool_int64s=[7,8] ngram_counts=[0] ngram_indexes=[1,0] weights=[3.0,10.0]
			output y`},
	)
}
