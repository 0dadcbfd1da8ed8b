package opkit_test

import (
	"errors"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/native"
	"github.com/opkit/opkit/internal/check/testplugin"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// A feature that every CPU of this architecture has, and one that none has.
func someFeatures(t *testing.T) (present, absent string) {
	t.Helper()
	switch runtime.GOARCH {
	case "amd64":
		return "sse2", "neon"
	case "arm64":
		return "neon", "avx2"
	}
	t.Skip("no features are known for " + runtime.GOARCH)
	return "", ""
}

// marking is a kernel for abs whose output says which kernel ran.
func marking(mark float32, features ...string) kernelapi.Kernel {
	k := kernelapi.Unary("abs", func(_, out []float32) { out[0] = mark })
	k.Features = features
	return k
}

func TestTheKernelWithTheMostFeaturesThatCanRunWins(t *testing.T) {
	present, absent := someFeatures(t)
	declining := marking(2, present)
	declining.Accept = func(*kernelapi.Call) error { return errors.New("no") }
	for _, c := range []struct {
		name, hidden string
		kernels      []kernelapi.Kernel
		want         float32
		reason       string
	}{
		{"offered", "", []kernelapi.Kernel{marking(1), marking(2, present), marking(3, present, absent)}, 2, "its kernel uses " + present},
		{"hidden", present, []kernelapi.Kernel{marking(1), marking(2, present)}, 1, "highest priority"},
		{"withdrawn", present, []kernelapi.Kernel{marking(1), marking(2, present)}, 1, "its kernel that uses " + present + " cannot serve: it needs"},
		{"declined", "", []kernelapi.Kernel{marking(1), declining}, 1, "highest priority"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Setenv("OPKIT_DISABLE_FEATURES", c.hidden)
			rt := open(t, toy(c.kernels...))
			var why opkit.Explanation
			wantValues(t, must(rt.Abs(t.Context(), floats(t, rt, []float32{-9}), opkit.Report(&why))), c.want)
			if !strings.Contains(why.Reason, c.reason) {
				t.Errorf("the reason is %q; want %q in it", why.Reason, c.reason)
			}
			if keys := rt.Kernels(); len(slices.Compact(slices.Clone(keys))) != len(keys) {
				t.Error("a key is listed twice")
			}
		})
	}
	rt := open(t, toy(marking(1, absent)))
	_, err := rt.Abs(t.Context(), floats(t, rt, []float32{-9}), opkit.Pin("toy"))
	wantError(t, err, opkit.ErrNotFound, "CPU feature "+absent)
}

func TestReducedPrecisionIsUsedOnlyOnRequest(t *testing.T) {
	dir := t.TempDir()
	testplugin.Install(t, dir, testplugin.Behaviour{Name: "rounding", Rounds: true})
	const exact, rounded = 1 + 0x1p-12, 1
	for _, c := range []struct {
		name, variable string
		option         attr.DataType
		want           float32
		reason         string
	}{
		{"by default", "", 0, exact, "which the host does not allow"},
		{"by option", "", attr.BFloat16, rounded, "its kernel has bfloat16 precision"},
		{"by variable", "bfloat16", 0, rounded, "its kernel has bfloat16 precision"},
		{"the option wins", "bfloat16", attr.Float32, exact, "which the host does not allow"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Setenv("OPKIT_PRECISION", c.variable)
			rt := open(t, opkit.WithBackendFolders(dir), opkit.WithPrecision(c.option))
			var why opkit.Explanation
			x, y := floats(t, rt, []float32{exact}, 1, 1), floats(t, rt, []float32{1}, 1, 1)
			wantValues(t, must(rt.MatMul(t.Context(), x, y, opkit.Report(&why))), c.want)
			if got := why.Candidates[0]; got.Backend != "rounding" || !strings.Contains(got.Reason, c.reason) {
				t.Errorf("got %+v; want the reason %q", got, c.reason)
			}
		})
	}
}

