package generic

import (
	"math"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/lanes"
	"github.com/opkit/opkit/backends/internal/pace"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/kernelapi"
)

func normKernels() []kernelapi.Kernel {
	return forFloats(normsOf[float32](), normsOf[float64](), normTiles...)
}

var normTiles = []tileRule{
	{"softmax", tileAcrossAxis}, {"log_softmax", tileAcrossAxis},
	{"layer_norm", tileLayerNorm}, {"rms_norm", tileRMSNorm}, {"batch_norm", tileBatchNorm},
}

func normsOf[T float]() []kernelapi.Kernel {
	alongAxis := func(op string, change func(*wideRow)) kernelapi.Kernel {
		return kernelOf[T](op, func(c *kernelapi.Call) {
			axis := c.Attrs.Int("axis")
			changeRows[T](c, lanes.Along(c.In[0].Dims, axis, axis+1), change)
		})
	}
	return []kernelapi.Kernel{
		alongAxis("softmax", (*wideRow).softmax), alongAxis("log_softmax", (*wideRow).logSoftmax),
		kernelOf[T]("layer_norm", layerNorm[T]), kernelOf[T]("rms_norm", rmsNorm[T]), kernelOf[T]("batch_norm", batchNorm[T]),
	}
}

func layerNorm[T float](c *kernelapi.Call) {
	x, epsilon := c.In[0], c.Attrs.Float("epsilon")
	scale, bias := kernelapi.Values[T](c.In[1]), kernelapi.Values[T](c.In[2])
	changeRows[T](c, lanes.Along(x.Dims, c.Attrs.Int("begin_norm_axis"), x.Rank()), func(r *wideRow) {
		scaleAndShift(r, r.standardise(epsilon), scale, bias)
	})
}

func rmsNorm[T float](c *kernelapi.Call) {
	x, scale, epsilon := c.In[0], kernelapi.Values[T](c.In[1]), c.Attrs.Float("epsilon")
	changeRows[T](c, lanes.Along(x.Dims, x.Rank()-1, x.Rank()), func(r *wideRow) {
		scaleAndShift(r, r.inverseRoot(r.meanSquare(), epsilon), scale, nil)
	})
}

// scaleAndShift multiplies the row by factor, and applies scale and bias where there are any.
func scaleAndShift[T float](r *wideRow, factor float64, scale, bias []T) {
	for lo, hi := range pace.Spans(r.call, len(r.x)) {
		x := r.x[lo:hi]
		for i := range x {
			x[i] *= factor
		}
		for i := 0; i < len(x) && scale != nil; i++ {
			x[i] *= float64(scale[lo+i])
		}
		for i := 0; i < len(x) && bias != nil; i++ {
			x[i] += float64(bias[lo+i])
		}
	}
}

func batchNorm[T float](c *kernelapi.Call) {
	x, out, mean := kernelapi.Values[T](c.In[0]), kernelapi.Values[T](c.Out[0]), kernelapi.Values[T](c.In[1])
	scale, epsilon := kernelapi.Values[T](c.In[3]), c.Attrs.Float("epsilon")
	factors, biases := scratch.Make[float64](len(mean)), scratch.Make[float64](len(mean))
	variance, bias := kernelapi.Values[T](c.In[2]), kernelapi.Values[T](c.In[4])
	c.Parallel(len(mean), pieceWork, func(lo, hi int) {
		for i := lo; i < hi; i++ {
			if factors[i] = 1 / math.Sqrt(float64(variance[i])+epsilon); scale != nil {
				factors[i] *= float64(scale[i])
			}
			if bias != nil {
				biases[i] = float64(bias[i])
			}
		}
	})
	pixels := 1 // consecutive elements of one channel
	if c.Attrs.Layout("data_format") == attr.NCHW {
		pixels = lanes.Along(c.In[0].Dims, 1, 2).Inner
	}
	c.Parallel(len(out), pieceWork, func(lo, hi int) {
		channel, left := lo/pixels%len(mean), pixels-lo%pixels
		for i := lo; i < hi; i++ {
			out[i] = T(float64((float64(x[i])-float64(mean[channel]))*factors[channel]) + biases[channel])
			if left--; left == 0 {
				channel, left = (channel+1)%len(mean), pixels
			}
		}
	})
}

func tileLayerNorm(c *kernelapi.Call, axis int) []int {
	return onlyIf(axis < c.Attrs.Int("begin_norm_axis"), axis, uncut, uncut)
}

func tileRMSNorm(c *kernelapi.Call, axis int) []int {
	return onlyIf(axis < c.Out[0].Rank()-1, axis, uncut)
}

func tileBatchNorm(c *kernelapi.Call, axis int) []int {
	if axis == channelAxis(c) {
		return []int{axis, 0, 0, 0, 0}
	}
	return []int{axis, uncut, uncut, uncut, uncut}
}
