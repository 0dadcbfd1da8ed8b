package main

import (
	"github.com/mmcloughlin/avo/operand"

	"github.com/opkit/opkit/backends/internal/gen/vm"
)

const wideLanes = 16

// functionsWide describes the functions that take most of a transformer's time
// outside its products.
func functionsWide(f *vm.File) {
	f.UseAVX512()
	geluWide(f)
	softmaxWide(f)
}

func geluWide(f *vm.File) {
	doc := "is GeluF32 for a multiple of 16 elements, with the same bits.\nIt needs avx512f."
	f.Func("GeluWideF32(dst, x []float32)", doc, func(k *vm.Kernel) {
		const size = wideLanes * floatBytes
		dst, x, left := k.Arg("dst"), k.Arg("x"), k.Len("dst")
		for _, width := range []int{12, 4, 1} {
			k.Loop(left, width*wideLanes, func() {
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

func softmaxWide(f *vm.File) {
	doc := "does the exponentials of SoftmaxF32 for a multiple of 64 elements,\n" +
		"with the same bits, and fetches as many from ahead bytes further on. It needs avx512f."
	f.Func("BeginSoftmaxWideF32(dst, x []float32, ahead int, peak *float32, sums *[8]float64)", doc, func(k *vm.Kernel) {
		const size = wideLanes * floatBytes
		dst, x, left, ahead := k.Arg("dst"), k.Arg("x"), k.Len("dst"), k.Arg("ahead")
		peak, total := k.Broadcast(vm.F32, k.Arg("peak").At(0)), k.Const(vm.F64, 0).Var()
		for _, width := range []int{8, 4} {
			k.Loop(left, width*wideLanes, func() {
				e := expOfNegative(make(batch, width).build(func(i int) vm.Vec {
					k.Prefetch(x.At(i*size).Index(ahead, 1))
					k.Prefetch(dst.At(i*size).Index(ahead, 1))
					return k.Load(vm.F32, x.At(i*size)).Sub(peak)
				}), lift)
				for i, v := range e {
					v.Store(dst.At(i * size))
				}
				for ; len(e) > 0; e = e[4:] {
					accumulateWide(total, e[:4])
				}
				dst.Inc(width * size)
				x.Inc(width * size)
			})
		}
		total.Store(k.Arg("sums").At(0))
	})
}

// accumulateWide adds 64 elements to the low half of total, in the order in which row.sum adds two batches.
func accumulateWide(total vm.Vec, e batch) {
	k := total.Kernel()
	// quarters takes two 128-bit quarters of v and then two of w, by two bits each of picks.
	quarters := func(v, w vm.Vec, picks operand.U8) vm.Vec {
		z := k.NewVec(v.Type)
		k.AVX2.VSHUFF32X4(picks, w.Y, v.Y, z.Y)
		return z
	}
	const lowHalves, highHalves, even, odd = 0x44, 0xEE, 0x88, 0xDD
	pairs := func(v, w vm.Vec) vm.Vec { return quarters(v, w, lowHalves).Add(quarters(v, w, highHalves)) }
	batches := pairs(e[0], e[2]).Add(pairs(e[1], e[3]))
	sums := k.NewVec(vm.F64)
	k.AVX2.VCVTPS2PD(quarters(batches, batches, even).Add(quarters(batches, batches, odd)).Y.AsY(), sums.Y)
	total.Set(total.Add(sums).Add(quarters(sums, sums, highHalves)))
}
