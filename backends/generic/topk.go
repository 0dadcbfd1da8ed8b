package generic

import (
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/lanes"
	"github.com/opkit/opkit/backends/internal/pace"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/kernelapi"
)

// searches are the ops that find elements along an axis.
func searches[T realNumber]() []kernelapi.Kernel {
	return []kernelapi.Kernel{kernelOf[T]("argmax", argmax[T]), kernelOf[T]("topk", topK[T])}
}

var searchTiles = []tileRule{{"argmax", tileSearch}, {"topk", tileAcrossAxis}}

// above is > with NaN ranked highest.
func above[T realNumber](a, b T) bool {
	return a > b || a != a && b == b //nolint:gocritic // the test for NaN in any real type
}

func argmax[T realNumber](c *kernelapi.Call) {
	x, axis := kernelapi.Values[T](c.In[0]), c.Attrs.Int("axis")
	l := lanes.Along(c.In[0].Dims, axis, axis+1)
	if c.Attrs.Bool("flatten") {
		l = lanes.Rows(1, len(x))
	}
	out := c.Out[0]
	c.Parallel(l.Count(), grainFor(l.Length), func(lo, hi int) {
		for lane := lo; lane < hi; lane++ {
			values := x[l.Start(lane):]
			best, at := values[0], 0
			for lo, hi := range pace.Spans(c, l.Length) {
				for i := lo; i < hi; i++ {
					if v := values[i*l.Inner]; above(v, best) {
						best, at = v, i
					}
				}
			}
			if out.DType == attr.Int32 {
				kernelapi.Values[int32](out)[lane] = int32(at)
			} else {
				kernelapi.Values[int64](out)[lane] = int64(at)
			}
		}
	})
}

type candidate[T realNumber] struct {
	value T
	index int
}

// topK collects candidates that beat the k-th best so far, and whenever it has
// twice k of them keeps the better half.
func topK[T realNumber](c *kernelapi.Call) {
	x, out, indices := kernelapi.Values[T](c.In[0]), kernelapi.Values[T](c.Out[0]), kernelapi.Values[int64](c.Out[1])
	axis, k, largest := c.Attrs.Int("axis"), c.Attrs.Int("k"), c.Attrs.Bool("largest")
	from, to := lanes.Along(c.In[0].Dims, axis, axis+1), lanes.Along(c.Out[0].Dims, axis, axis+1)
	beats := func(a, b T) bool { return largest && above(a, b) || !largest && above(b, a) }
	order := func(a, b candidate[T]) int {
		switch {
		case beats(a.value, b.value):
			return -1
		case beats(b.value, a.value):
			return 1
		}
		return a.index - b.index
	}
	c.Parallel(from.Count(), grainFor(from.Length), func(lo, hi int) {
		kept := scratch.Make[candidate[T]](min(2*k, from.Length))[:0]
		meter := pace.Meter{Call: c}
		for lane := lo; lane < hi; lane++ {
			values, sifted := x[from.Start(lane):], false
			kept = kept[:0]
			for i := range from.Length {
				meter.Count(1)
				v := values[i*from.Inner]
				if sifted && !beats(v, kept[k-1].value) {
					continue
				}
				if kept = append(kept, candidate[T]{v, i}); len(kept) == 2*k {
					pace.SortFunc(&meter, kept, order)
					kept, sifted = kept[:k], true
				}
			}
			pace.SortFunc(&meter, kept, order)
			for i, best := range kept[:k] {
				at := to.Start(lane) + i*to.Inner
				out[at], indices[at] = best.value, int64(best.index)
				meter.Count(1)
			}
		}
	})
}

func tileSearch(c *kernelapi.Call, axis int) []int {
	searched := c.Attrs.Int("axis")
	if c.Out[0].Rank() < c.In[0].Rank() && axis >= searched {
		axis++
	}
	return onlyIf(axis != searched && !c.Attrs.Bool("flatten"), axis)
}
