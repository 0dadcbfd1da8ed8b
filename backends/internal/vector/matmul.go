package vector

import (
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/attention"
	"github.com/opkit/opkit/backends/internal/formula"
	"github.com/opkit/opkit/backends/internal/gemm"
	"github.com/opkit/opkit/backends/internal/recurrent"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

func init() { family(productKernels) }

func productKernels(m machine) []kernelapi.Kernel {
	single, half, brain := gemm.Float32(m.isa), gemm.Float16(m.isa), gemm.BFloat16(m.isa)
	return withMinWork(productMinWork, slices.Concat(
		productsOf(m.isa, single), productsOf(m.isa, gemm.Float64(m.isa)), productsOf(m.isa, half), productsOf(m.isa, brain),
		[]kernelapi.Kernel{attention.Kernel(m.isa, single), attention.Kernel(m.isa, half), attention.Kernel(m.isa, brain)},
		recurrent.Kernels(m.isa),
	))
}

// products are the ops that are one product, with their second input as B. They share their working memory.
type products[S gemm.Stored, T gemm.Float] struct {
	gemm.Multiplier[S, T]
	isa simd.ISA
}

func productsOf[S gemm.Stored, T gemm.Float](isa simd.ISA, format *gemm.Format[S, T]) []kernelapi.Kernel {
	ops := &products[S, T]{gemm.Multiplier[S, T]{Format: format}, isa}
	activations := map[string]string{"relu": "relu(x0)", "gelu": "gelu(x0)", "silu": "silu(x0)"}
	kernels := []kernelapi.Kernel{
		ops.kernel("matmul", matmulProduct[S], func(*kernelapi.Call) string { return "" }),
		ops.kernel("linear", linearProduct[S], func(c *kernelapi.Call) string { return activations[c.Attrs.Text("activation")] }),
	}
	if format.DType == attr.Float32 || format.DType == attr.Float64 {
		kernels = append(kernels, ops.kernel("fused_linear", linearProduct[S], func(c *kernelapi.Call) string { return c.Attrs.Text("formula") }))
	}
	return kernels
}

func (ops *products[S, T]) kernel(op string, product func(*kernelapi.Call) gemm.Product[S], formulaOf func(*kernelapi.Call) string) kernelapi.Kernel {
	const firstOperand = 3
	k := kernelapi.Kernel{
		Op: op, DType: ops.DType,
		Run: func(c *kernelapi.Call) error {
			p := product(c)
			if text := formulaOf(c); text != "" && len(c.Out[0].Data) > 0 {
				p.Formula = formula.After(ops.isa, text, &c.Out[0], c.In[firstOperand:], formula.Bias{})
				defer p.Formula.Release()
			}
			ops.Run(c, &p, c.In[1])
			return nil
		},
		Pack: func(c *kernelapi.Call) error {
			p := product(c)
			ops.Pack(c, &p, c.In[1])
			return nil
		},
	}
	if ops.Unit != nil {
		k.Accept = func(c *kernelapi.Call) error {
			p := product(c)
			return ops.Accept(&p, &c.In[1])
		}
	}
	return k
}

func matmulProduct[S gemm.Stored](c *kernelapi.Call) gemm.Product[S] {
	x, y, out := c.In[0], c.In[1], c.Out[0]
	transposeX, transposeY := c.Attrs.Bool("transpose_x"), c.Attrs.Bool("transpose_y")
	xBatch, m, k := gemm.SplitMatrices(x.Dims, transposeX)
	yBatch, n, _ := gemm.SplitMatrices(y.Dims, !transposeY)
	p := gemm.Product[S]{
		M: m, N: n, K: k,
		A: gemm.Dense(attr.Elements[S](x.Data), m, k, transposeX),
		B: gemm.Dense(attr.Elements[S](y.Data), k, n, transposeY),
		C: gemm.Dense(attr.Elements[S](out.Data), m, n, false),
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

func linearProduct[S gemm.Stored](c *kernelapi.Call) gemm.Product[S] {
	x, weight, transposed := c.In[0], c.In[1], c.Attrs.Bool("transpose_weight")
	_, n, k := gemm.SplitMatrices(weight.Dims, !transposed)
	m := meta.Product(x.Dims[:x.Rank()-1])
	p := gemm.Product[S]{
		M: m, N: n, K: k,
		A: gemm.Dense(attr.Elements[S](x.Data), m, k, false),
		B: gemm.Dense(attr.Elements[S](weight.Data), k, n, transposed),
		C: gemm.Dense(attr.Elements[S](c.Out[0].Data), m, n, false),
	}
	p.Bias = attr.Elements[S](c.In[2].Data)
	return p
}
