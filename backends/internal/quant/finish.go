package quant

import (
	"math"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/formula"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
)

// A finish turns a product's sums into its output. One of int32 takes them as they are.
type finish struct {
	out       *kernelapi.Tensor
	sumBias   []int32
	xScale    float32
	wScales   []float32
	floatBias []float32
	formula   *formula.Program // or nil
	quantizer quantizer
}

// The inputs that a layer has after its factors and their zero points.
const (
	xScaleInput = 4 + iota
	weightScaleInput
	biasInput
	firstOperand
)

var unscaled = []float32{1}

func (f *finish) readLayer(c *kernelapi.Call, isa simd.ISA) {
	scalesOf := func(input int) []float32 {
		if c.In[input].Present() {
			return kernelapi.Values[float32](c.In[input])
		}
		return unscaled
	}
	f.xScale, f.wScales = scalesOf(xScaleInput)[0], scalesOf(weightScaleInput)
	switch bias := c.In[biasInput]; bias.DType {
	case attr.Int32:
		f.sumBias = kernelapi.Values[int32](bias)
	case attr.Float32:
		f.floatBias = kernelapi.Values[float32](bias)
	}
	if text := c.Attrs.Text("formula"); text != "" {
		f.formula = formula.After(isa, text, f.out, c.In[firstOperand:], formula.Bias{})
	}
	if dtype := f.out.DType; dtype != attr.Float32 {
		f.quantizer = quantizerOf(dtype, 8, float32(c.Attrs.Float("out_scale")), byte(c.Attrs.Int("out_zero_point")))
	}
}

// A tile is the sums of a rectangle of the output, which starts at an element and in a column of the weights.
type tile struct {
	sums              []int32
	at, column        int
	rows, columns     int
	stride, outStride int
}

// noBias changes no sum, not even -0.
var noBias = func() (zeros [chunkWidth]float32) {
	for i := range zeros {
		zeros[i] = float32(math.Copysign(0, -1))
	}
	return zeros
}()

func (f *finish) store(isa simd.ISA, w *workspace, t *tile) {
	out, floats := f.out.Data[t.at*f.out.DType.Size():], attr.Elements[float32](attr.Bytes(t.sums))
	if f.out.DType == attr.Int32 {
		simd.CopyRowsF32(&attr.Elements[float32](out)[0], &floats[0], t.rows, t.columns, t.outStride, t.stride)
		return
	}
	scales, bias, q := w.scales[:t.columns], noBias[:], &f.quantizer
	for i := range scales {
		scales[i] = f.xScale * f.wScales[min(t.column+i, len(f.wScales)-1)]
	}
	if f.floatBias != nil {
		bias = f.floatBias[t.column:]
	}
	switch isFloat := f.out.DType == attr.Float32; {
	case f.formula == nil && isFloat:
		isa.ScaleSums(&attr.Elements[float32](out)[0], &t.sums[0], &scales[0], &bias[0], t.rows, t.columns, t.outStride, t.stride)
	case f.formula == nil:
		isa.RequantizeSums(&out[0], &t.sums[0], &scales[0], &bias[0], t.rows, t.columns, t.outStride, t.stride, q.scale, q.lowest, q.highest, q.zero, q.flip)
	case isFloat:
		isa.ScaleSums(&floats[0], &t.sums[0], &scales[0], &bias[0], t.rows, t.columns, t.columns, t.stride)
		f.formula.ApplyFrom(floats, t.columns, t.at, t.rows, t.columns, t.outStride)
	default:
		isa.ScaleSums(&floats[0], &t.sums[0], &scales[0], &bias[0], t.rows, t.columns, t.columns, t.stride)
		f.formula.ApplyToTile(floats, t.columns, t.at, t.rows, t.columns, t.outStride)
		isa.QuantizeF32(&out[0], &floats[0], t.rows, t.columns, t.outStride, t.columns, q.scale, q.lowest, q.highest, q.zero, q.flip)
	}
}
