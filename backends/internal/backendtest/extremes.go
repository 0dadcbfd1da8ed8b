package backendtest

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/check/cases"
	"github.com/opkit/opkit/kernelapi"
)

// CheckNormsOfExtremeRows moves rows of small whole numbers, by steps that are exact and change no
// result, to both ends of T's range and far from zero. A plain formula on the small row gives the truth.
func CheckNormsOfExtremeRows[T float32 | float64](t *testing.T, backend kernelapi.Backend) {
	t.Helper()
	digits, highest, lowest := 24, 128, -149
	if attr.DataTypeOf[T]() == attr.Float64 {
		digits, highest, lowest = 53, 1024, -1074
	}
	r := rand.New(rand.NewPCG(3, 4))
	for _, n := range []int{2, 3, 4, 37, 1031} {
		small := make([]float64, n)
		for i := range small {
			small[i] = float64(r.IntN(31) - 15)
		}
		small[0], small[1] = 15, -15
		for _, op := range []string{"layer_norm", "rms_norm"} {
			check := func(offset float64, exponent int, epsilon float64) {
				x, want := make([]T, 0, 2*n), plainNorm(small, op == "layer_norm")
				for _, v := range slices.Concat(small, small) {
					x = append(x, T(math.Ldexp(v+offset, exponent)))
				}
				ones := kernelapi.NewTensor(slices.Repeat([]T{1}, n), n)
				out := Run(t, backend, op, Attrs{"epsilon": epsilon}, kernelapi.NewTensor(x, 2, n), ones)
				for i, got := range kernelapi.Values[T](out[0]) {
					if !(math.Abs(float64(got)-want[i%n]) <= math.Ldexp(32, -digits)) {
						t.Fatalf("%s of %d values, (x + %g)·2^%d: element %d is %v; want %v", op, n, offset, exponent, i, got, want[i%n])
					}
				}
			}
			for exponent := highest - 4; exponent > digits; exponent -= 1 + (highest-exponent)/8 {
				check(0, exponent, 1e-5)
			}
			for exponent := lowest; exponent < 0; exponent += 1 + (exponent-lowest)/8 {
				check(0, exponent, 0)
			}
			for size := 5; size < digits && op == "layer_norm"; size += 2 {
				for _, exponent := range []int{lowest, 0, highest / 2, highest - size - 1} {
					check(math.Ldexp(1, size), exponent, 0)
				}
			}
		}
	}
	for _, v := range []T{0.1, 1e20, T(math.Ldexp(0.7, highest)), T(math.Ldexp(-0.9, highest))} {
		out := Run(t, backend, "layer_norm", nil, kernelapi.NewTensor(slices.Repeat([]T{v}, 37), 1, 37))
		if got := kernelapi.Values[T](out[0]); !slices.Equal(got, make([]T, 37)) {
			t.Errorf("layer_norm of a row that is all %v gives %v; want zeros", v, got)
		}
	}
}

func plainNorm(x []float64, centred bool) (out []float64) {
	var sum, squares float64
	n := float64(len(x))
	for _, v := range x {
		if squares += v * v; centred {
			sum += v
		}
	}
	for _, v := range x {
		out = append(out, (n*v-sum)/math.Sqrt(n*squares-sum*sum))
	}
	return out
}

