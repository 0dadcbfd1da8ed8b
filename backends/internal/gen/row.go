package main

import (
	"slices"

	"github.com/opkit/opkit/backends/internal/gen/vm"
)

// rowWidth is the size of the batches in a pass over a row.
const rowWidth = 4

// A row is n elements in each of some arrays, which a kernel passes over several times.
type row struct {
	k *vm.Kernel
	n vm.Int
	dtype
}

// pass walks the row in the arrays that begin at starts, and gives body a
// cursor for each.
func (r row) pass(body func(s stretch, at []vm.Array), starts ...vm.Int) {
	cursors, left := r.cursors(starts), r.k.Int(r.n)
	stretchesOf(r.k, r.k.Lanes(r.lanes), left, rowWidth, cursors, func(s stretch) { body(s, cursors) })
	r.k.EachOf(r.k.Lanes(r.lanes), left, 1, cursors, func(s vm.Span) { body(stretch{s}, cursors) })
}

func (r row) cursors(starts []vm.Int) (cursors []vm.Array) {
	for _, p := range starts {
		cursors = append(cursors, vm.Array{Ptr: r.k.Int(p), Type: r.stored})
	}
	return cursors
}

func (r row) read(s stretch, a vm.Array) batch {
	return make(batch, len(s)).build(func(i int) vm.Vec { return r.load(r.k, s[i].At(a), s[i].Count) })
}

func (r row) write(s stretch, a vm.Array, b batch) { r.store(s[0].At(a), s[0].Count, b...) }

// first returns the element at p in every lane.
func (r row) first(p vm.Int) vm.Vec {
	if r.stored == r.lanes {
		return r.k.Broadcast(r.lanes, p.At(0))
	}
	return r.load(r.k, p.At(0), 1).Lane(0)
}

// extreme reduces the row at x, and start, with op. The result is in every lane, of 32 bits or more.
func (r row) extreme(x vm.Int, op func(v, w vm.Vec) vm.Vec, start vm.Vec, prepare ...func(batch) batch) vm.Vec {
	best := make(batch, rowWidth).build(func(int) vm.Vec { return start.Var() })
	r.pass(func(s stretch, at []vm.Array) {
		b := s.pad(r.read(s, at[0]), start)
		for _, f := range prepare {
			b = f(b)
		}
		for i, v := range b {
			best[i].Set(op(best[i], v))
		}
	}, x)
	v := best.fold(op)
	for v.Type.Size() < 4 {
		v = op(v.Widen(), v.High().Widen())
	}
	return v.Reduce(op)
}

// sum adds the terms of a pass, and returns the result in every F64 lane. The error
// does not grow with the row, and the order is the same at any width.
func (r row) sum(terms func(s stretch, at []vm.Array) batch, starts ...vm.Int) (total vm.Vec) {
	k, cursors, left := r.k, r.cursors(starts), r.k.Int(r.n)
	width := rowWidth
	if r.lanes == vm.F64 {
		width-- // its tally takes more registers
	}
	var t tally
	k.In256(func() { t = newTally(k, r.lanes) })
	stretchesOf(k, k.Lanes(r.lanes), left, width, cursors, func(s stretch) {
		var parts batch
		for _, v := range terms(s, cursors) {
			parts = append(parts, v.Parts()...)
		}
		k.In256(func() {
			for b := range slices.Chunk(parts, width) {
				t.add(b.fold(vm.Vec.Add))
			}
		})
	})
	wider := k.VecBytes > vm.FixedBytes
	k.In256(func() {
		if wider {
			stretchesOf(k, k.Lanes(r.lanes), left, width, cursors, func(s stretch) { t.add(terms(s, cursors).fold(vm.Vec.Add)) })
		}
		k.EachOf(k.Lanes(r.lanes), left, 1, cursors, func(span vm.Span) {
			s := stretch{span}
			t.add(s.pad(terms(s, cursors), k.Zero(r.lanes))[0])
		})
		total = t.total()
	})
	if wider {
		return total.Lane(0)
	}
	return total
}

// A tally is a long sum. It adds float32s in float64, and for float64s keeps what rounding lost.
type tally struct {
	sum, lost   vm.Vec
	compensated bool
}

func newTally(k *vm.Kernel, terms vm.Type) tally {
	t := tally{sum: k.Zero(vm.F64).Var(), compensated: terms == vm.F64}
	if t.compensated {
		t.lost = k.Zero(vm.F64).Var()
	}
	return t
}

func (t tally) add(v vm.Vec) {
	if !t.compensated {
		t.sum.Set(t.sum.Add(v.Add(v.High()).Widen()))
		return
	}
	sum, lost := exactSum(t.sum, v)
	t.lost.Set(t.lost.Add(lost))
	t.sum.Set(sum)
}

// total returns the sum in every lane.
func (t tally) total() vm.Vec {
	if t.compensated {
		return t.sum.Add(t.lost.AndNot(t.lost.IsNaN())).Reduce(vm.Vec.Add) // an infinite sum stays so
	}
	return t.sum.Reduce(vm.Vec.Add)
}

// narrow rounds an F64 that is in every lane to the type of the row's lanes.
func (r row) narrow(v vm.Vec) vm.Vec {
	if r.lanes == vm.F64 {
		return v
	}
	return v.Narrow().Lane(0)
}

// eachRow runs body for each run of n elements of the arguments dst and x.
func eachRow(k *vm.Kernel, d dtype, body func(r row, dst, x vm.Int)) {
	r, dst, x := row{k, k.Arg("n"), d}, k.Arg("dst"), k.Arg("x")
	end := dst.Add(k.Len("dst").Mul(d.size()))
	k.While(dst.Lt(end), func() {
		body(r, dst, x)
		dst.Set(r.after(dst))
		x.Set(r.after(x))
	})
}

// after returns the address of the row that follows the one at p.
func (r row) after(p vm.Int) vm.Int { return p.Add(r.n.Mul(r.size())) }
