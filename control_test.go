package opkit_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
)

type values = []opkit.Value

func literal[T attr.Element](b *opkit.Builder, elements []T, dims ...int) opkit.Value {
	return b.Literal(attr.Literal{Type: attr.DataTypeOf[T](), Dims: dims, Data: attr.Bytes(elements)})
}

func dim(b *opkit.Builder, x opkit.Value, axis int64) opkit.Value {
	return b.Gather(b.Shape(x), literal(b, []int64{axis}, 1))
}

func opsOf(plan opkit.Plan) (ops []string) {
	for _, s := range plan.Steps {
		ops = append(ops, s.Op)
	}
	return ops
}

// built also checks that runs leave nothing behind but their outputs.
func built(t *testing.T, rt *opkit.Runtime, b *opkit.Builder, outputs ...opkit.Value) func(...opkit.Arg) []*opkit.Tensor {
	p := must(b.Build(t.Context(), outputs...))
	t.Cleanup(p.Close)
	return func(args ...opkit.Arg) []*opkit.Tensor {
		t.Helper()
		before := rt.Stats().Memory.InUse
		for _, x := range must(p.Run(t.Context(), args...)) {
			x.Release()
		}
		if after := rt.Stats().Memory.InUse; after > before {
			t.Errorf("a run left %d bytes in use", after-before)
		}
		return must(p.Run(t.Context(), args...))
	}
}

func TestShapeArithmeticIsNoStep(t *testing.T) {
	rt := open(t)
	b := rt.NewBuilder()
	x := b.Input("x", attr.Float32, meta.Unknown, 6)
	shape := b.Concat(values{b.Scale(dim(b, x, 0), 2), literal(b, []int64{3}, 1)})
	y := b.Relu(b.Reshape(x, nil, opkit.Attr("shape", shape)))
	if width, known := dim(b, x, 1).Known(); !known || width.String() != "int64:[6]" || y.Meta().String() != "float32[-1,3]" {
		t.Errorf("the Builder knows the width as %v, and the output as %v", width, y.Meta())
	}
	p := must(b.Build(t.Context(), y))
	for _, rows := range []int{1, 5} {
		plan := must(p.Plan(t.Context(), opkit.InputMeta("x", meta.Tensor{DType: attr.Float32, Dims: []int{rows, 6}})))
		if !slices.Equal(opsOf(plan), []string{"relu"}) || plan.Incomplete || !slices.Equal(plan.Outputs[0].Dims, []int{2 * rows, 3}) {
			t.Errorf("for %d rows, got %v and the plan\n%v", rows, plan.Outputs, plan)
		}
	}
}

func TestAttributesFollowAnInput(t *testing.T) {
	rt := open(t)
	b := rt.NewBuilder()
	x, k := b.Input("x", attr.Float32, 4), b.Input("k", attr.Int64)
	top, _ := b.TopK(x, 0, opkit.Attr("k", k))
	run := built(t, rt, b, b.Scale(top, 0, opkit.Attr("scale", k)))
	given := opkit.Input("x", floats(t, rt, []float32{1, 4, 2, 3}))
	wantValues[float32](t, run(given, opkit.Input("k", must(opkit.FromValue(rt, int64(1)))))[0], 4)
	wantValues[float32](t, run(given, opkit.Input("k", must(opkit.FromValue(rt, int64(3)))))[0], 12, 9, 6)
}

func TestSizesThatDependOnData(t *testing.T) {
	rt := open(t)
	b := rt.NewBuilder()
	x := b.Input("x", attr.Int64, meta.Unknown)
	doubled := b.Add(x, x)
	counted := b.Arange(0, 0, opkit.Attr("end", b.Sum(x)))
	p := must(b.Build(t.Context(), b.Concat(values{doubled, counted}), doubled))
	for _, c := range [][2][]int64{{{1, 2}, {2, 4, 0, 1, 2}}, {{0, 1}, {0, 2, 0}}, {{0}, {0}}} {
		wantValues(t, must(p.Run(t.Context(), opkit.Input("x", tensorOf(t, rt, c[0]))))[0], c[1]...)
	}
	given, targets := opkit.Input("x", tensorOf(t, rt, []int64{1})), []*opkit.Tensor{tensorOf(t, rt, []int64{9, 9}), tensorOf(t, rt, []int64{9})}
	must(p.Run(t.Context(), given, opkit.Into(targets[0]), opkit.Into(targets[1])))
	wantValues[int64](t, targets[0], 2, 0)
	wantValues[int64](t, targets[1], 2)
	if plan, profile := must(p.Plan(t.Context(), given)), must(p.Profile(t.Context(), given)); !plan.Incomplete || profile.Incomplete || !slices.Contains(opsOf(profile), "concat") {
		t.Errorf("got the plan\n%vand the profile\n%v", plan, profile)
	}
}

