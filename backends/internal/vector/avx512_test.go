package vector

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/backendtest"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
)

func needAVX512(t *testing.T) {
	t.Helper()
	if bestISA(t) != simd.AVX512 {
		t.Skip("this CPU has no AVX-512")
	}
}

func TestAVX512ChangesNoBitOfGelu(t *testing.T) {
	needAVX512(t)
	t.Parallel()
	check := func(x []float32) {
		narrow, wide := make([]float32, len(x)), slices.Clone(x)
		loopOf[float32](simd.AVX2, "gelu")(narrow, x)
		if loopOf[float32](simd.AVX512, "gelu")(wide, wide); !bytes.Equal(attr.Bytes(narrow), attr.Bytes(wide)) {
			t.Fatalf("the loops differ on %d elements", len(x))
		}
	}
	x := edgeValues()
	for bits := uint64(0); bits <= math.MaxUint32; bits += 16411 {
		x = append(x, math.Float32frombits(uint32(bits)))
	}
	check(x)
	for n := range 300 {
		check(x[:n])
	}
}

func TestAVX512ChangesNoBitOfSoftmax(t *testing.T) {
	needAVX512(t)
	t.Parallel()
	random, edges := rand.New(rand.NewPCG(1, 2)), edgeValues()
	for n := 1; n < 700; n++ {
		x := make([]float32, 3*n)
		for i := range x {
			x[i] = float32(random.NormFloat64()) * float32(1+n%40)
		}
		x[random.IntN(n)] = edges[n%len(edges)]
		narrow, wide := make([]float32, len(x)), slices.Clone(x)
		simd.AVX2.SoftmaxF32(narrow, x, n)
		simd.AVX512.SoftmaxF32(wide, wide, n)
		same := func(a, b float32) bool {
			return math.Float32bits(a) == math.Float32bits(b) || math.IsNaN(float64(a)) && math.IsNaN(float64(b))
		}
		if !slices.EqualFunc(narrow, wide, same) {
			t.Fatalf("the loops differ on rows of %d", n)
		}
	}
}

// Where the other tests take the wide micro-kernel, this holds the narrow one to it.
func TestAVX512ChangesNoBitOfProducts(t *testing.T) {
	needAVX512(t)
	t.Parallel()
	s := sampler{rand.New(rand.NewPCG(3, 4))}
	lines := map[string][]string{"linear": {"x=[301,801] weight=[801,277] bias=[277] activation=gelu"}}
	add := func(op, format string, args ...any) { lines[op] = append(lines[op], fmt.Sprintf(format, args...)) }
	for n := 8; n <= 160; n += 8 { // every width of strip, with and without a partial panel
		for rows := 5; rows <= 13; rows++ {
			k, transposed := s.size(9), s.flag()
			add("matmul", "%s", s.matmul())
			add("linear", "x=[%d,%d] weight=%s bias=[%d] transpose_weight=%t", rows, k, s.matrices("", k, n, transposed), n, transposed)
			add("conv2d", "input=[1,%d,1,%d] filter=[%d,%[1]d,3,3] paddings=1", s.size(6), rows-4, n)
			add("conv2d", "input=[1,2,%d,%d]@NHWC filter=[%d,%[2]d,1,2] bias=[%[3]d]", rows, s.size(6), n)
		}
		for _, causal := range []bool{false, true} {
			add("attention", "q=[1,%d,2,%d] k=[1,%d,2,%[2]d] v=[1,%[3]d,2,%d] mask=[%[1]d,%[3]d] causal=%[5]t", 2*n, s.size(5), n+s.size(8), s.size(5), causal)
		}
	}
	for op, more := range randomProducts(12) {
		lines[op] = append(lines[op], more...)
	}
	narrow, wide := permitted(machine{simd.AVX2, detectCache()}, isReduced), testBackend(t)
	for op, lines := range lines {
		for i, line := range lines {
			digestOn := func(backend kernelapi.Backend) uint32 {
				p := backendtest.Prepare(t, backend, op, attr.Float32, line)
				p.Env, p.In[1].Constant = backendtest.Threads(1+i%3), uint64(i/3%2)
				return addToDigest(t, 0, p)
			}
			if digestOn(narrow) != digestOn(wide) {
				t.Errorf("%s %s: the micro-kernels differ", op, line)
			}
		}
	}
}
