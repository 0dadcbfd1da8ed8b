package vector

import (
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/attention"
	"github.com/opkit/opkit/backends/internal/gemm"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// products are the ops that are built on matrix products. They share their working memory.
type products struct {
	gemm             gemm.Multiplier
	relu, gelu, silu func(dst, x []float32) // bound once, so that no call allocates
}

func init() { family(productKernels) }

func productKernels(m machine) []kernelapi.Kernel {
	ops := &products{gemm.Multiplier{ISA: m.isa}, m.isa.ReluF32, m.isa.GeluF32, m.isa.SiluF32}
	return withMinWork(productMinWork, []kernelapi.Kernel{
		ops.kernel("matmul", matmulProduct),
		ops.kernel("linear", ops.linearProduct),
		attention.Kernel(m.isa),
	})
}

// kernel makes the kernel of an op that is one product, with its second input as B.
func (ops *products) kernel(op string, product func(*kernelapi.Call) gemm.Product) kernelapi.Kernel {
	return kernelapi.Kernel{
		Op: op, DType: attr.Float32,
		Run: func(c *kernelapi.Call) error {
			p := product(c)
			ops.gemm.Run(c, &p, c.In[1])
			return nil
		},
		Pack: func(c *kernelapi.Call) error {
			p := product(c)
			ops.gemm.Pack(c, &p, c.In[1])
			return nil
		},
	}
}

func floatsOf(t kernelapi.Tensor) []float32 { return kernelapi.Values[float32](t) }

// splitMatrices reads dims as a batch of matrices, whose inner dim is the last
// unless swapped. A vector is a matrix with an outer dim of 1.
func splitMatrices(dims []int, swapped bool) (batch []int, outer, inner int) {
	switch n := len(dims); {
	case n == 1:
		return nil, 1, dims[0]
	case swapped:
		return dims[:n-2], dims[n-1], dims[n-2]
	default:
		return dims[:n-2], dims[n-2], dims[n-1]
	}
}

func matmulProduct(c *kernelapi.Call) gemm.Product {
	x, y, out := c.In[0], c.In[1], c.Out[0]
	transposeX, transposeY := c.Attrs.Bool("transpose_x"), c.Attrs.Bool("transpose_y")
	xBatch, m, k := splitMatrices(x.Dims, transposeX)
	yBatch, n, _ := splitMatrices(y.Dims, !transposeY)
	p := gemm.Product{
		M: m, N: n, K: k,
		A: gemm.Dense(floatsOf(x), m, k, transposeX),
		B: gemm.Dense(floatsOf(y), k, n, transposeY),
		C: gemm.Dense(floatsOf(out), m, n, false),
	}
	if rank := max(len(xBatch), len(yBatch)); rank > 0 {
		var batch kernelapi.Broadcast
		batch.Init(out.Dims[:rank], xBatch, yBatch, out.Dims[:rank])
		for i, count := range batch.Dims[:batch.Rank] {
			steps := batch.Strides[i]
			p.Repeat(gemm.Axis{Count: count, A: steps[0] * m * k, B: steps[1] * k * n, C: steps[2] * m * n})
		}
	}
	return p
}

func (ops *products) linearProduct(c *kernelapi.Call) gemm.Product {
	x, weight, transposed := c.In[0], c.In[1], c.Attrs.Bool("transpose_weight")
	_, n, k := splitMatrices(weight.Dims, !transposed)
	m := meta.Product(x.Dims[:x.Rank()-1])
	p := gemm.Product{
		M: m, N: n, K: k,
		A: gemm.Dense(floatsOf(x), m, k, false),
		B: gemm.Dense(floatsOf(weight), k, n, transposed),
		C: gemm.Dense(floatsOf(c.Out[0]), m, n, false),
	}
	if c.In[2].Present() {
		p.Bias = floatsOf(c.In[2])
	}
	switch c.Attrs.Text("activation") {
	case "relu":
		p.Activation = ops.relu
	case "gelu":
		p.Activation = ops.gelu
	case "silu":
		p.Activation = ops.silu
	}
	return p
}
