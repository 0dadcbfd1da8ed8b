package generic

import (
	"math"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/lanes"
	"github.com/opkit/opkit/backends/internal/pace"
	"github.com/opkit/opkit/backends/internal/realmath"
	"github.com/opkit/opkit/kernelapi"
)

func cumulativeKernels() []kernelapi.Kernel {
	return slices.Concat(
		integerCumulations[int8](), integerCumulations[int16](), integerCumulations[int32](), integerCumulations[int64](),
		integerCumulations[uint8](), integerCumulations[uint16](), integerCumulations[uint32](), integerCumulations[uint64](),
		forFloats(floatCumulations[float32](), floatCumulations[float64](), tileRule{"argmin", tileSearch}),
	)
}

func integerCumulations[T integer]() []kernelapi.Kernel { return cumulations[T, T]() }

func floatCumulations[T float]() []kernelapi.Kernel {
	return append(cumulations[T, float64](), kernelOf[T]("logcumsumexp", logCumSumExp[T]))
}

// cumulations are the ops that take a lane's elements one by one, with a total of type A.
func cumulations[T, A realNumber]() []kernelapi.Kernel {
	return []kernelapi.Kernel{
		kernelOf[T]("cumsum", func(c *kernelapi.Call) { running[T, A](c, c.Attrs.Int("axis"), 0, nil) }),
		kernelOf[T]("cumprod", func(c *kernelapi.Call) { running[T](c, c.Attrs.Int("dim"), 1, func(a, b A) A { return a * b }) }),
		kernelOf[T]("prod", prod[T, A]),
		kernelOf[T]("argmin", argmin[T]),
	}
}

// sweep takes all lanes from their first place to their last. It gives step a
// strip of neighbouring lanes, a state for each, and the places to take next.
func sweep[S any](c *kernelapi.Call, l lanes.View, step func(states []S, lane, from, to int)) {
	c.Parallel(l.Count(), max(grainFor(l.Length), min(l.Inner, 64)), func(lo, hi int) {
		states, meter := make([]S, min(hi-lo, l.Inner)), pace.Meter{Call: c}
		for lane, n := lo, 0; lane < hi; lane += n {
			n = min(hi-lane, l.Inner-lane%l.Inner)
			for from, places := 0, grainFor(n); from < l.Length; from += places {
				to := min(from+places, l.Length)
				step(states[:n], lane, from, to)
				meter.Count(n * (to - from))
			}
		}
	})
}

func setAll[T any](x []T, value T) {
	for i := range x {
		x[i] = value
	}
}

func logCumSumExp[T float](c *kernelapi.Call) {
	running[T](c, c.Attrs.Int("axis"), math.Inf(-1), func(a, b float64) float64 {
		switch high := max(a, b); {
		case math.IsNaN(a) || math.IsNaN(b):
			return math.NaN()
		case math.IsInf(high, 0):
			return high
		default:
			return high + realmath.Log1p(realmath.Exp(min(a, b)-high))
		}
	})
}

// running joins each element to the total of those before it. With no join it adds, which spares a call.
func running[T, A realNumber](c *kernelapi.Call, axis int, neutral A, join func(total, next A) A) {
	x, out := kernelapi.Values[T](c.In[0]), kernelapi.Values[T](c.Out[0])
	l := lanes.Along(c.Out[0].Dims, axis, axis+1)
	exclusive, first, stride := c.Attrs.Bool("exclusive"), 0, l.Inner
	if c.Attrs.Bool("reverse") {
		first, stride = (l.Length-1)*l.Inner, -l.Inner
	}
	sweep(c, l, func(totals []A, lane, from, to int) {
		if from == 0 {
			setAll(totals, neutral)
		}
		for at, left := l.Start(lane)+first+from*stride, to-from; left > 0; at, left = at+stride, left-1 {
			for i, total := range totals {
				if join != nil {
					totals[i] = join(total, A(x[at+i]))
				} else {
					totals[i] = total + A(x[at+i])
				}
				if !exclusive {
					total = totals[i]
				}
				out[at+i] = T(total)
			}
		}
	})
}

func prod[T, A realNumber](c *kernelapi.Call) {
	if out := kernelapi.Values[T](c.Out[0]); len(c.In[0].Data) == 0 {
		c.Parallel(len(out), pieceWork, func(lo, hi int) { setAll(out[lo:hi], 1) })
		return
	}
	lanes.Reduction[T](func(c *kernelapi.Call, l lanes.View, x, out []T) {
		sweep(c, l, func(totals []A, lane, from, to int) {
			if from == 0 {
				setAll(totals, 1)
			}
			values := x[l.Start(lane):]
			for place := from; place < to; place++ {
				for i := range totals {
					totals[i] *= A(values[place*l.Inner+i])
				}
			}
			for i, total := range totals {
				out[lane+i] = T(total)
			}
		})
	}).Run(c)
}

func argmin[T realNumber](c *kernelapi.Call) {
	x, axis, out := kernelapi.Values[T](c.In[0]), c.Attrs.Int("axis"), c.Out[0]
	l := lanes.Along(c.In[0].Dims, axis, axis+1)
	if c.Attrs.Bool("flatten") {
		l = lanes.Rows(1, len(x))
	}
	sweep(c, l, func(places []int, lane, from, to int) {
		if from == 0 {
			clear(places)
		}
		for i, at := range places {
			values := x[l.Start(lane+i):]
			least := values[at*l.Inner]
			for place := from; place < to && least == least; place++ { //nolint:gocritic // nothing is below NaN
				if v := values[place*l.Inner]; !(v >= least) { //nolint:staticcheck // NaN counts as less
					least, at = v, place
				}
			}
			if places[i] = at; out.DType == attr.Int32 {
				kernelapi.Values[int32](out)[lane+i] = int32(at)
			} else {
				kernelapi.Values[int64](out)[lane+i] = int64(at)
			}
		}
	})
}
