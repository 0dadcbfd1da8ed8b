package main

import (
	"slices"

	avo "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/opkit/opkit/backends/internal/gen/vm"
)

// tileMoves lay out the factors of the tileProducts, and take their sums away.
func tileMoves(f *vm.File) {
	f.Func("GatherRuns(dst, src *uint8, rowAt, runAt []int32, steps, dstStride int)",
		`makes a row of dst for each of rowAt. It joins the runs of 4*steps bytes at src[rowAt[i]+runAt[p]],
and adds zeros up to a multiple of 64 bytes. It may write 64 bytes beyond that.`, gatherRuns)
	const rows = "rows, n, dstStride, srcStride int)"
	f.Func("PadRowsF32(dst *uint16, src *float32, "+rows,
		"rounds rows of n elements to bfloat16, in order, and adds zeros to each up to a multiple of 32.", func(k *vm.Kernel) { padRows(k, vm.F32) })
	f.Func("PadRowsBF16(dst, src *uint16, "+rows, "is PadRowsF32 for what is bfloat16 already.", func(k *vm.Kernel) { padRows(k, vm.U16) })
	f.Func("ZipRows(dst, src *uint16, steps, panels, dstGap, srcStride int)", "makes panels, dstGap elements apart, of 2*steps rows.", zipRows)
	f.Func("FinishRowsF32(dst, sums, residual *float32, terms *[5]float32, stages, "+rows,
		"copies rows of sums through the stages that follow the bias. The residual lies as dst does.", finishRows)
}

func gatherRuns(k *vm.Kernel) {
	lanes := k.Lanes(vm.U32)
	row, rowAt, steps := k.Arg("dst"), k.Arg("rowAt"), k.Arg("steps")
	// The last piece of a run has from one step to a whole vector of them.
	whole := steps.Sub(1).And(-lanes).Mul(quadBytes)
	last := k.Prefix(steps.Sub(1).And(lanes - 1).Add(1))
	k.Loop(k.Len("rowAt"), 1, func() {
		dst, first, runAt := k.Int(row), k.Arg("src").Add(k.LoadInt(vm.I32, rowAt.At(0))), k.Arg("runAt")
		k.Loop(k.Len("runAt"), 1, func() {
			src, at := first.Add(k.LoadInt(vm.I32, runAt.At(0))), k.Int(0)
			k.While(at.Lt(whole), func() {
				k.Load(vm.U32, src.At(0).Index(at, 1)).Store(dst.At(0).Index(at, 1))
				at.Inc(k.VecBytes)
			})
			last.Load(vm.U32, src.At(0).Index(at, 1)).Store(dst.At(0).Index(at, 1))
			dst.Set(dst.At(0).Index(steps, quadBytes).Addr())
			runAt.Inc(4)
		})
		k.If(dst.Sub(row).And(k.VecBytes-1).Ne(0), func() { k.Zero(vm.U32).Store(dst.At(0)) })
		row.Inc(k.Arg("dstStride"))
		rowAt.Inc(4)
	})
}

func padRows(k *vm.Kernel, from vm.Type) {
	const rowsAhead = 4
	lanes := k.Lanes(vm.U16)
	dst, src, whole := k.Arg("dst"), k.Arg("src"), k.Arg("n").Sub(1).And(-lanes)
	edge := k.Table(append(slices.Repeat([]int16{-1}, lanes), make([]int16, lanes)...))
	low, high := k.X86.K(), k.X86.K()
	k.X86.VPMOVW2M(k.Load(vm.I16, edge.Index(whole.Add(lanes).Sub(k.Arg("n")), vm.I16.Size())).Y, low)
	k.X86.KSHIFTRD(avo.U8(lanes/2), low, high)
	srcStride := k.Arg("srcStride").Mul(from.Size())
	k.Loop(k.Arg("rows"), 1, func() {
		at, ahead := k.Int(0), src.At(0).Index(srcStride, rowsAhead).Addr()
		move := func(load func(vm.Mem, reg.OpmaskVirtual) vm.Vec) {
			for line := 0; line < lanes*from.Size(); line += k.VecBytes {
				k.Prefetch(ahead.At(line).Index(at, from.Size()))
			}
			source := src.At(0).Index(at, from.Size())
			v := load(source, low)
			if from == vm.F32 {
				v = v.JoinRounded(load(source.Offset(k.VecBytes), high))
			}
			v.Store(dst.At(0).Index(at, vm.U16.Size()))
		}
		k.While(at.Lt(whole), func() {
			move(func(m vm.Mem, _ reg.OpmaskVirtual) vm.Vec { return k.Load(from, m) })
			at.Inc(lanes)
		})
		move(func(m vm.Mem, mask reg.OpmaskVirtual) vm.Vec {
			v := k.NewVec(from)
			if from == vm.F32 {
				k.X86.VMOVUPS_Z(m.X86(), mask, v.Y)
			} else {
				k.X86.VMOVDQU16_Z(m.X86(), mask, v.Y)
			}
			return v
		})
		dst.Inc(k.Arg("dstStride").Mul(vm.U16.Size()))
		src.Inc(srcStride)
	})
}

func zipRows(k *vm.Kernel) {
	const rowsAhead = 16
	lanes := k.Lanes(vm.U32)
	dst, src, dstGap, srcStride := k.Arg("dst"), k.Arg("src"), k.Arg("dstGap").Mul(vm.U16.Size()), k.Arg("srcStride").Mul(vm.U16.Size())
	lookahead := srcStride.Mul(rowsAhead)
	k.Loop(k.Arg("steps"), 1, func() {
		to, rows := k.Int(dst), [...]vm.Int{k.Int(src), src.Add(srcStride)}
		k.Loop(k.Arg("panels"), 1, func() {
			var pair [2]vm.Vec
			for i, row := range rows {
				k.Prefetch(row.At(0).Index(lookahead, 1))
				pair[i] = k.LoadFirst(vm.U16, row.At(0), lanes).Widen()
				row.Inc(lanes * vm.U16.Size())
			}
			pair[0].Or(pair[1].Shl(16)).Store(to.At(0))
			to.Inc(dstGap)
		})
		dst.Inc(k.VecBytes)
		src.Inc(srcStride.Mul(2))
	})
}

func finishRows(k *vm.Kernel) {
	k.Loop(k.Arg("rows"), 1, func() {
		dst, sums, residual := k.Array(vm.F32, "dst"), k.Array(vm.F32, "sums"), k.Array(vm.F32, "residual")
		k.Each(k.Arg("n"), 4, []vm.Array{dst, sums, residual}, func(s vm.Span) {
			v := s.Load(sums).Var()
			k.If(hasStage(k, addsResidual), func() { v.Set(v.Add(s.Load(residual))) })
			activate(batch{v})
			s.Store(dst, v)
		})
		advanceArg(k, "dst", "dstStride")
		advanceArg(k, "residual", "dstStride")
		advanceArg(k, "sums", "srcStride")
	})
}
