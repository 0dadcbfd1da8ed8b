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
		for clipped := range 2 {
			trials = append(trials, vm.Trial{
				"y": 400, "x": 700, "weights": 320, "bias": 21, "residual": 400, "stages": stageTrials[len(trials)%len(stageTrials)] &^ resumes,
				"channels": 21, "pixels": 8 - clipped, "tapRows": 2, "taps": taps, "stride": stride, "first": clipped, "end": 7*stride + taps - clipped,
				"yPixel": 21, "xPixel": 23, "xTapRow": 50, "weightTap": 22, "repeats": 2, "yRepeat": 200, "xRepeat": 70,
			})
		}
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
					whole, clipped := depthwiseTile{k, taps, stride, false}, depthwiseTile{k, taps, stride, true}
					k.SetArg("x", k.Arg("x").Sub(k.Arg("first").Mul(strideArg(k, "xPixel"))))
					k.IfElse(k.Arg("end").Sub(k.Arg("first")).Eq(whole.columns()), func() { whole.repeat(repeats) }, func() { clipped.repeat(repeats) })
					k.Return()
				})
			})
		}).AnyWidth(trials...)
}

// A depthwiseTile emits one form of DepthwiseF32. Only a clipped one asks which columns and pixels exist.
type depthwiseTile struct {
	k            *vm.Kernel
	taps, stride int
	clipped      bool
}

func (t depthwiseTile) columns() int { return (depthwisePixels-1)*t.stride + t.taps }

// repeat covers the channels with whole vectors, of which the last may go over some again.
func (t depthwiseTile) repeat(repeats vm.Spill) {
	k, lanes := t.k, t.k.Lanes(vm.F32)
	xPixel, weightTap := newSpacing(k, "xPixel"), strideArg(k, "weightTap")
	last := k.Arg("channels").Sub(lanes)
	repeats.Repeat(k.Arg("repeats"), func() {
		channel, next, done := k.Int(0), k.NewLabel("channel"), k.NewLabel("done")
		k.Mark(next)
		t.finish(t.sum(channel, xPixel, weightTap), channel)
		channel.Inc(lanes)
		k.GotoIf(channel.Le(last), next)
		k.GotoIf(channel.Sub(lanes).Eq(last), done)
		channel.Set(last)
		k.Goto(next)
		k.Mark(done)
		advanceArg(k, "y", "yRepeat")
		advanceArg(k, "residual", "yRepeat")
		advanceArg(k, "x", "xRepeat")
	})
}

func (t depthwiseTile) cursor(array string, channel vm.Int) vm.Array {
	return vm.Array{Ptr: t.k.Arg(array).At(0).Index(channel, floatBytes).Addr(), Type: vm.F32}
}

func (t depthwiseTile) sum(channel vm.Int, xPixel spacing, weightTap vm.Int) batch {
	k := t.k
	bias := k.Zero(vm.F32).Var()
	k.If(hasStage(k, addsBias), func() { bias.Set(k.Load(vm.F32, t.cursor("bias", channel).Ptr.At(0))) })
	sums := make(batch, depthwisePixels).build(func(int) vm.Vec { return bias.Var() })
	row, weights := t.cursor("x", channel), t.cursor("weights", channel).Ptr
	var first, end vm.Int
	if t.clipped {
		first, end = k.Arg("first"), k.Arg("end")
	}
	k.Loop(k.Arg("tapRows"), 1, func() {
		filter := make(batch, t.taps).build(func(int) vm.Vec {
			defer weights.Inc(weightTap)
			return k.Load(vm.F32, weights.At(0))
		})
		x, done := xPixel.walk(k, row, vm.Span{}), k.NewLabel("row")
		for column := range t.columns() {
			at, absent := x.next(), k.NewLabel("column")
			if t.clipped {
				k.GotoIf(end.Le(column), done)
				if column < t.taps-1 {
					k.GotoIf(first.Gt(column), absent)
				}
			}
			v := k.Load(vm.F32, at)
			for i, sum := range sums {
				if tap := column - i*t.stride; tap >= 0 && tap < t.taps {
					sum.Set(sum.AddMul(v, filter[tap]))
				}
			}
			k.Mark(absent)
		}
		k.Mark(done)
		advance(k, row.Ptr, "xTapRow")
	})
	return sums
}

func (t depthwiseTile) finish(sums batch, channel vm.Int) {
	k, yPixel := t.k, newSpacing(t.k, "yPixel")
	eachPixel := func(array string, visit func(sum vm.Vec, at vm.Mem)) {
		w, pixels, done := yPixel.walk(k, t.cursor(array, channel), vm.Span{}), k.Arg("pixels"), k.NewLabel("pixels")
		for i, sum := range sums {
			if t.clipped && i > 0 {
				k.GotoIf(pixels.Le(i), done)
			}
			visit(sum, w.next())
		}
		k.Mark(done)
	}
	k.If(hasStage(k, addsResidual), func() {
		eachPixel("residual", func(sum vm.Vec, at vm.Mem) { sum.Set(sum.Add(k.Load(vm.F32, at))) })
	})
	activate(sums)
	eachPixel("y", vm.Vec.Store)
}
