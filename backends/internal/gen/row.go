package main

import (
	"slices"

	"github.com/opkit/opkit/backends/internal/gen/vm"
)

// rowWidth is the size of the batches in a pass over a row.
const rowWidth = 4

// A row is n float32s in each of some arrays, which a kernel passes over
// several times.
type row struct {
	k *vm.Kernel
	n vm.Int
}

// pass walks the row in the arrays that begin at starts, and gives body a
// cursor for each.
func (r row) pass(body func(s stretch, at []vm.Array), starts ...vm.Int) {
	cursors := r.cursors(starts)
	eachStretch(r.k, r.n, rowWidth, cursors, func(s stretch) { body(s, cursors) })
}

func (r row) cursors(starts []vm.Int) (cursors []vm.Array) {
	for _, p := range starts {
		cursors = append(cursors, floatsAt(r.k, p))
	}
	return cursors
}

// extreme reduces the row at x with op, which ignores the value neutral. The
// result is in every lane.
func (r row) extreme(x vm.Int, op func(v, w vm.Vec) vm.Vec, neutral float64) vm.Vec {
	start := r.k.Const(vm.F32, neutral)
	best := make(batch, rowWidth).build(func(int) vm.Vec { return start.Var() })
	r.pass(func(s stretch, at []vm.Array) {
		for i, v := range s.pad(s.load(at[0]), start) {
			best[i].Set(op(best[i], v))
		}
	}, x)
	return best.fold(op).Reduce(op)
}

// sum adds the terms of a pass, and returns the result in every F64 lane. Only
// a batch is added in float32, so the error does not grow with the row. The order is the same at any width.
func (r row) sum(terms func(s stretch, at []vm.Array) batch, starts ...vm.Int) (total vm.Vec) {
	k, cursors, left := r.k, r.cursors(starts), r.k.Int(r.n)
	k.In256(func() { total = k.Zero(vm.F64).Var() })
	wholeStretches(k, left, rowWidth, cursors, func(s stretch) {
		var parts batch
		for _, v := range terms(s, cursors) {
			parts = append(parts, v.Parts()...)
		}
		k.In256(func() {
			for b := range slices.Chunk(parts, rowWidth) {
				accumulate(total, b.fold(vm.Vec.Add))
			}
		})
	})
	wider := k.VecBytes > vm.FixedBytes
	k.In256(func() {
		if wider {
			wholeStretches(k, left, rowWidth, cursors, func(s stretch) { accumulate(total, terms(s, cursors).fold(vm.Vec.Add)) })
		}
		k.Each(left, 1, cursors, func(span vm.Span) {
			s := stretch{span}
			accumulate(total, s.pad(terms(s, cursors), k.Zero(vm.F32))[0])
		})
		total = total.Reduce(vm.Vec.Add)
	})
	if wider {
		return total.Lane(0)
	}
	return total
}

// accumulate adds F32 lanes to an F64 variable.
func accumulate(total, v vm.Vec) { total.Set(total.Add(v.Add(v.High()).Widen())) }

// narrow rounds an F64 that is in every lane to an F32 in every lane.
func narrow(v vm.Vec) vm.Vec { return v.Narrow().Lane(0) }

// eachRow runs body for each run of n elements of the arguments dst and x.
func eachRow(k *vm.Kernel, body func(r row, dst, x vm.Int)) {
	r, dst, x := row{k, k.Arg("n")}, k.Arg("dst"), k.Arg("x")
	end := dst.Add(k.Len("dst").Mul(vm.F32.Size()))
	k.While(dst.Lt(end), func() {
		body(r, dst, x)
		dst.Set(r.after(dst))
		x.Set(r.after(x))
	})
}

// after returns the address of the row that follows the one at p.
func (r row) after(p vm.Int) vm.Int { return p.Add(r.n.Mul(vm.F32.Size())) }
