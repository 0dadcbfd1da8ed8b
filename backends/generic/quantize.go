package generic

import (
	"math"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/pace"
	"github.com/opkit/opkit/backends/internal/scales"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

func quantizeKernels() []kernelapi.Kernel {
	return append(forFloats(quantizers[float32](), quantizers[float64]()),
		kernelapi.Kernel{Op: "dynamic_quantize_linear", DType: attr.Float32, Run: dynamicQuantize},
		kernelOf[int8]("matmul_integer", matmulInteger), kernelOf[uint8]("matmul_integer", matmulInteger),
		kernelOf[int8]("conv2d_integer", conv2dInteger), kernelOf[uint8]("conv2d_integer", conv2dInteger))
}

func quantizers[T float]() []kernelapi.Kernel {
	return []kernelapi.Kernel{
		kernelOf[T]("quantize_linear", quantizeLinear[T]),
		kernelOf[T]("dequantize_linear", dequantizeLinear[T]),
	}
}

type quantized interface {
	int8 | uint8 | int16 | uint16 | int32
}

func eachScaled(c *kernelapi.Call, run func(lo, hi, scale, step int)) {
	c.Parallel(c.In[0].Len(), pieceWork, func(lo, hi int) { scales.Runs(c, lo, hi, run) })
}

func zeroPointAt[Q quantized](zeros []Q, i int) int64 {
	if zeros == nil {
		return 0
	}
	return int64(zeros[i])
}

func quantizeLinear[T float](c *kernelapi.Call) {
	map[attr.DataType]func(*kernelapi.Call){
		attr.Int8: quantizeTo[T, int8], attr.Uint8: quantizeTo[T, uint8],
		attr.Int16: quantizeTo[T, int16], attr.Uint16: quantizeTo[T, uint16], attr.Int32: quantizeTo[T, int32],
	}[c.Out[0].DType](c)
}

func quantizeTo[T float, Q quantized](c *kernelapi.Call) {
	x, scale, zeros, out := kernelapi.Values[T](c.In[0]), kernelapi.Values[T](c.In[1]), kernelapi.Values[Q](c.In[2]), kernelapi.Values[Q](c.Out[0])
	lowest, highest := int64(0), int64(1)<<c.Attrs.Int("bit_length")-1
	if c.Out[0].DType.IsSigned() {
		lowest, highest = -highest/2-1, highest/2
	}
	eachScaled(c, func(lo, hi, at, step int) {
		for i := lo; i < hi; i, at = i+1, at+step {
			out[i] = Q(min(max(roundedSteps(float64(x[i]/scale[at]))+zeroPointAt(zeros, at), lowest), highest))
		}
	})
}

// roundedSteps rounds ties to even, stops far beyond any quantised range, and gives 0 for NaN.
func roundedSteps(x float64) int64 {
	const far, shift = 1 << 40, 0x1.8p52 // adding shift rounds to a whole number
	switch {
	case math.Abs(x) < far:
		return int64(x + shift - shift)
	case math.IsNaN(x):
		return 0
	}
	return int64(math.Copysign(far, x))
}

func dynamicQuantize(c *kernelapi.Call) error {
	var lowest, highest float32
	for part := range pace.Chunks(c, kernelapi.Values[float32](c.In[0])) {
		for _, x := range part {
			lowest, highest = min(lowest, x), max(highest, x)
		}
	}
	scale, zeroPoint := scales.OfRange(lowest, highest)
	kernelapi.Values[float32](c.Out[1])[0], c.Out[2].Data[0] = scale, zeroPoint
	quantizeBytes(c, c.In[0], c.Out[0], scale, int(zeroPoint))
	return nil
}

// quantizeBytes is quantize_linear from float32 to int8 or uint8, with one scale.
func quantizeBytes(c *kernelapi.Call, from, to kernelapi.Tensor, scale float32, zeroPoint int) {
	x, lowest := kernelapi.Values[float32](from), int64(0)
	if to.DType == attr.Int8 {
		lowest = math.MinInt8
	}
	c.Parallel(len(x), pieceWork, func(lo, hi int) {
		for i := lo; i < hi; i++ {
			to.Data[i] = byte(min(max(roundedSteps(float64(x[i]/scale))+int64(zeroPoint), lowest), lowest+math.MaxUint8))
		}
	})
}

func dequantizeLinear[T float](c *kernelapi.Call) {
	map[attr.DataType]func(*kernelapi.Call){
		attr.Int8: dequantizeFrom[T, int8], attr.Uint8: dequantizeFrom[T, uint8],
		attr.Int16: dequantizeFrom[T, int16], attr.Uint16: dequantizeFrom[T, uint16], attr.Int32: dequantizeFrom[T, int32],
	}[c.In[0].DType](c)
}

func dequantizeFrom[T float, Q quantized](c *kernelapi.Call) {
	x, scale, zeros, out := kernelapi.Values[Q](c.In[0]), kernelapi.Values[T](c.In[1]), kernelapi.Values[Q](c.In[2]), kernelapi.Values[T](c.Out[0])
	eachScaled(c, func(lo, hi, at, step int) {
		for i := lo; i < hi; i, at = i+1, at+step {
			out[i] = T(int64(x[i])-zeroPointAt(zeros, at)) * scale[at]
		}
	})
}

func matmulInteger(c *kernelapi.Call) {
	a, aBatch := factor[int32](centred(c, c.In[0], c.In[2], true), true)
	b, bBatch := factor[int32](centred(c, c.In[1], c.In[3], false), false)
	p := products[int32]{a: a, b: b, addDots: realDots[int32]}
	p.batch.Init(c.Out[0].Dims[:max(len(aBatch), len(bBatch))], aBatch, bBatch)
	p.run(c, func(matrix[int32], int) {})
}

// conv2dInteger convolves in float64, which holds every such sum exactly.
func conv2dInteger(c *kernelapi.Call) {
	filters := c.In[1]
	filters.Dims = []int{filters.Dims[0], meta.Product(filters.Dims[1:])}
	filters = castTo(c, centred(c, filters, c.In[3], true), attr.Float64)
	filters.Dims = c.In[1].Dims
	images, sums := castTo(c, centred(c, c.In[0], c.In[2], true), attr.Float64), scratchLike(c.Out[0], attr.Float64)
	conv2d[float64](&kernelapi.Call{In: []kernelapi.Tensor{images, filters, {}}, Out: []kernelapi.Tensor{sums}, Attrs: c.Attrs, Env: c.Env})
	from, out := kernelapi.Values[float64](sums), kernelapi.Values[int32](c.Out[0])
	c.Parallel(len(out), pieceWork, func(lo, hi int) {
		for i := lo; i < hi; i++ {
			out[i] = int32(int64(from[i]))
		}
	})
}

func scratchLike(t kernelapi.Tensor, dtype attr.DataType) kernelapi.Tensor {
	like := kernelapi.Tensor{Tensor: t.Tensor, Data: scratch.Make[byte](t.Len() * dtype.Size())}
	like.DType = dtype
	return like
}

// centred returns a factor in int32, less its zero points: one, or one for each row or else each column.
func centred(c *kernelapi.Call, t, zeroPoints kernelapi.Tensor, byRow bool) kernelapi.Tensor {
	t = castTo(c, t, attr.Int32)
	if !zeroPoints.Present() || t.Len() == 0 {
		return t
	}
	values, zeros := kernelapi.Values[int32](t), kernelapi.Values[int32](castTo(c, zeroPoints, attr.Int32))
	width, area := t.Dims[t.Rank()-1], meta.Product(t.Dims[max(t.Rank()-2, 0):])
	c.Parallel(len(values), pieceWork, func(lo, hi int) {
		for row := lo / width; row*width < hi; row++ {
			at, step := row%len(zeros), 0
			if !byRow && len(zeros) > 1 {
				at, step = row*width/area*width%len(zeros), 1
			}
			for j := max(lo-row*width, 0); j < min(hi-row*width, width); j++ {
				values[row*width+j] -= zeros[at+j*step]
			}
		}
	})
	return t
}
