package random

import (
	"math"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/kernelapi"
)

func (g *generator) floatKernels() []kernelapi.Kernel {
	single := precision[float32]{g, g.Float32, series32()}
	double := precision[float64]{g, g.Float64, series64()}
	return slices.Concat(
		single.kernels(attr.Float32, single.fill),
		double.kernels(attr.Float64, double.fill),
		single.kernels(attr.Float16, fillHalves(single, g.NarrowF16)),
		single.kernels(attr.BFloat16, fillHalves(single, g.NarrowBF16)),
		[]kernelapi.Kernel{
			kernelOf("gaussian", attr.Complex64, single.gaussian, single.fill),
			kernelOf("gaussian", attr.Complex128, double.gaussian, double.fill),
		},
	)
}

// precision draws floats that are computed as Ts.
type precision[T float] struct {
	*generator
	loops FloatLoops[T]
	series[T]
}

// A distribution turns random bits into values, in place.
type distribution[T float] func(v []T)

// A filler writes a call's output from a distribution.
type filler[T float] func(*kernelapi.Call, distribution[T])

func (p precision[T]) kernels(dtype attr.DataType, fill filler[T]) []kernelapi.Kernel {
	return []kernelapi.Kernel{
		kernelOf("uniform", dtype, p.uniform, fill),
		kernelOf("gaussian", dtype, p.gaussian, fill),
		kernelOf("truncated_gaussian_random", dtype, p.truncated, fill),
	}
}

func kernelOf[T float](op string, dtype attr.DataType, choose func(*kernelapi.Call) distribution[T], fill filler[T]) kernelapi.Kernel {
	return kernelapi.Kernel{Op: op, DType: dtype, Run: func(c *kernelapi.Call) error {
		fill(c, choose(c))
		return nil
	}}
}

// fill draws straight into the output where it can, so that waiting for that
// memory overlaps with the rounds of Philox.
func (p precision[T]) fill(c *kernelapi.Call, shape distribution[T]) {
	out, seed := attr.Elements[T](c.Out[0].Data), seedOf(c)
	wordsEach := attr.DataTypeOf[T]().Size() / 4
	p.inBatches(c, len(out), wordsEach, func(scratch *batch, lo, hi int) {
		words := view[uint32](out[lo:hi])
		short := len(words)%stepWords != 0
		if short {
			words = scratch.words()[:wholeSteps(len(words))]
		}
		p.Philox(words, seed, uint64(lo*wordsEach/blockWords), valueStream)
		shape(view[T](words))
		if short {
			copy(out[lo:hi], view[T](words))
		}
	})
}

func fillHalves[H attr.F16 | attr.BF16](p precision[float32], narrow func([]float32, []H)) filler[float32] {
	return func(c *kernelapi.Call, shape distribution[float32]) {
		out, seed := kernelapi.Values[H](c.Out[0]), seedOf(c)
		p.inBatches(c, len(out), 1, func(scratch *batch, lo, hi int) {
			v := view[float32](p.draw(scratch, seed, valueStream, lo, lo+wholeSteps(hi-lo)))
			shape(v)
			narrow(v[:hi-lo], out[lo:hi])
		})
	}
}

func (p precision[T]) uniform(c *kernelapi.Call) distribution[T] {
	low, limit := T(c.Attrs.Scalar("min").Float()), c.Attrs.Scalar("max")
	span, factor, highest := T(limit.Float())-low, T(1), T(limit.Next(-1).Float())
	if math.IsInf(float64(span), 0) {
		low, factor = low/2, 2
		span = T(limit.Float())/2 - low
	}
	return func(v []T) { p.loops.Uniform(v, low, span, factor, highest) }
}

func (p precision[T]) gaussian(c *kernelapi.Call) distribution[T] {
	mean, std := c.Attrs.Float("mean"), c.Attrs.Float("std")
	if c.Out[0].DType.IsComplex() {
		std /= math.Sqrt2
	}
	return func(v []T) { p.loops.Gaussian(v, p.log, p.sine, T(mean), T(std)) }
}

func (p precision[T]) truncated(c *kernelapi.Call) distribution[T] {
	mean, std, dtype := c.Attrs.Float("mean"), c.Attrs.Float("std"), c.Out[0].DType
	lowest, highest := roundToward(mean-(std+std), dtype, 1), roundToward(mean+(std+std), dtype, -1)
	if lowest > highest { // the dtype has no value in between
		lowest = roundToward(mean, dtype, 0)
		highest = lowest
	}
	return func(v []T) { p.loops.Truncated(v, p.quantile, T(mean), T(std), T(lowest), T(highest)) }
}

// roundToward rounds x up, down or, for direction 0, to the nearest value of
// dtype. InferMeta has checked that x fits.
func roundToward(x float64, dtype attr.DataType, direction int) float64 {
	s, _ := attr.ScalarOf(x).To(dtype)
	if (x-s.Float())*float64(direction) > 0 {
		s = s.Next(direction)
	}
	return s.Float()
}