// CheckHiddenKeys puts a NaN or an infinity in one key or value at a time. The causal queries that
// may not see it must keep their bits, and one that sees a NaN must show it.
func CheckHiddenKeys(t *testing.T, backend kernelapi.Backend) {
	t.Helper()
	for line, ahead := range map[string]int{
		"q=[1,3,2,8] k=[1,5,2,8] v=[1,5,2,8] causal=true":                                  0,
		"q=[1,41,2,8] k=[1,41,2,8] v=[1,41,2,3] causal=true":                               0,
		"q=[1,21,2,8] k=[1,140,1,8] v=[1,140,1,8] causal_from_end=true grouped_heads=true": 119,
		"q=[1,40,1,4] k=[1,19,1,4] v=[1,19,1,4] causal_from_end=true":                      -21,
	} {
		p := Prepare(t, backend, "attention", attr.Float32, line)
		run := func() []float32 {
			if err := p.Run(); err != nil {
				t.Fatal(err)
			}
			return kernelapi.Values[float32](p.Out[0])
		}
		clean, queries, keys := slices.Clone(run()), p.In[0].Dims[1], p.In[1].Dims[1]
		for _, in := range p.In[1:3] {
			for key := max(ahead, 0); key < keys; key++ {
				at, blind := &kernelapi.Values[float32](in)[key*in.Len()/keys], min(key-ahead, queries)*len(clean)/queries
				kept := *at
				for _, bad := range []float64{math.Inf(1), math.Inf(-1), math.NaN()} {
					*at = float32(bad)
					got := run()
					if !slices.Equal(got[:blind], clean[:blind]) {
						t.Fatalf("%s: %v at key %d reaches a query that may not see it", line, bad, key)
					}
					if math.IsNaN(bad) && blind < len(got) && !math.IsNaN(float64(got[blind])) {
						t.Fatalf("%s: NaN at key %d does not reach the first query that sees it", line, key)
					}
				}
				*at = kept
			}
		}
	}
}

// CheckStatedValues checks the results that the op reference states for awkward calls, as far as backend has kernels.
func CheckStatedValues(t *testing.T, backend kernelapi.Backend) {
	t.Helper()
	for _, c := range []struct{ op, line, want string }{
		{"pool2d", "x=:[[[[1,2],[3,4]]]] kernel_size=3 strides=2 ceil_mode=true pooling_type=max", "[[[[4]]]]"},
		{"pool2d", "x=:[[[[1,2],[3,4]]]] kernel_size=3 strides=2 ceil_mode=true pooling_type=avg exclusive={true,false}", "[[[[2.5]]]]"},
		{"pool2d", "x=:[[[[1,2],[3,6]]]] kernel_size=5 strides=2 paddings=1 ceil_mode=true pooling_type=avg exclusive=false", "[[[[0.75]]]]"},
		{"mean", "x=:[3e38,3e38]", "inf"},
		{"mean", "x=:[3e38,-3e38,3e38,-3e38]", "nan"},
		{"gelu", "x=:[-inf,inf] approximate={false,true}", "[nan,inf]"},
		{"arange", "start=1 end=1.3 step=0.1", "[1,1.1,1.2,1.3]"},
		{"max", "x=[0,2] axis=0 allow_empty=true", "[-inf,-inf]"},
		{"min", "x=[0,2] axis=0 allow_empty=true", "[inf,inf]"},
		{"attention", "q=:[[[[0]],[[0]]]] k=:[[[[0]]]] v=:[[[[7]]]] causal_from_end=true", "[[[[0]],[[7]]]]"},
		{"attention", "q=:[[[[0]],[[0]],[[0]]]] k=[1,2,1,1] v=:[[[[2]],[[4]]]] causal_from_end=true", "[[[[0]],[[2]],[[3]]]]"},
		{"attention", "q=[1,1,4,1] k=[1,1,2,1] v=:[[[[2],[4]]]] grouped_heads=true", "[[[[2],[2],[4],[4]]]]"},
	} {
		want, err := attr.ParseLiteral("float32:" + c.want)
		all := cases.Of(definition(t, c.op), attr.Float32, attr.AnyLayout, c.line)
		if err != nil || len(all) == 0 {
			t.Fatalf("%s %s is refused (error: %v)", c.op, c.line, err)
		}
		for _, each := range all {
			p, err := prepare(backend, each.Fill(1))
			if err != nil {
				continue
			}
			err = p.Run()
			if got := (attr.Literal{Type: attr.Float32, Dims: p.Out[0].Dims, Data: p.Out[0].Data}); err != nil || got.String() != want.String() {
				t.Errorf("%s %s gives %v (error: %v); want %v", c.op, each.Text, got, err, want)
			}
		}
	}
}
