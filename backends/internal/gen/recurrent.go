package main

import "github.com/opkit/opkit/backends/internal/gen/vm"

func init() { family("recurrent", recurrentCells) }

// recurrentCells describes the arithmetic between the activations of a recurrent cell.
func recurrentCells(f *vm.File) {
	cell := func(decl, doc string, of func(v batch) vm.Vec, inputs ...string) {
		f.Func(decl, doc, func(k *vm.Kernel) {
			arrays := []vm.Array{k.Array(vm.F32, "dst")}
			for _, name := range inputs {
				arrays = append(arrays, k.Array(vm.F32, name))
			}
			k.Each(k.Len("dst"), 2, arrays, func(s vm.Span) {
				s.Store(arrays[0], of(make(batch, len(inputs)).build(func(i int) vm.Vec { return s.Load(arrays[1+i]) })))
			})
		}).AnyWidth()
	}
	cell("AddToGateF32(dst, gate, x []float32)", "sets dst to gate + x.",
		func(v batch) vm.Vec { return v[0].Add(v[1]) }, "gate", "x")
	cell("GateF32(dst, gate, x []float32)", "sets dst to gate·x.",
		func(v batch) vm.Vec { return v[0].Mul(v[1]) }, "gate", "x")
	cell("AddGatedF32(dst, base, gate, x []float32)", "sets dst to base + gate·x.",
		func(v batch) vm.Vec { return v[0].AddMul(v[1], v[2]) }, "base", "gate", "x")
	cell("MixF32(dst, xGate, x, yGate, y []float32)", "sets dst to xGate·x + yGate·y.",
		func(v batch) vm.Vec { return v[0].Mul(v[1]).AddMul(v[2], v[3]) }, "xGate", "x", "yGate", "y")
	cell("BlendF32(dst, gate, x, y []float32)", "sets dst to gate·x + (1 - gate)·y.",
		func(v batch) vm.Vec { return v[0].Mul(v[1]).AddMul(v.kernel().Const(vm.F32, 1).Sub(v[0]), v[2]) }, "gate", "x", "y")
	f.Func("AffineClipF32(x []float32, slope, offset, low, high float32)", "sets x to min(max(slope·x + offset, low), high).", func(k *vm.Kernel) {
		x, slope, offset, low, high := k.Array(vm.F32, "x"), k.SplatArg("slope"), k.SplatArg("offset"), k.SplatArg("low"), k.SplatArg("high")
		k.Each(k.Len("x"), 2, []vm.Array{x}, func(s vm.Span) { s.Store(x, s.Load(x).MulAdd(slope, offset).Max(low).Min(high)) })
	}).AnyWidth()
}
