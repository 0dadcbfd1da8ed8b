package main

import (
	"fmt"
	"math"

	"github.com/opkit/opkit/backends/internal/gen/vm"
)

func init() { family("random", random) }

// random describes the loops of package random. Those on floats round exactly
// as generic/random.go does, so none may fuse a product.
func random(f *vm.File) {
	philox(f)
	for _, t := range []vm.Type{vm.F32, vm.F64} {
		randomUniform(f, t)
		randomGaussian(f, t)
		randomTruncated(f, t)
	}
	randomBounded(f, vm.U32)
	randomBounded(f, vm.U64)
}

const randomDoc = "\nv holds random bits at first, and a multiple of 256 bytes."

// A bundle is several vectors that take each step together, to hide its latency.
type bundle []vm.Vec

func (b bundle) each(step func(vm.Vec) vm.Vec) bundle {
	out := make(bundle, len(b))
	for i, v := range b {
		out[i] = step(v)
	}
	return out
}

func (b bundle) with(op func(v, w vm.Vec) vm.Vec, w vm.Vec) bundle {
	return b.each(func(v vm.Vec) vm.Vec { return op(v, w) })
}

func (b bundle) constant(op func(v, w vm.Vec) vm.Vec, c float64) bundle {
	return b.with(op, b[0].Kernel().Const(b[0].Type, c))
}

func (b bundle) pair(op func(v, w vm.Vec) vm.Vec, other bundle) bundle {
	out := make(bundle, len(b))
	for i, v := range b {
		out[i] = op(v, other[i])
	}
	return out
}

func (b bundle) times(factor func(i int) vm.Vec) bundle {
	out := make(bundle, len(b))
	for i, v := range b {
		out[i] = v.Mul(factor(i))
	}
	return out
}

func subtractFrom(v, w vm.Vec) vm.Vec { return w.Sub(v) }

// spill stores b on the stack, and returns a function that loads a member.
func (b bundle) spill() func(i int) vm.Vec {
	k := b[0].Kernel()
	room := k.Local((len(b) + 1) * vm.FixedBytes).Add(vm.FixedBytes - 1).And(-vm.FixedBytes)
	for i, v := range b {
		v.Store(room.At(i * vm.FixedBytes))
	}
	return func(i int) vm.Vec { return k.Load(b[0].Type, room.At(i*vm.FixedBytes)) }
}

// polynomial is Horner's rule with the coefficients in the named argument. It takes
// eight chains to hide its latency, which leave no registers for their arguments.
func (b bundle) polynomial(arg string) bundle {
	k, t := b[0].Kernel(), b[0].Type
	member := func(i int) vm.Vec { return b[i] }
	if len(b) > 4 {
		member = b.spill()
	}
	next, left := k.Arg(arg), k.Len(arg).Sub(1)
	highest := k.Broadcast(t, next.At(0))
	sums := b.each(func(vm.Vec) vm.Vec { return highest.Var() })
	k.DoWhile(left.Ne(0), func() {
		next.Inc(t.Size())
		c := k.Broadcast(t, next.At(0))
		for i, sum := range sums {
			sum.Set(sum.Mul(member(i)).Add(c))
		}
		left.Dec(1)
	})
	return sums
}

// inBundles walks the argument v, so many vectors at a time.
func inBundles(k *vm.Kernel, t vm.Type, vectors int, body func(load func() bundle, store func(bundle))) {
	v := k.Arg("v")
	k.Loop(k.Len("v"), vectors*k.Lanes(t), func() {
		body(func() (b bundle) {
			for i := range vectors {
				b = append(b, k.Load(vm.Unsigned(t.Size()), v.At(i*vm.FixedBytes)))
			}
			return b
		}, func(b bundle) {
			for i, x := range b {
				x.Store(v.At(i * vm.FixedBytes))
			}
		})
		v.Inc(vectors * vm.FixedBytes)
	})
}

// whole converts the bits above a shift, at most 52 of them, to a float.
func (b bundle) whole(shift int) bundle {
	b = b.each(func(w vm.Vec) vm.Vec { return w.Shr(shift) })
	if b[0].Type == vm.U32 {
		return b.each(func(w vm.Vec) vm.Vec { return w.As(vm.I32).ToFloat() })
	}
	offset := b[0].Kernel().Const(vm.F64, 0x1p52)
	return b.each(func(w vm.Vec) vm.Vec { return offset.Or(w).Sub(offset) })
}

