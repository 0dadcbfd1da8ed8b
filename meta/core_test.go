package meta_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
)

// inferLine infers a call such as "transpose x=float32[2,3]@NHWC perm=1,0". An
// input is a description, with [...] for an unknown rank, or a literal.
func inferLine(t *testing.T, config meta.Config, line string) (*meta.Call, error) {
	t.Helper()
	words, ops := strings.Fields(strings.ReplaceAll(line, "'", "")), meta.Ops()
	op := ops[slices.IndexFunc(ops, func(op *meta.Op) bool { return op.Name == words[0] })]
	c := new(meta.Call)
	c.Reset(op, config)
	for _, word := range words[1:] {
		name, text, _ := strings.Cut(word, "=")
		if i := op.InputIndex(name); i >= 0 && c.In[i] != nil {
			c.In = append(c.In, describedInput(t, text))
		} else if i >= 0 {
			c.In[i] = describedInput(t, text)
		} else if err := c.SetAttr(name, attr.Of(text)); err != nil {
			return c, err
		}
	}
	return c, c.Infer()
}

func describedInput(t *testing.T, text string) *meta.Tensor {
	t.Helper()
	if l, err := attr.ParseLiteral(text); err == nil {
		return &meta.Tensor{DType: l.Type, Dims: l.Dims, Layout: attr.NCHW}
	}
	text, label, _ := strings.Cut(text+"@NCHW", "@")
	name, shape, _ := strings.Cut(text, "[")
	dtype, badType := attr.ParseDataType(name)
	layout, badLayout := attr.ParseLayout(strings.TrimSuffix(label, "@NCHW"))
	dims, badDims := attr.ParseIntArray("[" + strings.TrimPrefix(shape, "..."))
	if err := errors.Join(badType, badLayout, badDims); err != nil {
		t.Fatal(err)
	}
	return &meta.Tensor{DType: dtype, Dims: dims.Values, Layout: layout, UnknownRank: shape == "...]"}
}

func checkOutputs(t *testing.T, config meta.Config, outputs map[string]string) {
	t.Helper()
	for line, want := range outputs {
		if c, err := inferLine(t, config, line); err != nil {
			t.Errorf("%s: %v", line, err)
		} else if got := c.Out[0].String(); got != want {
			t.Errorf("%s gives %s, want %s", line, got, want)
		}
	}
}

func TestCoreOutputsAtRunTime(t *testing.T) {
	checkOutputs(t, meta.Config{Runtime: true}, map[string]string{
		"add x=f16[2,1] y=bf16[3]":                                "float32[2,3]",
		"multiply x=c64[] y=f64[0]":                               "complex128[0]",
		"full shape=int64:[2,3] value=1":                          "float32[2,3]",
		"full shape=[] value=nan dtype=bf16 layout=NHWC":          "bfloat16[]@NHWC",
		"empty shape=0,5000000000 dtype=bool":                     "bool[0,5000000000]",
		"full_like x=i8[1,2,3,4]@NHWC value=1":                    "int8[1,2,3,4]@NHWC",
		"ones_like x=i8[1,2,3,4]@NHWC dtype=f64":                  "float64[1,2,3,4]@NHWC",
		"zeros_like x=i8[1,2,3,4]@NHWC layout=NCHW":               "int8[1,2,3,4]",
		"full_int_array value=[]":                                 "int64[0]",
		"eye num_rows=int32:3":                                    "float32[3,3]",
		"eye num_rows=3 num_columns=int64:-1":                     "float32[3,3]",
		"eye num_rows=0 num_columns=2":                            "float32[0,2]",
		"randint low=-128 high=128 shape=4 dtype=int8":            "int8[4]",
		"randperm n=16777217 dtype=f32":                           "float32[16777217]",
		"tril_indices rows=0 cols=1 offset=2":                     "int64[2,0]",
		"triu_indices row=0 col=1 offset=2":                       "int64[2,0]",
		"tril_indices rows=100000 cols=100000":                    "int64[2,5000050000]",
		"triu_indices row=3 col=4 offset=-9223372036854775808":    "int64[2,12]",
		"tril_indices rows=3 cols=4 offset=9223372036854775807":   "int64[2,12]",
		"tril_indices rows=128 cols=9223372036854775807 dtype=i8": "int8[2,8256]",
		"transpose x=u8[2,3,4] perm=-1,0,1":                       "uint8[4,2,3]",
		"transfer_layout x=f32[1,2,3,4]@NHWC layout=NCHW":         "float32[1,4,2,3]",
		"transfer_layout x=f32[1,2,3,4,5]@NCDHW layout=NDHWC":     "float32[1,3,4,5,2]@NDHWC",
		"rowwise_add x=f32[2,3,4] vec=f64[6,2]":                   "float64[2,3,4]",
		"colwise_sum x=i32[2,3,4]":                                "int32[12]",
		"rowwise_mean x=f16[2,0]":                                 "float16[2]",
	})
}

