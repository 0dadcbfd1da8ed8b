package main

import (
	"math"

	"github.com/opkit/opkit/backends/internal/gen/vm"
)

func init() { family("attention", attention) }

// attention describes a softmax down panels, which have a row for each key and
// a lane for each of 16 queries.
func attention(f *vm.File) {
	f.Func("MaskPanelF32(scores, peaks, mask, shifts *float32, keys, firstKey, maskStep int, perQuery bool, scale float32)",
		`sets each row of a panel to scale·scores + (mask - shifts), and raises the
16 peaks to it. The mask of a row is 16 values if perQuery is set, and otherwise
one. Lane i becomes -Inf in the rows from i+1-firstKey on. A NaN may give any peak.`,
		func(k *vm.Kernel) {
			k.IfElse(k.Arg("perQuery").Ne(0), func() { maskPanel(k, true) }, func() { maskPanel(k, false) })
		})
	f.Func("ExpPanelF32(scores, totals, peaks *float32, keys int)",
		"sets each row of a panel to e^(scores - peaks), and totals to their sum.", expPanel)
	f.Func("ScaleAddPanelF32(sums, factors, terms *float32, rows int)",
		"sets each row of the panel sums to sums·factors + terms.", func(k *vm.Kernel) {
			sums, terms, factors := k.Arg("sums"), k.Arg("terms"), loadPanelRows(k, k.Arg("factors"), 1)
			k.Loop(k.Arg("rows"), 1, func() {
				old, added := loadPanelRows(k, sums, 1), loadPanelRows(k, terms, 1)
				storePanelRows(sums, old.build(func(i int) vm.Vec { return added[i].AddMul(old[i], factors[i]) }))
				sums.Inc(panelBytes)
				terms.Inc(panelBytes)
			})
		})
}

func loadPanelRows(k *vm.Kernel, p vm.Int, rows int) batch {
	return make(batch, rows*panelVecs).build(func(i int) vm.Vec { return k.Load(vm.F32, p.At(i*vm.FixedBytes)) })
}

func storePanelRows(p vm.Int, b batch) {
	for i, v := range b {
		v.Store(p.At(i * vm.FixedBytes))
	}
}

func maskPanel(k *vm.Kernel, perQuery bool) {
	scores, mask, maskStep, scale := k.Arg("scores"), k.Arg("mask"), strideArg(k, "maskStep"), k.SplatArg("scale")
	peaks := loadPanelRows(k, k.Arg("peaks"), 1).apply(vm.Vec.Var)
	shifts, key := loadPanelRows(k, k.Arg("shifts"), 1), k.Arg("firstKey")
	end := key.Add(k.Arg("keys"))
	step := func(hide func(row batch) batch) {
		var added batch
		if perQuery {
			added = loadPanelRows(k, mask, 1)
		} else {
			v := k.Broadcast(vm.F32, mask.At(0))
			added = batch{v, v}
		}
		row := hide(loadPanelRows(k, scores, 1).zip(func(v, m vm.Vec) vm.Vec { return v.MulAdd(scale, m) }, added.zip(vm.Vec.Sub, shifts)))
		storePanelRows(scores, row)
		for i, v := range row {
			peaks[i].Set(peaks[i].AtLeast(v))
		}
		scores.Inc(panelBytes)
		mask.Inc(maskStep)
		key.Inc(1)
	}
	seenByAll := k.Int(end)
	k.If(seenByAll.Gt(1), func() { seenByAll.Set(1) })
	k.While(key.Lt(seenByAll), func() { step(func(row batch) batch { return row }) })
	lanes := k.Table([]int32{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15})
	k.While(key.Lt(end), func() {
		step(func(row batch) batch {
			at, hidden := key.Splat(vm.I32), k.Const(vm.F32, math.Inf(-1))
			return row.build(func(i int) vm.Vec {
				return at.Gt(k.Load(vm.I32, lanes.Offset(i*vm.FixedBytes))).Select(hidden, row[i])
			})
		})
	})
	storePanelRows(k.Arg("peaks"), peaks)
}

func expPanel(k *vm.Kernel) {
	scores, peaks, left := k.Arg("scores"), k.Arg("peaks"), k.Arg("keys")
	totals := batch{k.Zero(vm.F32).Var(), k.Zero(vm.F32).Var()}
	for _, rows := range []int{2, 1} {
		k.Loop(left, rows, func() {
			x, peak := loadPanelRows(k, scores, rows), loadPanelRows(k, peaks, 1)
			e := expOfNegative(x.build(func(i int) vm.Vec { return x[i].Sub(peak[i%panelVecs]) }), 0)
			storePanelRows(scores, e)
			for i, total := range totals {
				total.Set(total.Add(make(batch, rows).build(func(r int) vm.Vec { return e[r*panelVecs+i] }).fold(vm.Vec.Add)))
			}
			scores.Inc(rows * panelBytes)
		})
	}
	storePanelRows(k.Arg("totals"), totals)
}
