package main

import (
	"math"
	"slices"

	"github.com/opkit/opkit/backends/internal/gen/vm"
)

func init() { family("attention", attention) }

// attention describes a softmax down panels, which have a row for each key and
// a lane for each of 16 queries.
func attention(f *vm.File) {
	masked := func(perQuery bool) vm.Trial {
		return vm.Trial{"scores": 320, "peaks": 16, "mask": 320, "shifts": 16, "keys": 20, "firstKey": -4, "maskStep": 16, "perQuery": perQuery}
	}
	f.Func("MaskPanelF32(scores, peaks, mask, shifts *float32, keys, firstKey, maskStep int, perQuery bool, scale float32)",
		`sets each row of a panel to scale·scores + (mask - shifts), and raises the
16 peaks to it. The mask of a row is 16 values if perQuery is set, and otherwise
one. Lane i becomes -Inf in the rows from i+1-firstKey on. A NaN may give any peak.`,
		func(k *vm.Kernel) {
			k.IfElse(k.Arg("perQuery").Ne(0), func() { maskPanel(k, true) }, func() { maskPanel(k, false) })
		}).AnyWidth(masked(false), masked(true))
	f.Func("ExpPanelF32(scores, totals, peaks *float32, keys int)",
		"sets each row of a panel to e^(scores - peaks), and totals to their sum.", expPanel).
		AnyWidth(vm.Trial{"scores": 176, "totals": 16, "peaks": slices.Repeat([]float32{20, 21}, 8), "keys": 11})
	f.Func("ScaleAddPanelF32(sums, factors, terms *float32, rows int)",
		"sets each row of the panel sums to sums·factors + terms.", scaleAddPanel).
		AnyWidth(vm.Trial{"sums": 80, "factors": 16, "terms": 80, "rows": 5})

	f.Func("PrefetchRows(first *byte, rows, bytes, stride int)", "asks for rows of so many bytes. Any address is safe.", func(k *vm.Kernel) {
		row, stride := k.Arg("first"), k.Arg("stride")
		k.Loop(k.Arg("rows"), 1, func() {
			line, end := row.And(-lineBytes), row.Add(k.Arg("bytes"))
			k.DoWhile(line.Lt(end), func() {
				k.PrefetchFar(line.At(0))
				line.Inc(lineBytes)
			})
			row.Inc(stride)
		})
	})
	f.Func("RowPeaksF32(peaks []float32, x *float32, n, stride int)",
		"raises each of peaks to the largest of n elements in a row of x, as PeakF32 finds it.", func(k *vm.Kernel) {
			peaks, x, r := k.Arg("peaks"), k.Arg("x"), row{k, k.Arg("n"), f32}
			k.Loop(k.Len("peaks"), 1, func() {
				r.peak(x).AtLeast(k.Broadcast(vm.F32, peaks.At(0))).StoreFirst(peaks.At(0), 1)
				peaks.Inc(floatBytes)
				x.Inc(strideArg(k, "stride"))
			})
		})
	f.Func("MaskRowF32(scores []float32, mask *float32, repeats bool, scale, shift float32)",
		"sets one query's scores to scores·scale + (mask - shift). A mask that repeats is one value.", func(k *vm.Kernel) {
			k.IfElse(k.Arg("repeats").Ne(0), func() { maskRow(k, true) }, func() { maskRow(k, false) })
		})
}

func maskRow(k *vm.Kernel, repeats bool) {
	scores, mask, scale, shift := k.Array(vm.F32, "scores"), k.Array(vm.F32, "mask"), k.SplatArg("scale"), k.SplatArg("shift")
	first := k.Broadcast(vm.F32, mask.Ptr.At(0))
	k.Each(k.Len("scores"), 2, []vm.Array{scores, mask}, func(s vm.Span) {
		added := first
		if !repeats {
			added = s.Load(mask)
		}
		s.Store(scores, s.Load(scores).Mul(scale).Add(added.Sub(shift)))
	})
}

func loadPanelRows(k *vm.Kernel, p vm.Int, rows int) batch {
	return make(batch, rows*panelBytes/k.VecBytes).build(func(i int) vm.Vec { return k.Load(vm.F32, p.At(i*k.VecBytes)) })
}

