package meta_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/check/cases"
	"github.com/opkit/opkit/meta"
)

func TestEveryOpIsDocumentedAndItsExampleInfers(t *testing.T) {
	for _, op := range meta.Ops() {
		_, err := inferLine(t, meta.Config{Runtime: true}, op.Name+" "+op.Example)
		if err := errors.Join(err, op.Validate()); err != nil {
			t.Error(err)
		}
		if op.Doc == "" || slices.ContainsFunc(op.Attrs, func(a meta.Attr) bool { return a.Doc == "" }) {
			t.Errorf("%s or one of its attributes has no doc", op.Name)
		}
		if !op.Exact && op.Bound == (meta.Bound{}) {
			t.Errorf("%s is neither exact nor bounded", op.Name)
		}
	}
}

func TestInferenceOutputsWhileAGraphIsBuilt(t *testing.T) {
	checkOutputs(t, meta.Config{}, map[string]string{
		"matmul x=i8[-1,1,-1,4] y=i8[3,-1,5]":                                           "int32[-1,3,-1,5]",
		"matmul x=f32[...] y=f32[4]":                                                    "float32[...]",
		"linear x=f32[-1,-1,8] weight=f32[3,8] transpose_weight=true":                   "float32[-1,-1,3]",
		"attention q=f32[-1,-1,2,8] k=f32[5,-1,2,8] v=f32[-1,-1,2,4]":                   "float32[5,-1,2,4]",
		"conv2d input=f32[-1,-1,9,3]@NHWC filter=f32[8,3,3,3] strides=2":                "float32[-1,-1,4,8]@NHWC",
		"conv2d input=f32[1,3,9,9] filter=f32[8,3,3,3] strides=int64:[-1,-1]":           "float32[1,8,-1,-1]",
		"pool2d x=f32[-1,7,-1,-1] pooling_type=avg global_pooling=true":                 "float32[-1,7,1,1]",
		"batch_norm x=f32[2,5,3] mean=f32[3] variance=f32[3] data_format=NHWC":          "float32[2,5,3]@NHWC",
		"reshape x=f32[-1,-1,12] shape=0,0,3,-1":                                        "float32[-1,-1,3,4]",
		"reshape x=f32[-1,12] shape=-1,4":                                               "float32[-1,4]",
		"reshape x=f32[6] shape=int64:[-1,-1]":                                          "float32[-1,-1]",
		"reshape x=f32[0,6] shape=0,2,-1":                                               "float32[0,2,3]",
		"reshape x=f32[3,0] shape=0,7 allow_zero=true":                                  "float32[0,7]",
		"reshape x=f32[3,4] shape=-1,6 allow_zero=true":                                 "float32[2,6]",
		"expand x=f32[3,1] shape=int64:[-1,-1,-1]":                                      "float32[-1,3,-1]",
		"sum x=f32[3,4,5] axis=int64:[-1]":                                              "float32[-1,-1]",
		"attention q=f32[1,-1,6,8] k=f32[1,-1,2,8] v=f32[1,-1,2,4] grouped_heads=true":  "float32[1,-1,6,4]",
		"attention q=f32[1,3,2,8] k=f32[1,2,-1,8] v=f32[1,2,7,4] heads_first=true":      "float32[1,3,2,4]",
		"concat x=f32[-1,2] x=f32[4,3] axis=1":                                          "float32[4,5]",
		"split x=f32[-1,3] sections=-1,2":                                               "float32[-1,3]",
		"slice input=f32[-1,-1,8] axes=1 starts=0 ends=1 decrease_axis=1":               "float32[-1,8]",
		"slice input=f32[5,8] axes=1 starts=int64:[-1] ends=3":                          "float32[5,-1]",
		"embedding x=i64[-1,-1] weight=f16[9,4]":                                        "float16[-1,-1,4]",
		"sum x=i32[-1,3] axis=0":                                                        "int64[3]",
		"arange start=0 end=int64:-1":                                                   "int64[-1]",
		"arange start=-9223372036854775808 end=9223372036854775807 step=4e18 dtype=i64": "int64[5]",
		"arange start=255 end=-1 step=-1 dtype=u8":                                      "uint8[256]",
	})
}

