package opkit_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

func toy(kernels ...kernelapi.Kernel) opkit.Option {
	return opkit.WithBackend(kernelapi.Description{Name: "toy", Priority: kernelapi.PriorityCustom, Kernels: kernels})
}

func toyAdd() kernelapi.Kernel {
	return kernelapi.Binary("add", func(x, y, out []float32) {
		for i := range out {
			out[i] = x[i] + y[i]
		}
	})
}

func TestTypedAndNamedCallsAgree(t *testing.T) {
	rt, ctx := open(t), t.Context()
	x, y := floats(t, rt, []float32{1, 2, 3, 4}, 2, 2), floats(t, rt, []float32{10, 20})
	wantValues[float32](t, must(rt.Subtract(ctx, x, y)), -9, -18, -7, -16)
	wantValues[float32](t, must(rt.Run(ctx, "subtract", opkit.Input("y", y), opkit.Input("x", x)))[0], -9, -18, -7, -16)
	attrs := opkit.Attrs(attr.Map{"bias": attr.Of(int32(1)), "bias_after_scale": attr.Of(false)})
	wantValues[float32](t, must(rt.Scale(ctx, y, 2, attrs)), 22, 42)
}

func TestRepeatedCallsSeeTheirOwnArguments(t *testing.T) {
	rt, ctx := open(t), t.Context()
	a, b, z := floats(t, rt, []float32{5}), floats(t, rt, []float32{3}), floats(t, rt, []float32{0})
	for range 3 {
		wantValues[float32](t, must(rt.Subtract(ctx, a, b, opkit.Into(z))), 2)
		wantValues[float32](t, must(rt.Subtract(ctx, b, a, opkit.Into(z))), -2)
		wantValues[float32](t, must(rt.Multiply(ctx, a, b, opkit.Into(z))), 15)
		wantValues[float32](t, must(rt.Run(ctx, "subtract", opkit.Input("y", a), opkit.Input("x", b), opkit.Into(z)))[0], -2)
		wantValues[float32](t, must(rt.Run(ctx, "subtract", opkit.Input("x", a), opkit.Input("y", b), opkit.Into(z)))[0], 2)
	}
	_, err := rt.Run(ctx, "subtract", opkit.Input("x", a), opkit.Into(z))
	wantError(t, err, opkit.ErrInvalid, "y", "missing")
	_, err = rt.Subtract(ctx, a, b, opkit.Into(z), opkit.Pin("avx9"))
	wantError(t, err, opkit.ErrNotFound, "avx9")
	b.Release()
	_, err = rt.Subtract(ctx, a, b, opkit.Into(z))
	wantError(t, err, opkit.ErrReleased, "subtract", "y")
	if calls := rt.Stats().Calls; len(calls) != 2 || calls[0].Calls != 3 || calls[1].Calls != 12 {
		t.Errorf("got the counters %+v; want 3 of multiply and 12 of subtract", calls)
	}
}

func TestCallIntoATargetAllocatesNothing(t *testing.T) {
	rt, ctx := open(t), t.Context()
	x, z := floats(t, rt, make([]float32, 16)), floats(t, rt, make([]float32, 16))
	// The race detector has sync.Pool drop frames at random, so take the best of several.
	fewest := math.Inf(1)
	for range 50 {
		fewest = min(fewest, testing.AllocsPerRun(1, func() {
			must(rt.Add(ctx, x, x, opkit.Into(z)))
			must(rt.Scale(ctx, x, 2, opkit.Into(z)))
		}))
	}
	if fewest != 0 {
		t.Errorf("the calls made %v allocations", fewest)
	}
}

