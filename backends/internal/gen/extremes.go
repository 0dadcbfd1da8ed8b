package main

import (
	"fmt"

	"github.com/opkit/opkit/backends/internal/gen/vm"
)

func init() { family("extremes", extremes) }

// extremes describes max_of_rows, min_of_rows and sum_of_rows. Their grid's operands are an extreme for each row, the
// rows, and the index of the first element that has it. That is wanted if its stride is 4 or 8 bytes.
// NaN and -0 count as in Go's max and min.
func extremes(f *vm.File) {
	for _, d := range realDTypes {
		extremeOfRows(f, "max", d, vm.Vec.Max)
		extremeOfRows(f, "min", d, vm.Vec.Min)
	}
	// Nor does the order change a sum that wraps, so narrow integers need not be widened.
	for _, d := range []dtype{u8, u16} {
		extremeOfRows(f, "sum", d, vm.Vec.Add)
	}
}

func extremeOfRows(f *vm.File, name string, d dtype, op func(v, w vm.Vec) vm.Vec) {
	entry := fmt.Sprintf("%q, %q, []int{%d, %[3]d, 8}, 1", name+"_of_rows", d.name, d.size())
	f.Listed(name+"OfRows"+d.suffix(), entry, func(k *vm.Kernel) {
		g := gridFields{k, k.Arg("grid")}
		r, dst, x, index := row{k, g.field(gridColumns), d}, g.operandField(0, operandFirst), g.operandField(1, operandFirst), g.operandField(2, operandFirst)
		k.Loop(g.field(gridRows), 1, func() {
			if name == "sum" {
				d.store(dst.At(0), 1, r.extreme(x, op, k.Zero(d.lanes)))
			} else {
				d.store(dst.At(0), 1, r.extreme(x, op, r.first(x)))
			}
			stride := g.operandField(2, operandRowStride)
			k.If(stride.Ne(0), func() {
				at := r.find(x, r.first(dst))
				at.Store(vm.I32, index.At(0))
				k.If(stride.Eq(8), func() { at.Store(vm.I64, index.At(0)) })
				index.Inc(stride)
			})
			dst.Inc(g.operandField(0, operandRowStride))
			x.Inc(g.operandField(1, operandRowStride))
		})
	})
}

// find returns the index of the first element that is NaN or has the value. There must be one.
func (r row) find(x vm.Int, value vm.Vec) vm.Int {
	k, p, left := r.k, r.k.Int(x), r.k.Int(r.n)
	matches := func(v vm.Vec) vm.Vec {
		if r.isFloat() {
			return v.Eq(value).Or(v.IsNaN())
		}
		return v.Eq(value)
	}
	advance := func(step int, load func() batch) {
		found := k.NewLabel("found")
		k.Loop(left, step, func() {
			k.GotoIf(load().apply(matches).fold(vm.Vec.Or).Any(), found)
			p.Inc(step * r.size())
		})
		k.Mark(found)
	}
	for _, vectors := range []int{rowWidth, 1} {
		lanes := k.Lanes(r.lanes)
		advance(vectors*lanes, func() batch {
			return make(batch, vectors).build(func(i int) vm.Vec { return r.load(k, p.At(i*lanes*r.size()), lanes) })
		})
	}
	advance(1, func() batch { return batch{r.first(p)} })
	return r.n.Sub(left)
}
