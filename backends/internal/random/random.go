// Package random drives the random ops of every bundled backend, which differ
// only in their inner loops. docs/random.md defines the values.
package random

import (
	"slices"
	"sync"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/kernelapi"
)

// Loops are a backend's inner loops. All but the narrowing ones are given a
// multiple of stepWords random words.
type Loops struct {
	// Philox fills dst with a stream's blocks, from one that starts a step.
	Philox func(dst []uint32, seed, block uint64, stream uint32)

	Float32 FloatLoops[float32]
	Float64 FloatLoops[float64]

	NarrowF16  func(x []float32, out []attr.F16)
	NarrowBF16 func(x []float32, out []attr.BF16)

	// Bounded32 and Bounded64 set dst to low + the high word of word*span, and
	// return the least of the products' low words. Both may be nil.
	Bounded32 func(dst, words []uint32, low, span uint32) (least uint32)
	Bounded64 func(dst []uint64, words []uint32, low uint64, span uint32) (least uint32)
}

// FloatLoops turn the random bits in each element of v into a value, in place.
// Their slice arguments are the polynomials of series.go.
type FloatLoops[T float] struct {
	Uniform   func(v []T, low, span, factor, highest T)
	Gaussian  func(v, log, sine []T, mean, std T)
	Truncated func(v, quantile []T, mean, std, lowest, highest T)
}

type float interface{ float32 | float64 }

const (
	stepWords = 64
	// A batch stays in the first-level cache from being drawn until it is used.
	batchWords = 2048
	// A piece is some tens of microseconds of work.
	batchesPerPiece = 8
)

// generator holds what the kernels of one backend share.
type generator struct {
	Loops
	scratch sync.Pool
}

// batch is scratch memory, typed so that it is aligned for any element.
type batch [batchWords / 2]uint64

func (b *batch) words() []uint32 { return view[uint32](b[:]) }

func view[To, From attr.Element](v []From) []To { return attr.Elements[To](attr.Bytes(v)) }

// Kernels returns the kernels of all the random ops.
func Kernels(loops Loops) []kernelapi.Kernel {
	g := &generator{Loops: loops, scratch: sync.Pool{New: func() any { return new(batch) }}}
	return slices.Concat(g.floatKernels(), g.randintKernels(), g.randpermKernels())
}

func seedOf(c *kernelapi.Call) uint64 { return uint64(c.Attrs.Int("seed")) }

// inBatches covers n elements, each of which uses so many words, on all threads.
func (g *generator) inBatches(c *kernelapi.Call, n, wordsEach int, body func(scratch *batch, lo, hi int)) {
	size := batchWords / wordsEach
	c.Parallel(n, size*batchesPerPiece, func(lo, hi int) {
		scratch := g.scratch.Get().(*batch)
		defer g.scratch.Put(scratch)
		for ; lo < hi; lo += size {
			body(scratch, lo, min(lo+size, hi))
		}
	})
}

// draw returns the words from lo up to hi of a stream, which must fit a batch
// once lo is rounded down to a step.
func (g *generator) draw(scratch *batch, seed uint64, stream uint32, lo, hi int) []uint32 {
	skip := lo % stepWords
	words := scratch.words()[:wholeSteps(hi-lo+skip)]
	g.Philox(words, seed, uint64(lo-skip)/blockWords, stream)
	return words[skip:][:hi-lo]
}

func wholeSteps(words int) int { return (words + stepWords - 1) / stepWords * stepWords }