func TestBadCalls(t *testing.T) {
	rt, ctx := open(t), t.Context()
	x, square := floats(t, rt, make([]float32, 6), 2, 3), floats(t, rt, make([]float32, 4), 2, 2)
	ints, foreign := tensorOf(t, rt, []uint8{1}), floats(t, open(t), []float32{1})
	long := floats(t, rt, make([]float32, 4))
	second := func(_ any, err error) error { return err }
	for words, err := range map[string]error{
		"add,[2,3],[2,2]":            second(rt.Add(ctx, x, square)),
		"add,uint8,float32,cast":     second(rt.Add(ctx, x, ints)),
		"add,y,missing":              second(rt.Add(ctx, x, nil)),
		"add,y,another Runtime":      second(rt.Add(ctx, x, foreign)),
		"add,bool,want one of":       second(rt.Add(ctx, tensorOf(t, rt, []bool{true}), tensorOf(t, rt, []bool{true}))),
		"scale,bais,bias=0":          second(rt.Scale(ctx, x, 1, opkit.Attr("bais", 1))),
		"scale,256,uint8,255":        second(rt.Scale(ctx, ints, 256)),
		"scale,struct":               second(rt.Scale(ctx, x, struct{}{})),
		"scale,nil":                  second(rt.Scale(ctx, x, (*opkit.Tensor)(nil))),
		"Into,float32[2,2]":          second(rt.Add(ctx, x, x, opkit.Into(square))),
		"Into,nil":                   second(rt.Add(ctx, x, x, opkit.Into(nil))),
		"Into,shares memory with x":  second(rt.Transpose(ctx, square, []int{1, 0}, opkit.Into(square))),
		"Into,same shape":            second(rt.Relu(ctx, must(long.Rows(0, 3)), opkit.Into(must(long.Rows(1, 4))))),
		"value,limit is 1048576":     second(rt.FullIntArray(ctx, make([]int, attr.MaxListLen+1))),
		"full,too large":             second(rt.Full(ctx, []int{1 << 40, 1 << 40}, 0)),
		"full,backend,gpu:1":         second(rt.Full(ctx, nil, 0, opkit.Attr("backend", "gpu:1"))),
		"context":                    second(rt.Add(nil, x, x)), //nolint:staticcheck // that is the mistake under test
		"has 6 elements,slice has 1": second(opkit.FromSlice(rt, []int8{1}, 2, 3)),
		"float32[2,3],int8":          second(opkit.Values[int8](x)),
		"rows [1, 3)":                second(x.Rows(1, 3)),
		"lod,from 0 to 2":            x.SetLoD(meta.LoD{{0, 3}}),
	} {
		wantError(t, err, opkit.ErrInvalid, strings.Split(words, ",")...)
	}
	wantError(t, second(rt.Full(ctx, nil, 0, opkit.Attr("backend", "gpu"))), opkit.ErrNotFound, "gpu", "builtin")
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	wantError(t, second(rt.Add(cancelled, x, x)), context.Canceled, "add")
}

func TestPromotion(t *testing.T) {
	rt := open(t, toy(toyAdd()))
	half := tensorOf(t, rt, []attr.F16{attr.NewF16(1.5)})
	var why opkit.Explanation
	wantValues[float32](t, must(rt.Add(t.Context(), half, floats(t, rt, []float32{1, 2}), opkit.Pin("toy"), opkit.Report(&why))), 2.5, 3.5)
	if why.Backend != "toy" || !slices.Equal(why.Inserted, []string{"cast x from float16 to float32"}) {
		t.Errorf("got %+v", why)
	}
}

func TestTensorAttributesAreReadAtEachCall(t *testing.T) {
	rt := open(t)
	size := must(opkit.FromValue(rt, int64(1)))
	args := []opkit.Arg{opkit.Attr("num_rows", size)}
	wantValues[float32](t, must(rt.Run(t.Context(), "eye", args...))[0], 1)
	must(rt.SetConstant(t.Context(), size, 2))
	wantValues[float32](t, must(rt.Run(t.Context(), "eye", args...))[0], 1, 0, 0, 1)
	if dims := must(rt.Infer(t.Context(), "eye", args...))[0].Dims; !slices.Equal(dims, []int{-1, -1}) {
		t.Errorf("while building, got the dims %v", dims)
	}
}

func TestOutputsInheritTheirLabels(t *testing.T) {
	rt, ctx := open(t, toy(toyAdd())), t.Context()
	x := must(rt.Full(ctx, []int{3, 1, 1, 1}, 2, opkit.Attr("backend", "builtin"), opkit.Attr("layout", attr.NHWC)))
	if err := x.SetLoD(meta.LoD{{0, 1, 3}}); err != nil {
		t.Fatal(err)
	}
	var why opkit.Explanation
	like := must(rt.OnesLike(ctx, x, opkit.Attr("dtype", attr.Int8)))
	sum := must(rt.Add(ctx, x, x, opkit.Report(&why), opkit.Into(floats(t, rt, make([]float32, 3), 3, 1, 1, 1))))
	if like.Meta().String() != "int8[3,1,1,1]@NHWC" || like.Place().Name != "builtin" || like.LoD() != nil {
		t.Errorf("ones_like gave %v on %v with LoD %v", like.Meta(), like.Place(), like.LoD())
	}
	if why.Backend != "builtin" || sum.Place().Name != "builtin" || sum.Layout() != attr.NHWC || len(sum.LoD()) != 1 {
		t.Errorf("add ran on %s and gave %v on %v with LoD %v", why.Backend, sum.Meta(), sum.Place(), sum.LoD())
	}
	if place := must(rt.ZerosLike(ctx, x, opkit.Attr("backend", "cpu"))).Place(); place != attr.CPU() {
		t.Errorf("backend=cpu gave %v", place)
	}
}

