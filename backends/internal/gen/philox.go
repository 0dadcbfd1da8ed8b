package main

import "github.com/opkit/opkit/backends/internal/gen/vm"

const (
	philoxRounds = 10
	// Two groups of eight blocks hide the latency of a round.
	philoxGroups = 2
	groupWords   = 32
)

// philox keeps word i of eight blocks in vector i of a group.
func philox(f *vm.File) {
	const doc = "fills dst with the Philox4x32-10 blocks of the counters (block, stream, 0),\n" +
		"from block on. Its length is a multiple of 64, and block of 16."
	f.Func("Philox(dst []uint32, seed, block uint64, stream uint32)", doc, func(k *vm.Kernel) {
		keys := k.Local(2 * philoxRounds * vm.FixedBytes)
		key := func(round, i int) vm.Mem { return keys.At((2*round + i) * vm.FixedBytes) }
		for i, step := range []uint64{0x9E3779B9, 0xBB67AE85} {
			word := k.Arg("seed")
			if i == 1 {
				word = word.Shr(32)
			}
			value, increase := word.Splat(vm.U32), k.Bits(vm.U32, step)
			for round := range philoxRounds {
				value.Store(key(round, i))
				value = value.Add(increase)
			}
		}
		dst, n, block, stream := k.Arg("dst"), k.Len("dst"), k.Arg("block"), k.Arg("stream")
		multipliers := [2]vm.Vec{k.Bits(vm.U32, 0xD2511F53), k.Bits(vm.U32, 0xCD9E8D57)}
		k.Loop(n, philoxGroups*groupWords, func() {
			var groups [philoxGroups][4]vm.Vec
			low, high, third := block.Splat(vm.U32), block.Shr(32).Splat(vm.U32), stream.Splat(vm.U32)
			for g := range groups {
				// This order of lanes leaves the blocks in order after the transpose.
				at := uint32(8 * g)
				lanes := k.Load(vm.U32, k.Table([]uint32{at, at + 2, at + 4, at + 6, at + 1, at + 3, at + 5, at + 7}))
				groups[g] = [4]vm.Vec{low.Add(lanes), high, third, k.Zero(vm.U32)}
			}
			for round := range philoxRounds {
				for i := range 2 {
					word := k.Load(vm.U32, key(round, i))
					for g := range groups {
						groups[g][2*i+1] = groups[g][2*i+1].Xor(word)
					}
				}
				for g, c := range groups {
					last := round == philoxRounds-1
					high0, low0 := philoxProduct(c[0], multipliers[0], last)
					next2 := high0.Xor(c[3])
					high1, low1 := philoxProduct(c[2], multipliers[1], last)
					groups[g] = [4]vm.Vec{high1.Xor(c[1]), low1, next2, low0}
				}
			}
			for g := range groups {
				for i, blocks := range vm.TransposeHalves(groups[g][:]) {
					blocks.Store(dst.At((4*g + i) * vm.FixedBytes))
				}
			}
			dst.Inc(4 * philoxGroups * groupWords)
			block.Inc(8 * philoxGroups)
		})
	})
}

// philoxProduct is MulWide by a vector of equal lanes, in fewer steps on AVX2.
// There the high words come out with lanes 1 and 2 of each half swapped. The low
// words do not, and so match the next round's high words, which are swapped back.
// After the last of an even number of rounds both are in order.
func philoxProduct(x, multiplier vm.Vec, last bool) (high, low vm.Vec) {
	if x.Kernel().X86 == nil {
		return x.MulWide(multiplier)
	}
	pairs, m := x.As(vm.U64), multiplier.As(vm.U64)
	odd, even := pairs.Shr(32).MulLow32(m).As(vm.U32), pairs.MulLow32(m).As(vm.U32)
	if last {
		return even.Odd(odd), even.Even(odd)
	}
	return even.Odd(odd), x.Mul(multiplier)
}
