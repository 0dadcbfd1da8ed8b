package vector

import (
	"bytes"
	"math"
	"runtime"
	"testing"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/backendtest"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

func TestProductEdges(t *testing.T) {
	checkAll(t, testBackend(t), map[string][]string{
		"matmul": {
			"x=[{1..15},{3,8,11}] y={[3,35],[8,17],[11,1]}",
			"K={7..17} x=[{1..5},$K] y=[{1,3,9},$K] transpose_y=true",
			"x=[389,151] y={[389,37],[389,1]} transpose_x=true",
			"x=[151,389] y=[21,389] transpose_y=true",
			"x={[2,16,130],[29,130]} y={[301,130],[2,163,130]} transpose_y=true",
			"x=[1159,3] y=[3,19]", "x=[7,50] y=[50,263]", "x=[2,70001] y=[2,70001] transpose_y=true",
			"x=[3,1,9,12] y={[2,12,1],[3,2,12,18],[12,18]}", "x=[2,12,9] y=[2,12,1] transpose_x=true",
			"x=[2,11]~nonfinite y=[9,11]~nonfinite transpose_y=true",
		},
		"linear": {"x=[{2,151},389] weight=[389,{1,35}] {bias=[1],bias=[35],} activation=silu"},
		"attention": {
			"Q={2,3,4,17,131} q=[1,$Q,2,9] k=[1,131,2,9] v=[1,131,2,5] mask={[131],[$Q,1],[$Q,131]} causal={false,true}",
			"q=[1,{1,5},1,8] k=[1,20011,1,8] v=[1,20011,1,8]~1..2",
			"q=[1,{2,5},1,8] k=[1,300,1,8] v=[1,300,1,8] mask={[300]~-300..300,[300]~-10002..-10000,:-inf,:-3.4e38} scale=-0.5 causal={false,true}",
		},
	})
}

// The same digests must come from both architectures, any number of threads, and
// packed constants. A change to the order of summation must change them.
func TestProductsGiveTheSameBitsEverywhere(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		op    string
		lines []string
		want  uint32
	}{
		{"matmul", []string{
			"x=[37,401] y=[401,83]", "x=[401,19] y=[35,401] transpose_x=true transpose_y=true", "x=[3,401] y=[401,331]",
			"x=[3,401] y=[331,401] transpose_y=true", "x=[16,77] y=[83,77] transpose_y=true", "x=[331,401] y=[401]", "x=[3,1,7,9]~nonfinite y=[2,9,17]",
		}, 0xa6e92af8},
		{"linear", []string{
			"x=[19,401] weight=[401,83] bias=[83]", "x=[1,401] weight=[401,83] bias=[83] activation=relu",
			"x=[5,401] weight=[83,401] transpose_weight=true activation=relu", "x=[2,401] weight=[83,401] bias=[83] transpose_weight=true",
		}, 0x0100adac},
		{"attention", []string{
			"q=[1,141,2,9] k=[1,141,2,9] v=[1,141,2,11] mask=[141,141] causal=true",
			"q=[2,19,1,16] k=[2,263,1,16] v=[2,263,1,16] mask=[2,1,1,263]", "q=[1,2,2,19] k=[1,263,2,19] v=[1,263,2,19] mask=[263]",
			"q=[1,19,2,8] k=[1,9,2,8] v=[1,9,2,8] mask=[19,9]~nonfinite", "q=[9,2,2,8] k=[9,3,2,8] v=[9,3,2,8] mask=[9,2,2,3]~special",
		}, 0xe47006f5},
	} {
		for _, threads := range []int{1, 2, 64} {
			for constant := range uint64(2) {
				var got uint32
				for _, line := range c.lines {
					p := backendtest.Prepare(t, testBackend(t), c.op, attr.Float32, line)
					p.Env = backendtest.Threads(threads)
					if len(p.In) > 1 {
						p.In[1].Constant = constant
					}
					got = addToDigest(t, got, p)
				}
				if got != c.want {
					t.Errorf("%s on %d threads, constant %d: got digest %#08x, want %#08x", c.op, threads, constant, got, c.want)
				}
			}
		}
	}
}

// A thin product with this large a weight is summed in slabs of its depth.
func TestSlabsOfTheDepth(t *testing.T) {
	t.Parallel()
	const line, want = "x=[2,1301] weight=[1301,3229] bias=[3229] activation=relu", 0x6d35c531
	p := backendtest.Prepare(t, testBackend(t), "linear", attr.Float32, line)
	for _, threads := range []int{1, 2, 64} {
		p.Env = backendtest.Threads(threads)
		if got := addToDigest(t, 0, p); got != want {
			t.Errorf("on %d threads: got digest %#08x, want %#08x", threads, got, want)
		}
	}
	if !testing.Short() {
		backendtest.CheckLines(t, testBackend(t), "linear", line)
		backendtest.CheckLines(t, testBackend(t), "matmul", "x=[16391,257] y=[16391] transpose_x=true")
	}
}

