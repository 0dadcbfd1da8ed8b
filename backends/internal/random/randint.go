package random

import (
	"math"
	"math/bits"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// Integers are drawn by Lemire's method: the high half of bits*span is the
// value, unless the low half is among the few that would make it uneven.

// narrowSpan is the widest range drawn from one word, of which it refuses under 1 in 256.
const narrowSpan = 1 << 24

// unsigned stands for either integer type of its size, as sums wrap alike.
type unsigned interface {
	uint8 | uint16 | uint32 | uint64
}

func (g *generator) randintKernels() (kernels []kernelapi.Kernel) {
	narrow32, narrow64 := g.Bounded32, g.Bounded64
	if narrow32 == nil || narrow64 == nil {
		narrow32, narrow64 = bounded[uint32], bounded[uint64]
	}
	bySize := map[int]func(*kernelapi.Call) error{
		1: randint(g, bounded[uint8]), 2: randint(g, bounded[uint16]), 4: randint(g, narrow32), 8: randint(g, narrow64),
	}
	for _, dtype := range meta.Integers.List() {
		kernels = append(kernels, kernelapi.Kernel{Op: "randint", DType: dtype, Run: bySize[dtype.Size()]})
	}
	return kernels
}

func randint[T unsigned](g *generator, narrow func(dst []T, words []uint32, low T, span uint32) uint32) func(*kernelapi.Call) error {
	return func(c *kernelapi.Call) error {
		out, seed := attr.Elements[T](c.Out[0].Data), seedOf(c)
		low, span := T(c.Attrs.Int("low")), uint64(c.Attrs.Int("high")-c.Attrs.Int("low"))
		if span > narrowSpan {
			uneven := -span % span
			g.inBatches(c, len(out), 2, func(scratch *batch, lo, hi int) {
				for i, pair := range view[uint64](g.draw(scratch, seed, valueStream, 2*lo, 2*hi)) {
					value, rest := bits.Mul64(pair, span)
					if rest < uneven {
						value = retry(seed, lo+i, span)
					}
					out[lo+i] = low + T(value)
				}
			})
			return nil
		}
		uneven := uint32(1 << 32 % span)
		g.inBatches(c, len(out), 1, func(scratch *batch, lo, hi int) {
			words, dst := g.draw(scratch, seed, valueStream, lo, hi), out[lo:hi]
			whole := len(words) / stepWords * stepWords
			least := narrow(dst[:whole], words[:whole], low, uint32(span))
			if min(least, bounded(dst[whole:], words[whole:], low, uint32(span))) >= uneven {
				return
			}
			for i, word := range words {
				if word*uint32(span) < uneven {
					dst[i] = low + T(retry(seed, lo+i, span))
				}
			}
		})
		return nil
	}
}

// bounded is Loops.Bounded32 and Loops.Bounded64, for any length.
func bounded[T unsigned](dst []T, words []uint32, low T, span uint32) (least uint32) {
	least, dst = math.MaxUint32, dst[:len(words)]
	for i, word := range words {
		product := uint64(word) * uint64(span)
		dst[i], least = low+T(product>>32), min(least, uint32(product))
	}
	return least
}

// retry draws a number below span for a position whose own bits were refused.
// It has counters of its own, so no other position is disturbed.
func retry(seed uint64, position int, span uint64) uint64 {
	for attempt := uint32(0); ; attempt++ {
		w0, w1, _, _ := philox(seed, uint32(position), uint32(position>>32), retryStream, attempt)
		if value, rest := bits.Mul64(uint64(w1)<<32|uint64(w0), span); rest >= span || rest >= -span%span {
			return value
		}
	}
}
