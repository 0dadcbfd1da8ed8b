package random

import (
	"math"
	"slices"
	"sync"
	"testing"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// The answers are those published with Random123.
func TestPhiloxKnownAnswers(t *testing.T) {
	const ones = math.MaxUint32
	for _, known := range []struct {
		key           uint64
		counter, want [4]uint32
	}{
		{0, [4]uint32{}, [4]uint32{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}},
		{math.MaxUint64, [4]uint32{ones, ones, ones, ones}, [4]uint32{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}},
		{0x299f31d0_a4093822, [4]uint32{0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}, [4]uint32{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}},
	} {
		var got [4]uint32
		c := known.counter
		if got[0], got[1], got[2], got[3] = philox(known.key, c[0], c[1], c[2], c[3]); got != known.want {
			t.Errorf("counter %x gives %x, want %x", c, got, known.want)
		}
	}
}

func word(seed uint64, stream uint32, i int) uint32 {
	var block [4]uint32
	block[0], block[1], block[2], block[3] = philox(seed, uint32(i/4), uint32(i/4>>32), stream, 0)
	return block[i%4]
}

func TestAStreamIsItsBlocksInOrder(t *testing.T) {
	const seed, first = 0xfedcba9876543210, 4*3<<32 - stepWords
	words := make([]uint32, 2*stepWords)
	Philox(words, seed, first/4, 9)
	for i, got := range words {
		if want := word(seed, 9, first+i); got != want {
			t.Fatalf("word %d is %x, want %x", i, got, want)
		}
	}
}

func portable() *generator {
	return &generator{Loops: Loops{Philox: Philox}, scratch: sync.Pool{New: func() any { return new(batch) }}}
}

func seeded(seed int) *kernelapi.Call {
	return &kernelapi.Call{Attrs: meta.Attrs{{Name: "seed", Value: attr.Of(int64(seed))}}}
}

// With one bucket the shuffle is long enough for some words to be refused.
func TestPermutationFollowsItsDefinition(t *testing.T) {
	const seed, n = 5, 300_001
	refused := 0
	for _, count := range []int{1, 2, 256} {
		buckets := make([][]int32, count)
		for i := range n {
			b := int(uint8(word(seed, bucketStream, i/4)>>(i%4*8))) % count
			buckets[b] = append(buckets[b], int32(i))
		}
		var want []int32
		for _, bucket := range buckets {
			for k := range bucket {
				span, position := uint64(k+1), len(want)+k
				product := uint64(word(seed, valueStream, position)) * span
				j := product >> 32
				if product%(1<<32) < 1<<32%span {
					j, refused = retry(seed, position, span), refused+1
				}
				bucket[k], bucket[j] = bucket[j], bucket[k]
			}
			want = append(want, bucket...)
		}
		got := make([]int32, n)
		if permuteInBuckets(portable(), seeded(seed), got, count); !slices.Equal(got, want) {
			t.Errorf("with %d buckets the order differs", count)
		}
	}
	if refused == 0 {
		t.Error("no word was refused, so retries went untested")
	}
}

func TestAllPermutationsAreEquallyLikely(t *testing.T) {
	const orders, each = 120, 100
	g := portable()
	for _, buckets := range []int{1, 2, 8} {
		counts := map[[5]int8]float64{}
		for seed := range orders * each {
			var order [5]int8
			permuteInBuckets(g, seeded(seed+1), order[:], buckets)
			counts[order]++
		}
		chiSquare := 0.0
		for _, count := range counts {
			chiSquare += (count - each) * (count - each) / each
		}
		// With 119 degrees of freedom, chance exceeds 185 once in 10,000 times.
		if len(counts) != orders || chiSquare > 185 {
			t.Errorf("%d buckets give %d orders, with a chi-square of %.0f", buckets, len(counts), chiSquare)
		}
	}
}
