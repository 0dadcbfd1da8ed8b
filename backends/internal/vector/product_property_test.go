package vector

import (
	"hash/crc32"
	"testing"

	"github.com/opkit/opkit/backends/internal/backendtest"
)

func TestProductsOfRandomShapes(t *testing.T) {
	count := 150
	if testing.Short() {
		count = 20
	}
	checkAll(t, testBackend(t), randomProducts(count))
}

// However the work is cut, and whether or not the weights are packed, each dtype gives the same bits.
func TestProductsIgnoreThreadsAndPacking(t *testing.T) {
	t.Parallel()
	lines := randomProducts(5)
	if !testing.Short() {
		lines = randomProducts(40)
		for op, large := range largeProducts {
			lines[op] = append(lines[op], large...)
		}
	}
	for _, k := range testBackend(t).Describe().Kernels {
		if !k.DType.IsFloat() {
			continue
		}
		for _, line := range lines[k.Op] {
			p := backendtest.Prepare(t, testBackend(t), k.Op, k.DType, line)
			want := digestOfOutputs(t, p)
			for i, threads := range []int{2, 3, 64, 64} {
				p.Env, p.In[1].Constant = backendtest.Threads(threads), uint64(i%2)
				if digestOfOutputs(t, p) != want {
					t.Errorf("%s %v %s differs on %d threads, with constant %d", k.Op, k.DType, line, threads, i%2)
				}
			}
		}
	}
}

// largeProducts reach the cuts and blocks that small shapes do not.
var largeProducts = map[string][]string{
	"matmul": {"x=[300,1300] y=[1300,70]", "x=[2,30,1700] y=[2,300,1700] transpose_y=true", "x=[1,4200] y=[4200,131]", "x=[3,4200] y=[4200,131]"},
	"linear": {"x=[1200,40] weight=[40,530] bias=[530] activation=gelu", "x=[4,2100] weight=[2100,2010] bias=[2010] activation=silu"},
	"fused_linear": {
		"x=[150,800] weight=[800,1030] operands=[150,1] formula=add(x0,x1)",
		"x=[3,2100] weight=[2100,2010] operands=[3,2010] formula=add(x0,x1)",
	},
	"attention": {
		"q=[1,1105,1,8] k=[1,1105,1,8] v=[1,1105,1,8] causal=true", "q=[1,200,2,24] k=[1,300,2,24] v=[1,300,2,8] mask=[200,300]",
		"q=[3,1,24,16] k=[3,2,700,16] v=[3,2,700,16] mask=[24,1,700] heads_first=true grouped_heads=true",
	},
	"lstm":       {"x=[5,1,1320] weight=[1320,330]~-0.03..0.03", "x=[3,101,520] weight=[520,130]~-0.05..0.05"},
	"gru":        {"x=[5,7,990] weight=[990,330]~-0.03..0.03 linear_before_reset=false"},
	"simple_rnn": {"x=[5,2,700] weight=[700,700]~-0.02..0.02"},
}

func TestLargeProducts(t *testing.T) {
	if testing.Short() {
		t.Skip("the tensors are large")
	}
	checkAll(t, testBackend(t), largeProducts)
}

// digestOfOutputs runs p on spoilt outputs, and sums up their bits.
func digestOfOutputs(t *testing.T, p backendtest.Prepared) (sum uint32) {
	t.Helper()
	for _, out := range p.Out {
		for i := range out.Data {
			out.Data[i] = 0x55
		}
	}
	if err := p.Run(); err != nil {
		t.Fatal(err)
	}
	for _, out := range p.Out {
		sum = crc32.Update(sum, crc32.IEEETable, out.Data)
	}
	return sum
}

// Both architectures are held to one digest for each kernel.
func TestProductsOfEveryDTypeGiveTheSameBitsEverywhere(t *testing.T) {
	t.Parallel()
	want := map[string]uint32{
		"attention bfloat16": 0x8c1fa067, "attention float16": 0xa20a7dd2, "attention float32": 0xdd774478,
		"fused_linear float32": 0x0ea5910b, "fused_linear float64": 0xaa978400,
		"gru float32":     0x06eb531a,
		"linear bfloat16": 0xb03bf9a4, "linear float16": 0x26c2e9b5, "linear float32": 0x12e154d6, "linear float64": 0x7c496ccc,
		"lstm float32":    0xec8f122d,
		"matmul bfloat16": 0x658f9730, "matmul float16": 0x8c0970ff, "matmul float32": 0xb99759f1, "matmul float64": 0xc56f5ff8,
		"simple_rnn float32": 0x1f46136a,
	}
	lines := randomProducts(12)
	for _, k := range testBackend(t).Describe().Kernels {
		if lines[k.Op] == nil || !k.DType.IsFloat() {
			continue
		}
		var got uint32
		for _, line := range lines[k.Op] {
			got = 31*got + digestOfOutputs(t, backendtest.Prepare(t, testBackend(t), k.Op, k.DType, line))
		}
		if name := k.Op + " " + k.DType.String(); got != want[name] {
			t.Errorf("%s: got digest %#08x, want %#08x", name, got, want[name])
		}
	}
}
