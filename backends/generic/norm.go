package generic

import (
	"math"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/lanes"
	"github.com/opkit/opkit/backends/internal/pairwise"
	"github.com/opkit/opkit/backends/internal/realmath"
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
	alongAxis := func(op string, change func(lane, scratch []float64)) kernelapi.Kernel {
		return kernelOf[T](op, func(c *kernelapi.Call) {
			axis := c.Attrs.Int("axis")
			changeLanes[T](c, lanes.Along(c.In[0].Dims, axis, axis+1), change)
		})
	}
	return []kernelapi.Kernel{
		alongAxis("softmax", softmax), alongAxis("log_softmax", logSoftmax),
		kernelOf[T]("layer_norm", layerNorm[T]), kernelOf[T]("rms_norm", rmsNorm[T]), kernelOf[T]("batch_norm", batchNorm[T]),
	}
}

// changeLanes copies each lane of the first input to the output by way of
// change, which works in float64 and has scratch of the lane's length.
func changeLanes[T float](c *kernelapi.Call, l lanes.View, change func(lane, scratch []float64)) {
	x, out := kernelapi.Values[T](c.In[0]), kernelapi.Values[T](c.Out[0])
	c.Parallel(l.Count(), grainFor(4*l.Length), func(lo, hi int) {
		both := scratch.Make[float64](2 * l.Length)
		lane, scratch := both[:l.Length], both[l.Length:]
		for i := lo; i < hi; i++ {
			start := l.Start(i)
			for j := range lane {
				lane[j] = float64(x[start+j*l.Inner])
			}
			change(lane, scratch)
			for j, v := range lane {
				out[start+j*l.Inner] = T(v)
			}
		}
	})
}

// total is the pairwise sum of x.
func total(x []float64) float64 {
	var sum [1]float64
	pairwise.PlainRows(sum[:], x, len(x))
	return sum[0]
}

func softmax(x, _ []float64) {
	largest := slices.Max(x)
	for i, v := range x {
		x[i] = realmath.Exp(v - largest)
	}
	sum := total(x)
	for i := range x {
		x[i] /= sum
	}
}

func logSoftmax(x, exps []float64) {
	largest := slices.Max(x)
	for i := range x {
		x[i] -= largest
		exps[i] = realmath.Exp(x[i])
	}
	logSum := realmath.Log(total(exps))
	for i := range x {
		x[i] -= logSum
	}
}

func layerNorm[T float](c *kernelapi.Call) {
	x, epsilon := c.In[0], c.Attrs.Float("epsilon")
	scale, bias := kernelapi.Values[T](c.In[1]), kernelapi.Values[T](c.In[2])
	changeLanes[T](c, lanes.Along(x.Dims, c.Attrs.Int("begin_norm_axis"), x.Rank()), func(lane, squares []float64) {
		mean := total(lane) / float64(len(lane))
		for i := range lane {
			lane[i] -= mean
		}
		normalise(lane, squares, epsilon, scale, bias)
	})
}

func rmsNorm[T float](c *kernelapi.Call) {
	x, scale, epsilon := c.In[0], kernelapi.Values[T](c.In[1]), c.Attrs.Float("epsilon")
	changeLanes[T](c, lanes.Along(x.Dims, x.Rank()-1, x.Rank()), func(lane, squares []float64) {
		normalise(lane, squares, epsilon, scale, nil)
	})
}

// normalise divides x by its root mean square, and applies scale and bias where there are any.
func normalise[T float](x, squares []float64, epsilon float64, scale, bias []T) {
	multiply(x, x, squares)
	inverse := 1 / math.Sqrt(total(squares)/float64(len(x))+epsilon)
	for i := range x {
		x[i] *= inverse
	}
	for i, v := range scale {
		x[i] *= float64(v)
	}
	for i, v := range bias {
		x[i] += float64(v)
	}
}

func batchNorm[T float](c *kernelapi.Call) {
	x, out, mean := kernelapi.Values[T](c.In[0]), kernelapi.Values[T](c.Out[0]), kernelapi.Values[T](c.In[1])
	scale, epsilon := kernelapi.Values[T](c.In[3]), c.Attrs.Float("epsilon")
	factors, biases := scratch.Make[float64](len(mean)), scratch.Make[float64](len(mean))
	toReal(kernelapi.Values[T](c.In[4]), biases)
	for i, variance := range kernelapi.Values[T](c.In[2]) {
		if factors[i] = 1 / math.Sqrt(float64(variance)+epsilon); scale != nil {
			factors[i] *= float64(scale[i])
		}
	}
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
