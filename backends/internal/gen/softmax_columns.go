package main

import (
	"fmt"
	"math"

	"github.com/opkit/opkit/backends/internal/gen/vm"
)

const (
	columnWidth   = 2 // vectors: a cache line
	tallestColumn = 256
)

// softmaxColumns describes a softmax down each column. A strip of columns is
// copied to the stack, since rows that lie far apart may evict each other.
func softmaxColumns(f *vm.File, name string, logarithmic bool) {
	doc := fmt.Sprintf("is %sF32 down len(dst) columns of 1 to %d rows, which\nstart stride elements apart in both dst and x.", name, tallestColumn)
	f.Func(name+"ColumnsF32(dst, x []float32, stride, rows int)", doc, func(k *vm.Kernel) {
		const stripBytes = columnWidth * vm.FixedBytes
		dst, x, stride := k.Array(vm.F32, "dst"), k.Array(vm.F32, "x"), k.Arg("stride").Mul(vm.F32.Size())
		stack := k.Local((tallestColumn + 1) * stripBytes).Add(stripBytes - 1).And(-stripBytes)
		eachStretch(k, k.Len("dst"), columnWidth, []vm.Array{dst, x}, func(s stretch) {
			down := func(from vm.Array, body func(row, copied vm.Array)) {
				row, copied := vm.Array{Ptr: k.Int(from.Ptr), Type: vm.F32}, vm.Array{Ptr: k.Int(stack), Type: vm.F32}
				k.Loop(k.Arg("rows"), 1, func() {
					body(row, copied)
					row.Ptr.Inc(stride)
					copied.Ptr.Inc(stripBytes)
				})
			}
			variables := func(value float64) batch {
				return make(batch, len(s)).build(func(int) vm.Vec { return k.Const(vm.F32, value).Var() })
			}

			peak := variables(math.Inf(-1))
			down(x, func(row, copied vm.Array) {
				s.prefetch(k, row, 2*stripBytes)
				b := s.load(row)
				s.store(copied, b)
				peak.set(peak.zip(vm.Vec.AtLeast, b))
			})
			peak = peak.with(vm.Vec.Add, 0)

			sum, lost := variables(0), variables(0) // Kahan's summation
			down(dst, func(row, copied vm.Array) {
				s.prefetch(k, row, stripBytes)
				e := s.load(copied).zip(vm.Vec.Sub, peak)
				if logarithmic {
					s.store(copied, e)
					e = expOfNegative(e, 0)
				} else {
					e = expOfNegative(e, liftOf(vm.F32))
					s.store(copied, e)
				}
				e = e.zip(vm.Vec.Sub, lost)
				next := sum.zip(vm.Vec.Add, e)
				lost.set(next.zip(vm.Vec.Sub, sum).zip(vm.Vec.Sub, e))
				sum.set(next)
			})

			finish, by := vm.Vec.Sub, sum
			if logarithmic {
				by = logarithm(func() batch { return sum })
			} else {
				finish, by = vm.Vec.Mul, variables(1).zip(vm.Vec.Div, sum)
			}
			down(dst, func(row, copied vm.Array) { s.store(row, s.load(copied).zip(finish, by)) })
		})
	})
}
