package opkit_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/check/testplugin"
	"github.com/opkit/opkit/meta"
)

func wantRecorded(t *testing.T, rt *opkit.Runtime, path, want string) {
	t.Helper()
	if err := rt.Close(); err != nil {
		t.Fatal(err)
	}
	if got := string(must(os.ReadFile(path))); got != "opkit calls 1\n"+want {
		t.Errorf("the file has\n%swant\n%s", got, want)
	}
}

func TestCallsAreRecorded(t *testing.T) {
	path, ctx := filepath.Join(t.TempDir(), "calls"), t.Context()
	t.Setenv("OPKIT_RECORD", path)
	rt := open(t)
	x, y := floats(t, rt, []float32{1, 2, 3, 4}, 2, 2), tensorOf(t, rt, []float64{5, 6}, 2)
	for range 3 {
		must(rt.Scale(ctx, x, 2, opkit.Into(x)))
	}
	for seed := range 2 {
		must(rt.Run(ctx, "uniform", opkit.Attr("shape", []int{3}), opkit.Attr("seed", seed)))
	}
	must(rt.Add(ctx, x, y))
	must(rt.Explain(ctx, "relu", opkit.Input("x", x)))

	silent := open(t, opkit.WithRecording(""))
	must(silent.Relu(ctx, floats(t, silent, []float32{1}, 1)))

	wantRecorded(t, rt, path, `3 scale x=float32[2,2] scale=float32(2) bias=float32(0)
2 uniform shape=[3] min=float32(-1) max=float32(1)
1 add x=float64[2,2] y=float64[2]
1 cast x=float32[2,2] dtype=float64
`)
}

func TestAFusedStepIsRecordedWithItsParts(t *testing.T) {
	path, ctx := filepath.Join(t.TempDir(), "calls"), t.Context()
	layer := func(rt *opkit.Runtime) (opkit.Plan, []float32) {
		b := rt.NewBuilder()
		x := b.Input("x", attr.Float32, meta.Unknown, 3)
		weight, bias := b.Constant(floats(t, rt, []float32{1, 2, 3, 4, 5, 6}, 3, 2)), b.Constant(floats(t, rt, []float32{1, -99}, 2))
		program := must(b.Build(ctx, b.Tanh(b.Add(b.MatMul(x, b.Exp(weight)), bias))))
		defer program.Close()
		input := opkit.Input("x", floats(t, rt, []float32{0.001, 0, 0}, 1, 3))
		must(program.Run(ctx, input))
		return must(program.Plan(ctx, input)), must(opkit.Values[float32](must(program.Run(ctx, input))[0]))
	}
	rt := open(t, opkit.WithRecording(path))
	plan, values := layer(rt)
	if plainPlan, plainValues := layer(open(t)); plan.String() != plainPlan.String() || !slices.Equal(values, plainValues) {
		t.Errorf("recording gave %v by\n%vin place of %v by\n%v", values, plan, plainValues, plainPlan)
	}
	wantRecorded(t, rt, path, `2 fused_linear x=float32[1,3] weight=const:float32[3,2] bias=const:float32[2] formula=tanh(x0)
  linear x=float32[1,3] weight=const:float32[3,2] bias=const:float32[2]
    matmul x=float32[1,3] y=const:float32[3,2]
    add x=float32[1,2] y=const:float32[2]
  tanh x=float32[1,2]
0 exp x=float32[3,2]
`)
}

func TestNumbersReadFromTensorsAreNotRecorded(t *testing.T) {
	path, ctx := filepath.Join(t.TempDir(), "calls"), t.Context()
	rt := open(t, opkit.WithRecording(path))
	x, secret := floats(t, rt, []float32{1, 2, 3}, 3), floats(t, rt, []float32{4711}, 1)
	wantValues[float32](t, must(rt.Run(ctx, "full", opkit.Attr("shape", []int{1}), opkit.Attr("value", secret)))[0], 4711)
	must(rt.Run(ctx, "arange", opkit.Attr("start", 0), opkit.Attr("end", floats(t, rt, []float32{5}, 1))))

	b := rt.NewBuilder()
	operands := []opkit.Arg{opkit.InputValue("x", b.Input("x", attr.Float32, 3)), opkit.Attr("scale", b.Input("by", attr.Float32, 1))}
	program := must(b.Build(ctx, b.Call(ctx, "scale", nil, operands...)...))
	wantValues[float32](t, must(program.Run(ctx, opkit.Input("x", x), opkit.Input("by", secret)))[0], 4711, 2*4711, 3*4711)
	program.Close()
	wantRecorded(t, rt, path, `1 arange start=0.0 end=float64:5 step=1.0 dtype=float32
1 full shape=[1] value=float32(1)
1 scale x=float32[3] scale=float32(1) bias=float32(0)
`)
}

func TestARunIsRecordedOnceThoughItsCompilerDies(t *testing.T) {
	for _, when := range []string{"compiling", "running"} {
		t.Run(when, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "calls")
			rt, folder := plugDevice(t, testplugin.Behaviour{AlwaysDies: true}, opkit.WithRecording(path), opkit.WithoutPasses("all"))
			p, x := squares(t, rt, floats(t, rt, []float32{1})), column(t, rt, 3)
			if when == "running" {
				must(p.Plan(t.Context(), x))
			}
			must(0, os.WriteFile(filepath.Join(folder, testplugin.Die), nil, 0o600))
			must(p.Run(t.Context(), x))
			wantRecorded(t, rt, path, `1 add x=float32[1,1] y=float32[1,1]
1 multiply x=float32[1,1] y=float32[1,1]
1 relu x=float32[1,1]
1 subtract x=float32[1,1] y=const:float32[1]
`)
		})
	}
}

func TestOpenFailsIfItCannotRecord(t *testing.T) {
	_, err := opkit.Open(t.Context(), opkit.WithRecording(filepath.Join(t.TempDir(), "gone", "calls")))
	wantError(t, err, os.ErrNotExist, "recording calls in", "gone")
}
