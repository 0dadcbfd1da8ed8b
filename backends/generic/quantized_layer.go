package generic

import (
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/pace"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

func quantizedLayerKernels() []kernelapi.Kernel {
	loops := formulaLoops[float32]()
	// finish applies the call's formula to y, in place.
	finish := func(c *kernelapi.Call, y kernelapi.Tensor, operands []kernelapi.Tensor) {
		inputs := []kernelapi.Tensor{y}
		for _, t := range operands {
			if t.Present() {
				inputs = append(inputs, castTo(c, t, attr.Float32))
			}
		}
		applyFormula(giving(c, y), loops, inputs)
	}
	layer := func(product func(*kernelapi.Call)) func(*kernelapi.Call) {
		return func(c *kernelapi.Call) {
			sums, y := scratchLike(c.Out[0], attr.Int32), c.Out[0]
			if y.DType != attr.Float32 {
				y = scratchLike(y, attr.Float32)
			}
			product(giving(c, sums))
			scaleSums(c, sums, y)
			if finish(c, y, c.In[7:]); c.Out[0].DType != attr.Float32 {
				quantizeBytes(c, y, c.Out[0], float32(c.Attrs.Float("out_scale")), c.Attrs.Int("out_zero_point"))
			}
		}
	}
	return []kernelapi.Kernel{
		kernelOf[int8]("quantized_linear", layer(linearInteger)), kernelOf[uint8]("quantized_linear", layer(linearInteger)),
		kernelOf[int8]("quantized_conv2d", layer(conv2dInteger)), kernelOf[uint8]("quantized_conv2d", layer(conv2dInteger)),
		kernelOf[float32]("block_quantized_linear", func(c *kernelapi.Call) {
			blockQuantizedProduct(c)
			finish(c, c.Out[0], c.In[5:])
		}),
	}
}

// giving returns the same call with another output.
func giving(c *kernelapi.Call, out kernelapi.Tensor) *kernelapi.Call {
	return &kernelapi.Call{Op: c.Op, In: c.In, Out: []kernelapi.Tensor{out}, Attrs: c.Attrs, Env: c.Env}
}

func linearInteger(c *kernelapi.Call) {
	transposed := c.Attrs.Bool("transpose_weight")
	a, batch := factor[int32](centred(c, c.In[0], c.In[2], true), true)
	b, _ := factor[int32](centred(c, c.In[1], c.In[3], transposed), transposed)
	p := products[int32]{a: a, b: b, addDots: realDots[int32]}
	p.batch.Init(batch, batch, nil)
	p.run(c, func(matrix[int32], int) {})
}

// scaleSums applies a layer's scales and bias.
func scaleSums(c *kernelapi.Call, from, to kernelapi.Tensor) {
	sums, y, bias := kernelapi.Values[int32](from), kernelapi.Values[float32](to), c.In[6]
	width, inner := to.Dims[to.Rank()-1], 1
	if c.Op == "quantized_conv2d" && c.Attrs.Layout("data_format") == attr.NCHW {
		width, inner = to.Dims[1], meta.Product(to.Dims[2:])
	}
	scaleAt := func(t *kernelapi.Tensor, channel int) float32 {
		if scales := attr.Elements[float32](t.Data); len(scales) > 0 {
			return scales[channel%len(scales)]
		}
		return 1
	}
	c.Parallel(len(y), grainFor(8), func(lo, hi int) {
		for i := lo; i < hi; i++ {
			channel, sum := i/inner%width, sums[i]
			if bias.DType == attr.Int32 {
				sum += attr.Elements[int32](bias.Data)[channel]
			}
			y[i] = float32(float32(sum) * (scaleAt(&c.In[4], 0) * scaleAt(&c.In[5], channel)))
			if bias.DType == attr.Float32 {
				y[i] += attr.Elements[float32](bias.Data)[channel]
			}
		}
	})
}

// blockQuantizedProduct dequantises a few rows of weights at a time.
func blockQuantizedProduct(c *kernelapi.Call) {
	x, weight, bits := c.In[0], c.In[1], c.Attrs.Int("bits")
	width, blocks, block, depth := weight.Dims[0], weight.Dims[1], weight.Dims[2]*8/bits, x.Dims[x.Rank()-1]
	scales, bias := kernelapi.Values[float32](c.In[2]), kernelapi.Values[float32](c.In[4])
	var zeros []float32
	if c.In[3].Present() {
		zeros = kernelapi.Values[float32](castTo(c, c.In[3], attr.Float32))
	}
	rows := c.Out[0].Len() / width
	a, out := denseMatrix(kernelapi.Values[float32](x), rows, depth), denseMatrix(kernelapi.Values[float32](c.Out[0]), rows, width)
	c.Parallel(width, min(productSide, max(4, grainFor(depth))), func(lo, hi int) {
		worker := multiplier[float32]{addDots: realDots[float32], meter: pace.Meter{Call: c}}
		w, result := denseMatrix(scratch.Make[float32]((hi-lo)*depth), hi-lo, depth), out.columnsFrom(lo, hi-lo)
		for j := lo; j < hi; j++ {
			for p := range depth {
				worker.meter.Count(1)
				at, bit, zero := j*blocks+p/block, (j*blocks*block+p)*bits, float32(int(1)<<(bits-1))
				if zeros != nil {
					zero = zeros[at]
				}
				*w.at(j-lo, p) = (float32(weight.Data[bit/8]>>(bit%8)&(1<<bits-1)) - zero) * scales[at]
			}
		}
		for top := 0; top < rows; top += productSide {
			worker.multiply(result.rowsFrom(top, min(productSide, rows-top)), a.rowsFrom(top, min(productSide, rows-top)), w)
		}
		for i := 0; i < rows && bias != nil; i++ {
			worker.meter.Count(hi - lo)
			for j := lo; j < hi; j++ {
				*out.at(i, j) += bias[j]
			}
		}
	})
}
