package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/ir"

	"github.com/opkit/opkit/backends/internal/gen/vm"
)

func init() { family("fill", fill) }

const streamDoc = "\nIf stream is set, dst must be aligned to 64 bytes, and is written past the caches."

// fill describes the kernels that write without reading.
func fill(f *vm.File) {
	doc := "repeats the 16 bytes of low and high through dst, which holds whole\nelements of that pattern." + streamDoc
	f.Func("Fill(dst []byte, low, high uint64, stream bool)", doc, func(k *vm.Kernel) {
		pattern := k.SplatArg("low").ZipLow(k.SplatArg("high"))
		mapInto(k, k.Len("dst"), k.Array(vm.U8, "dst"), nil, func(vm.Span) vm.Vec { return pattern })
	})
	fillWords(f)
	for _, t := range []vm.Type{vm.I32, vm.I64} {
		ramp(f, t)
	}
}

// fillWords uses the string instruction on x86, which writes whole lines without reading them first.
func fillWords(f *vm.File) {
	f.Func("FillWords(dst []uint64, word uint64)", "sets each element of dst to word. It is slow to start.", func(k *vm.Kernel) {
		if k.X86 == nil {
			dst, word := k.Array(vm.U64, "dst"), k.SplatArg("word")
			k.Each(k.Len("dst"), mapUnroll, []vm.Array{dst}, func(s vm.Span) { s.Store(dst, word) })
			return
		}
		// Its registers are fixed, so the lines go round the allocator.
		for _, line := range []string{"MOVQ dst_base+0(FP), DI", "MOVQ dst_len+8(FP), CX", "MOVQ word+24(FP), AX", "REP", "STOSQ"} {
			k.X86.Instruction(&ir.Instruction{Opcode: line})
		}
	})
}

func ramp(f *vm.File, t vm.Type) {
	decl := fmt.Sprintf("RowIndices%s(rows, cols []%s, row, col %[2]s)", t, t.Go())
	f.Func(decl, "sets rows[i] to row and cols[i] to col + i.", func(k *vm.Kernel) {
		rows, cols := k.Array(t, "rows"), k.Array(t, "cols")
		lanes := map[vm.Type]any{vm.I32: []int32{0, 1, 2, 3, 4, 5, 6, 7}, vm.I64: []int64{0, 1, 2, 3}}[t]
		row, col := k.SplatArg("row"), k.SplatArg("col").Add(k.Load(t, k.Table(lanes))).Var()
		k.Each(k.Len("rows"), 2, []vm.Array{rows, cols}, func(s vm.Span) {
			s.Store(rows, row)
			s.Store(cols, col)
			col.Set(col.Add(k.Const(t, float64(s.Count))))
		})
	})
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
