package main

import (
	"fmt"

	"github.com/opkit/opkit/backends/internal/gen/vm"
)

// matrixMoves describes the copies between a dtype and the type in which it is multiplied.
func matrixMoves(f *vm.File, d dtype) {
	wide := plainDType(d.lanes)
	f.Func(fmt.Sprintf("PackPanels%s(dst *%s, src *%s, panels, depth, srcStride int)", d.suffix(), wide.name, d.stored.Go()),
		"copies depth rows into dense panels.", func(k *vm.Kernel) { packPanels(k, d) })
	rows := func(name, verb string, to, from dtype) {
		f.Func(fmt.Sprintf("%sRows%s(dst *%s, src *%s, rows, n, dstStride, srcStride int)", name, d.suffix(), to.stored.Go(), from.stored.Go()),
			verb+" rows of n elements.", func(k *vm.Kernel) { copyRows(k, to, from) })
	}
	if d == wide {
		rows("Copy", "copies", d, d)
		return
	}
	rows("Widen", "widens", wide, d)
	rows("Narrow", "rounds", d, wide)
}

func packPanels(k *vm.Kernel, d dtype) {
	const band = 4 // rows copied together, so that the writes to a panel are adjacent
	dst, src, left, lanes := k.Arg("dst"), k.Arg("src"), k.Arg("depth"), k.Lanes(d.lanes)
	srcStride, panelStride := k.Arg("srcStride").Mul(d.size()), left.Mul(panelBytes)
	lookahead := srcStride.Mul(2 * band)
	for _, rows := range []int{band, 1} {
		k.Loop(left, rows, func() {
			to, column := k.Int(dst), k.Int(src)
			k.Loop(k.Arg("panels"), 1, func() {
				from := k.Int(column)
				for i := range rows {
					k.Prefetch(from.At(0).Index(lookahead, 1))
					for j := range panelVecs {
						d.load(k, from.At(j*lanes*d.size()), lanes).Store(to.At(i*panelBytes + j*vm.FixedBytes))
					}
					from.Inc(srcStride)
				}
				to.Inc(panelStride)
				column.Inc(d.panelWidth() * d.size())
			})
			dst.Inc(rows * panelBytes)
			src.Inc(srcStride.Mul(rows))
		})
	}
}

// copyRows ends each row with a piece that may overlap the one before, so that short rows take no branches.
func copyRows(k *vm.Kernel, to, from dtype) {
	dst, src, n, lanes := k.Arg("dst"), k.Arg("src"), k.Arg("n"), k.Lanes(to.lanes)
	dstStride, srcStride := k.Arg("dstStride").Mul(to.size()), k.Arg("srcStride").Mul(from.size())
	move := func(at vm.Int, pieces, count int) {
		source := src.At(0).Index(at, from.size())
		b := make(batch, pieces).build(func(i int) vm.Vec { return from.load(k, source.Offset(i*count*from.size()), count) })
		to.store(dst.At(0).Index(at, to.size()), count, b...)
	}
	for span := 4 * lanes; span > 0; span /= 2 {
		pieces, count := max(1, span/lanes), min(span, lanes)
		k.If(n.Ge(span), func() {
			last := n.Sub(span)
			k.Loop(k.Arg("rows"), 1, func() {
				at := k.Int(0)
				k.While(at.Lt(last), func() {
					move(at, pieces, count)
					at.Inc(span)
				})
				move(last, pieces, count)
				dst.Inc(dstStride)
				src.Inc(srcStride)
			})
			k.Return()
		})
	}
}
