package main

import "github.com/opkit/opkit/backends/internal/gen/vm"

// depthwisePixels are computed together, so that each element that is loaded serves several.
const depthwisePixels = 8

// eachDepthwiseForm visits the widths and strides of the filters that have code of their own.
func eachDepthwiseForm(visit func(taps, stride int)) {
	for _, taps := range []int{3, 5, 7} {
		for _, stride := range []int{1, 2} {
			visit(taps, stride)
		}
	}
}

func depthwise(f *vm.File) {
	var trials []vm.Trial
	eachDepthwiseForm(func(taps, stride int) {
		trials = append(trials, vm.Trial{
			"y": 400, "x": 700, "weights": 320, "bias": 21, "residual": 400, "stages": stageTrials[len(trials)%len(stageTrials)] &^ resumes,
			"channels": 21, "pixels": 8, "tapRows": 2, "taps": taps, "stride": stride, "first": 0, "end": 7*stride + taps,
			"yPixel": 21, "xPixel": 23, "xTapRow": 50, "weightTap": 22, "repeats": 2, "yRepeat": 200, "xRepeat": 70,
		})
	})
	f.Func("DepthwiseF32(y, x, weights, "+finishParams+", channels, pixels, tapRows, taps, stride, first, end, "+
		"yPixel, xPixel, xTapRow, weightTap, repeats, yRepeat, xRepeat int)",
		`convolves each of 16 or more interleaved channels with a filter of its own, for up to 8
pixels in a row. The filters have tapRows rows of 3, 5 or 7 taps, weightTap apart, and a stride of 1
or 2. Of the columns under the pixels, only those from first to end exist: x is that of first, which
is less than taps. All that is done repeats times, with x, y and the residual moved on.`,
		func(k *vm.Kernel) {
			repeats := k.Spill(0)
			eachDepthwiseForm(func(taps, stride int) {
				k.If(k.Arg("taps").Shl(2).Add(k.Arg("stride")).Eq(taps<<2+stride), func() {
					repeats.Repeat(k.Arg("repeats"), func() {
						eachOverlappingVector(k, k.Arg("channels"), func(channel vm.Int) { depthwiseTile(k, channel, taps, stride) })
						advanceArg(k, "y", "yRepeat")
						advanceArg(k, "residual", "yRepeat")
						advanceArg(k, "x", "xRepeat")
					})
					k.Return()
				})
			})
		}).AnyWidth(trials...)
}

// eachOverlappingVector covers n elements with whole vectors, of which the last may go over some again.
func eachOverlappingVector(k *vm.Kernel, n vm.Int, body func(first vm.Int)) {
	lanes, first := k.Lanes(vm.F32), k.Int(0)
	k.DoWhile(first.Lt(n), func() {
		last := n.Sub(lanes)
		k.If(first.Gt(last), func() { first.Set(last) })
		body(first)
		first.Inc(lanes)
	})
}

func depthwiseTile(k *vm.Kernel, channel vm.Int, taps, stride int) {
	start := func(array string) vm.Int { return k.Arg(array).At(0).Index(channel, floatBytes).Addr() }
	bias := k.Zero(vm.F32).Var()
	k.If(hasStage(k, addsBias), func() { bias.Set(k.Load(vm.F32, start("bias").At(0))) })
	sums := make(batch, depthwisePixels).build(func(int) vm.Vec { return bias.Var() })

	row, weights, weightTap, xPixel := start("x"), start("weights"), strideArg(k, "weightTap"), strideArg(k, "xPixel")
	first, end := k.Arg("first"), k.Arg("end")
	k.Loop(k.Arg("tapRows"), 1, func() {
		filter := make(batch, taps).build(func(int) vm.Vec {
			defer weights.Inc(weightTap)
			return k.Load(vm.F32, weights.At(0))
		})
		x, done := k.Int(row), k.NewLabel("row")
		for column := range (depthwisePixels-1)*stride + taps {
			k.GotoIf(end.Le(column), done)
			add := func() {
				v := k.Load(vm.F32, x.At(0))
				x.Inc(xPixel)
				for i, sum := range sums {
					if tap := column - i*stride; tap >= 0 && tap < taps {
						sum.Set(sum.AddMul(v, filter[tap]))
					}
				}
			}
			if column < taps-1 {
				k.If(first.Le(column), add)
			} else {
				add()
			}
		}
		k.Mark(done)
		advance(k, row, "xTapRow")
	})

	eachPixel := func(array string, visit func(sum vm.Vec, at vm.Mem)) {
		at, step, pixels, done := start(array), strideArg(k, "yPixel"), k.Arg("pixels"), k.NewLabel("pixels")
		for i, sum := range sums {
			k.GotoIf(pixels.Le(i), done)
			visit(sum, at.At(0))
			at.Inc(step)
		}
		k.Mark(done)
	}
	k.If(hasStage(k, addsResidual), func() {
		eachPixel("residual", func(sum vm.Vec, at vm.Mem) { sum.Set(sum.Add(k.Load(vm.F32, at))) })
	})
	activate(sums)
	eachPixel("y", vm.Vec.Store)
}
