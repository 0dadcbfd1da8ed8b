package opkit_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// dense builds relu(x·w + bias) for any number of rows of two columns.
func dense(t testing.TB, rt *opkit.Runtime) (p *opkit.Program, weight *opkit.Tensor) {
	weight = floats(t, rt, []float32{1, -1, 2, 0, 1, -3}, 2, 3)
	b := rt.NewBuilder()
	product := b.MatMul(b.Input("x", attr.Float32, meta.Unknown, 2), b.Constant(weight))
	p = must(b.Build(t.Context(), b.Relu(b.Add(b.Constant(floats(t, rt, []float32{1, 2, 3})), product))))
	t.Cleanup(p.Close)
	return p, weight
}

func TestProgramFusesAndServesEveryShape(t *testing.T) {
	rt := open(t)
	p, _ := dense(t, rt)
	wantValues[float32](t, must(p.Run(t.Context(), opkit.Input("x", floats(t, rt, []float32{1, 2}, 1, 2))))[0], 2, 3, 0)
	x := opkit.Input("x", floats(t, rt, []float32{1, 2, 0, 0}, 2, 2))
	wantValues[float32](t, must(p.Run(t.Context(), x))[0], 2, 3, 0, 1, 2, 3)

	profile := must(p.Profile(t.Context(), x))
	if len(profile.Steps) != 1 || len(profile.Steps[0].In) != 3 || !strings.Contains(profile.String(), "activation=relu") {
		t.Errorf("want one linear with a bias and an activation, got\n%v", profile)
	}
}

func TestProgramDoesNotFuseAValueThatIsUsedTwice(t *testing.T) {
	rt := open(t)
	b := rt.NewBuilder()
	product := b.MatMul(b.Input("x", attr.Float32, 1, 1), b.Constant(floats(t, rt, []float32{-2}, 1, 1)))
	p := must(b.Build(t.Context(), b.Relu(product), product))
	out := must(p.Run(t.Context(), opkit.Input("x", floats(t, rt, []float32{3}, 1, 1))))
	wantValues[float32](t, out[0], 0)
	wantValues[float32](t, out[1], -6)
}

func TestProgramDoesNotFuseAProductAwayFromItsBackend(t *testing.T) {
	rt := open(t, toy(kernelapi.Kernel{Op: "matmul", DType: attr.Float32, Run: func(c *kernelapi.Call) error {
		copy(kernelapi.Values[float32](c.Out[0]), []float32{10, 20, -30})
		return nil
	}}))
	p, _ := dense(t, rt)
	wantValues[float32](t, must(p.Run(t.Context(), opkit.Input("x", floats(t, rt, []float32{1, 2}, 1, 2))))[0], 11, 22, 0)
}

func TestProgramFusionGivesNoLoDOfItsOwn(t *testing.T) {
	rt := open(t)
	p, weight := dense(t, rt)
	x := floats(t, rt, []float32{1, 2}, 1, 2)
	must(0, x.SetLoD(meta.LoD{{0, 1}}))
	got, want := must(p.Run(t.Context(), opkit.Input("x", x)))[0], must(rt.MatMul(t.Context(), x, weight))
	if wantValues[float32](t, got, 2, 3, 0); len(got.LoD()) != len(want.LoD()) {
		t.Errorf("got the LoD %v; want %v", got.LoD(), want.LoD())
	}
}

// Random graphs, with views, reused values and repeated outputs, catch a buffer
// that is reused too early.
func TestProgramEqualsTheSameCallsOneByOne(t *testing.T) {
	rt, ctx := open(t), t.Context()
	rapid.Check(t, func(r *rapid.T) {
		x := must(rt.Uniform(ctx, []int{4, 4}, opkit.Attr("seed", rapid.IntRange(1, 99).Draw(r, "seed"))))
		before := must(opkit.Values[float32](x))
		b := rt.NewBuilder()
		values, tensors := []opkit.Value{b.Input("x", attr.Float32, meta.Unknown, 4), b.Constant(x)}, []*opkit.Tensor{x, x}
		pick := func() int { return len(values) - 1 - rapid.IntRange(0, len(values)-1).Draw(r, "back") }
		for range rapid.IntRange(1, 14).Draw(r, "ops") {
			i, j := pick(), pick()
			switch rapid.IntRange(0, 4).Draw(r, "op") {
			case 0:
				values, tensors = append(values, b.Subtract(values[i], values[j])), append(tensors, must(rt.Subtract(ctx, tensors[i], tensors[j])))
			case 1:
				values, tensors = append(values, b.Transpose(values[i], []int{1, 0})), append(tensors, must(rt.Transpose(ctx, tensors[i], []int{1, 0})))
			case 2:
				values, tensors = append(values, b.Reshape(values[i], []int{4, 4})), append(tensors, must(rt.Reshape(ctx, tensors[i], []int{4, 4})))
			case 3:
				values = append(values, b.Add(values[i], b.Cast(b.ColwiseSum(values[j]), attr.Float16)))
				tensors = append(tensors, must(rt.Add(ctx, tensors[i], must(rt.Cast(ctx, must(rt.ColwiseSum(ctx, tensors[j])), attr.Float16)))))
			case 4:
				values, tensors = append(values, b.Scale(values[i], 0.5)), append(tensors, must(rt.Scale(ctx, tensors[i], 0.5)))
			}
		}
		wanted := []int{pick(), pick(), pick()}
		p := must(b.Build(ctx, values[wanted[0]], values[wanted[1]], values[wanted[2]]))
		defer p.Close()
		for i, got := range must(p.Run(ctx, opkit.Input("x", x))) {
			if got, want := fmt.Sprint(must(opkit.Values[float32](got))), fmt.Sprint(must(opkit.Values[float32](tensors[wanted[i]]))); got != want {
				r.Fatalf("output %d is %s; want %s", i, got, want)
			}
		}
		wantValues(t, x, before...)
	})
}

