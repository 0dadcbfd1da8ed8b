package conv

import (
	"math"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/pace"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

const (
	// Planes that are smaller than this get a mean, a factor and a bias for each element.
	leastPlane = 16
	// Those values are repeated until they are at least this many.
	leastPeriod = 256
)

type normalisation struct {
	x, y               []float32
	plane, period      int // elements that share their values, and how many values there are
	mean, factor, bias scratch.Floats
	body               func(lo, hi int) // apply, bound once so that no call allocates
}

func (o *ops) batchNorm(c *kernelapi.Call) error {
	if len(c.Out[0].Data) == 0 {
		return nil
	}
	n := o.norms.Get()
	if n.body == nil {
		n.body = n.apply
	}
	n.x, n.y, n.plane = floats(c.In[0]), floats(c.Out[0]), 1
	if c.Attrs.Layout("data_format") == attr.NCHW {
		n.plane = meta.Product(c.In[0].Dims[2:])
	}
	n.tabulate(c)
	c.Parallel(len(n.y), pieceLen, n.body)
	n.x, n.y = nil, nil
	o.norms.Put(n)
	return nil
}

func (n *normalisation) tabulate(c *kernelapi.Call) {
	means, scales, biases, epsilon := floats(c.In[1]), floats(c.In[3]), floats(c.In[4]), c.Attrs.Float("epsilon")
	each, repeats := 1, 1
	if n.plane < leastPlane {
		each, n.plane = n.plane, 1
		repeats = ceilDiv(min(leastPeriod, len(n.y)), each*len(means))
	}
	once := each * len(means)
	n.period = repeats * once
	mean, factor, bias := n.mean.Take(n.period), n.factor.Take(n.period), n.bias.Take(n.period)
	meter := pace.Meter{Call: c}
	for channel, variance := range floats(c.In[2]) {
		meter.Count(each)
		f, b := 1/math.Sqrt(float64(variance)+epsilon), float32(0)
		if c.In[3].Present() {
			f *= float64(scales[channel])
		}
		if c.In[4].Present() {
			b = biases[channel]
		}
		for first := channel * each; first < n.period; first += once {
			for i := first; i < first+each; i++ {
				mean[i], factor[i], bias[i] = means[channel], float32(f), b
			}
		}
	}
}

func (n *normalisation) apply(lo, hi int) {
	for at, end := lo/n.plane%n.period, 0; lo < hi; lo = end {
		if n.plane == 1 {
			end = min(hi, lo+n.period-at)
			simd.NormaliseColumnsF32(n.y[lo:end], n.x[lo:], n.mean[at:], n.factor[at:], n.bias[at:])
			at = 0
			continue
		}
		end = min(hi, lo+n.plane-lo%n.plane)
		simd.NormalisePlaneF32(n.y[lo:end], n.x[lo:], n.mean[at], n.factor[at], n.bias[at])
		at = (at + 1) % n.period
	}
}
