package vector

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/backendtest"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/internal/kernel/cpu"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// bestISA is what the tests run on. Hiding avx512f with OPKIT_DISABLE_FEATURES makes it AVX2.
func bestISA(t testing.TB) simd.ISA {
	t.Helper()
	features, err := cpu.Detect()
	if err != nil {
		t.Fatal(err)
	}
	for _, isa := range []simd.ISA{simd.AVX512, simd.AVX2, simd.NEON} {
		if features.Check(isa.Features()) == nil {
			return isa
		}
	}
	t.Skip("this CPU cannot run the vector kernels")
	return 0
}

// permitted returns m's backend without the kernels that the system forbids, or for which omit is true.
func permitted(m machine, omit func(kernelapi.Kernel) bool) *backend {
	b := m.backend()
	b.Kernels = slices.DeleteFunc(b.Kernels, func(k kernelapi.Kernel) bool { return omit(k) || permit(k.Features) != nil })
	return b
}

func isReduced(k kernelapi.Kernel) bool { return k.Precision != 0 }

// withCache returns the backend for a machine with such a cache, at full precision.
func withCache(t testing.TB, size cache) kernelapi.Backend {
	t.Helper()
	return permitted(machine{bestISA(t), size}, isReduced)
}

func testBackend(t testing.TB) kernelapi.Backend { return withCache(t, detectCache()) }

func TestConformance(t *testing.T) { backendtest.Check(t, testBackend(t)) }

// checkAll runs lines of cases for each op, in parallel.
func checkAll(t *testing.T, backend kernelapi.Backend, lines map[string][]string) {
	t.Parallel()
	for op, lines := range lines {
		t.Run(op, func(t *testing.T) {
			t.Parallel()
			for _, line := range lines { // one by one, so that a line with no case fails
				backendtest.CheckLines(t, backend, op, line)
			}
		})
	}
}

func TestEveryLength(t *testing.T) {
	n := "N={0..300} "
	if testing.Short() {
		n = "N={0..40} "
	}
	binary := []string{n + "x=[$N]~special y=[$N]~special"}
	checkAll(t, testBackend(t), map[string][]string{
		"add": binary, "multiply": binary, "add_relu": binary,
		"subtract":    {binary[0], n + "x=[$N] y=[]", n + "x=[] y=[$N]"},
		"scale":       {n + "x=[$N]~special scale=3 bias=0"},
		"full":        {n + "only=uint8,float32,complex128 shape=[$N] value=3"},
		"cast":        {n + "only=float32 x=[$N]~special dtype={float16,bfloat16,int8}", n + "only=float16,bfloat16,float64,integers x=[$N]~special dtype=float32"},
		"rowwise_sum": {n + "only=float32,float64 x=[3,$N]"},
		"colwise_sum": {n + "only=float32,float64 x={[15,$N],[$N,3]}"},
	})
}

func TestAwkwardShapes(t *testing.T) {
	const sizes = "only=uint8,float16,float32,float64,complex128 "
	checkAll(t, testBackend(t), map[string][]string{
		"subtract": {
			"only=float32,int64 W={2,3,23,24,255,256} x=[211,$W] y={[$W],[211,1]}",
			"only=float32 x=[20011,3] y={[3],[20011,1]}",
			"only=float32 x={[20011,1],[3]} y=[20011,3]",
			"only=float32 x={[9001,1],[9001,1,1]} y={[3],[2,3]}",
			"only=float32 B={2,90,700} x=[37,$B,3] y={[37,1,3],[$B,1],[37,1,1]}",
			"only=float32 x=[1,1023,1] y=[2,1,{3,1023,1024}]",
			"only=float32 x=[999,2,3] y={[999,1,3],[2,1],[999,2,1]}",
			"only=float32 x=[3,1,4,1,5,1,2,1] y=[6,1,7,1,3,1,2]",
		},
		"transpose": {
			sizes + "S={2..9} L={31,32,33,100} x={[$S,$L],[$L,$S]} perm=[1,0]",
			sizes + "x={[67,2048],[2048,67],[5,2048]} perm=[1,0]",
			sizes + "x=[{15,16,17,63,65},{15,16,17}] perm=[1,0]",
			"only=uint8,float32 x={[1025,513],[9001,2,3],[37,5,67],[67,5,3],[3,5,67]} perm={[1,0],[0,2,1],[2,1,0]}",
			"only=uint8,float32 x=[37,41,{2,3,4,5,12}] perm=[1,0,2]",
			"only=float32,complex128 x=[{511,512},{512,513}] perm=[1,0]",
			"only=float32 x={[3,2,40001],[3,2,1024],[2,3,5,1500]} perm={[1,0,2],[2,0,1,3]}",
		},
		"rowwise_sum": {"only=float32,float64,bfloat16 x=[2,{511,512,777,1792,2049,65536,65539}]"},
		"colwise_sum": {"only=float32,float16 x={[131,4099],[3,50001],[1000,263],[1000,319]}"},
	})
}