func TestExplainSaysWhyAKernelOfReducedPrecisionDeclines(t *testing.T) {
	full := kernelapi.Kernel{Op: "matmul", DType: attr.Float32, Run: func(*kernelapi.Call) error { return nil }}
	rounding := full
	rounding.Precision, rounding.Accept = attr.BFloat16, func(*kernelapi.Call) error { return errors.New("too few rows") }
	const want = "its kernel that has bfloat16 precision cannot serve: it declines the call: too few rows"
	for _, allowed := range []attr.DataType{attr.BFloat16, attr.Float32} {
		rt := open(t, toy(full, rounding), opkit.WithPrecision(allowed))
		square := meta.Tensor{DType: attr.Float32, Dims: []int{2, 2}}
		why := must(rt.Explain(t.Context(), "matmul", opkit.InputMeta("x", square), opkit.InputMeta("y", square)))
		if why.Backend != "toy" || strings.Contains(why.Reason, want) != (allowed == attr.BFloat16) {
			t.Errorf("with %v allowed, it runs on %s: %s", allowed, why.Backend, why.Reason)
		}
	}
}

func TestAPlanShowsReducedPrecision(t *testing.T) {
	rounding := kernelapi.Kernel{Op: "matmul", DType: attr.Float32, Precision: attr.BFloat16, Run: func(*kernelapi.Call) error { return nil }}
	for allowed, want := range map[attr.DataType]attr.DataType{attr.BFloat16: attr.BFloat16, attr.Float32: 0} {
		b := open(t, toy(rounding), opkit.WithPrecision(allowed)).NewBuilder()
		square := meta.Tensor{DType: attr.Float32, Dims: []int{2, 2}}
		x := b.InputPort(opkit.Port{Name: "x", Meta: square})
		p := must(b.Build(t.Context(), b.MatMul(x, x)))
		plan := must(p.Plan(t.Context(), opkit.InputMeta("x", square)))
		if p.Close(); plan.Steps[0].Precision != want || strings.Contains(plan.String(), "bfloat16 precision") != (want != 0) {
			t.Errorf("with %v allowed, the precision is %v in\n%v", allowed, plan.Steps[0].Precision, plan)
		}
	}
}

func TestAnUnknownPrecisionIsAnError(t *testing.T) {
	wantError(t, errorOf(opkit.Open(t.Context(), opkit.WithPrecision(attr.Int8))), opkit.ErrInvalid, "WithPrecision", "int8", "bfloat16")
	t.Setenv("OPKIT_PRECISION", "low")
	wantError(t, errorOf(opkit.Open(t.Context())), opkit.ErrInvalid, "OPKIT_PRECISION", "low")
}

type bundle struct {
	kernelapi.Description
	members []kernelapi.Backend
}

func (b bundle) Backends() []kernelapi.Backend { return b.members }

func TestABundleLinksEachOfItsBackends(t *testing.T) {
	rt := open(t, opkit.WithBackend(bundle{members: []kernelapi.Backend{
		kernelapi.Description{Name: "old", Priority: 100, Kernels: []kernelapi.Kernel{marking(1)}},
		kernelapi.Description{Name: "new", Priority: 110, Kernels: []kernelapi.Kernel{marking(2)}},
	}}))
	x := floats(t, rt, []float32{-9})
	wantValues[float32](t, must(rt.Abs(t.Context(), x)), 2)
	wantValues[float32](t, must(rt.Abs(t.Context(), x, opkit.Pin("old"))), 1)
}

func TestNativeRunsOnAVX512AndKeepsAVX2(t *testing.T) {
	for hidden, want := range map[string]string{"": "avx512", "avx512": "avx2", "avx512vl": "avx2"} {
		t.Run("hiding "+hidden, func(t *testing.T) {
			if !slices.Contains(open(t).CPUFeatures(), "avx512vl") {
				t.Skip("this CPU has no AVX-512")
			}
			t.Setenv("OPKIT_DISABLE_FEATURES", hidden)
			rt := open(t, opkit.WithBackend(native.New()))
			var why opkit.Explanation
			x := floats(t, rt, []float32{-9})
			if wantValues[float32](t, must(rt.Abs(t.Context(), x, opkit.Report(&why))), 9); why.Backend != want {
				t.Errorf("it ran on %s; want %s", why.Backend, want)
			}
			wantValues[float32](t, must(rt.Abs(t.Context(), x, opkit.Pin("avx2"))), 9)
		})
	}
}