func TestInferenceRefusals(t *testing.T) {
	const huge = "9223372036854775807"
	for line, want := range map[string]string{
		"matmul x=f32[2,3] y=f32[4,5]":                                                  "x has 3 and y has 4",
		"matmul x=f32[2,1,1] y=f32[3,1,1]":                                              "the batch dims of [2,1,1] and [3,1,1] differ",
		"matmul x=f32[4294967296,0] y=f32[0,4294967296]":                                "overflows",
		"linear x=f32[2,3] weight=f32[5,3]":                                             "weight: got shape [5,3]; want [in, out] with in = 3",
		"linear x=f32[2,3] weight=f32[3,5] bias=f64[5]":                                 "bias: got float64, but x is float32",
		"attention q=f32[1,2,1,4] k=f32[1,3,1,4] v=f32[1,2,1,4]":                        "v: got shape [1,2,1,4]; want [1,3,1,dim]",
		"attention q=f32[1,2,1,4] k=f32[1,3,1,4] v=f32[1,3,1,4] mask=f32[2]":            "mask: got shape [2]",
		"softmax x=f32[2] axis=1":                                                       "axis: axis 1 is out of range for rank 1",
		"layer_norm x=f32[2,3] epsilon=nan":                                             "epsilon: got NaN",
		"conv2d input=f32[1,3,5,5] filter=f32[4,2,3,3]":                                 "filter: got shape [4,2,3,3]; want [out,3,height,width]",
		"conv2d input=f32[1,1,2,2] filter=f32[1,1,3,3]":                                 "does not fit an image of [2,2]",
		"conv2d input=f32[1,1,5,5] filter=f32[1,1,3,3] strides=0":                       "strides: got [0]",
		"conv2d input=f32[1,1,5,5] filter=f32[1,1,3,3] paddings=1,2,3":                  "want 1, 2 or 4 values",
		"conv2d input=f32[1,1,5,5] filter=f32[1,1,3,3] paddings=" + huge:                "paddings: got",
		"pool2d x=f32[1,1,5,5] pooling_type=max":                                        "kernel_size: got []",
		"clip x=i64[1] min=9007199254740993 max=9007199254740992":                       "min at most max",
		"pow x=i32[1] y=-1":                                                             "y: got -1",
		"where condition=f32[1] x=f32[1] y=f32[1]":                                      "condition: got float32; want bool",
		"max x=f32[0,3] axis=0":                                                         "axis 0 of shape [0,3] is empty",
		"sum x=f32[2,3] axis=1,-1":                                                      "names axis 1 twice",
		"argmax x=u8[2147483649] dtype=int32":                                           "int32 cannot index",
		"topk x=f32[3] k=4":                                                             "k: got 4; want at most 3",
		"reshape x=f32[6] shape=4,-1":                                                   "does not hold the elements",
		"reshape x=f32[0] shape=4294967296,4294967296":                                  "does not hold the elements",
		"split x=f32[6] sections=" + huge + "," + huge + ",8":                           "sections: got",
		"concat x=u8[" + huge + "] x=u8[1]":                                             "overflows",
		"embedding x=f32[1] weight=f32[2,2]":                                            "x: got float32; want int32 or int64",
		"reshape x=f32[3,4] shape=0,4 allow_zero=true":                                  "does not hold",
		"reshape x=f32[0,4] shape=0,-1 allow_zero=true":                                 "no -1 beside a dim of 0",
		"attention q=f32[1,1,6,8] k=f32[1,1,2,8] v=f32[1,1,2,8]":                        "with the batch, heads and dim of q",
		"attention q=f32[1,1,6,8] k=f32[1,1,4,8] v=f32[1,1,4,8] grouped_heads=true":     "divides the 6 of q",
		"pool2d x=f32[1,1,2,2] pooling_type=max kernel_size=4 strides=2 ceil_mode=true": "does not fit",
		"attention q=f32[1,1,2,8] k=f32[1,5,2,8] v=f32[1,5,2,8] heads_first=true":       "k: got shape [1,5,2,8]; want [1,2,keys,8]",
		"arange start=0 end=257 dtype=u8":                                               "256 does not fit uint8",
		"arange start=0 end=1 step=1e-300":                                              "too many",
	} {
		if _, err := inferLine(t, meta.Config{Runtime: true}, line); !errors.Is(err, attr.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v; want an error with %q", line, err, want)
		}
	}
}