// interval returns the top 24 or 52 bits as a float, and the weight of its last bit within [0, 1).
func (b bundle) interval() (_ bundle, ulp float64) {
	if b[0].Type == vm.U32 {
		return b.whole(8), 0x1p-24
	}
	return b.whole(12), 0x1p-52
}

func (b bundle) signedInterval() bundle {
	n, ulp := b.interval()
	return n.constant(vm.Vec.Mul, 2*ulp).constant(vm.Vec.Add, ulp-1)
}

func randomUniform(f *vm.File, t vm.Type) {
	decl := fmt.Sprintf("RandomUniform%s(v []%s, low, span, factor, highest %[2]s)", t, t.Go())
	f.Func(decl, "sets v to min((u*span + low)*factor, highest), for u in [0, 1)."+randomDoc, func(k *vm.Kernel) {
		low, span, factor, highest := k.SplatArg("low"), k.SplatArg("span"), k.SplatArg("factor"), k.SplatArg("highest")
		inBundles(k, t, 4, func(load func() bundle, store func(bundle)) {
			n, ulp := load().interval()
			u := n.constant(vm.Vec.Mul, ulp)
			store(u.with(vm.Vec.Mul, span).with(vm.Vec.Add, low).with(vm.Vec.Mul, factor).with(vm.Vec.Smaller, highest))
		})
	})
}

// randomGaussian makes two passes, as the registers hold enough work to hide
// the latencies of only one half of it. The first leaves each pair of vectors
// holding the radii, and then the bits of the angles.
func randomGaussian(f *vm.File, t vm.Type) {
	decl := fmt.Sprintf("RandomGaussian%s(v, log, sine []%s, mean, std %[2]s)", t, t.Go())
	f.Func(decl, "is the Box-Muller transform of each pair in v."+randomDoc, func(k *vm.Kernel) {
		const pairs = 4
		v, bits := k.Arg("v"), vm.Unsigned(t.Size())
		at := func(pair, i int) vm.Mem { return v.At((2*pair + i) * vm.FixedBytes) }
		k.Loop(k.Len("v"), 2*pairs*k.Lanes(t), func() {
			var words bundle
			for pair := range pairs {
				first, second := k.Load(bits, at(pair, 0)), k.Load(bits, at(pair, 1))
				words = append(words, first.Even(second))
				first.Odd(second).Store(at(pair, 1))
			}
			for pair, r := range words.radius(t, func(pair int) vm.Mem { return at(pair, 0) }) {
				r.Store(at(pair, 0))
			}
			v.Inc(2 * pairs * vm.FixedBytes)
		})
		v = k.Arg("v")
		mean, std := k.SplatArg("mean"), k.SplatArg("std")
		k.Loop(k.Len("v"), 2*pairs*k.Lanes(t), func() {
			x := make(bundle, pairs)
			for pair := range x {
				x[pair] = k.Load(bits, at(pair, 1))
			}
			x = x.signedInterval()
			angles := append(x.each(vm.Vec.Abs).constant(subtractFrom, 1), x...)
			angle := angles.spill()
			sines := angles.pair(vm.Vec.Mul, angles).polynomial("sine").times(angle)
			for pair := range x {
				radius, sign := k.Load(t, at(pair, 0)), k.Load(bits, at(pair, 1)).Shl(8*t.Size()-1)
				z := bundle{sines[pair].Xor(sign), sines[len(x)+pair]}.with(vm.Vec.Mul, radius).with(vm.Vec.Mul, std).with(vm.Vec.Add, mean)
				z[0].ZipLow(z[1]).Store(at(pair, 0))
				z[0].ZipHigh(z[1]).Store(at(pair, 1))
			}
			v.Inc(2 * pairs * vm.FixedBytes)
		})
	})
}

