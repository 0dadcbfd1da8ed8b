package main

import "github.com/opkit/opkit/backends/internal/gen/vm"

// A spacing is a distance in bytes. With its triple, x86 reaches four pixels from one pointer.
type spacing struct{ once, thrice vm.Int }

func newSpacing(k *vm.Kernel, arg string) spacing {
	once := strideArg(k, arg)
	return spacing{once, once.At(0).Index(once, 2).Addr()}
}

// A walk visits the same few channels of pixels that are evenly spaced.
type walk struct {
	k        *vm.Kernel
	spacing  spacing
	channels int
	base     vm.Int
	passed   int // pixels, since base
}

func (s spacing) walk(k *vm.Kernel, first vm.Array, span vm.Span) *walk {
	return &walk{k: k, spacing: s, channels: span.Count, base: first.Ptr}
}

func (w *walk) next() vm.Mem {
	if w.passed == 4 {
		w.base, w.passed = w.base.At(0).Index(w.spacing.once, 4).Addr(), 0
	}
	at := w.base.At(0)
	w.passed++
	return [...]vm.Mem{at, at.Index(w.spacing.once, 1), at.Index(w.spacing.once, 2), at.Index(w.spacing.thrice, 1)}[w.passed-1]
}

func (w *walk) get() vm.Vec { return w.k.LoadFirst(vm.F32, w.next(), w.channels) }

func (w *walk) put(v vm.Vec) { v.StoreFirst(w.next(), w.channels) }

func (w *walk) getAll(n int) batch { return make(batch, n).build(func(int) vm.Vec { return w.get() }) }

// getFrom returns n pixels, of which those before first and from end on are zeros.
func (w *walk) getFrom(n int, first, end vm.Int) batch {
	return make(batch, n).build(func(i int) vm.Vec {
		v, at := w.k.Zero(vm.F32).Var(), w.next()
		w.k.If(first.Le(i), func() { w.k.If(end.Gt(i), func() { v.Set(w.k.LoadFirst(vm.F32, at, w.channels)) }) })
		return v
	})
}
