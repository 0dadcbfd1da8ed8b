package main

import "github.com/opkit/opkit/backends/internal/gen/vm"

// functionsWide describes the function that takes most of a transformer's time
// outside its products.
func functionsWide(f *vm.File) {
	const lanes = 16
	f.UseAVX512()
	doc := "is GeluF32 for a multiple of 16 elements, with the same bits.\nIt needs avx512f."
	f.Func("GeluWideF32(dst, x []float32)", doc, func(k *vm.Kernel) {
		const size = lanes * floatBytes
		dst, x, left := k.Arg("dst"), k.Arg("x"), k.Len("dst")
		for _, width := range []int{12, 4, 1} {
			k.Loop(left, width*lanes, func() {
				load := func() batch {
					return make(batch, width).build(func(i int) vm.Vec { return k.Load(vm.F32, x.At(i*size)) })
				}
				for i, v := range gelu(load) {
					v.Store(dst.At(i * size))
				}
				dst.Inc(width * size)
				x.Inc(width * size)
			})
		}
	})
}