func TestCoreOutputsWhileAGraphIsBuilt(t *testing.T) {
	checkOutputs(t, meta.Config{}, map[string]string{
		"add x=f32[-1,1] y=f32[3,-1]":                       "float32[3,-1]",
		"full shape=int64:[2,3] value=int64:-1 dtype=uint8": "uint8[-1,-1]",
		"full_like x=f32[...] value=1 dtype=int8":           "int8[...]",
		"assign_value shape=int64:[7] values=1,2":           "float32[-1]",
		"full_int_array value=int64:[-1,-1] dtype=uint8":    "uint8[2]",
		"eye num_rows=int64:3":                              "float32[-1,-1]",
		"eye num_rows=int64:3 num_columns=2":                "float32[-1,2]",
		"eye num_rows=3 num_columns=int64:-1":               "float32[3,-1]",
		"uniform shape=2 min=int64:-1 max=int64:-1":         "float32[2]",
		"gaussian shape=int32:[-1]":                         "float32[-1]",
		"truncated_gaussian_random shape=int32:[4]":         "float32[-1]",
		"randint low=0 high=2 shape=int64:[4,4]":            "int64[-1,-1]",
		"transpose x=f32[-1,3] perm=1,0":                    "float32[3,-1]",
		"transpose x=f32[2,3] perm=int64:[-1,-1]":           "float32[-1,-1]",
		"transpose x=f32[...] perm=1,0":                     "float32[-1,-1]",
		"transfer_layout x=f32[...] layout=NHWC":            "float32[...]@NHWC",
		"rowwise_add x=f32[2,-1] vec=f32[5]":                "float32[2,-1]",
		"colwise_sum x=f32[-1,3,4]":                         "float32[12]",
		"rowwise_sum x=f32[...]":                            "float32[-1]",
	})
}

