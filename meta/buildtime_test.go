package meta_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/check/cases"
	"github.com/opkit/opkit/meta"
)

// While a graph is built, dims may be unknown and attributes may stand in for tensors that have no
// values yet. InferMeta must then accept every call that will run, and claim no wrong dim.
func TestBuildTimeInferenceHoldsAtRunTime(t *testing.T) {
	const rounds = 8
	for _, op := range meta.Ops() {
		t.Run(op.Name, func(t *testing.T) {
			r := rand.New(rand.NewPCG(5, 6))
			calls := callsOf(t, op)
			for _, given := range calls {
				late := copyOf(given, meta.Config{Runtime: true})
				if err := late.Infer(); err != nil {
					t.Fatal(err)
				}
				for round := range rounds {
					early := copyOf(given, meta.Config{})
					// The first rounds hide all dims, all attributes, and both. The others draw.
					hideDims(early, func() bool { return round == 0 || round == 2 || round > 2 && r.IntN(3) == 0 })
					hideAttrs(t, early, r, func() bool { return round == 1 || round == 2 || round > 2 && r.IntN(2) == 0 })
					seen := describeCall(early)
					if err := early.Infer(); err != nil {
						t.Fatalf("%s is refused when seen as %s: %v", describeCall(given), seen, err)
					}
					// A rank may depend on a dim, as gather_nd's does, but not on an attribute's numbers.
					if !slices.EqualFunc(early.Out, late.Out, foretells) || round == 1 && early.Out[0].UnknownRank {
						t.Fatalf("%s gives %v, but %v when seen as %s", describeCall(given), late.Out, early.Out, seen)
					}
				}
			}
			if len(calls) == 0 {
				t.Error("there is no call to check")
			}
		})
	}
}

func foretells(early, late meta.Tensor) bool {
	return early.DType == late.DType && (early.UnknownRank ||
		slices.EqualFunc(early.Dims, late.Dims, func(a, b int) bool { return a == b || a == meta.Unknown }))
}

// viewLines stand in for the cases of the ops that run no kernel. Every op's example is checked too.
var viewLines = map[string][]string{
	"reshape":   {"x=[2,3,4] shape={[24],[0,-1],[4,0,2],[-1,0,0]}", "x=[0,3] shape={[0,-1],[3,-1],[0,0]}", "x=[3,0] shape=[0,7] allow_zero=true"},
	"squeeze":   {"x=[1,3,1] axis={[],[0],[-1,0]}", "x=[] axis={[],[0]}"},
	"unsqueeze": {"x={[],[2,0]} axis={[],[0],[-1,0],[0,1]}"},
	"flatten":   {"x=[2,0,4] start_axis={0,1} stop_axis={1,-1}", "x=[]"},
}

// callsOf returns an op's cases as their callers give them.
func callsOf(t *testing.T, op *meta.Op) (calls []*meta.Call) {
	t.Helper()
	for _, dtype := range []attr.DataType{attr.Float32, attr.Int32, attr.Bool, attr.Uint8, attr.Complex64} {
		example := strings.NewReplacer("='[", "=:[", "'", "").Replace(op.Example)
		more := cases.Of(op, dtype, attr.AnyLayout, append(viewLines[op.Name], example)...)
		for _, c := range append(cases.For(op, dtype, attr.AnyLayout), more...) {
			call := new(meta.Call)
			call.Reset(op, meta.Config{Runtime: true})
			call.In = make([]*meta.Tensor, len(c.In))
			for i := range c.In {
				if c.In[i].Present() {
					call.In[i] = &c.In[i].Tensor
				}
			}
			for name, value := range c.Given {
				if err := call.SetAttr(name, value); err != nil {
					t.Fatal(err)
				}
			}
			calls = append(calls, call)
		}
	}
	return calls
}

func copyOf(c *meta.Call, config meta.Config) *meta.Call {
	call := &meta.Call{Config: config, Op: c.Op, In: slices.Clone(c.In), Attrs: slices.Clone(c.Attrs)}
	for i, in := range call.In {
		if in != nil {
			call.In[i] = new(in.Clone())
		}
	}
	return call
}

func hideDims(c *meta.Call, hide func() bool) {
	for _, in := range c.In {
		for axis := 0; in != nil && axis < in.Rank(); axis++ {
			if hide() {
				in.Dims[axis] = meta.Unknown
			}
		}
	}
}

// hideAttrs puts in stand-ins, which have the right dtype and length but arbitrary numbers.
func hideAttrs(t *testing.T, c *meta.Call, r *rand.Rand, hide func() bool) {
	t.Helper()
	for i := range c.Attrs {
		switch a := &c.Attrs[i]; {
		case a.Value.Kind() == attr.KindIntArray && hide():
			numbers := slices.Repeat([]int{[]int{-1, 0, 1, 77}[r.IntN(4)]}, len(c.Attrs.Ints(a.Name)))
			a.Value = attr.Of(attr.IntArray{Values: numbers, FromTensor: true})
		case a.Value.Kind() == attr.KindScalar && hide():
			dtype := c.Attrs.Scalar(a.Name).DType()
			number, err := attr.ScalarOf([]int{-1, 0, 1}[r.IntN(3)]).To(dtype)
			if err != nil {
				number, _ = attr.ScalarOf(0).To(dtype)
			}
			if number, err = attr.ScalarFromTensor(attr.Literal{Type: dtype, Data: number.AppendBytes(nil)}); err != nil {
				t.Fatal(err)
			}
			a.Value = attr.Of(number)
		}
	}
}

func describeCall(c *meta.Call) string { return fmt.Sprint(c.In, c.Attrs) }
