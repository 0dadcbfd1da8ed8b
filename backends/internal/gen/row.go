package main

import "github.com/opkit/opkit/backends/internal/gen/vm"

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
	var cursors []vm.Array
	for _, p := range starts {
		cursors = append(cursors, vm.Array{Ptr: r.k.Int(p), Type: vm.F32})
	}
	eachStretch(r.k, r.n, rowWidth, cursors, func(s stretch) { body(s, cursors) })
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
// a batch is added in float32, so the error does not grow with the row.
func (r row) sum(terms func(s stretch, at []vm.Array) batch, starts ...vm.Int) vm.Vec {
	return r.sumFrom(r.k.Zero(vm.F64), terms, starts...)
}

// sumFrom is sum, for the rest of a row whose lanes have come to sofar.
func (r row) sumFrom(sofar vm.Vec, terms func(s stretch, at []vm.Array) batch, starts ...vm.Int) vm.Vec {
	total := sofar.Var()
	r.pass(func(s stretch, at []vm.Array) {
		b := terms(s, at)
		if len(s) == 1 {
			b = s.pad(b, r.k.Zero(vm.F32))
		}
		accumulate(total, b.fold(vm.Vec.Add))
	}, starts...)
	return total.Reduce(vm.Vec.Add)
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
