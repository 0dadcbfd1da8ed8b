package vector

import (
	"flag"
	"math"
	"slices"
	"testing"

	"github.com/opkit/opkit/meta"
)

var sweepStride = flag.Uint64("sweep", 16411, "check every n-th float32 in TestFunctionsKeepTheirBounds; 1 takes minutes")

// edgeValues returns the floats around which some function changes its ways.
func edgeValues() []float32 {
	edges := []float32{float32(math.NaN())}
	for _, v := range []float32{0, 0x1p-126, math.Sqrt2 / 2, 1, 4, 6, 10, 20, 87.33655, 88.72284, 103.97208, math.MaxFloat32} {
		for _, near := range []float32{math.Nextafter32(v, 0), v, math.Nextafter32(v, float32(math.Inf(1)))} {
			edges = append(edges, near, -near)
		}
	}
	return edges
}

// errorOf returns got's distance from want, in the epsilons of a bound. It is
// infinite for a wrong sign, and for a NaN or an infinity out of place.
func errorOf(got float32, want float64, of meta.Magnitude) float64 {
	wide, least := float64(got), 0x1p-126
	switch {
	case math.IsNaN(want) && math.IsNaN(wide), math.IsInf(wide, 0) && got == float32(want):
		return 0
	case math.IsNaN(want) || math.IsNaN(wide) || math.IsInf(want, 0) || math.Signbit(want) != math.Signbit(wide):
		return math.Inf(1)
	case of == meta.OfResultOrOne:
		least = 1
	}
	return math.Abs(wide-want) / max(math.Abs(want), least) * 0x1p23
}

func TestFunctionsKeepTheirBounds(t *testing.T) {
	isa := bestISA(t)
	t.Parallel()
	logistic := func(x float64) float64 { return 1 / (1 + math.Exp(-x)) }
	for name, f := range map[string]struct {
		op   string
		loop func(dst, x []float32)
		want func(float64) float64
	}{
		"exp":     {"exp", isa.ExpF32, math.Exp},
		"log":     {"log", isa.LogF32, math.Log},
		"erf":     {"erf", isa.ErfF32, math.Erf},
		"tanh":    {"tanh", isa.TanhF32, math.Tanh},
		"rsqrt":   {"rsqrt", isa.RsqrtF32, func(x float64) float64 { return 1 / math.Sqrt(x) }},
		"sigmoid": {"sigmoid", isa.SigmoidF32, logistic},
		"silu":    {"silu", isa.SiluF32, func(x float64) float64 { return x * logistic(x) }},
		"gelu":    {"gelu", isa.GeluF32, func(x float64) float64 { return x * math.Erfc(-x/math.Sqrt2) / 2 }},
		"approximate_gelu": {"gelu", isa.GeluTanhF32, func(x float64) float64 {
			return x * logistic(2*math.Sqrt(2/math.Pi)*(x+0.044715*x*x*x))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ops := meta.Ops()
			bound := ops[slices.IndexFunc(ops, func(op *meta.Op) bool { return op.Name == f.op })].Bound
			const chunk = 4096
			x, got, worst := edgeValues(), make([]float32, chunk), 0.0
			for bits := uint64(0); len(x) > 0; {
				f.loop(got[:len(x)], x)
				for i, v := range x {
					want := f.want(float64(v))
					if worst = max(worst, errorOf(got[i], want, bound.Of)); worst > bound.Epsilons {
						t.Fatalf("at %g: got %g, want %g, which is %.2fε off; the bound is %v", v, got[i], want, worst, bound)
					}
				}
				for x = x[:0]; len(x) < chunk && bits <= math.MaxUint32; bits += *sweepStride {
					x = append(x, math.Float32frombits(uint32(bits)))
				}
			}
			t.Logf("the largest error is %.3fε", worst)
		})
	}
}
