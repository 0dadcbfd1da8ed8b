package main

import (
	"fmt"

	"github.com/opkit/opkit/backends/internal/gen/vm"
)

func init() { family("arith", arith) }

// A mapUnroll of four vectors saturates the load and store ports.
const mapUnroll = 4

const streamDoc = "\nIf stream is set, dst must be aligned to 64 bytes, and is written past the caches."

// arith describes the elementwise arithmetic.
func arith(f *vm.File) {
	addRelu := func(x, y vm.Vec) vm.Vec { return x.Add(y).Larger(x.Kernel().Zero(x.Type)) }
	for _, t := range []vm.Type{vm.F32, vm.F64, vm.I32, vm.I64} {
		broadcastBinary(f, t, "Add", "x + y", vm.Vec.Add)
		broadcastBinary(f, t, "Sub", "x - y", vm.Vec.Sub)
		broadcastBinary(f, t, "Mul", "x * y", vm.Vec.Mul)
		broadcastBinary(f, t, "AddRelu", "x + y where that is positive, and 0 elsewhere", addRelu)
		scale(f, t)
	}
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
	binaryRows(f, t, name, op)
}

// binaryRows is broadcastBinary for many short rows in one call.
func binaryRows(f *vm.File, t vm.Type, name string, op func(x, y vm.Vec) vm.Vec) {
	decl := fmt.Sprintf("%sRows%s(dst, x, y []%s, width, xStep, yStep int, xRepeats, yRepeats bool)", name, t, t.Go())
	doc := fmt.Sprintf("is %s%s for each run of width elements in dst. The rows of x\n", name, t) +
		"and y start a step apart, and are single elements in the one that repeats."
	f.Func(decl, doc, func(k *vm.Kernel) {
		dst, width, left := k.Array(t, "dst"), k.Arg("width"), k.Len("dst")
		rows := [2]vm.Int{k.Arg("x"), k.Arg("y")}
		steps := [2]vm.Int{k.Arg("xStep").Mul(t.Size()), k.Arg("yStep").Mul(t.Size())}
		eachRow := func(repeating int) {
			k.While(left.Gt(0), func() {
				arrays := []vm.Array{dst}
				var load [2]func(vm.Span) vm.Vec
				for i, row := range rows {
					if i == repeating {
						one := k.Broadcast(t, row.At(0))
						load[i] = func(vm.Span) vm.Vec { return one }
					} else {
						a := vm.Array{Ptr: k.Int(row), Type: t}
						arrays, load[i] = append(arrays, a), func(s vm.Span) vm.Vec { return s.Load(a) }
					}
					row.Inc(steps[i])
				}
				k.Each(width, 2, arrays, func(s vm.Span) { s.Store(dst, op(load[0](s), load[1](s))) })
				left.Dec(width)
			})
		}
		k.If(k.Arg("xRepeats").Ne(0), func() { eachRow(0) })
		k.If(k.Arg("yRepeats").Ne(0), func() { eachRow(1) })
		eachRow(-1)
	})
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