func TestKernelForAnotherLayoutIsReachedByConversion(t *testing.T) {
	// It adds each element's place in memory, which shows the order that it saw.
	rt := open(t, toy(kernelapi.Kernel{Op: "relu", DType: attr.Float32, Layout: attr.NHWC, Run: func(c *kernelapi.Call) error {
		for i, v := range kernelapi.Values[float32](c.In[0]) {
			kernelapi.Values[float32](c.Out[0])[i] = v + float32(i)
		}
		return nil
	}}))
	x, ctx := floats(t, rt, []float32{10, 20, 30, 40, 50, 60}, 1, 2, 1, 3), t.Context()
	wantValues[float32](t, must(rt.Relu(ctx, x)), 10, 20, 30, 40, 50, 60)

	y := must(rt.Relu(ctx, x, opkit.Pin("toy")))
	wantValues[float32](t, y, 10, 22, 34, 41, 53, 65)
	why := must(rt.Explain(ctx, "relu", opkit.Input("x", x), opkit.Pin("toy")))
	if y.Meta().String() != "float32[1,2,1,3]" || !strings.Contains(why.Reason, "transfer_layout") {
		t.Errorf("got %v, because %s", y.Meta(), why.Reason)
	}
	b := rt.NewBuilder()
	p := must(b.Build(ctx, b.Relu(b.Input("x", attr.Float32, 1, 2, 1, 3))))
	wantValues[float32](t, must(p.Run(ctx, opkit.Input("x", x), opkit.Pin("toy")))[0], 10, 22, 34, 41, 53, 65)
}

func TestCallDeclinedInBothLayoutsIsAnError(t *testing.T) {
	nchw := kernelapi.Unary("relu", func(_, _ []float32) {})
	nchw.Layout, nchw.Accept = attr.NCHW, func(*kernelapi.Call) error { return errors.New("it is too small") }
	nhwc := nchw
	nhwc.Layout = attr.NHWC
	rt, ctx := open(t, toy(nchw, nhwc)), t.Context()
	x := floats(t, rt, make([]float32, 6), 1, 2, 1, 3)
	_, err := rt.Relu(ctx, x, opkit.Pin("toy"))
	wantError(t, err, opkit.ErrNotFound, "it is too small")
	wantError(t, errorOf(rt.Explain(ctx, "relu", opkit.Input("x", x), opkit.Pin("toy"))), opkit.ErrNotFound, "it is too small")

	b := rt.NewBuilder()
	_, err = must(b.Build(ctx, b.Relu(b.Constant(x)))).Run(ctx, opkit.Pin("toy"))
	wantError(t, err, opkit.ErrNotFound, "it is too small")
}

func TestExplainAsksAConvertedKernel(t *testing.T) {
	nhwc := kernelapi.Unary("copy", func(x, out []float32) { copy(out, x) })
	nhwc.Layout = attr.NHWC
	picky := nhwc
	picky.Accept = func(c *kernelapi.Call) error {
		if c.In[0].Dims[3] != 2 {
			return errors.New("it takes two channels")
		}
		return nil
	}
	op := meta.Op{
		Name: "copy", Inputs: []meta.Input{{Name: "x"}}, Outputs: []meta.Output{{Name: "out"}},
		Infer: func(c *meta.Call) error { c.Out[0].SetLike(c.In[0]); return nil },
	}
	var ran string
	rt, ctx := open(t,
		opkit.WithBackend(kernelapi.Description{Name: "picky", Priority: 2, Kernels: []kernelapi.Kernel{picky}}),
		opkit.WithBackend(kernelapi.Description{Name: "easy", Priority: 1, Kernels: []kernelapi.Kernel{nhwc}, Ops: []kernelapi.CustomOp{{Op: op}}}),
		opkit.WithCallHook(func(c opkit.CallInfo) {
			if c.Op == "copy" {
				ran = c.Backend
			}
		}),
	), t.Context()
	for _, c := range []struct {
		channels    int
		want, loser string
	}{{2, "picky", "its priority (1) is below"}, {3, "easy", "it takes two channels"}} {
		x := opkit.Input("x", floats(t, rt, make([]float32, 6), 1, c.channels, 1, 6/c.channels))
		var report opkit.Explanation
		must(rt.Run(ctx, "copy", x, opkit.Report(&report)))
		why := must(rt.Explain(ctx, "copy", x))
		if ran != c.want || why.Backend != c.want || !reflect.DeepEqual(why, report) {
			t.Errorf("%s ran; want %s, from both\n%+v and\n%+v", ran, c.want, why, report)
		}
		if why.Key.Layout != attr.NCHW || len(why.Inserted) != 1 || !strings.Contains(fmt.Sprint(why.Candidates), c.loser) {
			t.Errorf("got %+v; want an NCHW call with one conversion, and the reason %q", why, c.loser)
		}
	}
}