// eachCase visits the conformance cases of the ops that have inputs.
func eachCase(visit func(c *cases.Case)) {
	for _, op := range meta.Ops() {
		if len(op.Inputs) > 0 {
			for _, c := range slices.Concat(cases.For(op, attr.Float32, attr.AnyLayout), cases.For(op, attr.Int32, attr.AnyLayout)) {
				visit(c)
			}
		}
	}
}

// inferAgain infers a case from other attributes, with each input dim passed through see.
func inferAgain(t *testing.T, c *cases.Case, config meta.Config, attrs meta.Attrs, see func(dim int) int) *meta.Call {
	t.Helper()
	call := &meta.Call{Config: config, Op: c.Op, Attrs: slices.Clone(attrs), In: make([]*meta.Tensor, len(c.In))}
	for i, in := range c.In {
		if in.Present() {
			call.In[i] = new(in.Clone())
			for axis, dim := range in.Dims {
				call.In[i].Dims[axis] = see(dim)
			}
		}
	}
	if err := call.Infer(); err != nil {
		t.Fatalf("%s, seen as %v: %v", c.Text, call.In, err)
	}
	return call
}

func checkSameAsCase(t *testing.T, c *cases.Case, call *meta.Call) {
	t.Helper()
	if !slices.EqualFunc(call.Attrs, c.Attrs, func(a, b meta.NamedAttr) bool { return a.Value.Equal(b.Value) }) ||
		!slices.EqualFunc(call.Out, c.Out, func(a, b meta.Tensor) bool { return a.String() == b.String() }) {
		t.Errorf("%s %s gave %v with %v, and then %v with %v", c.Op.Name, c.Text, c.Out, c.Attrs, call.Out, call.Attrs)
	}
}

func known(dim int) int { return dim }

func TestInferringTwiceChangesNothing(t *testing.T) {
	eachCase(func(c *cases.Case) {
		checkSameAsCase(t, c, inferAgain(t, c, meta.Config{Runtime: true}, c.Attrs, known))
	})
}

// What is inferred with some dims unknown must hold once they are known, for outputs and attributes alike.
func TestUnknownDimsNeverMislead(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	hide := func(dim int) int { return []int{dim, dim, meta.Unknown}[r.IntN(3)] }
	eachCase(func(c *cases.Case) {
		var given meta.Call
		given.Reset(c.Op, meta.Config{})
		for name, value := range c.Given {
			if err := given.SetAttr(name, value); err != nil {
				t.Fatal(err)
			}
		}
		for range 4 {
			early := inferAgain(t, c, meta.Config{}, given.Attrs, hide)
			for i, out := range early.Out {
				if !out.UnknownRank && !slices.EqualFunc(out.Dims, c.Out[i].Dims, func(a, b int) bool { return a == b || a == meta.Unknown }) {
					t.Fatalf("%s %s gives %v, but %v when seen as %v", c.Op.Name, c.Text, c.Out[i], out, early.In)
				}
			}
			checkSameAsCase(t, c, inferAgain(t, c, meta.Config{Runtime: true}, early.Attrs, known))
		}
	})
}
