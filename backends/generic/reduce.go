package generic

import (
	"math"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/lanes"
	"github.com/opkit/opkit/backends/internal/pace"
	"github.com/opkit/opkit/backends/internal/pairwise"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/kernelapi"
)

func reductionKernels() []kernelapi.Kernel {
	// sum is keyed by its input but works in the dtype of its output.
	sums := map[attr.DataType]kernelapi.Kernel{}
	for _, k := range []kernelapi.Kernel{
		sumKernel[int8](), sumKernel[int16](), sumKernel[int32](), sumKernel[int64](),
		sumKernel[uint8](), sumKernel[uint16](), sumKernel[uint32](), sumKernel[uint64](),
		halfSum[attr.F16]("sum"), halfSum[attr.BF16]("sum"), sumKernel[float32](), sumKernel[float64](),
		sumKernel[complex64](), sumKernel[complex128](),
	} {
		sums[k.DType] = k
	}
	// The usual changes of dtype need no copy of the input.
	widening := map[[2]attr.DataType]func(*kernelapi.Call){
		{attr.Bool, attr.Int64}:       sumAs(toReal[uint8, int64]),
		{attr.Uint8, attr.Int64}:      sumAs(toReal[uint8, int64]),
		{attr.Int8, attr.Int64}:       sumAs(toReal[int8, int64]),
		{attr.Int32, attr.Int64}:      sumAs(toReal[int32, int64]),
		{attr.Float16, attr.Float32}:  sumAs(widen[attr.F16]),
		{attr.BFloat16, attr.Float32}: sumAs(widen[attr.BF16]),
		{attr.Float32, attr.Float64}:  sumAs(toReal[float32, float64]),
	}
	return slices.Concat(
		forAllDTypes("sum", func(c *kernelapi.Call) error {
			inner, dtype := *c, c.Out[0].DType
			if sum := widening[[2]attr.DataType{c.In[0].DType, dtype}]; sum != nil {
				sum(c)
				return nil
			}
			inner.In = []kernelapi.Tensor{castTo(c, c.In[0], dtype)}
			return sums[dtype].Run(&inner)
		}),
		[]kernelapi.Kernel{
			halfSum[attr.F16]("mean"), halfSum[attr.BF16]("mean"), meanKernel[float32, float32](), meanKernel[float64, float64](),
			meanKernel[complex64, float32](), meanKernel[complex128, float64](),
		},
		forFloats(searches[float32](), searches[float64](), searchTiles...),
		halfExtremes(attr.NewF16(math.Inf(1))), halfExtremes(attr.NewBF16(math.Inf(1))), extremes[float32](), extremes[float64](),
		selections[int8](), selections[int16](), selections[int32](), selections[int64](),
		selections[uint8](), selections[uint16](), selections[uint32](), selections[uint64](),
	)
}

// selections are the ops that pick elements by their order.
func selections[T integer]() []kernelapi.Kernel { return append(extremes[T](), searches[T]()...) }

func extremes[T realNumber]() []kernelapi.Kernel {
	return []kernelapi.Kernel{extremeKernel("max", slices.Max[[]T], maximum[T]), extremeKernel("min", slices.Min[[]T], minimum[T])}
}

func halfExtremes[H half](infinity H) []kernelapi.Kernel {
	return []kernelapi.Kernel{halfExtreme("max", infinity, 0), halfExtreme("min", infinity, signBit)}
}

const signBit = 1 << 15

// halfExtreme makes max or, with the signs flipped, min. It compares bits, so it widens nothing.
func halfExtreme[H half](op string, infinity, flip H) kernelapi.Kernel {
	rank := func(h H) int16 {
		size := h &^ signBit
		if size > infinity {
			return math.MaxInt16 // NaN wins
		}
		return int16(size) ^ int16(h^flip)>>15
	}
	ofRow := func(x []H) H {
		best, highest := x[0], rank(x[0])
		for _, v := range x {
			if r := rank(v); r > highest {
				best, highest = v, r
			}
		}
		return best
	}
	return extremeKernel(op, ofRow, func(x, y, out []H) {
		for i := range out {
			if out[i] = x[i]; rank(y[i]) > rank(x[i]) {
				out[i] = y[i]
			}
		}
	})
}

func sumKernel[T number]() kernelapi.Kernel {
	return kernelOf[T]("sum", lanes.Sums(pairwise.Plain[T]()).Run)
}

// meanKernel divides both parts of a complex sum by the count.
func meanKernel[T number, Part float]() kernelapi.Kernel {
	sums := lanes.Sums(pairwise.Plain[T]())
	return kernelOf[T]("mean", func(c *kernelapi.Call) {
		sums.Run(c)
		parts := attr.Elements[Part](c.Out[0].Data)
		pairwise.DivideInPlace(c, parts, c.In[0].Len()/c.Out[0].Len())
	})
}

