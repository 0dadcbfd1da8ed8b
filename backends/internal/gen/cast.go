package main

import (
	"fmt"

	"github.com/opkit/opkit/backends/internal/gen/vm"
)

func init() { family("cast", casts) }

// casts describes the conversions of slices that the drivers of other ops call.
func casts(f *vm.File) {
	for _, half := range []dtype{f16, bf16} {
		cast(f, f32, half)
		cast(f, half, f32)
	}
	cast(f, i8.in(vm.I32), f32)
	cast(f, u8.in(vm.I32), f32)
	cast(f, f32, i32)
}

func cast(f *vm.File, from, to dtype) {
	decl := fmt.Sprintf("Cast%sTo%s(dst []%s, x []%s)", from.suffix(), to.suffix(), to.stored.Go(), from.stored.Go())
	f.Func(decl, "converts len(dst) elements, as the cast op does.", func(k *vm.Kernel) {
		dst, x := k.Array(to.stored, "dst"), k.Array(from.stored, "x")
		k.Each(k.Len("dst"), mapUnroll, []vm.Array{dst, x}, func(s vm.Span) {
			v := from.load(k, s.At(x), s.Count)
			if !from.isFloat() {
				v = v.ToFloat()
			} else if !to.isFloat() {
				v = saturate(v, to)
			}
			to.store(s.At(dst), s.Count, v)
		})
	}).AnyWidth()
}
