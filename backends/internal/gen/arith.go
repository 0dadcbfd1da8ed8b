package main

import (
	"fmt"

	"github.com/opkit/opkit/backends/internal/gen/vm"
)

func init() { family("arith", arith) }

// A mapUnroll of four vectors saturates the load and store ports.
const mapUnroll = 4

const streamDoc = "\nIf stream is set, dst must be aligned to 64 bytes, and is written past the caches."

// arith describes the loops on float32 slices that the drivers of other ops call.
func arith(f *vm.File) {
	broadcastBinary(f, vm.F32, "Add", "x + y", vm.Vec.Add)
	broadcastBinary(f, vm.F32, "Sub", "x - y", vm.Vec.Sub)
	broadcastBinary(f, vm.F32, "Mul", "x * y", vm.Vec.Mul)
	broadcastBinary(f, vm.F32, "Maximum", "max(x, y), as in Go", vm.Vec.Max)
	broadcastBinary(f, vm.F32, "Minimum", "min(x, y), as in Go", vm.Vec.Min)
	broadcastBinary(f, vm.I32, "Add", "x + y", vm.Vec.Add)
	scale(f, vm.F32)
	function(f, "Relu", "max(x, 0), or NaN for NaN", 4, lanewise(relu))
	function(f, "Exp", "e^x", 4, func(x source) batch { return exp(x()) })
	function(f, "Tanh", "the hyperbolic tangent of x", 4, tanh)
	function(f, "Sigmoid", "1/(1 + e^-x)", 4, sigmoid)
	function(f, "Silu", "x·sigmoid(x)", 4, silu)
	function(f, "Gelu", "x times the normal distribution function of x", 6, gelu)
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

// broadcastBinary describes dst = op(x, y), where either input may be a single
// element.
func broadcastBinary(f *vm.File, t vm.Type, name, formula string, op func(x, y vm.Vec) vm.Vec) {
	decl := fmt.Sprintf("%s%s(dst, x, y []%s, stream bool)", name, t, t.Go())
	doc := "sets dst to " + formula + ".\nOne of x and y may be a single element, which is repeated." + streamDoc
	f.Func(decl, doc, func(k *vm.Kernel) {
		dst, x, y := k.Array(t, "dst"), k.Array(t, "x"), k.Array(t, "y")
		n := k.Len("dst")
		k.If(k.Len("x").Lt(n), func() {
			one := k.Broadcast(t, x.Ptr.At(0))
			mapInto(k, n, dst, []vm.Array{y}, func(s vm.Span) vm.Vec { return op(one, s.Load(y)) })
			k.Return()
		})
		k.If(k.Len("y").Lt(n), func() {
			one := k.Broadcast(t, y.Ptr.At(0))
			mapInto(k, n, dst, []vm.Array{x}, func(s vm.Span) vm.Vec { return op(s.Load(x), one) })
			k.Return()
		})
		mapInto(k, n, dst, []vm.Array{x, y}, func(s vm.Span) vm.Vec { return op(s.Load(x), s.Load(y)) })
	}).AnyWidth(vm.Trial{}, vm.Trial{"x": 1, "stream": true}, vm.Trial{"y": 1})
}

func scale(f *vm.File, t vm.Type) {
	decl := fmt.Sprintf("Scale%s(dst, x []%s, before, factor, after %[2]s, stream bool)", t, t.Go())
	doc := "sets dst to (x + before) * factor + after, rounding each step.\n" +
		"Adding -0 changes no float, so that leaves a step out." + streamDoc
	f.Func(decl, doc, func(k *vm.Kernel) {
		dst, x := k.Array(t, "dst"), k.Array(t, "x")
		before, factor, after := k.SplatArg("before"), k.SplatArg("factor"), k.SplatArg("after")
		mapInto(k, k.Len("dst"), dst, []vm.Array{x}, func(s vm.Span) vm.Vec {
			return s.Load(x).Add(before).Mul(factor).Add(after)
		})
	}).AnyWidth()
}

// mapInto stores value in n elements of dst, past the caches if the kernel's
// stream argument is set. It uses up n.
func mapInto(k *vm.Kernel, n vm.Int, dst vm.Array, inputs []vm.Array, value func(vm.Span) vm.Vec) {
	arrays, lanes := append([]vm.Array{dst}, inputs...), k.Lanes(dst.Type)
	k.If(k.Arg("stream").Ne(0), func() {
		vectorsPerLine := lineBytes / k.VecBytes
		k.Loop(n, vectorsPerLine*lanes, func() {
			for i := range vectorsPerLine {
				s := vm.Span{Offset: i * lanes, Count: lanes}
				value(s).StoreStream(s.At(dst))
			}
			for _, a := range arrays {
				a.Ptr.Inc(vectorsPerLine * lanes * a.Type.Size())
			}
		})
	})
	k.Each(n, mapUnroll, arrays, func(s vm.Span) { s.Store(dst, value(s)) })
}
