package vector

import (
	"testing"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/backendtest"
	"github.com/opkit/opkit/kernelapi"
)

func reducedBackend(t testing.TB) kernelapi.Backend {
	t.Helper()
	b := permitted(machine{bestISA(t), detectCache()}, func(k kernelapi.Kernel) bool { return !isReduced(k) })
	if len(b.Kernels) == 0 {
		t.Skip("this CPU has no bfloat16 instructions")
	}
	return b
}

func TestReducedConformance(t *testing.T) { backendtest.Check(t, reducedBackend(t)) }

func TestEveryShapeOfReducedProduct(t *testing.T) {
	checkAll(t, reducedBackend(t), map[string][]string{
		"matmul": {
			"K={8,31,32,33,513,1100} N={8,16,33,64,65,150} {x=[17,$K],x=[$K,70] transpose_x=true} {y=[$K,$N],y=[$N,$K] transpose_y=true}",
			"x=[{5,16,31,32,33,48,300},40] y=[40,48]", "x=[3,1,9,40] y=[2,40,70]", "x=[40,9000] y=[9000,20]",
		},
		"linear":       {"x=[35,70] weight=[70,{9,130}] activation={gelu,relu}", "x=[35,70] weight=[130,70] bias=[130] transpose_weight=true"},
		"fused_linear": {"x=[35,70] weight=[70,130] bias=[130] operands=[35,130] formula=add(x0,x1);relu(t0)"},
		"conv2d": {
			"C={3,16,33} input=[2,$C,9,11] filter=[{8,70},$C,3,3] strides={1,2} paddings={0,1,4} dilations={1,2}",
			"C={17,64} input=[2,19,21,$C]@NHWC filter=[40,$C,{1,3},{1,3}] strides={1,3} paddings={0,2} bias=[40]",
		},
		"fused_conv2d": {
			"input=[1,30,30,24]@NHWC filter=[70,24,1,1] bias=[70] operands=[1,30,30,70] formula=add(x0,x1);{relu,gelu}(t0)",
			"input=[1,24,15,15] filter=[20,24,3,3] strides=2 bias=[20] formula=hardswish(x0)",
		},
	})
}

func TestReducedProductsCanBeCancelled(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes large tensors")
	}
	backendtest.CheckCancellation(t, reducedBackend(t).Describe(), 1<<22, 1<<20, attr.Float32)
}

func TestWarmReducedCallsDoNotAllocate(t *testing.T) {
	for op, line := range map[string]string{"linear": "x=[40,64] weight=[64,64] bias=[64]", "conv2d": "input=[1,9,9,8]@NHWC filter=[8,8,3,3] paddings=1"} {
		p := backendtest.Prepare(t, reducedBackend(t), op, attr.Float32, line)
		p.Env, p.In[1].Constant = keepingEnv{backendtest.Threads(1), map[uint64]any{}}, 1
		if n := backendtest.WarmAllocations(t, func() { _ = p.Run() }); n > 0 {
			t.Errorf("%s: %v allocations", op, n)
		}
	}
}