func TestConstantsAreFoldedUnlessTheyGrow(t *testing.T) {
	rt := open(t)
	b := rt.NewBuilder()
	weight := must(rt.Full(t.Context(), []int{100, 100}, 1))
	product := b.MatMul(b.Input("x", attr.Float32, 1, 100), b.Exp(b.Transpose(b.Constant(weight), []int{1, 0})))
	weight.Release()
	p := must(b.Build(t.Context(), b.Add(product, b.Full([]int{1 << 16, 100}, 1))))
	plan := must(p.Plan(t.Context(), opkit.InputMeta("x", meta.Tensor{DType: attr.Float32, Dims: []int{1, 100}})))
	if inUse := rt.Stats().Memory.InUse; !slices.Equal(opsOf(plan), []string{"matmul", "full", "add"}) || inUse != 100*100*4 {
		t.Errorf("%d bytes are in use, for the plan\n%v", inUse, plan)
	}
}

func TestIf(t *testing.T) {
	rt := open(t)
	b := rt.NewBuilder()
	x := b.Input("x", attr.Float32, meta.Unknown)
	positive := b.GreaterThan(b.Sum(x), literal(b, []float32{0}))
	run := built(t, rt, b, b.If(positive, func() values {
		// This branch is itself cut, and so is run as a graph of its own.
		return values{b.Arange(0, 0, opkit.Attr("end", b.Sum(b.Abs(x))), opkit.Attr("dtype", attr.Float32)), x}
	}, func() values {
		return values{b.Sum(x), literal(b, []float32{7}, 1)}
	})...)
	out := run(opkit.Input("x", floats(t, rt, []float32{-1, 2})))
	wantValues[float32](t, out[0], 0, 1, 2)
	wantValues[float32](t, out[1], -1, 2)
	out = run(opkit.Input("x", floats(t, rt, []float32{-1, -2})))
	wantValues[float32](t, out[0], -3)
	wantValues[float32](t, out[1], 7)
}

func TestIfOnADimCostsNothingAndGuardsItsBranch(t *testing.T) {
	rt := open(t)
	b := rt.NewBuilder()
	x := b.Input("x", attr.Float32, meta.Unknown, 3)
	out := b.If(b.Equal(dim(b, x, 0), literal(b, []int64{1})),
		func() values { return values{b.Add(x, b.Full([]int{2}, 1))} },
		func() values { return values{b.Relu(x)} })
	p := must(b.Build(t.Context(), out...))
	rows := func(n int) opkit.Arg {
		return opkit.InputMeta("x", meta.Tensor{DType: attr.Float32, Dims: []int{n, 3}})
	}
	if plan := must(p.Plan(t.Context(), rows(2))); plan.Incomplete || !slices.Equal(opsOf(plan), []string{"relu"}) {
		t.Errorf("got\n%v", plan)
	}
	wantError(t, errorOf(p.Plan(t.Context(), rows(1))), opkit.ErrInvalid, "add", "[2]")
}

func TestLoop(t *testing.T) {
	rt := open(t)
	b := rt.NewBuilder()
	x, limit := b.Input("x", attr.Int64, 1), literal(b, []int64{20})
	final, stacked := b.Loop(b.Input("trips", attr.Int64), opkit.Value{}, values{x, x}, func(turn opkit.Value, carried values) (opkit.Value, values, values) {
		doubled := b.Add(carried[0], carried[0])
		return b.LessThan(b.Sum(doubled), limit), values{doubled, b.Concat(values{carried[1], doubled})}, values{b.Add(x, turn)}
	})
	run := built(t, rt, b, final[1], stacked[0])
	for trips, want := range map[int64][2][]int64{0: {{3}, {}}, 2: {{3, 6, 12}, {3, 4}}, 99: {{3, 6, 12, 24}, {3, 4, 5}}} {
		out := run(opkit.Input("x", tensorOf(t, rt, []int64{3})), opkit.Input("trips", must(opkit.FromValue(rt, trips))))
		wantValues(t, out[0], want[0]...)
		if wantValues(t, out[1], want[1]...); !slices.Equal(out[1].Shape(), []int{len(want[1]), 1}) {
			t.Errorf("%d trips stacked %v", trips, out[1].Meta())
		}
	}
}

func TestScanWithinALoopReadsOuterValues(t *testing.T) {
	rt := open(t)
	b := rt.NewBuilder()
	x, step := b.Input("x", attr.Float32, meta.Unknown, 2), b.Input("step", attr.Float32)
	final, _ := b.Loop(literal(b, []int64{2}), opkit.Value{}, values{x}, func(_ opkit.Value, carried values) (opkit.Value, values, values) {
		_, sums := b.Scan(values{b.Full([]int{2}, 0)}, carried, func(sum, rows values) (values, values) {
			next := b.Add(b.Add(sum[0], rows[0]), step)
			return values{next}, values{next}
		})
		return opkit.Value{}, sums, nil
	})
	out := built(t, rt, b, final...)(opkit.Input("x", floats(t, rt, []float32{1, 2, 3, 4}, 2, 2)), opkit.Input("step", must(opkit.FromValue(rt, float32(10)))))
	wantValues[float32](t, out[0], 21, 22, 55, 58)
}

func TestEndlessLoopEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	var steps atomic.Int32
	rt := open(t, opkit.WithCallHook(func(opkit.CallInfo) {
		if steps.Add(1) == 100 {
			cancel()
		}
	}))
	b := rt.NewBuilder()
	final, _ := b.Loop(opkit.Value{}, opkit.Value{}, values{b.Input("x", attr.Float32)}, func(_ opkit.Value, carried values) (opkit.Value, values, values) {
		return opkit.Value{}, values{b.Relu(carried[0])}, nil
	})
	_, err := must(b.Build(ctx, final...)).Run(ctx, opkit.Input("x", must(opkit.FromValue(rt, float32(1)))))
	if wantError(t, err, context.Canceled); steps.Load() != 100 {
		t.Errorf("it took %d steps", steps.Load())
	}
}

func TestDeferIsWrittenOnceForEachPlan(t *testing.T) {
	rt, refused := open(t), errors.New("no zeros")
	b, written := rt.NewBuilder(), 0
	x := b.InputMeta("x", meta.Tensor{DType: attr.Int64, UnknownRank: true})
	out := b.Defer(values{x}, values{b.Max(x)}, []meta.Tensor{{UnknownRank: true}}, func(b *opkit.Builder, in, reads values) values {
		written++
		largest, _ := reads[0].Known()
		m := in[0].Meta()
		if attr.Elements[int64](largest.Data)[0] == 0 {
			b.Fail(refused)
		}
		return values{b.Scale(b.Multiply(in[0], reads[0]), m.Rank())}
	})
	p := must(b.Build(t.Context(), b.Abs(out[0])))
	for range 3 {
		wantValues[int64](t, must(p.Run(t.Context(), opkit.Input("x", tensorOf(t, rt, []int64{-1, 2}))))[0], 2, 4)
		wantValues[int64](t, must(p.Run(t.Context(), opkit.Input("x", tensorOf(t, rt, []int64{3}, 1, 1))))[0], 18)
	}
	if wantError(t, errorOf(p.Run(t.Context(), opkit.Input("x", tensorOf(t, rt, []int64{0})))), refused); written != 3 {
		t.Errorf("it was written %d times; want 3", written)
	}
}

func TestPortsAndLabels(t *testing.T) {
	rt := open(t)
	b := rt.NewBuilder()
	free := meta.Tensor{DType: attr.Int64, Dims: []int{meta.Unknown}}
	ids := b.InputPort(opkit.Port{Name: "ids", Meta: free, DimNames: []string{"tokens"}})
	b.Label("lookup\n1")
	rows := b.Gather(b.Constant(floats(t, rt, []float32{5, 6})), ids)
	if err := b.Try(func() { b.Add(rows, ids) }); err == nil || !strings.HasPrefix(err.Error(), `lookup\n1: add`) {
		t.Errorf("Try gave %v", err)
	}
	p := must(b.Build(t.Context(), b.OutputPort(opkit.Port{Name: "rows", Meta: free, DimNames: []string{"tokens"}}, rows), ids))
	in, out := p.Inputs(), p.Outputs()
	if in[0].Name != "ids" || out[0].Name != "rows" || out[0].Meta.String() != "float32[-1]" || out[0].DimNames[0] != "tokens" || out[1].Name != "" {
		t.Errorf("got the inputs %v and the outputs %v", in, out)
	}
	_, err := p.Run(t.Context(), opkit.Input("ids", tensorOf(t, rt, []int64{2})))
	if !errors.As(err, new(*opkit.KernelError)) || !strings.HasPrefix(err.Error(), `lookup\n1: gather`) {
		t.Errorf("got %v", err)
	}
}

func TestMisusedBodies(t *testing.T) {
	rt := open(t)
	for words, write := range map[string]func(b *opkit.Builder, x, flag opkit.Value) opkit.Value{
		"body that has ended": func(b *opkit.Builder, x, flag opkit.Value) (leaked opkit.Value) {
			b.If(flag, func() values { leaked = b.Relu(x); return values{x} }, func() values { return values{x} })
			return b.Relu(leaked)
		},
		"want one bool": func(b *opkit.Builder, x, _ opkit.Value) opkit.Value {
			return b.If(x, func() values { return values{x} }, func() values { return values{x} })[0]
		},
		"float32 in one branch": func(b *opkit.Builder, x, flag opkit.Value) opkit.Value {
			return b.If(flag, func() values { return values{x} }, func() values { return values{flag} })[0]
		},
		"comes out as bool": func(b *opkit.Builder, x, flag opkit.Value) opkit.Value {
			final, _ := b.Loop(opkit.Value{}, flag, values{x}, func(opkit.Value, values) (opkit.Value, values, values) { return flag, values{flag}, nil })
			return final[0]
		},
		"has no rows": func(b *opkit.Builder, x, flag opkit.Value) opkit.Value {
			final, _ := b.Scan(values{x}, values{flag}, func(carried, _ values) (values, values) { return carried, nil })
			return final[0]
		},
	} {
		b := rt.NewBuilder()
		wantError(t, errorOf(b.Build(t.Context(), write(b, b.Input("x", attr.Float32, 2), b.Input("flag", attr.Bool)))), opkit.ErrInvalid, words)
	}
}
