package onnx_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/opkit/opkit/internal/check/onnxtext"
	"github.com/opkit/opkit/onnx"
	"github.com/opkit/opkit/onnx/internal/onnxtest"
)

const (
	turnInputs = "input i int64[]\n input go bool[]\n"

	branches = `opset 13
		y = If c then_branch={
			inner = If d then_branch={
				sum = Add x x
				output sum
			} else_branch={
				output x
			}
			output inner
		} else_branch={
			const w [[7]]
			output w
		}
		z = Add y y
		output z`

	// doubles adds x to itself while it is below 20.
	doubles = `body={
			` + turnInputs + `input v float32[1]
			next = Add v v
			again = Less next float32:20
			output again
			output next
			output i int64[]
			output v float32[1]
		}
		output last
		output turns
		output seen`

	sums = `body={
			input sum float32[2]
			input row float32[2]
			next = Add sum row
			output next
			output next float32[2]
		}
		output total
		output partial`

	mayFail = `opset 13
		y = If c then_branch={
			wrong = Add x float32:[1,2,3]
			output wrong
		} else_branch={
			output x
		}
		output y`
)

var controlCases = []onnxtest.Case{
	{Name: "nested branches read outer values", Model: branches, In: "c=bool:true d=bool:[true] x=[1,2]", Want: "[4,8]"},
	{Name: "a branch gives an outer value", Model: branches, In: "c=bool:true d=bool:[false] x=[1,2]", Want: "[2,4]"},
	{Name: "branches differ in rank", Model: branches, In: "c=bool:false d=bool:[false] x=[1,2]", Want: "[[14]]"},
	{Name: "a constant condition", Model: "const c bool:false\n const d bool:true\n" + branches, In: "x=[1,2]", Want: "[[14]]"},
	{Name: "a faulty branch that is not taken", Model: mayFail, In: "c=bool:false x=[1,2]", Want: "[1,2]"},
	{Name: "a faulty branch that is taken", Model: mayFail, In: "c=bool:true x=[1,2]", Error: `Add node "make_wrong"`},

	{Name: "a loop ends with its trips", Model: "opset 13\n last,turns,seen = Loop n c x " + doubles,
		In: "n=int64:2 c=bool:true x=[3]", Want: "[12] int64:[0,1] [[3],[6]]"},
	{Name: "a loop ends with its condition", Model: "opset 13\n last,turns,seen = Loop _ c x " + doubles,
		In: "c=bool:true x=[3]", Want: "[24] int64:[0,1,2] [[3],[6],[12]]"},
	{Name: "a loop with no condition to start with", Model: "opset 13\n last,turns,seen = Loop n _ x " + doubles,
		In: "n=int64:9223372036854775807 x=[11]", Want: "[22] int64:[0] [[11]]"},
	{Name: "a loop that never runs", Model: "opset 13\n last,turns,seen = Loop n c x " + doubles,
		In: "n=int64:5 c=bool:false x=[3]", Want: "[3] int64[0] float32[0,1]"},
	{Name: "a carried value grows", In: "n=int64:2 x=[1]", Want: "[1,1,1,1]", Model: `opset 13
		y = Loop n _ x body={
			` + turnInputs + `input v
			next = Concat v v axis=0
			output go
			output next
		}
		output y`},
	{Name: "a carried value gains axes", In: "n=int64:2 x=[1,2]", Want: "[[[1]],[[2]]]", Model: `opset 13
		y = Loop n _ x body={
			` + turnInputs + `input v
			next = Unsqueeze v int64:[-1]
			output go
			output next
		}
		output y`},
	{Name: "carried values swap", In: "n=int64:3 a=[1] b=[2,3]", Want: "[2,3] [1]", Model: `opset 13
		p,q = Loop n _ a b body={
			` + turnInputs + `input u
			input v
			output go
			output v
			output u
		}
		output p
		output q`},

	{Name: "a scan", Model: "opset 9\n total,partial = Scan s x num_scan_inputs=1 " + sums,
		In: "s=[0,0] x=[[1,2],[3,4],[5,6]]", Want: "[9,12] [[1,2],[4,6],[9,12]]"},
	{Name: "a scan backward along the last axis", In: "s=[0,0] x=[[1,3,5],[2,4,6]]", Want: "[9,12] [[9,8,5],[12,10,6]]",
		Model: "opset 11\n total,partial = Scan s x num_scan_inputs=1 scan_input_axes=[-1] scan_input_directions=[1] " +
			"scan_output_axes=[1] scan_output_directions=[1] " + sums},
	{Name: "a scan of nothing", Model: "opset 9\n total,partial = Scan s x num_scan_inputs=1 " + sums,
		In: "s=[1,2] x=float32[0,2]", Want: "[1,2] float32[0,2]"},
	{Name: "a batch of scans", Model: "opset 8\n total,partial = Scan lengths s x num_scan_inputs=1 directions=[1] " + sums,
		In:   "lengths=int64:[2,1] s=[[0,0],[10,10]] x=[[[1,2],[3,4]],[[5,6],[7,8]]]",
		Want: "[[4,6],[15,16]] [[[3,4],[4,6]],[[15,16],[0,0]]]"},
}

func TestControlFlow(t *testing.T) { onnxtest.Check(t, controlCases...) }

// grown makes s, a sequence of x's first 0 to n-1 elements.
const grown = `opset 17
	none = SequenceEmpty
	s = Loop n _ none body={
		` + turnInputs + `input so_far
		end = Reshape i int64:[1]
		item = Slice x int64:[0] end
		longer = SequenceInsert so_far item
		output go
		output longer
	}
`

