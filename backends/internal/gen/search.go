package main

import (
	"github.com/opkit/opkit/backends/internal/gen/vm"
)

func init() { family("search", searches) }

const (
	lineFloats  = 16
	searchAhead = 2048 // bytes, which carries a search across the edges of pages
)

// searches describes the kernels that pick elements by their order.
func searches(f *vm.File) {
	skip(f, "AtMost", "<=", vm.Vec.Le)
	skip(f, "AtLeast", ">=", vm.Vec.Ge)
}

// skip describes a search that takes long steps until one holds an element that
// fails the test, and then shorter ones.
func skip(f *vm.File, name, relation string, test func(v, limit vm.Vec) vm.Vec) {
	doc := "counts the elements at the start of x that are " + relation + " limit.\nA NaN is not."
	f.Func("Skip"+name+"F32(x []float32, limit float32) (count int)", doc, func(k *vm.Kernel) {
		x, left, limit := k.Arg("x"), k.Len("x"), k.SplatArg("limit")
		advance := func(step int, load func() batch) {
			found := k.NewLabel("found")
			k.Loop(left, step, func() {
				for line := 0; line+lineFloats <= step; line += lineFloats {
					k.Prefetch(x.At(searchAhead + line*vm.F32.Size()))
				}
				k.GotoIf(load().each(test, limit).fold(vm.Vec.And).Not().Any(), found)
				x.Inc(step * vm.F32.Size())
			})
			k.Mark(found)
		}
		for _, vectors := range []int{8, 1} {
			advance(vectors*k.Lanes(vm.F32), func() batch {
				return make(batch, vectors).build(func(i int) vm.Vec { return k.Load(vm.F32, x.At(i*vm.FixedBytes)) })
			})
		}
		advance(1, func() batch { return batch{k.Broadcast(vm.F32, x.At(0))} })
		k.SetResult("count", k.Len("x").Sub(left))
	})
}