func TestProgramReusesItsWorkspace(t *testing.T) {
	rt := open(t)
	b := rt.NewBuilder()
	v := b.Input("x", attr.Float32, 32, 32)
	for range 20 {
		v = b.Scale(b.Flip(v, []int{0}), 2)
	}
	plan := must(must(b.Build(t.Context(), v)).Plan(t.Context(), opkit.InputMeta("x", meta.Tensor{DType: attr.Float32, Dims: []int{32, 32}})))
	if twoValues := 2 * 32 * 32 * 4; plan.Workspace != twoValues {
		t.Errorf("the workspace is %d bytes; want %d", plan.Workspace, twoValues)
	}
}

func TestProgramRunsFromManyGoroutines(t *testing.T) {
	rt := open(t)
	p, _ := dense(t, rt)
	var callers sync.WaitGroup
	for caller := range 8 {
		callers.Go(func() {
			for rows := 1; rows < 300; rows++ { // more shapes than the cache keeps
				x := must(rt.Full(t.Context(), []int{rows, 2}, caller))
				last := must(must(p.Run(t.Context(), opkit.Input("x", x)))[0].Rows(rows-1, rows))
				wantValues(t, last, float32(caller+1), 2, float32(max(3-caller, 0)))
			}
		})
	}
	callers.Wait()
}

func TestProgramConstantsAreImmutableUntilClose(t *testing.T) {
	rt := open(t)
	p, weight := dense(t, rt)
	row := must(weight.Rows(1, 2))
	_, err := rt.SetConstant(t.Context(), row, 0)
	wantError(t, err, opkit.ErrInvalid, "constant")
	wantError(t, opkit.CopyFrom(weight, make([]float32, 6)), opkit.ErrInvalid, "constant")

	weight.Release()
	wantValues[float32](t, must(p.Run(t.Context(), opkit.Input("x", floats(t, rt, []float32{1, 2}, 1, 2))))[0], 2, 3, 0)
	p.Close()
	wantValues[float32](t, must(rt.SetConstant(t.Context(), row, 7)), 7, 7, 7)
	_, err = p.Run(t.Context())
	wantError(t, err, opkit.ErrInvalid, "closed")
}

func TestProgramPacksAConstantOnceForAllShapes(t *testing.T) {
	var packs atomic.Int32
	rt := open(t, opkit.WithBackend(kernelapi.Description{Name: "packer", Priority: 200, Kernels: []kernelapi.Kernel{{
		Op: "linear", DType: attr.Float32,
		Run: func(c *kernelapi.Call) error {
			kernelapi.Packed(c, c.In[1], "test", func() int32 { return packs.Add(1) })
			clear(c.Out[0].Data)
			return nil
		},
	}}}))
	p, _ := dense(t, rt)
	for rows := range 3 {
		must(p.Run(t.Context(), opkit.Input("x", must(rt.Empty(t.Context(), []int{rows + 1, 2})))))
	}
	if packs.Load() != 1 {
		t.Errorf("the weight was packed %d times", packs.Load())
	}
}

func TestBuildHasConstantsPacked(t *testing.T) {
	var packed []float32
	failure := errors.New("no room")
	var answer error
	rt := open(t, opkit.WithBackend(kernelapi.Description{Name: "packer", Priority: 200, Kernels: []kernelapi.Kernel{{
		Op: "linear", DType: attr.Float32,
		Run: func(*kernelapi.Call) error { return errors.New("Build ran the kernel") },
		Pack: func(c *kernelapi.Call) error {
			if c.In[0].Data != nil || c.Out[0].Data != nil {
				t.Error("a tensor that is no constant has data")
			}
			packed, _ = kernelapi.Packed(c, c.In[1], "test", func() []float32 { return slices.Clone(kernelapi.Values[float32](c.In[1])) })
			return answer
		},
	}}}))
	_, weight := dense(t, rt)
	wantValues(t, weight, packed...)

	answer = failure
	b := rt.NewBuilder()
	if _, err := b.Build(t.Context(), b.Linear(b.Input("x", attr.Float32, 4, 2), b.Constant(weight), opkit.Value{})); !errors.Is(err, failure) {
		t.Errorf("got %v; want the error of Pack", err)
	}
}