// halfSum makes sum or mean, which add in float32 and round once.
func halfSum[H half](op string) kernelapi.Kernel {
	return kernelOf[H](op, wideningSum(widen[H], func(sums []float32, terms int, out []H) {
		if op == "mean" {
			pairwise.Divide(sums, terms, sums)
		}
		narrow(sums, out)
	}))
}

func sumAs[In attr.Element, Out realNumber](widen func([]In, []Out)) func(*kernelapi.Call) {
	return wideningSum(widen, func(sums []Out, _ int, out []Out) { copy(out, sums) })
}

// wideningSum adds in type A, in the order of A's own kernel, and converts the
// elements as it goes.
func wideningSum[In attr.Element, A pairwise.Number, Out attr.Element](widen func([]In, []A), finish func(sums []A, terms int, out []Out)) func(*kernelapi.Call) {
	loops := pairwise.Plain[A]()
	onlyPass := &pairwise.Summer[In, A, Out]{Loops: loops, Widen: widen, Finish: finish}
	firstPass := &pairwise.Summer[In, A, A]{Loops: loops, Widen: widen, Finish: pairwise.Sum(loops).Finish}
	laterPasses := lanes.Sums(loops)
	return func(c *kernelapi.Call) {
		x, out := attr.Elements[In](c.In[0].Data), kernelapi.Values[Out](c.Out[0])
		l, rest := lanes.LastRun(c.In[0].Dims, c.Attrs.Ints("axis"))
		if len(rest) == 0 || len(x) == 0 {
			lanes.Sum(c, onlyPass, l, x, out)
			return
		}
		partial, sums := scratch.Make[A](l.Count()), scratch.Make[A](len(out))
		lanes.Sum(c, firstPass, l, x, partial)
		laterPasses.Over(c, c.In[0].Dims, rest, partial, sums)
		c.Parallel(len(out), pieceWork, func(lo, hi int) { finish(sums[lo:hi], len(x)/len(out), out[lo:hi]) })
	}
}

// extremeKernel makes max or min, from its form for one slice and its elementwise form.
func extremeKernel[T attr.Element](op string, ofRow func([]T) T, ofPairs func(x, y, out []T)) kernelapi.Kernel {
	ofLongRow := func(c *kernelapi.Call, row []T) T {
		var ofChunks []T
		for chunk := range pace.Chunks(c, row) {
			ofChunks = append(ofChunks, ofRow(chunk))
		}
		return ofRow(ofChunks)
	}
	var reduce lanes.Reduction[T] = func(c *kernelapi.Call, l lanes.View, x, out []T) {
		c.Parallel(len(out), max(grainFor(l.Length), min(l.Inner, 64)), func(lo, hi int) {
			meter := pace.Meter{Call: c}
			for lane, n := lo, 0; lane < hi; lane += n {
				start := l.Start(lane)
				switch n = min(hi-lane, l.Inner-lane%l.Inner); {
				case l.Inner > 1:
					best := out[lane:][:n]
					copy(best, x[start:])
					for i := 1; i < l.Length; i++ {
						ofPairs(best, x[start+i*l.Inner:], best)
						meter.Count(n)
					}
				case l.Length > pace.Stride:
					out[lane] = ofLongRow(c, x[start:][:l.Length])
				default:
					out[lane] = ofRow(x[start:][:l.Length])
				}
			}
		})
	}
	return kernelapi.Kernel{Op: op, DType: attr.DataTypeOf[T](), Extensions: []string{"allow_empty"}, Run: func(c *kernelapi.Call) error {
		if len(c.In[0].Data) == 0 {
			return fillWith(c, limitOf(c.Out[0].DType, op == "min"))
		}
		reduce.Run(c)
		return nil
	}}
}

// limitOf is the highest or the lowest value of a real dtype.
func limitOf(dtype attr.DataType, highest bool) attr.Scalar {
	unused := 64 - 8*dtype.Size()
	switch {
	case dtype.IsFloat() && highest:
		return attr.ScalarOf(math.Inf(1))
	case dtype.IsFloat():
		return attr.ScalarOf(math.Inf(-1))
	case dtype.IsSigned() && highest:
		return attr.ScalarOf(int64(math.MaxInt64) >> unused)
	case dtype.IsSigned():
		return attr.ScalarOf(int64(math.MinInt64) >> unused)
	case highest:
		return attr.ScalarOf(uint64(math.MaxUint64) >> unused)
	}
	return attr.ScalarOf(0)
}
