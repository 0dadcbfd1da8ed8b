package main

import (
	"fmt"

	"github.com/opkit/opkit/backends/internal/gen/vm"
)

func init() { family("running", runningSums) }

// runningSums describes cumsum down the columns of a grid. The operands are the results, the terms, and a total
// for each column, which it carries on from. Floats have float64 totals.
func runningSums(f *vm.File) {
	for _, d := range floatDTypes {
		runningSum(f, d.in(vm.F64), d.name)
	}
	for _, d := range signedDTypes {
		runningSum(f, d, d.name+" "+d.unsigned().name)
	}
}

func runningSum(f *vm.File, d dtype, serves string) {
	entry := fmt.Sprintf("%q, %q, []int{%d, %[3]d, %d}, 1", "cumsum", serves, d.size(), d.lanes.Size())
	f.Listed("runningSum"+d.suffix(), entry, func(k *vm.Kernel) {
		g := gridFields{k, k.Arg("grid")}
		array := func(i int, t vm.Type) vm.Array { return vm.Array{Ptr: g.operandField(i, operandFirst), Type: t} }
		totals, dst, x := array(2, d.lanes), array(0, d.stored), array(1, d.stored)
		r, dstStride, xStride := row{k: k, dtype: d}, g.operandField(0, operandRowStride), g.operandField(1, operandRowStride)
		eachStretch(k, g.field(gridColumns), rowWidth, []vm.Array{totals, dst, x}, func(s stretch) {
			sums, at := s.load(totals).apply(vm.Vec.Var), r.cursors([]vm.Int{dst.Ptr, x.Ptr})
			k.Loop(g.field(gridRows), 1, func() {
				sums.set(sums.zip(vm.Vec.Add, r.read(s, at[1])))
				r.write(s, at[0], sums)
				at[0].Ptr.Inc(dstStride)
				at[1].Ptr.Inc(xStride)
			})
			s.store(totals, sums)
		})
	})
}
