package quant

import (
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/gemm"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// ProductKernels returns the 8-bit products and convolutions.
func ProductKernels(isa simd.ISA) []kernelapi.Kernel {
	m := &multiplier{isa: isa, narrow: isa.MulQuads, wide: isa.MulWideQuads, channels: isa.MulChannels, limit: isa.QuadLimit(), form: "quads"}
	return m.kernels(nil)
}

// DotKernels is ProductKernels for a CPU with the isa's DotFeatures.
func DotKernels(isa simd.ISA) []kernelapi.Kernel {
	return dotMultiplier(isa).kernels(isa.DotFeatures())
}

func dotMultiplier(isa simd.ISA) *multiplier {
	return &multiplier{isa: isa, narrow: isa.MulQuadsDot, channels: isa.MulChannels, form: "whole quads"}
}

var productOps = []struct {
	name     string
	layout   attr.Layout
	describe func(*product, *kernelapi.Call)
	isLayer  bool
}{
	{"matmul", attr.AnyLayout, (*product).readMatmul, false},
	{"matmul_integer", attr.AnyLayout, (*product).readMatmulInteger, false},
	{"conv2d_integer", attr.NHWC, (*product).readConv, false},
	{"quantized_linear", attr.AnyLayout, (*product).readLinear, true},
	{"quantized_conv2d", attr.NHWC, (*product).readConv, true},
}

func (m *multiplier) kernels(features []string) (kernels []kernelapi.Kernel) {
	for _, op := range productOps {
		// with makes a function of a kernel, which skips calls with no output.
		with := func(do func(*job) error) func(*kernelapi.Call) error {
			return func(c *kernelapi.Call) error {
				if c.Out[0].Len() == 0 {
					return nil
				}
				j := m.begin(c)
				op.describe(&j.product, c)
				err := do(j)
				m.end(j)
				return err
			}
		}
		k := kernelapi.Kernel{Op: op.name, Layout: op.layout, Features: features}
		k.Accept = with(func(j *job) error { return j.x.accept() })
		k.Pack = with(func(j *job) error {
			j.constantWeights()
			return nil
		})
		k.Run = with(func(j *job) error {
			if j.out = &j.call.Out[0]; op.isLayer {
				j.readLayer(j.call, m.isa)
			}
			if j.run(); j.formula != nil {
				j.formula.Release()
			}
			return nil
		})
		k.DType = attr.Int8
		if kernels = append(kernels, k); op.name != "matmul" { // which has no unsigned form
			k.DType = attr.Uint8
			kernels = append(kernels, k)
		}
	}
	return kernels
}

func (p *product) readMatrices(c *kernelapi.Call, transposeX, transposeY bool) {
	x, y := &c.In[0], &c.In[1]
	xBatch, rows, depth := gemm.SplitMatrices(x.Dims, transposeX)
	yBatch, columns, _ := gemm.SplitMatrices(y.Dims, !transposeY)
	p.x = windows{
		data: x.Data, dtype: x.DType, images: meta.Product(xBatch), channels: depth,
		down: pointwise(1), across: pointwise(rows), planar: transposeX && rows > 1,
	}
	p.w = weights{data: y.Data, weightShape: weightShape{
		coding: signedCoding(y.DType), matrices: meta.Product(yBatch), columns: columns,
		taps: 1, channels: depth, run: depth, transposed: transposeY || columns == 1,
	}}
	p.rows, p.outStride, p.parts = p.x.images*rows, columns, 1
	if p.w.matrices > 1 {
		batch := c.Out[0].Dims[:max(len(xBatch), len(yBatch))]
		p.rows, p.parts, p.batched = rows, meta.Product(batch), true
		p.batch.Init(batch, xBatch, yBatch)
	}
}

func (p *product) readZeroPoints(c *kernelapi.Call) {
	p.x.zeros, p.w.zeros = c.In[2].Data, c.In[3].Data
}

func (p *product) readMatmul(c *kernelapi.Call) {
	p.readMatrices(c, c.Attrs.Bool("transpose_x"), c.Attrs.Bool("transpose_y"))
	p.isPlain = true
}

func (p *product) readMatmulInteger(c *kernelapi.Call) {
	p.readMatrices(c, false, false)
	p.readZeroPoints(c)
}

func (p *product) readLinear(c *kernelapi.Call) {
	p.readMatrices(c, false, c.Attrs.Bool("transpose_weight"))
	p.readZeroPoints(c)
}

func (p *product) readConv(c *kernelapi.Call) {
	x, filters, out, groups := &c.In[0], &c.In[1], c.Out[0].Dims, c.Attrs.Int("groups")
	strides, dilations, pads := c.Attrs.Ints("strides"), c.Attrs.Ints("dilations"), c.Attrs.Ints("paddings")
	along := func(i int) axis {
		return axis{x.Dims[1+i], out[1+i], filters.Dims[2+i], strides[i], dilations[i], pads[2*i]}
	}
	p.x = windows{data: x.Data, dtype: x.DType, images: x.Dims[0], channels: x.Dims[3], down: along(0), across: along(1)}
	w := weightShape{
		coding: signedCoding(filters.DType), matrices: groups, columns: out[3] / groups,
		taps: filters.Dims[2] * filters.Dims[3], channels: filters.Dims[1], run: filters.Dims[1], transposed: true,
	}
	if groups == 1 && dilations[1] == 1 {
		w.run *= p.x.across.taps
	} else if w.channels == 1 && w.columns == 1 {
		w.matrices, w.columns, w.depthwise = 1, groups, true
	}
	p.w, p.rows, p.outStride, p.parts = weights{weightShape: w, data: filters.Data}, meta.Product(out[:3]), out[3], w.matrices
	p.readZeroPoints(c)
}
