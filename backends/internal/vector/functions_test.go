package vector

import (
	"flag"
	"math"
	"slices"
	"testing"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/formula"
	"github.com/opkit/opkit/backends/internal/realmath"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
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

// loopOf applies the micro-kernel of that name to a slice.
func loopOf[T attr.Element](isa simd.ISA, name string) func(dst, x []T) {
	return func(dst, x []T) {
		out := kernelapi.NewTensor(dst, len(dst))
		p := formula.Single(isa, simd.Maps(out.DType.String())[name], &out)
		p.Tensor(attr.Bytes(x), out.Dims)
		p.Run(new(kernelapi.Call), pieceBytes, false)
	}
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
		"exp":     {"exp", loopOf[float32](isa, "exp"), math.Exp},
		"log":     {"log", loopOf[float32](isa, "log"), math.Log},
		"erf":     {"erf", loopOf[float32](isa, "erf"), math.Erf},
		"tanh":    {"tanh", loopOf[float32](isa, "tanh"), math.Tanh},
		"rsqrt":   {"rsqrt", loopOf[float32](isa, "rsqrt"), func(x float64) float64 { return 1 / math.Sqrt(x) }},
		"sigmoid": {"sigmoid", loopOf[float32](isa, "sigmoid"), logistic},
		"silu":    {"silu", loopOf[float32](isa, "silu"), func(x float64) float64 { return x * logistic(x) }},
		"gelu":    {"gelu", loopOf[float32](isa, "gelu"), func(x float64) float64 { return x * math.Erfc(-x/math.Sqrt2) / 2 }},
		"expm1":   {"expm1", loopOf[float32](isa, "expm1"), math.Expm1},
		"log1p":   {"log1p", loopOf[float32](isa, "log1p"), math.Log1p},
		"sin":     {"sin", loopOf[float32](isa, "sin"), realmath.Sin},
		"cos":     {"cos", loopOf[float32](isa, "cos"), realmath.Cos},
		"approximate_gelu": {"gelu", loopOf[float32](isa, "gelu_tanh"), func(x float64) float64 {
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