func TestCoreRefusals(t *testing.T) {
	for line, want := range map[string]string{
		"add x=i32[1] y=f32[1]":                                 "y: float32 does not mix with int32",
		"full shape=2,-1 value=1":                               "shape: [2,-1] has the negative dim -1",
		"full shape=int64:[-1] value=1":                         "shape: [-1] has the negative dim -1",
		"full shape=1 value=256 dtype=uint8":                    "value: 256 does not fit uint8",
		"full shape=1 value=0.5 dtype=int64":                    "value: 0.5 does not fit int64",
		"full shape=1 value=1e39":                               "value: 1e+39 does not fit float32",
		"full shape=1 value=1 dtype=undefined":                  "dtype: undefined is not",
		"full shape=1 value=1 backend=a/b":                      `backend: "a/b" is not a place`,
		"empty shape=4294967296,4294967296":                     "overflows 64 bits",
		"empty shape=1,1,1,1,1,1,1,1,1,1":                       "rank 10",
		"full_like x=i64[0] value=nan":                          "value: nan does not fit int64",
		"set_constant x=bool[1] value=2":                        "value: 2 does not fit bool",
		"assign_value shape=3 values=1,2":                       "values: got 2; shape [3] needs 3",
		"assign_value shape=2 values=1,-1 dtype=uint8":          "values: item 1: -1 does not fit",
		"full_int_array value=3000000000 dtype=int32":           "value: item 0",
		"eye num_rows=int64:-8":                                 "num_rows: got -8",
		"eye num_rows=2 num_columns=int64:-8":                   "num_columns: got -8",
		"eye num_rows=-1":                                       "num_rows: got -1",
		"eye num_rows=2.5":                                      "num_rows: 2.5 does not fit",
		"uniform shape=1 dtype=uint8":                           "dtype: not defined for dtype uint8",
		"uniform shape=1 min=1 max=1":                           "max: no float32 lies in [1, 1)",
		"uniform shape=1 min=1.0001 max=1.0002 dtype=f16":       "max: no float16 lies in",
		"uniform shape=1 max=inf":                               "max: got +Inf; want a finite",
		"gaussian shape=1 std=-1":                               "std: got -1",
		"gaussian shape=1 std=nan":                              "std: got NaN",
		"gaussian shape=1 mean=70000 dtype=f16":                 "mean: 70000 does not fit float16",
		"truncated_gaussian_random shape=1 std=40000 dtype=f16": "std: 0 ± 2*40000 reaches beyond",
		"randint low=3 high=3 shape=1":                          "high: got 3; want more than low",
		"randint low=0 high=3000000000 shape=1 dtype=int32":     "high: 3000000000 is too high",
		"randint low=-1 high=3 shape=1 dtype=uint64":            "low: -1 does not fit uint64",
		"randperm n=-1":                                         "n: got -1",
		"randperm n=16777219 dtype=f32":                         "n: float32 counts exactly only up to 16777216",
		"randperm n=129 dtype=int8":                             "n: int8 counts exactly only up to 127",
		"tril_indices rows=1 cols=-1":                           "cols: got -1",
		"triu_indices row=-1 col=1":                             "row: got -1",
		"triu_indices row=1 col=129 dtype=int8":                 "dtype: the index 128 does not fit int8",
		"tril_indices rows=9000000000 cols=9000000000":          "overflows 64 bits",
		"transpose x=f32[1,2,3] perm=1,2":                       "perm: [1,2] has 2 axes; want 3",
		"transpose x=f32[1,2] perm=0,2":                         "perm: [0,2] has the axis 2",
		"transpose x=f32[1,2] perm=1,-1":                        "perm: [1,-1] names axis 1 twice",
		"transfer_layout x=f32[1,2,3] layout=NHWC":              "needs rank 4",
		"transfer_layout x=f32[1,2,3,4] layout=NDHWC":           "layout: NCHW does not convert to NDHWC",
		"cast x=f32[1] dtype=undefined":                         "dtype: undefined is not",
		"rowwise_add x=f32[2,3] vec=f32[2]":                     "vec: has 2 elements; want 3",
		"colwise_sum x=f32[]":                                   "x: a 0-d tensor has no rows",
		"rowwise_sum x=f32[2,3,4]":                              "x: got shape [2,3,4]; want rank 2",
		"rowwise_mean x=i32[2,3]":                               "not defined for dtype int32",
	} {
		_, err := inferLine(t, meta.Config{Runtime: true}, line)
		var refusal *meta.ArgError
		if !errors.Is(err, attr.ErrInvalid) || !errors.As(err, &refusal) || refusal.Op != strings.Fields(line)[0] || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an ArgError with %q", line, err, want)
		}
	}
}

func TestCoreKernelKeys(t *testing.T) {
	type key struct {
		dtype  attr.DataType
		layout attr.Layout
	}
	for line, want := range map[string]key{
		"full shape=1 value=1 dtype=int8 layout=NHWC":     {attr.Int8, attr.NHWC},
		"ones_like x=f32[1] dtype=int8 layout=NHWC":       {attr.Int8, attr.NHWC},
		"cast x=f16[1] dtype=int8":                        {attr.Float16, attr.NCHW},
		"transfer_layout x=f32[1,2,3,4]@NHWC layout=NCHW": {attr.Float32, attr.NHWC},
		"rowwise_add x=f16[1,2] vec=f64[2]":               {attr.Float64, attr.NCHW},
	} {
		if c, err := inferLine(t, meta.Config{Runtime: true}, line); err != nil || (key{c.KeyDType, c.KeyLayout}) != want {
			t.Errorf("%s has the key %v %v (%v), want %v", line, c.KeyDType, c.KeyLayout, err, want)
		}
	}
}