const (
	lengthAndAll = "length = SequenceLength r\n all = ConcatFromSequence r axis=0\n output length\n output all"
	addToEach    = "r = SequenceMap s float32:10 body={\n input a\n input b\n c = Add a b\n output c\n }\n"

	maybe = `opset 16
		o = If c then_branch={
			some = Optional x
			output some
		} else_branch={
			none = Optional type=<float32[2]>
			output none
		}
	`
)

var sequenceCases = []onnxtest.Case{
	{Name: "insert and erase", In: "a=[1] b=[2,3] at=int64:-1", Want: "int64:2 [9,2,3]", Model: `opset 11
		s = SequenceConstruct a b
		longer = SequenceInsert s float32:[9] at
		r = SequenceErase longer int64:0
		` + lengthAndAll},
	{Name: "items of different ranks", In: "a=1 b=[[2,3]] at=int32:1", Want: "[[2,3]] 1", Model: `opset 11
		s = SequenceConstruct a a
		r = SequenceInsert s b at
		y = SequenceAt r at
		z = SequenceAt r int64:-1
		output y
		output z`},
	{Name: "a position out of range", In: "a=[1] at=int64:1", Error: "position 1 is out of range for a sequence of 1",
		Model: "opset 11\n s = SequenceConstruct a\n y = SequenceAt s at\n output y"},
	{Name: "split by a size", In: "x=[1,2,3,4,5] size=int64:2", Want: "[5]",
		Model: "opset 11\n s = SplitToSequence x size\n y = SequenceAt s int64:2\n output y"},
	{Name: "split by lengths", In: "x=[1,2,3] sizes=int64:[1,0,2]", Want: "int64:3 [1,2,3]",
		Model: "opset 11\n r = SplitToSequence x sizes\n" + lengthAndAll},
	{Name: "unbind", In: "x=[[1,2],[3,4]]", Want: "[3,4]",
		Model: "opset 11\n s = SplitToSequence x int64:1 keepdims=0\n y = SequenceAt s int64:1\n output y"},
	{Name: "split nothing", In: "x=float32[0,2]", Want: "int64:0", Model: "opset 11\n s = SplitToSequence x\n y = SequenceLength s\n output y"},
	{Name: "unstack and stack", In: "x=[[1,2,3],[4,5,6]]", Want: "[[1,4],[2,5],[3,6]]",
		Model: "opset 11\n s = SplitToSequence x keepdims=0\n y = ConcatFromSequence s axis=-1 new_axis=1\n output y"},
	{Name: "a sequence grows in a loop", In: "n=int64:4 x=[1,2,3]", Want: "int64:4 [1,1,2,1,2,3]", Model: grown + "r = Identity s\n" + lengthAndAll},
	{Name: "a sequence does not grow", In: "n=int64:0 x=[1]", Want: "int64:0", Model: grown + "y = SequenceLength s\n output y"},
	{Name: "map a grown sequence", In: "n=int64:3 x=[1,2]", Want: "int64:3 [11,11,12]", Model: grown + addToEach + lengthAndAll},
	{Name: "map a list", In: "a=[1] b=[2,3]", Want: "int64:2 [11,12,13]", Model: "opset 17\n s = SequenceConstruct a b\n" + addToEach + lengthAndAll},
	{Name: "branches give sequences of different lengths", In: "c=bool:false x=[1]", Want: "int64:2 [1,1]", Model: `opset 13
		r = If c then_branch={
			none = SequenceEmpty
			output none
		} else_branch={
			two = SequenceConstruct x x
			output two
		}
		` + lengthAndAll},
	{Name: "a sequence as an output", In: "x=[1]", Error: "takes and gives only tensors", Model: "opset 11\n s = SequenceConstruct x\n output s"},

	{Name: "an optional that is there", In: "c=bool:true x=[1,2]", Want: "bool:true [1,2]",
		Model: maybe + "has = OptionalHasElement o\n y = OptionalGetElement o\n output has\n output y"},
	{Name: "an optional that is not", In: "c=bool:false x=[1,2]", Want: "bool:false", Model: maybe + "has = OptionalHasElement o\n output has"},
	{Name: "getting what is not there", In: "c=bool:false x=[1,2]", Error: "the optional is empty", Model: maybe + "y = OptionalGetElement o\n output y"},
	{Name: "an optional sequence is filled in a loop", In: "n=int64:3 x=[1]", Want: "int64:3 [1,1,1]", Model: `opset 16
		none = Optional type=<sequence(float32[1])>
		o = Loop n _ none body={
			` + turnInputs + `input so_far
			has = OptionalHasElement so_far
			s = If has then_branch={
				got = OptionalGetElement so_far
				output got
			} else_branch={
				fresh = SequenceEmpty
				output fresh
			}
			longer = SequenceInsert s x
			output go
			output longer
		}
		r = OptionalGetElement o
		` + lengthAndAll},
}

func TestSequencesAndOptionals(t *testing.T) { onnxtest.Check(t, sequenceCases...) }

func TestAnEndlessLoopEndsWithItsContext(t *testing.T) {
	rt := onnxtest.Open(t)
	for _, body := range []string{"next = Add v v\n output go\n output next", "output go\n output v"} {
		file := onnxtext.Model("opset 13\n y = Loop _ _ float32:1 body={\n" + turnInputs + "input v\n" + body + "\n}\n output y")
		program, err := onnx.LoadBytes(t.Context(), rt, file)
		check(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		if _, err := program.Run(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		cancel()
		program.Close()
	}
}
