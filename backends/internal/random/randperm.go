package random

import (
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/pace"
	"github.com/opkit/opkit/kernelapi"
)

// A permutation is made as Rao and Sandelius did: every number is dealt to a
// random bucket, and each bucket is shuffled. That is exactly even, runs on all
// threads, and keeps the scattered accesses of a shuffle inside the cache.
const (
	// bucketSize and maxBuckets are part of the definition of the values.
	bucketSize = 4 << 10
	maxBuckets = 256

	// The numbers are dealt in hands, which keep their order within each bucket,
	// so the size of a hand changes no value.
	numbersPerBatch = 4 * batchWords // a byte chooses each bucket
	minHand         = 4 * numbersPerBatch
	maxHands        = 256
)

type realNumber interface {
	unsigned | int8 | int16 | int32 | int64 | float
}

func (g *generator) randpermKernels() []kernelapi.Kernel {
	return []kernelapi.Kernel{
		randperm[int8](g), randperm[int16](g), randperm[int32](g), randperm[int64](g),
		randperm[uint8](g), randperm[uint16](g), randperm[uint32](g), randperm[uint64](g),
		randperm[float32](g), randperm[float64](g),
		randpermHalves(g, g.NarrowF16), randpermHalves(g, g.NarrowBF16),
	}
}

func randperm[T realNumber](g *generator) kernelapi.Kernel {
	return kernelapi.Kernel{Op: "randperm", DType: attr.DataTypeOf[T](), Run: func(c *kernelapi.Call) error {
		permute(g, c, kernelapi.Values[T](c.Out[0]))
		return nil
	}}
}

func randpermHalves[H attr.F16 | attr.BF16](g *generator, narrow func([]float32, []H)) kernelapi.Kernel {
	return kernelapi.Kernel{Op: "randperm", DType: attr.DataTypeOf[H](), Run: func(c *kernelapi.Call) error {
		wide := make([]float32, c.Out[0].Len()) // a half counts only to 2048
		permute(g, c, wide)
		narrow(wide, kernelapi.Values[H](c.Out[0]))
		return nil
	}}
}

func permute[T realNumber](g *generator, c *kernelapi.Call, out []T) {
	buckets := 1
	for buckets < maxBuckets && buckets*bucketSize < len(out) {
		buckets *= 2
	}
	permuteInBuckets(g, c, out, buckets)
}

// permuteInBuckets needs a power of two of buckets.
func permuteInBuckets[T realNumber](g *generator, c *kernelapi.Call, out []T, buckets int) {
	seed, n := seedOf(c), len(out)
	if buckets == 1 {
		for i := range out {
			out[i] = T(i)
		}
		shuffle(g, c, seed, out, 0)
		return
	}
	hand := max(minHand, (n/maxHands/numbersPerBatch+1)*numbersPerBatch)
	places := make([][maxBuckets]int, (n+hand-1)/hand) // by hand and bucket
	// The choices are drawn twice, which is cheaper than keeping them.
	deal := func(use func(places *[maxBuckets]int, first int, choices []uint8)) {
		c.Parallel(n, hand, func(lo, hi int) {
			scratch := g.scratch.Get().(*batch)
			defer g.scratch.Put(scratch)
			meter := pace.Meter{Call: c}
			for at := lo; at < hi; at += numbersPerBatch {
				meter.Count(numbersPerBatch)
				use(&places[lo/hand], at, g.choose(scratch, seed, buckets, at, min(at+numbersPerBatch, hi)))
			}
		})
	}
	deal(func(counts *[maxBuckets]int, _ int, choices []uint8) { count(counts, choices) })
	total := 0
	for bucket := range buckets {
		for i := range places {
			places[i][bucket], total = total, total+places[i][bucket]
		}
	}
	deal(func(next *[maxBuckets]int, first int, choices []uint8) { scatter(out, next, first, choices) })
	ends := &places[len(places)-1]
	c.Parallel(buckets, 1, func(bucket, _ int) {
		start := 0
		if bucket > 0 {
			start = ends[bucket-1]
		}
		shuffle(g, c, seed, out[start:ends[bucket]], start)
	})
}

// choose returns the buckets of the numbers from lo, which starts a batch, up to hi.
func (g *generator) choose(scratch *batch, seed uint64, buckets, lo, hi int) []uint8 {
	g.draw(scratch, seed, bucketStream, lo/4, (hi+3)/4)
	if buckets < maxBuckets {
		for i := range scratch[:(hi-lo+7)/8] {
			scratch[i] &= uint64(buckets-1) * 0x0101010101010101
		}
	}
	return attr.Bytes(scratch[:])[:hi-lo]
}

func count(counts *[maxBuckets]int, choices []uint8) {
	i := 0
	for ; i < len(choices)-3; i += 4 {
		counts[choices[i]]++
		counts[choices[i+1]]++
		counts[choices[i+2]]++
		counts[choices[i+3]]++
	}
	for _, choice := range choices[i:] {
		counts[choice]++
	}
}

func scatter[T realNumber](out []T, next *[maxBuckets]int, first int, choices []uint8) {
	put := func(choice uint8, number int) {
		place := next[choice]
		next[choice] = place + 1
		out[place] = T(number)
	}
	i := 0
	for ; i < len(choices)-3; i += 4 {
		a, b, c, d, number := choices[i], choices[i+1], choices[i+2], choices[i+3], first+i
		put(a, number)
		put(b, number+1)
		put(c, number+2)
		put(d, number+3)
	}
	for ; i < len(choices); i++ {
		put(choices[i], first+i)
	}
}

// shuffle is Fisher and Yates's, on a bucket that lies at start in the output.
func shuffle[T realNumber](g *generator, c *kernelapi.Call, seed uint64, bucket []T, start int) {
	scratch := g.scratch.Get().(*batch)
	defer g.scratch.Put(scratch)
	meter := pace.Meter{Call: c}
	for i := 0; i < len(bucket); {
		meter.Count(batchWords)
		at := start + i
		words := g.draw(scratch, seed, valueStream, at, min(start+len(bucket), at-at%stepWords+batchWords))
		for len(words) > 0 {
			done := swapWhileEven(bucket, i, words)
			if i, words = i+done, words[done:]; len(words) == 0 {
				break
			}
			span := uint64(i + 1)
			j := uint64(words[0]) * span >> 32
			if uint64(words[0]*uint32(span)) < 1<<32%span {
				j = retry(seed, start+i, span)
			}
			bucket[i], bucket[j] = bucket[j], bucket[i]
			i, words = i+1, words[1:]
		}
	}
}

// swapWhileEven swaps each element from first on with one at or before it. It
// goes in pairs, and stops at one with a word that might be refused, which takes
// a division to tell.
func swapWhileEven[T realNumber](bucket []T, first int, words []uint32) (done int) {
	next := bucket[first:][:len(words)]
	for ; done < len(words)-1; done += 2 {
		span := uint64(first + done + 1)
		a, b := uint64(words[done])*span, uint64(words[done+1])*(span+1)
		if uint64(uint32(a)) < span || uint64(uint32(b)) <= span {
			break
		}
		other := &bucket[a>>32]
		next[done], *other = *other, next[done]
		other = &bucket[b>>32]
		next[done+1], *other = *other, next[done+1]
	}
	return done
}