func TestOnlyOpsThatKeepRowsPassLoD(t *testing.T) {
	for line, passes := range map[string]bool{
		"add x=f32[3,2] y=f32[2]": true, "scale x=f32[3,2]": true, "cast x=f32[3,2] dtype=int8": true,
		"rowwise_add x=f32[3,2] vec=f32[2]": true, "set_constant x=f32[3,2] value=1": true,
		"ones_like x=f32[3,2]": false, "transpose x=f32[3,2] perm=1,0": false, "colwise_sum x=f32[3,2]": false,
	} {
		c, _ := inferLine(t, meta.Config{Runtime: true}, line)
		c.In[0].LoD = meta.LoD{{0, 1, 3}}
		if err := c.Infer(); err != nil || (c.Out[0].LoD != nil) != passes {
			t.Errorf("%s gives the LoD %v (%v)", line, c.Out[0].LoD, err)
		}
	}
}

func TestNormalisingLeavesTheCallersListAlone(t *testing.T) {
	c, _ := inferLine(t, meta.Config{Runtime: true}, "transpose x=f32[2,3] perm=0,1")
	perm := []int{-1, 0}
	c.Attrs.Set("perm", attr.Of(attr.Ints(perm...)))
	if err := c.Infer(); err != nil || perm[0] != -1 || !slices.Equal(c.Attrs.Ints("perm"), []int{1, 0}) {
		t.Errorf("the caller has %v and the kernel %v (%v)", perm, c.Attrs.Ints("perm"), err)
	}
}

func TestCoreExamplesAreValid(t *testing.T) {
	core := strings.Fields(`add subtract multiply add_relu scale full empty full_like ones_like zeros_like set_constant assign_value
		full_int_array eye tril_indices triu_indices uniform gaussian truncated_gaussian_random randint randperm
		rowwise_add colwise_sum rowwise_sum rowwise_mean cast transpose transfer_layout`)
	for _, op := range meta.Ops() {
		if i := slices.Index(core, op.Name); i >= 0 {
			core = slices.Delete(core, i, i+1)
			if _, err := inferLine(t, meta.Config{Runtime: true}, op.Name+" "+op.Example); err != nil || !op.Exact {
				t.Errorf("%s: Exact is %v, and its example gives %v", op.Name, op.Exact, err)
			}
		}
	}
	if len(core) > 0 {
		t.Errorf("these ops are missing: %v", core)
	}
}

func TestInferMetaFunctionsWithNoOpOfTheirOwn(t *testing.T) {
	var out meta.Tensor
	if err := meta.CreateInferMetaBase([]int{meta.Unknown, 3}, attr.Int8, attr.NHWC, &out); err != nil || out.String() != "int8[-1,3]@NHWC" {
		t.Errorf("CreateInferMetaBase gives %v, %v", out, err)
	}
	if err := meta.PRecvInferMeta(0, attr.Float16, &out); err != nil || out.String() != "float16[...]" {
		t.Errorf("PRecvInferMeta gives %v, %v", out, err)
	}
	if err := meta.PRecvArrayInferMeta(1, attr.Int32, []int{2, 1}, &out); err != nil || out.String() != "int32[...]" {
		t.Errorf("PRecvArrayInferMeta gives %v, %v", out, err)
	}
	for i, err := range []error{
		meta.CreateInferMetaBase([]int{-2}, attr.Int8, attr.NCHW, &out),
		meta.PRecvInferMeta(-1, attr.Float32, &out),
		meta.PRecvInferMeta(0, attr.Undefined, &out),
		meta.PRecvArrayInferMeta(-1, attr.Float32, []int{1}, &out),
		meta.PRecvArrayInferMeta(0, attr.Float32, nil, &out),
		meta.PRecvArrayInferMeta(0, attr.Float32, []int{2, 0}, &out),
	} {
		if !errors.Is(err, attr.ErrInvalid) {
			t.Errorf("bad call %d gives %v", i, err)
		}
	}
}
