package main

import (
	"math"
	"slices"

	"github.com/opkit/opkit/backends/internal/gen/vm"
)

// A batch is a few vectors that go through a formula in step. Their chains of
// dependent instructions overlap, and each constant is loaded once for all.
type batch []vm.Vec

func (b batch) kernel() *vm.Kernel { return b[0].Kernel() }

func (b batch) apply(op func(vm.Vec) vm.Vec) batch {
	return b.build(func(i int) vm.Vec { return op(b[i]) })
}

// build returns a batch as long as b.
func (b batch) build(member func(i int) vm.Vec) batch {
	out := make(batch, len(b))
	for i := range out {
		out[i] = member(i)
	}
	return out
}

func (b batch) zip(op func(v, w vm.Vec) vm.Vec, other batch) batch {
	return b.build(func(i int) vm.Vec { return op(b[i], other[i]) })
}

// each combines every member with w.
func (b batch) each(op func(v, w vm.Vec) vm.Vec, w vm.Vec) batch {
	return b.zip(op, b.repeat(w))
}

// repeat returns a batch as long as b, with v for every member.
func (b batch) repeat(v vm.Vec) batch { return slices.Repeat(batch{v}, len(b)) }

// constant returns a value in the type of b's lanes.
func (b batch) constant(value float64) vm.Vec { return b.kernel().Const(b[0].Type, value) }

func (b batch) zero() vm.Vec { return b.kernel().Zero(b[0].Type) }

func (b batch) as(t vm.Type) batch { return b.apply(func(v vm.Vec) vm.Vec { return v.As(t) }) }

// choose returns yes where the masks of b are set, and no elsewhere.
func (b batch) choose(yes, no batch) batch {
	return b.build(func(i int) vm.Vec { return b[i].Select(yes[i], no[i]) })
}

// with combines every member with a constant.
func (b batch) with(op func(v, w vm.Vec) vm.Vec, constant float64) batch {
	return b.each(op, b.constant(constant))
}

// set assigns to a batch of variables.
func (b batch) set(values batch) {
	for i, v := range b {
		v.Set(values[i])
	}
}

func (b batch) abs() batch { return b.with(vm.Vec.AndNot, math.Copysign(0, -1)) }

// polynomial evaluates c[0] + c[1]·b + c[2]·b² and so on, by Horner's rule.
func (b batch) polynomial(c ...float64) batch {
	p := b.repeat(b.constant(c[len(c)-1]))
	for _, coefficient := range slices.Backward(c[:len(c)-1]) {
		term := b.constant(coefficient)
		p = b.build(func(i int) vm.Vec { return p[i].MulAdd(b[i], term) })
	}
	return p
}

// fold combines the members in adjacent pairs.
func (b batch) fold(op func(v, w vm.Vec) vm.Vec) vm.Vec {
	if len(b) == 1 {
		return b[0]
	}
	return op(b[:len(b)/2].fold(op), b[len(b)/2:].fold(op))
}

// A stretch is the consecutive spans that one batch covers.
type stretch []vm.Span

func (s stretch) load(a vm.Array) batch {
	return make(batch, len(s)).build(func(i int) vm.Vec { return s[i].Load(a) })
}

func (s stretch) store(a vm.Array, b batch) {
	for i, span := range s {
		span.Store(a, b[i])
	}
}

// pad sets the lanes of b that lie beyond the data to those of filler.
func (s stretch) pad(b batch, filler vm.Vec) batch {
	k, bytes := b.kernel(), s[0].Count*b[0].Type.Size()
	if bytes == k.VecBytes {
		return b
	}
	mask := append(slices.Repeat([]byte{0xFF}, bytes), make([]byte, k.VecBytes-bytes)...)
	return batch{k.Load(b[0].Type, k.Table(mask)).Select(b[0], filler)}
}

// prefetch asks for the stretch's lines in a, or so many bytes further on.
func (s stretch) prefetch(k *vm.Kernel, a vm.Array, ahead int) {
	vectorsPerLine := lineBytes / (s[0].Count * a.Type.Size())
	for i := 0; i+vectorsPerLine <= len(s); i += vectorsPerLine {
		k.Prefetch(s[i].At(a).Offset(ahead))
	}
}

// eachStretch is Kernel.Each with width spans at a time. The first array must be the widest.
func eachStretch(k *vm.Kernel, n vm.Int, width int, arrays []vm.Array, body func(stretch)) {
	left := k.Int(n)
	wholeStretches(k, left, width, arrays, body)
	k.Each(left, 1, arrays, func(s vm.Span) { body(stretch{s}) })
}

// wholeStretches is the main loop of eachStretch. It takes what it covers from left.
func wholeStretches(k *vm.Kernel, left vm.Int, width int, arrays []vm.Array, body func(stretch)) {
	stretchesOf(k, k.Lanes(arrays[0].Type), left, width, arrays, body)
}

// stretchesOf is wholeStretches with so many elements in a span.
func stretchesOf(k *vm.Kernel, lanes int, left vm.Int, width int, arrays []vm.Array, body func(stretch)) {
	k.Loop(left, width*lanes, func() {
		var s stretch
		for i := range width {
			s = append(s, vm.Span{Offset: i * lanes, Count: lanes})
		}
		body(s)
		for _, a := range arrays {
			a.Ptr.Inc(width * lanes * a.Type.Size())
		}
	})
}
