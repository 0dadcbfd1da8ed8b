package ops_test

import (
	"testing"

	"github.com/opkit/opkit/onnx/internal/onnxtest"
)

// oneNode is the case of a model with a single node, which gives y.
func oneNode(name, opset, node, in, want string) onnxtest.Case {
	return onnxtest.Case{Name: name, Model: "opset " + opset + "\nopset com.microsoft 1\ny = " + node + "\noutput y", In: in, Want: want}
}

func badNode(name, opset, node, in, message string) onnxtest.Case {
	c := oneNode(name, opset, node, in, "")
	c.Error = message
	return c
}

func TestElementwiseNodes(t *testing.T) {
	onnxtest.Check(t,
		oneNode("old broadcasting along an axis", "6", "Sub x z broadcast=1 axis=0", "x=[[1,2],[3,4]] z=[1,3]", "[[0,1],[0,1]]"),
		oneNode("old broadcasting of the last axes", "6", "Pow x z broadcast=1", "x=[[1,2],[3,4]] z=[1,2]", "[[1,4],[3,16]]"),
		oneNode("old slopes go by channel", "6", "PRelu x float32:[2,3]", "x=[[[-1,-1],[-1,1]]]", "[[[-2,-2],[-3,1]]]"),
		oneNode("integer slopes", "16", "PRelu x int32:[2,3]", "x=int32:[-1,5]", "int32:[-2,5]"),
		oneNode("an exponent of higher rank", "15", "Pow x float32:[[2]]", "x=[3]", "[[9]]"),
		oneNode("integer powers stay exact", "15", "Pow x int32:39", "x=int64:[3]", "int64:[4052555153018976267]"),
		oneNode("limits that cross", "13", "Clip x float32:3 float32:2", "x=[1,9]", "[2,2]"),
		oneNode("a missing limit is finite", "13", "Clip x _ float16:[6]", "x=float16:[-inf,9]", "float16:[-65504,6]"),
		oneNode("a floored remainder of floats", "28", "Mod x float32:-2", "x=[5.5,-1]", "[-0.5,-1]"),
		oneNode("a signed shift", "28", `BitShift x int8:[1,9] direction="RIGHT"`, "x=int8:[-8,-8]", "int8:[-4,-1]"),
		oneNode("a mean of halves does not overflow", "13", "Mean x x x", "x=float16:[60000]", "float16:[60000]"),
		oneNode("bits as bools", "26", "BitCast x to=9", "x=uint8:[0,1,2]", "bool:[false,true,true]"),
		oneNode("old Hardmax merges axes", "11", "Hardmax x", "x=[[[1,3],[3,2]]]", "[[[0,1],[0,0]]]"),
		badNode("a cast to text", "13", "Cast x to=8", "x=[1]", "string"),
	)
}

func TestReducingNodes(t *testing.T) {
	onnxtest.Check(t,
		oneNode("no axes still squares", "18", "ReduceSumSquare x noop_with_empty_axes=1", "x=[2,-3]", "[4,9]"),
		oneNode("an axis named twice", "11", "ReduceSum x axes=[1,-1] keepdims=0", "x=int32:[[1,2]]", "int32:[3]"),
		oneNode("the largest of nothing", "20", "ReduceMax x int64:[1]", "x=float32[2,0]", "[[-inf],[-inf]]"),
		oneNode("the smallest of no bools", "20", "ReduceMin x keepdims=0", "x=bool[0]", "bool:true"),
		oneNode("infinite exponents", "18", "ReduceLogSumExp x int64:[1] keepdims=0", "x=[[-inf,-inf],[inf,1],[1000,0]]", "[-inf,inf,1000]"),
		oneNode("squares of halves do not overflow", "18", "ReduceL2 x", "x=float16:[3000,4000]", "float16:[5000]"),
		oneNode("the last of ties", "12", "ArgMin x select_last_index=1 keepdims=0", "x=[1,0,0,2]", "int64:2"),
		badNode("an axis out of range", "11", "ReduceMean x axes=[2]", "x=[1]", "axis 2 is out of range"),
	)
}

