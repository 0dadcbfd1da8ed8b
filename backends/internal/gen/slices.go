package main

import (
	"fmt"

	"github.com/opkit/opkit/backends/internal/gen/vm"
)

func init() { family("slices", sliceLoops) }

// sliceLoops describes the elementwise loops that the drivers of other ops call on short slices.
func sliceLoops(f *vm.File) {
	function(f, "Tanh", "the hyperbolic tangent of x", 4, tanh)
	function(f, "Sigmoid", "1/(1 + e^-x)", 4, sigmoid)
	for _, half := range []dtype{f16, bf16} {
		cast(f, f32, half)
		cast(f, half, f32)
	}
}

// function describes one, with batches of width vectors for every 16 that can be live.
func function(f *vm.File, name, result string, width int, of formula) {
	f.Func(name+"F32(dst, x []float32)", "sets dst, which may be x, to "+result+".", func(k *vm.Kernel) {
		dst, x := k.Array(vm.F32, "dst"), k.Array(vm.F32, "x")
		eachStretch(k, k.Len("dst"), width*k.Vecs/vm.AVX2.Vecs, []vm.Array{dst, x}, func(s stretch) {
			s.store(dst, of(func() batch { return s.load(x) }))
		})
	}).AnyWidth()
}

func cast(f *vm.File, from, to dtype) {
	decl := fmt.Sprintf("Cast%sTo%s(dst []%s, x []%s)", from.suffix(), to.suffix(), to.stored.Go(), from.stored.Go())
	f.Func(decl, "converts len(dst) elements, as the cast op does.", func(k *vm.Kernel) {
		dst, x := k.Array(to.stored, "dst"), k.Array(from.stored, "x")
		k.Each(k.Len("dst"), mapUnroll, []vm.Array{dst, x}, func(s vm.Span) { to.store(s.At(dst), s.Count, from.load(k, s.At(x), s.Count)) })
	}).AnyWidth()
}
