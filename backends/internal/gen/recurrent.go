package main

import (
	"slices"

	"github.com/opkit/opkit/backends/internal/gen/vm"
)

func init() { family("recurrent", recurrentCells) }

// recurrentCells describes the usual cells whole, and the arithmetic between the activations of the others.
func recurrentCells(f *vm.File) {
	const gates = "\nThe gates start at sums and x, and are a gap apart in each. sums is spoilt."
	trial := vm.Trial{"next": 127, "out": 127, "state": 127, "sums": 512, "x": 520, "sumGap": 128, "xGap": 130}
	f.Func("StepLSTMF32(next []float32, out, state, sums, x *float32, sumGap, xGap int)",
		"takes a step of a plain lstm: it updates the cells in state, and sets next and out to h."+gates,
		func(k *vm.Kernel) { wholeCell(k, 4, cellUnits.lstm) }).AnyWidth(trial)
	f.Func("StepGRUF32(next []float32, out, state, sums, x *float32, sumGap, xGap int)",
		"takes a step of a plain gru: it sets next and out to the h that follows state."+gates,
		func(k *vm.Kernel) { wholeCell(k, 3, cellUnits.gru) }).AnyWidth(trial)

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

// cellUnits are a few vectors of units.
type cellUnits struct {
	stretch
	state   vm.Array
	sums, x []vm.Array
}

func wholeCell(k *vm.Kernel, gates int, step func(cellUnits) batch) {
	spread := func(arg, gap string) (arrays []vm.Array) {
		for i := range gates {
			arrays = append(arrays, vm.Array{Ptr: k.Arg(arg).Add(k.Arg(gap).Mul(i * floatBytes)), Type: vm.F32})
		}
		return arrays
	}
	next, out := k.Array(vm.F32, "next"), k.Array(vm.F32, "out")
	u := cellUnits{state: k.Array(vm.F32, "state"), sums: spread("sums", "sumGap"), x: spread("x", "xGap")}
	left, arrays := k.Len("next"), slices.Concat([]vm.Array{next, out, u.state}, u.sums, u.x)
	body := func(s stretch) {
		u.stretch = s
		h := step(u)
		s.store(next, h)
		s.store(out, h)
	}
	wholeStretches(k, left, 4, arrays, body)
	eachStretch(k, left, 2, arrays, body)
}

func (u cellUnits) gate(i int) source {
	return func() batch { return u.load(u.sums[i]).zip(vm.Vec.Add, u.load(u.x[i])) }
}

// kept stores b, which frees its registers, and returns its source.
func (u cellUnits) kept(b batch, in vm.Array) source {
	u.store(in, b)
	return func() batch { return u.load(in) }
}

func addProducts(base, a, b batch) batch {
	return base.build(func(i int) vm.Vec { return base[i].AddMul(a[i], b[i]) })
}

func (u cellUnits) lstm() batch {
	i, g := u.kept(sigmoid(u.gate(0)), u.sums[0]), u.kept(tanh(u.gate(2)), u.sums[2])
	cell := u.kept(addProducts(sigmoid(u.gate(1)).zip(vm.Vec.Mul, u.load(u.state)), i(), g()), u.state)
	o := u.kept(sigmoid(u.gate(3)), u.sums[3])
	return tanh(cell).zip(vm.Vec.Mul, o())
}

func (u cellUnits) gru() batch {
	r := sigmoid(u.gate(0))
	sum := u.kept(addProducts(u.load(u.x[2]), r, u.load(u.sums[2])), u.sums[2])
	keptZ := u.kept(sigmoid(u.gate(1)), u.sums[1])
	n, z := tanh(sum), keptZ()
	return addProducts(z.zip(vm.Vec.Mul, u.load(u.state)), z.with(func(z, one vm.Vec) vm.Vec { return one.Sub(z) }, 1), n)
}