func storePanelRows(p vm.Int, b batch) {
	for i, v := range b {
		v.Store(p.At(i * b.kernel().VecBytes))
	}
}

// repeatedFor returns a row of a panel once for each row of b.
func repeatedFor(b, row batch) batch { return slices.Repeat(row, len(b)/len(row)) }

func scaleAddPanel(k *vm.Kernel) {
	sums, terms, factors, left := k.Arg("sums"), k.Arg("terms"), loadPanelRows(k, k.Arg("factors"), 1), k.Arg("rows")
	for _, rows := range []int{2, 1} {
		k.Loop(left, rows, func() {
			old, added := loadPanelRows(k, sums, rows), loadPanelRows(k, terms, rows)
			storePanelRows(sums, old.build(func(i int) vm.Vec { return added[i].AddMul(old[i], factors[i%len(factors)]) }))
			sums.Inc(rows * panelBytes)
			terms.Inc(rows * panelBytes)
		})
	}
}

func maskPanel(k *vm.Kernel, perQuery bool) {
	scores, mask, maskStep, scale := k.Arg("scores"), k.Arg("mask"), strideArg(k, "maskStep"), k.SplatArg("scale")
	peaks := loadPanelRows(k, k.Arg("peaks"), 1).apply(vm.Vec.Var)
	shifts, key := loadPanelRows(k, k.Arg("shifts"), 1), k.Arg("firstKey")
	end := key.Add(k.Arg("keys"))
	// step finishes a row, and returns it.
	step := func(hide func(row batch) batch) batch {
		var added batch
		if perQuery {
			added = loadPanelRows(k, mask, 1)
		} else {
			added = repeatedFor(shifts, batch{k.Broadcast(vm.F32, mask.At(0))})
		}
		row := hide(loadPanelRows(k, scores, 1).zip(func(v, m vm.Vec) vm.Vec { return v.MulAdd(scale, m) }, added.zip(vm.Vec.Sub, shifts)))
		storePanelRows(scores, row)
		scores.Inc(panelBytes)
		mask.Inc(maskStep)
		key.Inc(1)
		return row
	}
	raise := func(row batch) { peaks.set(peaks.zip(vm.Vec.AtLeast, row)) }
	seenByAll, unchanged := k.Int(end), func(row batch) batch { return row }
	k.If(seenByAll.Gt(1), func() { seenByAll.Set(1) })
	// Rows go in pairs, which halves the chain of maxima.
	k.While(key.Lt(seenByAll.Sub(1)), func() { raise(step(unchanged).zip(vm.Vec.AtLeast, step(unchanged))) })
	lanes := k.Table([]int32{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15})
	k.While(key.Lt(end), func() {
		raise(step(func(row batch) batch {
			at, hidden := key.Splat(vm.I32), k.Const(vm.F32, math.Inf(-1))
			return row.build(func(i int) vm.Vec {
				return at.Gt(k.Load(vm.I32, lanes.Offset(i*k.VecBytes))).Select(hidden, row[i])
			})
		}))
	})
	storePanelRows(k.Arg("peaks"), peaks)
}

// expPanel adds the rows in pairs, at any width.
func expPanel(k *vm.Kernel) {
	scores, peaks, left := k.Arg("scores"), k.Arg("peaks"), k.Arg("keys")
	totals := make(batch, panelBytes/k.VecBytes).build(func(int) vm.Vec { return k.Zero(vm.F32).Var() })
	for _, rows := range slices.Compact([]int{k.Vecs / 4 / len(totals), 2, 1}) {
		k.Loop(left, rows, func() {
			x := loadPanelRows(k, scores, rows)
			e := expOfNegative(x.zip(vm.Vec.Sub, repeatedFor(x, loadPanelRows(k, peaks, 1))), 0)
			storePanelRows(scores, e)
			for pair := range slices.Chunk(e, 2*len(totals)) {
				sum := pair[:len(totals)]
				if len(pair) > len(sum) {
					sum = sum.zip(vm.Vec.Add, pair[len(sum):])
				}
				totals.set(totals.zip(vm.Vec.Add, sum))
			}
			scores.Inc(rows * panelBytes)
		})
	}
	storePanelRows(k.Arg("totals"), totals)
}
