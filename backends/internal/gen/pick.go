package main

import "github.com/opkit/opkit/backends/internal/gen/vm"

func init() { family("pick", pick) }

// pick describes the copy of rows from scattered places. Hardware cannot guess
// the next place, so the kernel fetches it ahead.
func pick(f *vm.File) {
	doc := "fills dst with runs of size > 0 bytes, the i-th from src[offsets[i]:].\n" +
		"It prefetches by offsets[i+2], so there must be two more offsets than runs."
	f.Func("PickRuns(dst, src []byte, offsets []int, size int)", doc, func(k *vm.Kernel) {
		dst, src, offsets, size, left := k.Arg("dst"), k.Arg("src"), k.Arg("offsets"), k.Arg("size"), k.Len("dst")
		place := func(run int) vm.Int { return src.Add(k.LoadInt(vm.I64, offsets.At(run*vm.I64.Size()))) }
		for size := 1; size <= vm.FixedBytes; size *= 2 {
			k.If(k.Arg("size").Eq(size), func() {
				k.Loop(left, size, func() {
					moveBytes(k, dst.At(0), place(0).At(0), size)
					offsets.Inc(vm.I64.Size())
					dst.Inc(size)
				})
			})
		}
		for step := 2 * vm.FixedBytes; step >= 2; step /= 2 {
			k.If(size.Ge(step), func() {
				k.While(left.Gt(0), func() {
					from, ahead := place(0), place(2)
					tiles(k, size, step, func(at vm.Int) {
						k.Prefetch(ahead.At(0).Index(at, 1))
						moveBytes(k, dst.At(0).Index(at, 1), from.At(0).Index(at, 1), step)
					})
					offsets.Inc(vm.I64.Size())
					dst.Inc(size)
					left.Dec(size)
				})
			})
		}
	})
}
