package main

import (
	"fmt"

	"github.com/opkit/opkit/backends/internal/gen/vm"
)

func init() { family("lowbit", lowBitProducts) }

// lowBitRowBytes is the size of a word, or of a float, for each of a panel's 16 columns.
const lowBitRowBytes = 64

func lowBitProducts(f *vm.File) {
	const panel = "w *uint32, scales, zeros *float32, blocks, words, zerosStep int)"
	trial := vm.Trial{"blocks": 2, "words": 2, "zerosStep": 16}
	for _, bits := range []int{2, 4, 8} {
		f.Func(fmt.Sprintf("Unpack%dBits(dst *float32, %s", bits, panel),
			fmt.Sprintf(`sets the rows of a panel, 16 columns wide, to (q - zero)*scale. Each block has so
many rows of words in w, with %d of a column's q in each, the first lowest. It has a row of
scales, and a row of zeros that lies zerosStep elements after the last.`, 32/bits),
			func(k *vm.Kernel) { unpackBits(k, bits) }).AnyWidth(trial)
		f.Func(fmt.Sprintf("Dot%dBits(dst, x, xSums *float32, %s", bits, panel),
			fmt.Sprintf("adds to dst the product of the row x and the panel that Unpack%dBits would give.\nxSums has the sum of each block of x.", bits),
			func(k *vm.Kernel) { dotBits(k, bits) }).AnyWidth(trial)
	}
}

// eachLowBitBlock calls block with the addresses of each block's scales and zeros.
func eachLowBitBlock(k *vm.Kernel, block func(scales, zeros vm.Int)) {
	scales, zeros, zerosStep := k.Arg("scales"), k.Arg("zeros"), k.Arg("zerosStep").Mul(4)
	k.Loop(k.Arg("blocks"), 1, func() {
		block(scales, zeros)
		scales.Inc(lowBitRowBytes)
		zeros.Inc(zerosStep)
	})
}

// eachLowBitWord calls word with each vector of a block's words and its offset in a row, and then calls next.
func eachLowBitWord(k *vm.Kernel, w vm.Int, word func(v vm.Vec, offset int), next func()) {
	const lookahead = 2048
	k.Loop(k.Arg("words"), 1, func() {
		k.Prefetch(w.At(lookahead))
		for offset := 0; offset < lowBitRowBytes; offset += k.VecBytes {
			word(k.Load(vm.U32, w.At(offset)), offset)
		}
		w.Inc(lowBitRowBytes)
		next()
	})
}

func unpackBits(k *vm.Kernel, bits int) {
	dst, w, mask := k.Arg("dst"), k.Arg("w"), k.Bits(vm.U32, 1<<bits-1)
	eachLowBitBlock(k, func(scales, zeros vm.Int) {
		eachLowBitWord(k, w, func(v vm.Vec, offset int) {
			scale, zero := k.Load(vm.F32, scales.At(offset)), k.Load(vm.F32, zeros.At(offset))
			for i := range 32 / bits {
				q := v
				if i > 0 {
					q = v.Shr(i * bits)
				}
				q.And(mask).As(vm.I32).ToFloat().Sub(zero).Mul(scale).Store(dst.At(i*lowBitRowBytes + offset))
			}
		}, func() { dst.Inc(32 / bits * lowBitRowBytes) })
	})
}

// dotBits saves most shifts: it masks a few neighbours where they lie, and keeps a sum
// for each place. Those are too large by powers of two, which it corrects once a block.
func dotBits(k *vm.Kernel, bits int) {
	places := min(4, 16/bits)
	masks := make([]vm.Vec, places)
	for i := range masks {
		masks[i] = k.Bits(vm.U32, (1<<bits-1)<<(i*bits))
	}
	dst, x, xSums, w := k.Arg("dst"), k.Arg("x"), k.Arg("xSums"), k.Arg("w")
	eachLowBitBlock(k, func(scales, zeros vm.Int) {
		sums := make([][]vm.Vec, lowBitRowBytes/k.VecBytes)
		for j := range sums {
			for range places {
				sums[j] = append(sums[j], k.Zero(vm.F32).Var())
			}
		}
		eachLowBitWord(k, w, func(v vm.Vec, offset int) {
			for i := range 32 / bits {
				if i > 0 && i%places == 0 {
					v = v.Shr(places * bits)
				}
				sum := sums[offset/k.VecBytes][i%places]
				sum.Set(sum.AddMul(v.And(masks[i%places]).As(vm.I32).ToFloat(), k.Broadcast(vm.F32, x.At(4*i))))
			}
		}, func() { x.Inc(4 * 32 / bits) })
		for j, byPlace := range sums {
			at, dot := j*k.VecBytes, byPlace[places-1]
			for i := places - 2; i >= 0; i-- {
				dot = byPlace[i].AddMul(dot, k.Const(vm.F32, 1/float64(int(1)<<bits)))
			}
			dot = dot.SubMul(k.Load(vm.F32, zeros.At(at)), k.Broadcast(vm.F32, xSums.At(0)))
			k.Load(vm.F32, dst.At(at)).AddMul(dot, k.Load(vm.F32, scales.At(at))).Store(dst.At(at))
		}
		xSums.Inc(4)
	})
}
