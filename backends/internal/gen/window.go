package main

import (
	"math"

	"github.com/opkit/opkit/backends/internal/gen/vm"
)

func init() { family("window", windows) }

// windows describes the kernels that treat each channel of an image on its own.
func windows(f *vm.File) {
	const shape = "channels, pixels, rows, cols, dstStep, xStep, rowStride, colStride"
	f.Func("WindowMaxF32(dst, x *float32, "+shape+" int)",
		`sets pixels of interleaved channels, dstStep apart, to the maxima of windows
of rows by cols pixels of x, which start xStep apart.`,
		func(k *vm.Kernel) {
			slideWindow(k, nil, func(s stretch, at []vm.Array) batch {
				return foldWindow(k, constants(k, s, math.Inf(-1)), at[1], nil, func(peak vm.Vec, i int, taps []vm.Array) vm.Vec {
					return peak.Max(s[i].Load(taps[0]))
				})
			})
		})
	f.Func("WindowMeanF32(dst, x *float32, "+shape+" int, divisor float32)",
		"is WindowMaxF32 for sums, which it divides.",
		func(k *vm.Kernel) {
			slideWindow(k, nil, func(s stretch, at []vm.Array) batch {
				return foldWindow(k, constants(k, s, 0), at[1], nil, func(sum vm.Vec, i int, taps []vm.Array) vm.Vec {
					return sum.Add(s[i].Load(taps[0]))
				}).each(vm.Vec.Div, k.SplatArg("divisor"))
			})
		})
	f.Func("WindowDotF32(dst, x, weights, "+finishParams+", "+shape+", weightRowStride, weightColStride int)",
		"is WindowMaxF32 for the sum of the window's products with weights, and then the stages.",
		func(k *vm.Kernel) {
			slideWindow(k, []string{"weights", "bias"}, func(s stretch, at []vm.Array) batch {
				start := constants(k, s, 0).apply(vm.Vec.Var)
				k.If(hasStage(k, addsBias), func() { start.set(s.load(at[3])) })
				sums := foldWindow(k, start, at[1], &at[2], func(sum vm.Vec, i int, taps []vm.Array) vm.Vec {
					return sum.AddMul(s[i].Load(taps[0]), s[i].Load(taps[1]))
				})
				k.If(hasStage(k, addsResidual), func() {
					sums.set(sums.zip(vm.Vec.Add, s.load(floatsAt(k, at[0].Ptr.Sub(k.Arg("dst")).Add(k.Arg("residual"))))))
				})
				activate(sums)
				return sums
			})
		})

	f.Func("NormaliseColumnsF32(dst, x, mean, factor, bias []float32)",
		"sets dst to (x - mean)·factor + bias.", func(k *vm.Kernel) {
			var at []vm.Array
			for _, name := range []string{"dst", "x", "mean", "factor", "bias"} {
				at = append(at, k.Array(vm.F32, name))
			}
			k.Each(k.Len("dst"), 4, at, func(s vm.Span) {
				s.Store(at[0], s.Load(at[1]).Sub(s.Load(at[2])).MulAdd(s.Load(at[3]), s.Load(at[4])))
			})
		})
	f.Func("NormalisePlaneF32(dst, x []float32, mean, factor, bias float32)",
		"sets dst to (x - mean)·factor + bias.", func(k *vm.Kernel) {
			dst, x := k.Array(vm.F32, "dst"), k.Array(vm.F32, "x")
			mean, factor, bias := k.SplatArg("mean"), k.SplatArg("factor"), k.SplatArg("bias")
			k.Each(k.Len("dst"), 4, []vm.Array{dst, x}, func(s vm.Span) { s.Store(dst, s.Load(x).Sub(mean).MulAdd(factor, bias)) })
		})
}

func constants(k *vm.Kernel, s stretch, value float64) batch {
	return make(batch, len(s)).build(func(int) vm.Vec { return k.Const(vm.F32, value) })
}

// slideWindow stores result for each stretch of each pixel's channels. Its
// cursors are in dst, x and the arguments that are the same for every pixel.
func slideWindow(k *vm.Kernel, perChannel []string, result func(s stretch, at []vm.Array) batch) {
	pixel := k.Int(0)
	next, done := k.NewLabel("pixel"), k.NewLabel("done")
	k.Mark(next)
	k.GotoIf(pixel.Ge(k.Arg("pixels")), done)
	var at []vm.Array
	for _, name := range []string{"dst", "x"} {
		at = append(at, floatsAt(k, k.Arg(name).Add(pixel.Mul(strideArg(k, name+"Step")))))
	}
	for _, name := range perChannel {
		at = append(at, k.Array(vm.F32, name))
	}
	eachStretch(k, k.Arg("channels"), 4, at, func(s stretch) { s.store(at[0], result(s, at)) })
	pixel.Inc(1)
	k.Goto(next)
	k.Mark(done)
}

// foldWindow updates each member of start with every pixel of the window at x, in reading order.
func foldWindow(k *vm.Kernel, start batch, x vm.Array, weights *vm.Array, update func(v vm.Vec, i int, taps []vm.Array) vm.Vec) batch {
	folded, rows := start.apply(vm.Vec.Var), []vm.Array{floatsAt(k, x.Ptr)}
	rowStrides, colStrides := []string{"rowStride"}, []string{"colStride"}
	if weights != nil {
		rows = append(rows, floatsAt(k, weights.Ptr))
		rowStrides, colStrides = append(rowStrides, "weightRowStride"), append(colStrides, "weightColStride")
	}
	advance := func(cursors []vm.Array, strides []string) {
		for i, cursor := range cursors {
			cursor.Ptr.Set(cursor.Ptr.At(0).Index(k.Arg(strides[i]), floatBytes).Addr())
		}
	}
	k.Loop(k.Arg("rows"), 1, func() {
		var taps []vm.Array
		for _, row := range rows {
			taps = append(taps, floatsAt(k, row.Ptr))
		}
		k.Loop(k.Arg("cols"), 1, func() {
			for i, v := range folded {
				v.Set(update(v, i, taps))
			}
			advance(taps, colStrides)
		})
		advance(rows, rowStrides)
	})
	return folded
}