func TestProgramDrawsNewRandomValuesEachRun(t *testing.T) {
	b := open(t).NewBuilder()
	p := must(b.Build(t.Context(), b.Uniform([]int{8}), b.Uniform([]int{8}, opkit.Attr("seed", 5))))
	first, second := must(p.Run(t.Context())), must(p.Run(t.Context()))
	if first[0].String() == second[0].String() || first[1].String() != second[1].String() {
		t.Errorf("got %v and then %v; want only the seeded values to repeat", first, second)
	}
}

func TestProgramErrors(t *testing.T) {
	rt, ctx := open(t), t.Context()
	b := rt.NewBuilder()
	x := b.Input("x", attr.Float32, 2, 3)
	values, _ := b.TopK(b.Relu(b.Add(x, b.Input("y", attr.Float32, 4))), 1)
	_, err := b.Build(ctx, values)
	wantError(t, err, opkit.ErrInvalid, "add", "[2,3]", "[4]")

	p, weight := dense(t, rt)
	good := floats(t, rt, make([]float32, 6), 3, 2)
	for words, args := range map[string][]opkit.Arg{
		`"x" is missing`:      nil,
		"no such input":       {opkit.Input("z", good)},
		"want float32[-1,2]":  {opkit.Input("x", weight)},
		"output is float32":   {opkit.Input("x", good), opkit.Into(good)},
		"takes only":          {opkit.Input("x", good), opkit.Attr("axis", 1)},
		"constant of a Progr": {opkit.Input("x", floats(t, rt, make([]float32, 4), 2, 2)), opkit.Into(weight)},
	} {
		_, err := p.Run(ctx, args...)
		wantError(t, err, opkit.ErrInvalid, words)
	}
}

func TestBuilderKeepsAFailedSplitForBuild(t *testing.T) {
	b := open(t).NewBuilder()
	x := b.Input("x", attr.Float32, 2)
	third := b.Split(x, []int{1, 1, 1}, 0)[2]
	second := b.Call(t.Context(), "split", []opkit.Value{x}, opkit.Attrs(attr.Map{"sections": attr.Of(attr.Ints(1, 1))}))[1]
	p, err := b.Build(t.Context(), second, third)
	wantError(t, err, opkit.ErrInvalid, "op 1", "sections")
	_, err = p.Run(t.Context())
	wantError(t, err, opkit.ErrInvalid, "the Program is nil")
}

func TestBuilderReadsATensorAttributeAtOnce(t *testing.T) {
	rt := open(t)
	b, axis := rt.NewBuilder(), tensorOf(t, rt, []int64{1})
	rows := b.Relu(b.Sum(b.Constant(floats(t, rt, []float32{1, 2, 3, -4}, 2, 2)), opkit.Attr("axis", axis)))
	must(0, opkit.CopyFrom(axis, []int64{0}))
	wantValues[float32](t, must(must(b.Build(t.Context(), rows)).Run(t.Context()))[0], 3, 0)
}

func TestProgramDataErrorMarksItsTarget(t *testing.T) {
	rt := open(t)
	b := rt.NewBuilder()
	p := must(b.Build(t.Context(), b.Gather(b.Constant(floats(t, rt, []float32{5, 6})), b.Input("i", attr.Int64, 1))))
	dst := floats(t, rt, []float32{0})
	if _, err := p.Run(t.Context(), opkit.Input("i", tensorOf(t, rt, []int64{math.MaxInt32})), opkit.Into(dst)); err == nil || !strings.Contains(err.Error(), "gather") {
		t.Fatalf("got %v; want an error from gather", err)
	}
	_, err := opkit.Values[float32](dst)
	wantError(t, err, opkit.ErrDamaged)
	must(p.Run(t.Context(), opkit.Input("i", tensorOf(t, rt, []int64{1})), opkit.Into(dst)))
	wantValues[float32](t, dst, 6)
}

func BenchmarkProgram(b *testing.B) {
	rt := open(b)
	builder := rt.NewBuilder()
	v := builder.Input("x", attr.Float32, meta.Unknown, 4)
	for range 100 {
		v = builder.Add(v, v)
	}
	p := must(builder.Build(b.Context(), v))
	b.Run("run 100 ops", func(b *testing.B) {
		x, out := floats(b, rt, make([]float32, 4), 1, 4), floats(b, rt, make([]float32, 4), 1, 4)
		b.ReportAllocs()
		for b.Loop() {
			must(p.Run(b.Context(), opkit.Input("x", x), opkit.Into(out)))
		}
	})
	b.Run("plan 100 ops", func(b *testing.B) {
		for rows := 1; b.Loop(); rows++ {
			must(p.Plan(b.Context(), opkit.InputMeta("x", meta.Tensor{DType: attr.Float32, Dims: []int{rows, 4}})))
		}
	})
}