// radius returns sqrt(-2 log u), for the u in (0, 1] that the bits stand for.
// It keeps the exponents' terms in spare memory.
func (b bundle) radius(t vm.Type, spare func(i int) vm.Mem) bundle {
	k, bits := b[0].Kernel(), b[0].Type
	shift, fraction, bias, rootHalf := 1, 23, uint64(127), uint64(math.Float32bits(math.Sqrt2/2))
	if t == vm.F64 {
		shift, fraction, bias, rootHalf = 12, 52, 1023, math.Float64bits(math.Sqrt2/2)
	}
	// Dividing by a power of two, to reach u, is left to the exponent.
	n := b.whole(shift).constant(vm.Vec.Add, 0.5).each(func(v vm.Vec) vm.Vec { return v.As(bits) })
	above := n.with(vm.Vec.Add, k.Bits(bits, bias<<fraction-rootHalf))
	for i, term := range above.whole(fraction).constant(vm.Vec.Sub, float64(int(bias)+8*t.Size()-shift)).constant(vm.Vec.Mul, -2*math.Ln2) {
		term.Store(spare(i))
	}
	m := above.with(vm.Vec.And, k.Bits(bits, 1<<fraction-1)).with(vm.Vec.Add, k.Bits(bits, rootHalf))
	one := k.Const(t, 1)
	s := m.each(func(m vm.Vec) vm.Vec { return m.As(t).Sub(one).Div(m.As(t).Add(one)) })
	radii := s.pair(vm.Vec.Mul, s).polynomial("log").pair(vm.Vec.Mul, s)
	for i, r := range radii {
		radii[i] = r.Add(k.Load(t, spare(i))).Sqrt()
	}
	return radii
}

func randomTruncated(f *vm.File, t vm.Type) {
	decl := fmt.Sprintf("RandomTruncated%s(v, quantile []%s, mean, std, lowest, highest %[2]s)", t, t.Go())
	f.Func(decl, "inverts the distribution function of a normal cut off at 2 std."+randomDoc, func(k *vm.Kernel) {
		const massSquared = 0.9110697462219214282 // erf(√2)²
		inBundles(k, t, 8, func(load func() bundle, store func(bundle)) {
			x := load().signedInterval()
			spilled := x.spill()
			root := x.pair(vm.Vec.Mul, x).constant(vm.Vec.Mul, massSquared).constant(subtractFrom, 1).each(vm.Vec.Sqrt)
			z := root.constant(vm.Vec.Sub, 0.625).polynomial("quantile").times(spilled)
			z = z.with(vm.Vec.Mul, k.SplatArg("std")).with(vm.Vec.Add, k.SplatArg("mean"))
			store(z.with(vm.Vec.Larger, k.SplatArg("lowest")).with(vm.Vec.Smaller, k.SplatArg("highest")))
		})
	})
}

func randomBounded(f *vm.File, t vm.Type) {
	decl := fmt.Sprintf("RandomBounded%s(dst []%s, words []uint32, low %[2]s, span uint32) (least uint32)", t, t.Go())
	doc := "sets dst to low + the high word of word*span, and returns\nthe least of the products' low words. The length is a multiple of 32."
	f.Func(decl, doc, func(k *vm.Kernel) {
		const unroll = 4
		dst, words := k.Arg("dst"), k.Arg("words")
		low, span, least := k.SplatArg("low"), k.SplatArg("span"), k.Const(vm.I32, -1).As(vm.U32).Var()
		k.Loop(k.Len("dst"), unroll*k.Lanes(t), func() {
			for i := range unroll {
				w := k.LoadFirst(vm.U32, words.At(4*i*k.Lanes(t)), k.Lanes(t))
				var value, rest vm.Vec
				if t == vm.U32 {
					value, rest = w.MulWide(span)
				} else {
					product := w.Widen().MulLow32(span.As(vm.U64))
					value, rest = product.Shr(32), product.As(vm.U32)
				}
				value.Add(low).Store(dst.At(i * vm.FixedBytes))
				least.Set(least.Min(rest))
			}
			dst.Inc(unroll * vm.FixedBytes)
			words.Inc(4 * unroll * k.Lanes(t))
		})
		if t == vm.U64 {
			least = least.Even(least) // the odd lanes have seen high words
		}
		k.SetResult("least", least.Reduce(vm.Vec.Min).First())
	})
}