func TestRandomShapes(t *testing.T) {
	r, lines := rand.New(rand.NewPCG(1, 2)), map[string][]string{}
	for range 150 {
		dims, sides := []int{}, []int{1, 2, 3, 4, 5, 8, 17, 33, 64, 130, 512}
		for len(dims) < 6 {
			if side := sides[r.IntN(len(sides))]; side*meta.Product(dims) <= 1<<17 {
				dims = append(dims, side)
			}
		}
		dims = dims[:2+r.IntN(5)]
		someOf := func() []int {
			some := slices.Clone(dims)
			for i := range some {
				if r.IntN(3) == 0 {
					some[i] = 1
				}
			}
			return some
		}
		dtype := []string{"uint8", "int16", "float32", "float64"}[r.IntN(4)]
		lines["transpose"] = append(lines["transpose"],
			fmt.Sprintf("only=%s x=%s perm=%s", dtype, listOf(dims), listOf(r.Perm(len(dims)))))
		lines["subtract"] = append(lines["subtract"], fmt.Sprintf("only=float32 x=%s y=%s", listOf(someOf()), listOf(someOf())))
	}
	checkAll(t, testBackend(t), lines)
}

func listOf(values []int) string { return strings.ReplaceAll(fmt.Sprint(values), " ", ",") }

func TestStreamingStores(t *testing.T) {
	checkAll(t, withCache(t, 1), map[string][]string{
		"subtract": {"x=[40003] y={[40003],[]}", "x=[] y=[40003]", "x=[67,301] y={[301],[67,1]}", "x=[9001,3] y=[3]"},
		"scale":    {"x=[40003] scale=3 bias=1"},
		"full":     {"only=uint8,int16,float32,float64 shape=[300007] value={0,3}", "only=complexes shape=[40003] value=1-2j"},
		"transpose": {
			"only=float32,float64,complex128 x={[16,67],[272,301],[512,512],[1040,5],[3,48,37],[2,144,131]} perm={[1,0],[0,2,1],[2,1,0]}",
			"only=float32 x={[16400,4],[16400,7],[48,37,2]} perm={[1,0],[1,0,2]}",
		},
		"eye": {"only=float32 num_rows=301"},
	})
}

func TestSmallCallsDoNotAllocate(t *testing.T) {
	backend := testBackend(t)
	for _, call := range [][2]string{
		{"add", "x=[4096] y=[4096]"}, {"add", "x=[64,64] y=[64,1]"}, {"add", "x=[999,3] y=[3]"},
		{"rowwise_add", "x=[64,64] vec=[64]"}, {"scale", "x=[4096] scale=2"}, {"cast", "x=[4096] dtype=float16"},
		{"full", "shape=[4096] value=2"}, {"eye", "num_rows=64"}, {"tril_indices", "rows=64 cols=64"},
		{"transpose", "x=[64,64] perm=[1,0]"}, {"transpose", "x=[999,3] perm=[1,0]"},
		{"transfer_layout", "x=[2,8,8,8] layout=NHWC"}, {"rowwise_mean", "x=[64,64]"}, {"colwise_sum", "x=[64,64]"},
	} {
		dtype := attr.Float32
		if call[0] == "tril_indices" {
			dtype = attr.Int64
		}
		p := backendtest.Prepare(t, backend, call[0], dtype, call[1])
		if n := backendtest.WarmAllocations(t, func() { _ = p.Run() }); n > 0 {
			t.Errorf("%s %s: %v allocations", call[0], call[1], n)
		}
	}
}

func BenchmarkCore(b *testing.B) {
	for _, call := range [][2]string{
		{"add", "x=[4096] y=[4096]"}, {"add", "x=[1048576] y=[1048576]"}, {"add", "x=[349525,3] y=[3]"},
		{"full", "shape=[4194304] value=1.5"}, {"eye", "num_rows=2048"}, {"cast", "x=[1048576] dtype=float16"},
		{"transpose", "x=[2048,2048] perm=[1,0]"}, {"transfer_layout", "x=[16,64,56,56] layout=NHWC"},
		{"rowwise_add", "x=[2048,2048] vec=[2048]"}, {"rowwise_sum", "x=[2048,2048]"}, {"colwise_sum", "x=[2048,2048]"},
	} {
		b.Run(call[0]+" "+call[1], func(b *testing.B) {
			p := backendtest.Prepare(b, testBackend(b), call[0], attr.Float32, call[1])
			for b.Loop() {
				if err := p.Run(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
