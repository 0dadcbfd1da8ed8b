package vector

import (
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/backendtest"
	"github.com/opkit/opkit/internal/kernel/workers"
	"github.com/opkit/opkit/kernelapi"
)

// Each pair of these weights is at, or just past, what a 16-bit sum of two products can hold.
func TestByteProductsDoNotSaturate(t *testing.T) {
	const depth, columns = 256, 64
	for _, pair := range [][2]int8{{64, 64}, {64, 65}, {-64, -64}, {-65, -64}, {127, 127}, {-128, -128}, {-128, -127}, {127, -128}} {
		for _, every := range []int{2, 128} { // so that all the weights are widened, or a few are split
			weights := make([]int8, depth*columns)
			for row := 0; row < depth; row += every {
				for i := range 2 * columns {
					weights[row*columns+i] = pair[i/columns]
				}
			}
			for _, x := range []uint8{0, 255} {
				p := backendtest.Prepare(t, testBackend(t), "matmul_integer", attr.Uint8, "x=[7,256] y=int8[256,64] x_zero_point=:100")
				copy(p.In[0].Data, slices.Repeat([]uint8{x}, 7*depth))
				p.In[1].Data, p.In[1].Constant, p.Env = attr.Bytes(weights), 1, backendtest.Threads(1)
				want := (int32(x) - 100) * (int32(pair[0]) + int32(pair[1])) * int32(depth/every)
				if err := p.Run(); err != nil || !slices.Equal(kernelapi.Values[int32](p.Out[0]), slices.Repeat([]int32{want}, 7*columns)) {
					t.Errorf("%d times %v, every %d rows: got %v, %v; want %d", x, pair, every, kernelapi.Values[int32](p.Out[0])[:4], err, want)
				}
			}
		}
	}
}

func TestEveryShapeOfByteProduct(t *testing.T) {
	checkAll(t, testBackend(t), map[string][]string{
		"matmul_integer": {
			"only=uint8 x=[{1..14},20] y=int8[20,{1,16,31,48,64,65}]{~-64..65,~-68..68,~-128..128} x_zero_point=[]",
			"only=int8 K={1..9,511,513} x=[3,$K] y=uint8[$K,33] y_zero_point=uint8[33]",
			"only=uint8 K={21,64,65,1030} x=[{6,16,17,33,130},$K] y=int8[$K,{7,32,200}] x_zero_point=[] y_zero_point=int8[]",
		},
		"matmul": {
			"only=int8 K={1,7,259} N={1,2,63,257} x=[{1,3,4},$K] {y=[$K,$N],y=[$N,$K] transpose_y=true}",
			"only=int8 {x=[2,70001] y=[70001,3],x=[2,70001] y=[3,70001] transpose_y=true,x=[1,37] y=[37,9001],x=[2,300,7] y=[2,300,70] transpose_x=true}",
		},
		"quantize_linear":   {"only=float32 N={1..70} x=[2,$N]~special {scale=:0.01 zero_point=uint8[],scale=[$N]~positive zero_point=int8[$N] quant_axis=1}"},
		"dequantize_linear": {"only=float32 N={1..70} x=int8[2,$N] {scale=[] zero_point=int8[],scale=[$N] zero_point=int8[$N] quant_axis=1}"},
	})
}

func TestQuantisedLayersCanBeCancelled(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes large tensors")
	}
	kernels := quantizedKernels(machine{isa: bestISA(t)})
	backendtest.CheckCancellation(t, kernelapi.Description{Kernels: kernels}, 1<<22, 1<<20, attr.Int8)
}

// quantisedCall prepares a line that starts with its op and its dtype. If it ends with "const", all inputs but the first are constants.
func quantisedCall(t testing.TB, line string) backendtest.Prepared {
	line, constant := strings.CutSuffix(line, " const")
	words := strings.SplitN(line, " ", 3)
	dtype := map[string]attr.DataType{"int8": attr.Int8, "uint8": attr.Uint8, "float32": attr.Float32}[words[1]]
	p := backendtest.Prepare(t, testBackend(t), words[0], dtype, words[2])
	for i := 1; i < len(p.In) && constant; i++ {
		p.In[i].Constant = uint64(i)
	}
	return p
}

