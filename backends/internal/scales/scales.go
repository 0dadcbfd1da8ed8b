// Package scales finds the scale of each element, for quantize_linear and dequantize_linear.
package scales

import (
	"math"

	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// Runs cuts the elements from lo to hi of a call into runs, along each of which the index
// of the scale advances by a step of 0 or 1.
func Runs(c *kernelapi.Call, lo, hi int, run func(lo, hi, scale, step int)) {
	if c.In[1].Len() == 1 {
		run(lo, hi, 0, 0)
		return
	}
	dims, axis := c.In[0].Dims, c.Attrs.Int("quant_axis")
	length, inner := dims[axis], meta.Product(dims[axis+1:])
	block := min(c.Attrs.Int("block_size"), length)
	blocks := (length-1)/max(block, 1) + 1
	for lo < hi {
		outer, along, within := lo/inner/length, lo/inner%length, lo%inner
		n, scale, step := inner-within, along, 0
		switch {
		case block > 0 && inner == 1:
			n, scale = min(block-along%block, length-along), outer*blocks+along/block
		case block > 0:
			scale, step = (outer*blocks+along/block)*inner+within, 1
		case inner == 1:
			n, step = length-along, 1
		}
		run(lo, min(lo+n, hi), scale, step)
		lo += n
	}
}

// OfRange returns the scale and the zero point that spread a range, with 0 in it, over uint8.
func OfRange(lowest, highest float32) (scale float32, zeroPoint uint8) {
	if highest == lowest {
		return 1, 0
	}
	scale = (highest - lowest) / math.MaxUint8
	if steps := float64(-lowest / scale); steps > 0 {
		zeroPoint = uint8(min(math.RoundToEven(steps), math.MaxUint8))
	}
	return scale, zeroPoint
}
