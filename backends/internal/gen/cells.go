package main

import "github.com/opkit/opkit/backends/internal/gen/vm"

func init() { family("cells", cells) }

// cells describes the copies of short runs of bytes.
func cells(f *vm.File) {
	f.Size("RepeatBytes", "is how many bytes a Map reads from an operand that does not advance, at most.",
		func(t vm.Target) int { return mostMapVectors * t.VecBytes })
	copyCells(f)
	repeatElements(f)
	reverse(f)
	everyOther(f)
}

func copyCells(f *vm.File) {
	doc := "copies count runs of size > 0 bytes. Each starts a stride after the last, which may be zero or negative."
	f.Func("CopyCells(dst, src *byte, dstStride, srcStride, count, size int)", doc, func(k *vm.Kernel) {
		dst, src, dstStride, srcStride := k.Arg("dst"), k.Arg("src"), k.Arg("dstStride"), k.Arg("srcStride")
		count, size := k.Arg("count"), k.Arg("size")
		eachCell := func(when vm.Cond, copyCell func()) {
			k.If(when, func() {
				k.Loop(count, 1, func() {
					copyCell()
					dst.Inc(dstStride)
					src.Inc(srcStride)
				})
			})
		}
		eachCell(size.Gt(2*vm.FixedBytes), func() {
			tiles(k, size, 2*vm.FixedBytes, func(at vm.Int) { moveBytes(k, dst.At(0).Index(at, 1), src.At(0).Index(at, 1), 2*vm.FixedBytes) })
		})
		for step := vm.FixedBytes; step > 0; step /= 2 {
			eachCell(size.Eq(step), func() { moveBytes(k, dst.At(0), src.At(0), step) })
			if step > 1 {
				eachCell(size.Gt(step), func() {
					moveBytes(k, dst.At(0), src.At(0), step)
					moveBytes(k, dst.At(-step).Index(size, 1), src.At(-step).Index(size, 1), step)
				})
			}
		}
	})
}

// moveBytes copies a power of two of bytes.
func moveBytes(k *vm.Kernel, to, from vm.Mem, bytes int) {
	if bytes <= 8 {
		k.LoadInt(vm.Unsigned(bytes), from).Store(vm.Unsigned(bytes), to)
		return
	}
	step := min(bytes, vm.FixedBytes)
	for at := 0; at < bytes; at += step {
		k.LoadFirst(vm.U8, from.Offset(at), step).StoreFirst(to.Offset(at), step)
	}
}

func repeatElements(f *vm.File) {
	doc := "fills count runs of width bytes, end to end, each with copies of one element of 1, 2, 4 or 8\n" +
		"bytes. The elements are srcStride apart. It may write up to 31 bytes beyond the last run."
	f.Func("RepeatElements(dst, src *byte, width, srcStride, count, size int)", doc, func(k *vm.Kernel) {
		dst, src, width, srcStride, count := k.Arg("dst"), k.Arg("src"), k.Arg("width"), k.Arg("srcStride"), k.Arg("count")
		bySize(k, func(t vm.Type) {
			k.Loop(count, 1, func() {
				v, end := k.Broadcast(t, src.At(0)), dst.Add(width)
				k.DoWhile(dst.Lt(end), func() {
					v.Store(dst.At(0))
					dst.Inc(vm.FixedBytes)
				})
				dst.Set(end)
				src.Inc(srcStride)
			})
		})
	})
}

// bySize emits body for each size of element, of which the argument size picks one.
func bySize(k *vm.Kernel, body func(t vm.Type)) {
	for _, d := range unsignedDTypes {
		k.If(k.Arg("size").Eq(d.size()), func() { body(d.stored) })
	}
}

func reverse(f *vm.File) {
	doc := "sets dst, of 32 bytes or more, to the elements of src from the last to the first. They have 1, 2, 4 or 8 bytes."
	f.Func("Reverse(dst, src []byte, size int)", doc, func(k *vm.Kernel) {
		dst, n := k.Arg("dst"), k.Len("dst")
		last := k.Arg("src").Add(n).Sub(vm.FixedBytes)
		bySize(k, func(t vm.Type) {
			picks := make([]byte, halfBytes)
			for i := range picks {
				picks[i] = byte(i ^ (halfBytes - t.Size()))
			}
			order := k.LoadBlock(vm.U8, k.Table(picks))
			tiles(k, n, vm.FixedBytes, func(at vm.Int) {
				k.Load(t, last.Sub(at).At(0)).Shuffle(order).SwapHalves().Store(dst.At(0).Index(at, 1))
			})
		})
	})
}

func everyOther(f *vm.File) {
	doc := "sets dst, of 32 bytes or more, to the even elements of src. They have 1, 2, 4 or 8 bytes."
	f.Func("EveryOther(dst, src []byte, size int)", doc, func(k *vm.Kernel) {
		dst, src := k.Arg("dst"), k.Arg("src")
		bySize(k, func(t vm.Type) {
			tiles(k, k.Len("dst"), vm.FixedBytes, func(at vm.Int) {
				from := src.At(0).Index(at, 2)
				even, _ := k.Load(t, from).Deinterleave(k.Load(t, from.Offset(vm.FixedBytes)))
				even.Store(dst.At(0).Index(at, 1))
			})
		})
	})
}
