package main

import "github.com/opkit/opkit/backends/internal/gen/vm"

func init() { family("pick", pick) }

// pick describes the copy of rows from scattered places. Hardware cannot guess
// the next place, so the kernel fetches it ahead.
func pick(f *vm.File) {
	doc := "fills dst with runs of size >= 4 bytes, the i-th from src[offsets[i]:].\n" +
		"It prefetches by offsets[i+2], so there must be two more offsets than runs."
	f.Func("PickRuns(dst, src []byte, offsets []int, size int)", doc, func(k *vm.Kernel) {
		dst, src, offsets, size, left := k.Arg("dst"), k.Arg("src"), k.Arg("offsets"), k.Arg("size"), k.Len("dst")
		place := func(run int) vm.Int { return src.Add(k.LoadInt(vm.I64, offsets.At(run*vm.I64.Size()))) }
		for step := 2 * vm.FixedBytes; step >= 4; step /= 2 {
			k.If(size.Ge(step), func() {
				k.While(left.Gt(0), func() {
					from, ahead, bytes := place(0), place(2), min(step, vm.FixedBytes)
					tiles(k, size, step, func(at vm.Int) {
						k.Prefetch(ahead.At(0).Index(at, 1))
						for i := 0; i < step; i += bytes {
							k.LoadFirst(vm.U8, from.At(i).Index(at, 1), bytes).StoreFirst(dst.At(i).Index(at, 1), bytes)
						}
					})
					offsets.Inc(vm.I64.Size())
					dst.Inc(size)
					left.Dec(size)
				})
			})
		}
	})
}
