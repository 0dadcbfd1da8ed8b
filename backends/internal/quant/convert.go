package quant

import (
	"errors"
	"math"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/scales"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
)

// ConversionKernels returns those that turn float32 into bytes, and back.
func ConversionKernels(isa simd.ISA) []kernelapi.Kernel {
	pool := new(scratch.Objects[conversion])
	kernel := func(op string, accept func(*kernelapi.Call) error, run func(*conversion)) kernelapi.Kernel {
		return kernelapi.Kernel{Op: op, DType: attr.Float32, Accept: accept, Run: func(c *kernelapi.Call) error {
			v := pool.Get()
			if v.quantizes == nil {
				v.isa, v.quantizes, v.dequantizes, v.searches, v.spreads = isa, v.quantize, v.dequantize, v.search, v.spread
			}
			v.call = c
			run(v)
			v.call = nil
			pool.Put(v)
			return nil
		}}
	}
	return []kernelapi.Kernel{
		kernel("quantize_linear", func(c *kernelapi.Call) error { return acceptBytes(&c.Out[0]) }, func(v *conversion) { v.each(v.quantizes) }),
		kernel("dequantize_linear", func(c *kernelapi.Call) error { return acceptBytes(&c.In[0]) }, func(v *conversion) { v.each(v.dequantizes) }),
		kernel("dynamic_quantize_linear", nil, (*conversion).quantizeToRange),
	}
}

var errNotBytes = errors.New("the quantised dtype is not int8 or uint8")

func acceptBytes(t *kernelapi.Tensor) error {
	if t.DType.Size() != 1 {
		return errNotBytes
	}
	return nil
}

// A quantizer has the arguments of QuantizeF32.
type quantizer struct {
	scale, lowest, highest float32
	zero                   int32
	flip                   uint8
}

// rangeOf returns the limits of so many bits of a dtype, in the signed coding.
func rangeOf(dtype attr.DataType, bits int) (lowest, highest int32) {
	if dtype == attr.Int8 {
		return -1 << (bits - 1), 1<<(bits-1) - 1
	}
	return math.MinInt8, math.MinInt8 + 1<<bits - 1
}

func quantizerOf(dtype attr.DataType, bits int, scale float32, zeroPoint byte) quantizer {
	code := signedCoding(dtype)
	lowest, highest := rangeOf(dtype, bits)
	zero := code.value(zeroPoint)
	return quantizer{scale, float32(lowest - zero), float32(highest - zero), zero, code.flip}
}

func (q *quantizer) apply(isa simd.ISA, dst []byte, x []float32) {
	isa.QuantizeF32(&dst[0], &x[0], 1, len(x), 0, 0, q.scale, q.lowest, q.highest, q.zero, q.flip)
}

// A conversion is one call on its way.
type conversion struct {
	isa       simd.ISA
	call      *kernelapi.Call
	extremes  []extremes // of each piece
	quantizer quantizer

	quantizes, dequantizes, searches, spreads func(lo, hi int) // bound once, so that no call allocates
}

// extremes are the results of ExtremeBitsF32.
type extremes struct {
	signed   int32
	unsigned uint32
}

func (v *conversion) each(piece func(lo, hi int)) {
	v.call.Parallel(v.call.In[0].Len(), pieceLen, piece)
}

var noZeroPoints [pieceLen]byte

func (v *conversion) zeroPointsFrom(at int) []byte {
	if t := &v.call.In[2]; t.Present() {
		return t.Data[at:]
	}
	return noZeroPoints[:]
}

func (v *conversion) quantize(lo, hi int) {
	c := v.call
	x, scale, out, bits := kernelapi.Values[float32](c.In[0]), kernelapi.Values[float32](c.In[1]), &c.Out[0], c.Attrs.Int("bit_length")
	scales.Runs(c, lo, hi, func(lo, hi, at, step int) {
		zeros := v.zeroPointsFrom(at)
		q := quantizerOf(out.DType, bits, scale[at], zeros[0])
		if step == 0 {
			q.apply(v.isa, out.Data[lo:hi], x[lo:hi])
			return
		}
		lowest, highest := rangeOf(out.DType, bits)
		v.isa.QuantizeEachF32(out.Data[lo:hi], x[lo:hi], scale[at:], zeros, lowest, highest, q.flip)
	})
}

func (v *conversion) dequantize(lo, hi int) {
	c := v.call
	x, scale, out, flip := c.In[0].Data, kernelapi.Values[float32](c.In[1]), kernelapi.Values[float32](c.Out[0]), signedCoding(c.In[0].DType).flip
	scales.Runs(c, lo, hi, func(lo, hi, at, step int) {
		if zeros := v.zeroPointsFrom(at); step == 0 {
			v.isa.DequantizeF32(out[lo:hi], x[lo:hi], scale[at], zeros[0], flip)
		} else {
			v.isa.DequantizeEachF32(out[lo:hi], x[lo:hi], scale[at:], zeros, flip)
		}
	})
}

func (v *conversion) quantizeToRange() {
	c := v.call
	v.extremes = append(v.extremes[:0], make([]extremes, ceilDiv(c.In[0].Len(), pieceLen))...)
	v.each(v.searches)
	var lowest, highest float32
	for _, e := range v.extremes {
		lowest, highest = min(lowest, math.Float32frombits(e.unsigned)), max(highest, math.Float32frombits(uint32(e.signed)))
	}
	scale, zeroPoint := scales.OfRange(lowest, highest)
	kernelapi.Values[float32](c.Out[1])[0], c.Out[2].Data[0] = scale, zeroPoint
	v.quantizer = quantizerOf(attr.Uint8, 8, scale, zeroPoint)
	v.each(v.spreads)
}

func (v *conversion) search(lo, hi int) {
	e := &v.extremes[lo/pieceLen]
	e.signed, e.unsigned = v.isa.ExtremeBitsF32(kernelapi.Values[float32](v.call.In[0])[lo:hi])
}

func (v *conversion) spread(lo, hi int) {
	v.quantizer.apply(v.isa, v.call.Out[0].Data[lo:hi], kernelapi.Values[float32](v.call.In[0])[lo:hi])
}
