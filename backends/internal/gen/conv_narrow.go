package main

import "github.com/opkit/opkit/backends/internal/gen/vm"

// narrowPixels have their sums in one vector each, and then in one lane each.
const narrowPixels = 8

func narrowConvolution(f *vm.File) {
	f.Func("ConvolveNarrowF32(y, x, weights, bias *float32, terms *[5]float32, stages int, xAt, yAt []int, "+
		"tapRows, tapCols, run, xRowSkip, xColSkip, weightRowSkip, weightColSkip int)",
		`is ConvolveF32 for one filter, whose weights are consecutive. It sums in eight lanes, and
cannot add a residual.`,
		func(k *vm.Kernel) {
			pixel, rowsLeft, colsLeft := k.Spill(0), k.Spill(0), k.Spill(0)
			next := k.NewLabel("tile")
			k.Mark(next)
			sums := make(batch, narrowPixels).build(func(int) vm.Vec { return k.Zero(vm.F32).Var() })
			k.If(k.Arg("tapRows").Gt(0), func() { sumNarrowTaps(sums, pixel.Get(), rowsLeft, colsLeft) })
			room := k.Local(vm.FixedBytes)
			// eachLane visits the tile's pixels in an array, and their lanes in the room.
			eachLane := func(array string, visit func(pixel, lane vm.Mem)) {
				first, yAt, i, count, end := k.Arg(array), k.Arg("yAt"), pixel.Get(), k.Len("yAt"), k.NewLabel("lanes")
				for lane := range narrowPixels {
					k.GotoIf(i.Ge(count), end)
					visit(first.At(0).Index(k.LoadInt(vm.I64, yAt.At(0).Index(i, 8)), floatBytes), room.At(lane*floatBytes))
					i.Inc(1)
				}
				k.Mark(end)
			}
			totals := sumEach(sums).Var()
			addFrom := func(array string) {
				k.Zero(vm.F32).Store(room.At(0))
				eachLane(array, func(pixel, lane vm.Mem) { k.LoadInt(vm.U32, pixel).Store(vm.U32, lane) })
				totals.Set(totals.Add(k.Load(vm.F32, room.At(0))))
			}
			k.IfElse(hasStage(k, resumes), func() { addFrom("y") }, func() {
				k.If(hasStage(k, addsBias), func() { totals.Set(totals.Add(k.Broadcast(vm.F32, k.Arg("bias").At(0)))) })
			})
			activate(batch{totals})
			totals.Store(room.At(0))
			eachLane("y", func(pixel, lane vm.Mem) { k.LoadInt(vm.U32, lane).Store(vm.U32, pixel) })
			i := pixel.Get().Add(narrowPixels)
			pixel.Set(i)
			k.GotoIf(i.Lt(k.Len("yAt")), next)
		})
}

func sumNarrowTaps(sums batch, pixel vm.Int, rowsLeft, colsLeft vm.Spill) {
	k := sums.kernel()
	first, xAt, last := k.Arg("x"), k.Arg("xAt"), k.Len("xAt").Sub(1)
	x := newPixelCursors(k, narrowPixels, func(i int) vm.Mem {
		if i > 0 { // a short tile repeats its last pixel
			k.If(pixel.Lt(last), func() { pixel.Inc(1) })
		}
		return first.At(0).Index(k.LoadInt(vm.I64, xAt.At(0).Index(pixel, 8)), floatBytes)
	})
	weights := k.Array(vm.F32, "weights")
	eachTap(k, rowsLeft, colsLeft, x, weights.Ptr, func() {
		k.Each(k.Arg("run"), 1, []vm.Array{weights}, func(s vm.Span) {
			w := s.Load(weights)
			for i, sum := range sums {
				sum.Set(sum.AddMul(k.LoadFirst(vm.F32, x.at(i), s.Count), w))
			}
			x.move(s.Count * floatBytes)
		})
	})
}

// sumEach returns the sum of the lanes of each of eight vectors.
func sumEach(b batch) vm.Vec {
	pairs := func(v, w vm.Vec) vm.Vec { return v.Even(w).Add(v.Odd(w)) }
	low, high := b[:4].fold(pairs), b[4:].fold(pairs)
	return low.LowHalves(high).Add(low.HighHalves(high))
}
