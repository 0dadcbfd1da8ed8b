package docs_test

// The Programs of host-api.md are taken from this file.

import (
	"slices"
	"testing"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
)

// run builds the Program of one output, and runs it on x.
func run(t *testing.T, b *opkit.Builder, y opkit.Value, x *opkit.Tensor) *opkit.Tensor {
	t.Helper()
	return must(must(b.Build(t.Context(), y)).Run(t.Context(), opkit.Input("x", x)))[0]
}

func TestAttributeFromAValue(t *testing.T) {
	_, rt, given := open(t)
	b := rt.NewBuilder()
	x := b.Input("x", attr.Float32, meta.Unknown, meta.Unknown)
	count := b.Prod(b.Shape(x))
	y := b.Arange(0, 0, opkit.Attr("end", count), opkit.DType(attr.Float32))
	want(t, run(t, b, y, given), 0, 1, 2, 3)
}

func TestBranches(t *testing.T) {
	_, rt, given := open(t)
	b := rt.NewBuilder()
	x := b.Input("x", attr.Float32, 2, 2)
	anyNegative := b.LessThan(b.Min(x), b.Number(0))
	chosen := b.If(anyNegative,
		func() []opkit.Value { return []opkit.Value{b.Abs(x)} },
		func() []opkit.Value { return []opkit.Value{x} })
	want(t, run(t, b, chosen[0], given), 1, 2, 3, 4)
}

func TestLoops(t *testing.T) {
	_, rt, given := open(t)
	b := rt.NewBuilder()
	x := b.Input("x", attr.Float32, 2, 2)
	trips := b.Full(nil, 3, opkit.DType(attr.Int64))
	final, _ := b.Loop(trips, opkit.Value{}, []opkit.Value{x},
		func(turn opkit.Value, carried []opkit.Value) (again opkit.Value, next, stacked []opkit.Value) {
			return opkit.Value{}, []opkit.Value{b.Add(carried[0], carried[0])}, nil
		})
	want(t, run(t, b, final[0], given), 8, -16, 24, 32)
}

func TestDeferring(t *testing.T) {
	_, rt, given := open(t)
	b := rt.NewBuilder()
	x := b.InputMeta("x", meta.Tensor{DType: attr.Float32, UnknownRank: true})
	y := b.Defer([]opkit.Value{x}, nil, []meta.Tensor{{UnknownRank: true}},
		func(b *opkit.Builder, inputs, _ []opkit.Value) []opkit.Value {
			return []opkit.Value{b.Scale(inputs[0], len(inputs[0].Meta().Dims))}
		})
	want(t, run(t, b, y[0], given), 2, -4, 6, 8)
}

func TestNamesAndPlans(t *testing.T) {
	ctx, rt, weight := open(t)
	b := rt.NewBuilder()
	rows := meta.Tensor{DType: attr.Float32, Dims: []int{meta.Unknown, 2}}
	x := b.InputPort(opkit.Port{Name: "x", Meta: rows, DimNames: []string{"batch", ""}})
	b.Label("first layer")
	y := b.Relu(b.MatMul(x, b.Constant(weight)))
	program, err := b.Build(ctx, b.OutputPort(opkit.Port{Name: "scores"}, y))
	check(t, err)

	plan, err := program.Plan(ctx, opkit.InputMeta("x", meta.Tensor{DType: attr.Float32, Dims: []int{8, 2}}))
	check(t, err)
	if program.Outputs()[0].Name != "scores" || plan.Steps[0].Label != "first layer" || !slices.Equal(plan.Outputs[0].Dims, []int{8, 2}) {
		t.Errorf("got the outputs %v and the plan\n%v", program.Outputs(), plan)
	}
}
