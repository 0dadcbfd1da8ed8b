package main

import "github.com/opkit/opkit/backends/internal/gen/vm"

// thinByteProducts are for so few rows that reading b is all the work.
func thinByteProducts(f *vm.File) {
	f.Func("AddScaledRowsI8(c []int32, a []int8, b *int8, bStride int)", "adds a[p] times row p of b to c, for each p.", addScaledBytes).
		AnyWidth(vm.Trial{"c": 63, "a": 7, "bStride": 70})
	f.Func("DotI8(a, b []int8) (dot int32)", "returns the sum of a[p]*b[p].", dotBytes).AnyWidth()
}

func addScaledBytes(k *vm.Kernel) {
	a, b, stride, left := k.Arg("a"), k.Arg("b"), k.Arg("bStride"), k.Len("a")
	for _, count := range []int{4, 1} {
		k.Loop(left, count, func() {
			c, rows, factors := k.Array(vm.I32, "c"), make([]vm.Array, count), make([]vm.Vec, count)
			for p := range rows {
				factor := k.LoadInt(vm.I8, a.At(p))
				if k.X86 != nil {
					factor = factor.And(0xFFFF) // for addPairs
				}
				rows[p], factors[p] = vm.Array{Ptr: k.Int(b), Type: vm.I8}, factor.Splat(vm.I32)
				b.Inc(stride)
			}
			k.Each(k.Len("c"), 4, append(rows, c), func(s vm.Span) {
				sum := s.Load(c).Var()
				for p, row := range rows {
					if s.Count < sum.Lanes() {
						addSmallProduct(sum, s.Load(row).Widen().Widen(), factors[p])
						continue
					}
					if s.Offset == 0 {
						k.Prefetch(s.At(row).Index(stride, count))
					}
					addSmallProduct(sum, k.LoadBytes(vm.I8, s.At(row)), factors[p])
				}
				s.Store(c, sum)
			})
			a.Inc(count)
		})
	}
}

func dotBytes(k *vm.Kernel) {
	a, b, sum := k.Array(vm.I8, "a"), k.Array(vm.I8, "b"), k.Zero(vm.I32).Var()
	k.Each(k.Len("a"), 2, []vm.Array{a, b}, func(s vm.Span) {
		x, y := s.Load(a).As(vm.I16), s.Load(b).As(vm.I16)
		for _, pair := range [][2]vm.Vec{{x, y}, {x.Shl(8), y.Shl(8)}} {
			if p, q := pair[0].Shr(8), pair[1].Shr(8); k.X86 != nil {
				addPairs(sum, p, q)
			} else {
				sum.Halves(0x4E606800, "sadalp v{D}.4s, v{n}.8h", p.Mul(q))
			}
		}
	})
	k.SetResult("dot", sum.Reduce(vm.Vec.Add).First())
}
