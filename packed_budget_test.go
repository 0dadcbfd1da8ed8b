package opkit_test

import (
	"slices"
	"testing"
	"time"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/native"
)

func TestPackedWeightsGiveWayAndKeepTheBits(t *testing.T) {
	dir, vector := bundledPlugins(t)
	t.Run("linked", func(t *testing.T) { testPackedWeights(t, vector, opkit.WithBackend(native.New())) })
	for _, level := range []string{"auto", "inline"} {
		t.Run(level, func(t *testing.T) {
			testPackedWeights(t, vector,
				opkit.WithBackendFolders(dir), opkit.WithTransport(level), opkit.WithStartTimeout(time.Minute), opkit.WithFreezeTimeout(time.Minute))
		})
	}
}

func testPackedWeights(t *testing.T, vector string, options ...opkit.Option) {
	const side, weightSize, budget = 1024, 4 << 20, 32 << 20
	if !slices.Contains(open(t).CPUFeatures(), vector) {
		t.Skip("this CPU has no vector backend")
	}
	rt, ctx := open(t, append(options, opkit.WithMemoryBudget(budget))...), t.Context()
	random := func(dims ...int) *opkit.Tensor {
		return must(rt.Gaussian(ctx, dims, opkit.Attr("dtype", attr.Float32)))
	}
	x, weight, b := random(8, side), random(side, side), rt.NewBuilder()
	program := must(b.Build(ctx, b.MatMul(b.Input("x", attr.Float32, 8, side), b.Constant(weight))))
	run := func(packed bool) (values []float32) {
		t.Helper()
		for range 10 {
			out := must(program.Run(ctx, opkit.Input("x", x), opkit.Pin(vector)))[0]
			values = must(opkit.Values[float32](out))
			out.Release()
		}
		if cached := rt.Stats().Memory.Cached; cached >= weightSize != packed {
			t.Errorf("%d bytes are cached, where the weight being packed is %v", cached, packed)
		}
		return values
	}
	want := run(true)
	large := must(rt.Empty(ctx, []int{budget - weightSize - weightSize/2}, opkit.Attr("dtype", attr.Uint8)))
	unpacked := run(false)
	large.Release()
	if !slices.Equal(unpacked, want) || !slices.Equal(run(true), want) {
		t.Error("the bits depend on whether the weight is packed")
	}
	if program.Close(); rt.Stats().Memory.Cached >= weightSize {
		t.Error("the packed weight outlived its Program")
	}
}

func TestAWeightThatProgramsShareIsPackedOnce(t *testing.T) {
	const side, weightSize = 1024, 4 << 20
	rt, ctx := open(t, opkit.WithBackend(native.New())), t.Context()
	weight := must(rt.Gaussian(ctx, []int{side, side}, opkit.Attr("dtype", attr.Float32)))
	build := func() *opkit.Program {
		b := rt.NewBuilder()
		return must(b.Build(ctx, b.MatMul(b.Input("x", attr.Float32, 8, side), b.Constant(weight))))
	}
	packedForms := func() int { return rt.Stats().Memory.Cached / weightSize }
	first := build()
	if packedForms() == 0 {
		t.Skip("this CPU has no vector backend")
	}
	second := build()
	both := packedForms()
	first.Close()
	one := packedForms()
	if second.Close(); both != 1 || one != 1 || packedForms() != 0 {
		t.Errorf("two, one and no Programs have %d, %d and %d packed forms; want 1, 1 and 0", both, one, packedForms())
	}
}
