package main

import "github.com/opkit/opkit/backends/internal/gen/vm"

func init() { family("blend", blend) }

func blend(f *vm.File) {
	f.Func("BlendPixelsF32(dst, x, weights *float32, windows []int, origin, channels, xPixel, weightStep int)",
		`sets consecutive pixels of so many channels to weighted sums of those of x, which are xPixel
apart and numbered from origin. For each, windows has the first and a count of 1 or more, and the
weights move on by weightStep.`,
		func(k *vm.Kernel) {
			const size = 8
			dst, weights, windows := k.Array(vm.F32, "dst"), k.Arg("weights"), k.Arg("windows")
			xPixel, origin := strideArg(k, "xPixel"), k.Arg("x").Sub(k.Arg("origin").Mul(strideArg(k, "xPixel")))
			k.Loop(k.Len("windows"), 2, func() {
				x := floatsAt(k, origin.Add(k.LoadInt(vm.I64, windows.At(0)).Mul(xPixel)))
				eachStretch(k, k.Arg("channels"), 4, []vm.Array{dst, x}, func(s stretch) {
					from, weight, left := floatsAt(k, x.Ptr), k.Int(weights), k.LoadInt(vm.I64, windows.At(size))
					sums := s.load(from).each(vm.Vec.Mul, k.Broadcast(vm.F32, weight.At(0))).apply(vm.Vec.Var)
					k.While(left.Gt(1), func() {
						left.Dec(1)
						from.Ptr.Inc(xPixel)
						weight.Inc(floatBytes)
						w := k.Broadcast(vm.F32, weight.At(0))
						sums.set(sums.build(func(i int) vm.Vec { return sums[i].AddMul(s[i].Load(from), w) }))
					})
					s.store(dst, sums)
				})
				windows.Inc(2 * size)
				advance(k, weights, "weightStep")
			})
		}).AnyWidth(vm.Trial{"dst": 200, "x": 400, "weights": 8, "windows": []int{2, 1, 3, 3}, "origin": 2, "channels": 95, "xPixel": 96, "weightStep": 3})
}