func TestFusingAnActivationChangesNoBit(t *testing.T) {
	backend := testBackend(t)
	for _, rows := range []string{"1", "151"} {
		p := backendtest.Prepare(t, backend, "linear", attr.Float32, "x=["+rows+",7] weight=[7,35] bias=[35]")
		if err := p.Run(); err != nil {
			t.Fatal(err)
		}
		for _, activation := range []string{"relu", "gelu", "silu"} {
			fused := backendtest.Run(t, backend, "linear", backendtest.Attrs{"activation": activation}, p.In...)
			if apart := backendtest.Run(t, backend, activation, nil, p.Out[0]); !bytes.Equal(fused[0].Data, apart[0].Data) {
				t.Errorf("%s on %s rows differs when fused", activation, rows)
			}
		}
	}
}

// oneForm caches one packed form, without allocating as the usual Env does.
type oneForm struct {
	kernelapi.Env
	packed any
}

func (e *oneForm) Packed(_ uint64, _ string, pack func() any) any {
	if e.packed == nil {
		e.packed = pack()
	}
	return e.packed
}

func TestConstantsArePackedOnce(t *testing.T) {
	for _, call := range [][2]string{
		{"matmul", "x=[9,33] y=[33,35]"}, {"matmul", "x=[1,33] y=[33,35]"}, {"linear", "x=[9,33] weight=[35,33] transpose_weight=true"},
		{"fused_linear", "x=[9,33] weight=[33,35] formula=abs(x0)"}, {"gru", "x=[2,1,15] weight=[15,5]"},
	} {
		op, line := call[0], call[1]
		p := backendtest.Prepare(t, testBackend(t), op, attr.Float32, line)
		p.Env, p.In[1].Constant = backendtest.Threads(1), 1
		first := addToDigest(t, 0, p)
		clear(p.In[1].Data)
		if addToDigest(t, 0, p) != first {
			t.Errorf("%s read its constant again", op)
		}
	}
}

func TestALargeConstantIsPackedOnce(t *testing.T) {
	if testing.Short() {
		t.Skip("the tensors are large")
	}
	const k, n = 350, 50000
	weight := make([]float32, k*n)
	weight[len(weight)-1] = 1
	p := backendtest.Prepare(t, testBackend(t), "matmul", attr.Float32, "x=[5,350] y=[350,1]")
	p.In[1], p.Out[0] = kernelapi.NewTensor(weight, k, n), kernelapi.NewTensor(make([]float32, 5*n), 5, n)
	p.Env, p.In[1].Constant = backendtest.Threads(1), 1
	first := addToDigest(t, 0, p)
	clear(weight)
	if addToDigest(t, 0, p) != first {
		t.Error("it was read again")
	}
}

func TestLargeOperandsNeedLittleMemory(t *testing.T) {
	if testing.Short() {
		t.Skip("the tensors are large")
	}
	zeros := func(dims ...int) kernelapi.Tensor {
		return kernelapi.NewTensor(make([]float32, meta.Product(dims)), dims...)
	}
	search := backendtest.Prepare(t, testBackend(t), "matmul", attr.Float32, "x=[5,384] y=[1,384] transpose_y=true")
	search.In[1], search.Out[0] = zeros(50000, 384), zeros(5, 50000)
	search.In[1].Constant = 1
	long := backendtest.Prepare(t, testBackend(t), "attention", attr.Float32, "q=[1,2048,1,2] k=[1,2048,1,2] v=[1,2048,1,2]")
	for _, p := range []backendtest.Prepared{search, long} {
		p.Env = backendtest.Threads(1)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_ = p.Run()
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 4<<20 {
			t.Errorf("%s allocated %d bytes", p.Op, allocated)
		}
	}
}

func TestWarmProductsDoNotAllocate(t *testing.T) {
	for _, call := range [][2]string{
		{"matmul", "x=[2,9,33] y=[2,33,35]"}, {"linear", "x=[9,33] weight=[33,35] activation=gelu"},
		{"attention", "q=[1,9,1,8] k=[1,9,1,8] v=[1,9,1,8]"}, {"attention", "q=[1,1,1,8] k=[1,9,1,8] v=[1,9,1,8]"},
		{"linear", "x=[1,33] weight=[33,35]"}, {"fused_linear", "x=[9,33] weight=[33,35] operands=[9,35] formula=add(x0,x1)"},
		{"lstm", "x=[3,2,20] weight=[20,5] sequence_length=int32:[3,1]"},
	} {
		p := backendtest.Prepare(t, testBackend(t), call[0], attr.Float32, call[1])
		p.Env, p.In[1].Constant = &oneForm{Env: backendtest.Threads(1)}, 1
		// The least of many runs hides the pools that the race detector empties.
		least := math.Inf(1)
		for range 50 {
			least = min(least, testing.AllocsPerRun(1, func() { _ = p.Run() }))
		}
		if least > 0 {
			t.Errorf("%s %s: %v allocations", call[0], call[1], least)
		}
	}
}