func TestBroadcastAboveRank4IsNotConverted(t *testing.T) {
	rt := open(t, toy(kernelapi.Kernel{Op: "add", DType: attr.Float32, Layout: attr.NHWC, Run: func(*kernelapi.Call) error { return nil }}))
	x, one := floats(t, rt, make([]float32, 6), 1, 2, 1, 3), floats(t, rt, []float32{1}, 1, 1, 1, 1, 1)
	_, err := rt.Add(t.Context(), x, one, opkit.Pin("toy"))
	wantError(t, err, opkit.ErrNotFound, "NHWC")
}

func TestDecliningKernelFallsBack(t *testing.T) {
	picky := toyAdd()
	picky.Accept = func(c *kernelapi.Call) error {
		if c.Out[0].Len()%2 != 0 {
			return errors.New("the length is odd")
		}
		return nil
	}
	var seen []opkit.CallInfo
	rt := open(t, toy(picky), opkit.WithCallHook(func(c opkit.CallInfo) { seen = append(seen, c) }))
	odd, ctx := floats(t, rt, []float32{1}), t.Context()
	wantValues[float32](t, must(rt.Add(ctx, odd, odd)), 2)
	if len(seen) != 1 || seen[0].Backend != "builtin" || !seen[0].Fallback || rt.Stats().Calls[0].Fallbacks != 1 {
		t.Errorf("got the calls %+v, and %+v", seen, rt.Stats().Calls)
	}
	if why := must(rt.Explain(ctx, "add", opkit.Input("x", odd), opkit.Input("y", odd))); !strings.Contains(why.Candidates[0].Reason, "odd") {
		t.Errorf("got %+v", why)
	}
	_, err := rt.Add(ctx, odd, odd, opkit.Pin("toy"))
	wantError(t, err, opkit.ErrNotFound, "the length is odd", "builtin")
}

func TestRepeatedCallThatNeverRanLeavesItsTargetWhole(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	picky, declining := toyAdd(), false
	picky.Accept = func(*kernelapi.Call) error {
		if declining {
			cancel()
			return errors.New("not now")
		}
		return nil
	}
	rt := open(t, toy(picky))
	x := floats(t, rt, []float32{1})
	must(rt.Add(ctx, x, x, opkit.Into(x)))
	declining = true
	_, _ = rt.Add(ctx, x, x, opkit.Into(x)) // builtin runs it, if the call was not remembered
	if _, err := opkit.Values[float32](x); err != nil {
		t.Error(err)
	}
}

func TestFailedCallMarksOnlyItsTarget(t *testing.T) {
	rt := open(t, toy(kernelapi.Unary("relu", func(x, out []float32) {
		if out[0] = 1; x[0] < 0 {
			panic("negative")
		}
	})))
	ctx, whole := t.Context(), floats(t, rt, []float32{7, 8})
	first, second := must(whole.Rows(0, 1)), must(whole.Rows(1, 2))
	good, bad := floats(t, rt, []float32{1}), floats(t, rt, []float32{-1})
	must(rt.Relu(ctx, good, opkit.Into(first)))
	_, err := rt.Relu(ctx, bad, opkit.Into(first))
	if e, ok := errors.AsType[*opkit.KernelError](err); !ok || !e.Panicked || e.Backend != "toy" {
		t.Fatalf("got %v; want the kernel's panic", err)
	}
	_, err = rt.Add(ctx, whole, whole)
	wantError(t, err, opkit.ErrDamaged, "negative")
	wantValues[float32](t, second, 8)
	must(rt.SetConstant(ctx, first, 5))
	wantValues[float32](t, whole, 5, 8)
}

func TestSeeds(t *testing.T) {
	draw := func(rt *opkit.Runtime, seed int) string {
		return must(rt.Uniform(t.Context(), []int{4}, opkit.Attr("seed", seed))).String()
	}
	a, b := open(t, opkit.WithSeed(7)), open(t, opkit.WithSeed(7))
	first := draw(a, 0)
	if first != draw(b, 0) || first == draw(a, 0) || draw(a, 3) != draw(open(t), 3) {
		t.Error("want seed 0 to follow the Runtime's generator, and any other to repeat")
	}
}