// keepingEnv finds a packed form without allocating, as a real backend does.
type keepingEnv struct {
	kernelapi.Env
	forms map[uint64]any
}

func (e keepingEnv) Packed(constant uint64, _ string, pack func() any) any {
	if e.forms[constant] == nil {
		e.forms[constant] = pack()
	}
	return e.forms[constant]
}

func TestWarmQuantisedCallsDoNotAllocate(t *testing.T) {
	for _, line := range []string{
		"quantize_linear float32 x=[4096] scale=:0.1", "dequantize_linear float32 x=int8[4096] scale=:0.1", "dynamic_quantize_linear float32 x=[4096]",
		"matmul int8 x=[2,9,64] y=[2,64,64]",
		"quantized_linear uint8 x=[9,64] weight=uint8[64,64] operands=[9,64] formula=add(x0,x1) dtype=uint8 const",
		"quantized_conv2d int8 input=[1,9,9,8]@NHWC filter=[8,8,3,3] paddings=1 const",
		"block_quantized_linear float32 x=[1,64] weight=uint8[64,2,16] scale=[64,2] const",
		"block_quantized_linear float32 x=[9,64] weight=uint8[64,2,16] scale=[64,2] const",
	} {
		p := quantisedCall(t, line)
		p.Env = keepingEnv{backendtest.Threads(1), map[uint64]any{}}
		if n := backendtest.WarmAllocations(t, func() { _ = p.Run() }); n > 0 {
			t.Errorf("%s: %v allocations", line, n)
		}
	}
}

func BenchmarkPackingBytes(b *testing.B) {
	for _, filter := range []string{"[512,512,3,3]", "[4608,512,1,1]"} {
		b.Run(filter, func(b *testing.B) {
			p := quantisedCall(b, "quantized_conv2d uint8 input=[1,3,3,512]@NHWC filter=int8"+filter+"~-68..68 const")
			for b.Loop() {
				p.Env = backendtest.Threads(1)
				_ = p.Kernel.Pack(p.Call)
			}
		})
	}
}

func BenchmarkQuantised(b *testing.B) {
	for _, line := range []string{
		"matmul int8 x=[1024,1024] y=[1024,1024]", "matmul int8 x=[20000,16] y=[16,9]", "matmul int8 x=[1,2048] y=[2048,2048]",
		"matmul int8 x=[1,2048] y=[2048,2048] transpose_y=true",
		"quantized_linear uint8 x=[256,1024] weight=int8[1024,1024]~-64..65 const",
		"quantized_linear uint8 x=[256,1024] weight=int8[1024,1024]~-68..68 const",
		"quantized_linear uint8 x=[256,1024] weight=int8[1024,1024]~-128..128 const",
		"quantized_linear uint8 x=[1,2048] weight=int8[2048,2048]~-64..65 const",
		"quantized_linear uint8 x=[1,2048] weight=int8[2048,2048]~-128..128 const",
		"quantized_conv2d uint8 input=[1,56,56,64]@NHWC filter=int8[256,64,1,1]~-67..67 dtype=uint8 const",
		"quantized_conv2d uint8 input=[1,56,56,96]@NHWC filter=int8[96,1,3,3] groups=96 paddings=1 dtype=uint8 const",
		"block_quantized_linear float32 x=[1,4096] weight=uint8[4096,128,16] scale=[4096,128] const",
		"block_quantized_linear float32 x=[4,4096] weight=uint8[4096,128,16] scale=[4096,128] const",
		"block_quantized_linear float32 x=[256,1024] weight=uint8[1024,32,16] scale=[1024,32] const",
	} {
		b.Run(line, func(b *testing.B) {
			p, pool := quantisedCall(b, line), workers.New(0)
			defer pool.Close()
			p.Env = pooledEnv{backendtest.Threads(runtime.GOMAXPROCS(0)), pool}
			_ = p.Run()
			for b.Loop() {
				_ = p.Run()
			}
		})
	}
}