func TestMultiplyingNodes(t *testing.T) {
	const matrix = "x=[[1,2],[3,4]]"
	onnxtest.Check(t,
		oneNode("a beta of 0 drops the term", "13", "Gemm x x float32:[nan,nan] beta=0.0", matrix, "[[7,10],[15,22]]"),
		oneNode("a vector by a matrix", "29", "Gemm v x float32:[1,2] transA=1 transB=1", "v=[1,1] "+matrix, "[4,9]"),
		oneNode("integers", "13", "Gemm x x uint32:1 alpha=2.0", "x=uint32:[[3]]", "uint32:[[19]]"),
		oneNode("a fused activation", "17", `com.microsoft:FusedGemm x x alpha=-1.0 activation="LeakyRelu" activation_alpha=0.5`, matrix, "[[-3.5,-5],[-7.5,-11]]"),
		oneNode("groups", "29", "GroupedMatMul x float32:[[[1],[0]],[[0],[1]]] int32:[[1],[0]]", matrix, "[[[2]],[[3]]]"),
		oneNode("a trace", "12", `Einsum x equation="ii"`, matrix, "5"),
		oneNode("implicit order", "12", `Einsum x equation="aB"`, matrix, "[[1,3],[2,4]]"),
		oneNode("ellipses of two ranks", "12", `Einsum x v equation="...i,...i"`, matrix+" v=[1,1]", "[3,7]"),
		oneNode("an empty product", "12", `Einsum x z equation="ab,bcd->acd"`, "x=[[1],[2]] z=float32[1,3,0]", "float32[2,3,0]"),
		badNode("a label from nowhere", "12", `Einsum x equation="ij->k"`, matrix, "gives 'k'"),
		badNode("a term of the wrong rank", "12", `Einsum x equation="ijk"`, matrix, "has rank 2"),
		badNode("a digit for a label", "12", `Einsum x equation="i0"`, matrix, "want letters"),
	)
}

func TestRandomNodesWithOneOutcome(t *testing.T) {
	onnxtest.Check(t,
		oneNode("certain chances", "15", "Bernoulli x dtype=7", "x=[0,1,1,0]", "int64:[0,1,1,0]"),
		oneNode("one possible class", "7", "Multinomial x sample_size=3", "x=[[-inf,5,-inf],[0,-inf,-inf]]", "int32:[[1,1,1],[0,0,0]]"),
		oneNode("a range of one value", "13", "RandomUniformLike x low=2.0 high=2.0", "x=[0,0]", "[2,2]"),
		oneNode("no spread", "13", "RandomNormalLike x mean=3.0 scale=0.0 dtype=11", "x=int8:[0]", "float64:[3]"),
		oneNode("old Dropout under test", "6", "Dropout x is_test=1", "x=[1,2]", "[1,2]"),
	)
}

// Means of 40,000 draws, rounded so coarsely that only a wrong distribution changes them.
func TestRandomNodesHaveTheirDistributions(t *testing.T) {
	mean := func(name, draw, in, want string) onnxtest.Case {
		return onnxtest.Case{Name: name, In: in, Want: want, Model: "opset 17\nflat = RandomNormal shape=[40000] scale=0.0\n" + draw + `
			f = Cast drawn to=1
			m = ReduceMean f keepdims=0
			tenths = Mul m float32:10
			y = Round tenths
			output y`}
	}
	onnxtest.Check(t,
		mean("uniform", "u = RandomUniform shape=[40000] low=1.0 high=2.0 seed=1.5\ndrawn = Add u x", "x=0", "15"),
		mean("normal", "u = RandomNormalLike flat scale=0.5 seed=2.0\ns = Mul u u\ndrawn = Add s x", "x=0.05", "3"),
		mean("Bernoulli", "p = Add flat x\ndrawn = Bernoulli p seed=3.0", "x=0.3", "3"),
		mean("Multinomial", "p = Log x\ndrawn = Multinomial p sample_size=40000 seed=4.0", "x=[[2,3,5]]", "13"),
		mean("Dropout's mask", "kept,drawn = Dropout flat x bool:true seed=5", "x=0.2", "8"),
		mean("Dropout's scale", "ones = Exp flat\ndrawn = Dropout ones x bool:true seed=5", "x=0.2", "10"),
	)
}

func TestLossAndSignalNodes(t *testing.T) {
	onnxtest.Check(t,
		oneNode("an ignored class", "13", "NegativeLogLikelihoodLoss x int32:[1,-100] float32:[1,4] ignore_index=-100", "x=[[-1,-2],[-inf,-3]]", "2"),
		oneNode("a symmetric window", "17", "HannWindow x periodic=0", "x=int64:3", "[0,1,0]"),
		oneNode("a padded signal", "20", "DFT x int64:4 onesided=1", "x=[[1],[1]]", "[[2,0],[1,-1],[0,0]]"),
		oneNode("a cut spectrum", "20", "DFT x int64:2 onesided=1 inverse=1", "x=[[6,0],[2,9],[7,7]]", "[[4],[2]]"),
		oneNode("frames of a flat signal", "17", "STFT x int64:2 float32:[1,2]", "x=[[1,2,3,4,5]]", "[[[[5,0],[-3,0]],[[11,0],[-5,0]]]]"),
		badNode("three parts", "17", "DFT x", "x=[[[1,2,3]]]", "last dim is 3"),
	)
}
