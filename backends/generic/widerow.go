package generic

import (
	"math"
	"slices"

	"github.com/opkit/opkit/backends/internal/lanes"
	"github.com/opkit/opkit/backends/internal/pace"
	"github.com/opkit/opkit/backends/internal/pairwise"
	"github.com/opkit/opkit/backends/internal/realmath"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/kernelapi"
)

// A wideRow is a copy in float64 of the elements that a softmax or a norm takes together.
type wideRow struct {
	call       *kernelapi.Call
	x, scratch []float64 // of one length
}

// changeRows copies each lane of the first input to the output by way of change.
func changeRows[T float](c *kernelapi.Call, l lanes.View, change func(*wideRow)) {
	x, out := kernelapi.Values[T](c.In[0]), kernelapi.Values[T](c.Out[0])
	c.Parallel(l.Count(), grainFor(4*l.Length), func(lo, hi int) {
		both := scratch.Make[float64](2 * l.Length)
		r := wideRow{c, both[:l.Length], both[l.Length:]}
		for lane := lo; lane < hi; lane++ {
			start := l.Start(lane)
			for first, end := range pace.Spans(c, l.Length) {
				for i := first; i < end; i++ {
					r.x[i] = float64(x[start+i*l.Inner])
				}
			}
			change(&r)
			for first, end := range pace.Spans(c, l.Length) {
				for i := first; i < end; i++ {
					out[start+i*l.Inner] = T(r.x[i])
				}
			}
		}
	})
}

func (r *wideRow) largest() float64 {
	largest := math.Inf(-1)
	for x := range pace.Chunks(r.call, r.x) {
		largest = max(largest, slices.Max(x))
	}
	return largest
}

func (r *wideRow) subtract(offset float64) {
	for x := range pace.Chunks(r.call, r.x) {
		for i := range x {
			x[i] -= offset
		}
	}
}

func (r *wideRow) softmax() {
	largest := r.largest()
	for x := range pace.Chunks(r.call, r.x) {
		for i, v := range x {
			x[i] = realmath.Exp(v - largest)
		}
	}
	sum := pairwise.Total(r.call, r.x)
	for x := range pace.Chunks(r.call, r.x) {
		for i := range x {
			x[i] /= sum
		}
	}
}

func (r *wideRow) logSoftmax() {
	largest := r.largest()
	for lo, hi := range pace.Spans(r.call, len(r.x)) {
		for i := lo; i < hi; i++ {
			r.x[i] -= largest
			r.scratch[i] = realmath.Exp(r.x[i])
		}
	}
	r.subtract(realmath.Log(pairwise.Total(r.call, r.scratch)))
}

func (r *wideRow) mean() float64 { return pairwise.Total(r.call, r.x) / float64(len(r.x)) }

func (r *wideRow) meanSquare() float64 {
	for lo, hi := range pace.Spans(r.call, len(r.x)) {
		multiply(r.x[lo:hi], r.x[lo:hi], r.scratch[lo:hi])
	}
	return pairwise.Total(r.call, r.scratch) / float64(len(r.x))
}

// standardise centres the row, and returns the factor that gives it a variance of 1.
func (r *wideRow) standardise(epsilon float64) float64 {
	const largestMean, smallestMean, mostCancellation = 0x1p500, 0x1p-500, 16
	mean := r.mean()
	// Outside these limits the sum or a deviation may overflow, or the mean lose its last digits.
	if size := math.Abs(mean); !(size < largestMean) || size < smallestMean && epsilon < smallestMean {
		epsilon = r.rescale(epsilon)
		mean = r.mean()
	}
	r.subtract(mean)
	variance := r.meanSquare()
	if mean*mean > mostCancellation*variance {
		r.subtract(r.mean()) // what was lost in rounding the mean is not small beside the deviations
		variance = r.meanSquare()
	}
	return r.inverseRoot(variance, epsilon)
}

// inverseRoot returns 1/sqrt(meanSquare + epsilon), for the row as it leaves it:
// one whose squares overflowed or underflowed is rescaled.
func (r *wideRow) inverseRoot(meanSquare, epsilon float64) float64 {
	if math.IsInf(meanSquare, 1) || meanSquare+epsilon < 0x1p-900 {
		epsilon = r.rescale(epsilon)
		meanSquare = r.meanSquare()
	}
	return 1 / math.Sqrt(meanSquare+epsilon)
}

// rescale brings the row near 1 by a power of two, which is exact. It returns the
// epsilon with which a norm's result stays the same.
func (r *wideRow) rescale(epsilon float64) float64 {
	size := math.Sqrt(epsilon)
	for x := range pace.Chunks(r.call, r.x) {
		size = max(size, slices.Max(x), -slices.Min(x))
	}
	_, exponent := math.Frexp(size)
	for x := range pace.Chunks(r.call, r.x) {
		for i, v := range x {
			x[i] = math.Ldexp(v, -exponent)
		}
	}
	// An epsilon must not vanish, or a constant row would give 0/0.
	return max(math.Ldexp(epsilon, -2*exponent), min(epsilon, math.SmallestNonzeroFloat64))
}
