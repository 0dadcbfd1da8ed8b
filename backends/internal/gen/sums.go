package main

import (
	"fmt"
	"slices"

	"github.com/opkit/opkit/backends/internal/gen/vm"
)

func init() { family("sums", sums) }

// These kernels follow the order that package pairwise defines.
const (
	sumLanes  = 8  // elements in a group, whatever their size
	sumBlock  = 32 // groups that are added in registers
	sumLevels = 16 // pending sums of blocks, enough for 2^24 elements
	sumWidth  = 4  // vectors of a row that are read together: 8 rows then need 13 registers
)

func sums(f *vm.File) {
	for _, d := range []dtype{f32, f64, i32, i64, f16, bf16} {
		sumRows(f, d)
		if sumColumns(f, d); d.stored == d.lanes {
			carryColumns(f, d.lanes)
		}
	}
}

// tree adds leaf(first) to leaf(first+count-1) in adjacent pairs.
func tree(first, count int, leaf func(int) vm.Vec) vm.Vec {
	if count == 1 {
		return leaf(first)
	}
	return tree(first, count/2, leaf).Add(tree(first+count/2, count/2, leaf))
}

func sumColumns(f *vm.File, d dtype) {
	decl := fmt.Sprintf("SumColumns%s(dst []%s, x []%s, stride, rows int)", d.suffix(), d.lanes.Go(), d.stored.Go())
	doc := "adds 2, 4 or 8 rows of len(dst) elements in adjacent pairs.\nThe rows of x start stride elements apart."
	f.Func(decl, doc, func(k *vm.Kernel) {
		for _, count := range []int{8, 4, 2} {
			k.If(k.Arg("rows").Eq(count), func() {
				dst, rows := k.Array(d.lanes, "dst"), rowCursors(k, d.stored, count)
				eachStretch(k, k.Len("dst"), sumWidth, append([]vm.Array{dst}, rows...), func(s stretch) { s.store(dst, row{k: k, dtype: d}.sumOf(s, rows)) })
			})
		}
	})
}

func carryColumns(f *vm.File, t vm.Type) {
	const count = 8
	decl := fmt.Sprintf("CarryColumns%s(dst, x []%s, stride, pending int)", t, t.Go())
	doc := fmt.Sprintf("is SumColumns%s for %d rows, but goes on to add one or more\n", t, count) +
		"pending sums, from the last to the first. They lie end to end from dst on."
	f.Func(decl, doc, func(k *vm.Kernel) {
		dst, rows, step := k.Array(t, "dst"), rowCursors(k, t, count), k.Len("dst").Mul(t.Size())
		end := k.Arg("pending").Mul(step)
		eachStretch(k, k.Len("dst"), sumWidth, append(rows, dst), func(s stretch) {
			sums, at := row{k: k, dtype: plainDType(t)}.sumOf(s, rows).apply(vm.Vec.Var), k.Int(end)
			k.DoWhile(at.Ne(0), func() {
				at.Dec(step)
				for i, span := range s {
					sums[i].Set(k.LoadFirst(t, span.At(dst).Index(at, 1), span.Count).Add(sums[i]))
				}
			})
			s.store(dst, sums)
		})
	})
}

// sumOf adds a power of two of rows in adjacent pairs. It reads the whole stretch
// of one row before the next, which the caches serve faster than a vector of each.
func (r row) sumOf(s stretch, rows []vm.Array) batch {
	if len(rows) == 2 {
		first := r.read(s, rows[0])
		return first.build(func(i int) vm.Vec { return first[i].Add(r.read(s[i:i+1], rows[1])[0]) })
	}
	return r.sumOf(s, rows[:len(rows)/2]).zip(vm.Vec.Add, r.sumOf(s, rows[len(rows)/2:]))
}

// rowCursors returns a cursor for each of the first rows of the argument x.
func rowCursors(k *vm.Kernel, t vm.Type, count int) []vm.Array {
	rows, stride := []vm.Array{k.Array(t, "x")}, k.Arg("stride").Mul(t.Size())
	for i := range count - 1 {
		rows = append(rows, vm.Array{Ptr: rows[i].Ptr.Add(stride), Type: t})
	}
	return rows
}

// A group is sumLanes elements, in one or two vectors.
type group []vm.Vec

// rowSummer emits the parts of one SumRows kernel.
type rowSummer struct {
	k     *vm.Kernel
	d     dtype
	bytes int // in a group of sums
}

func (r rowSummer) group(part func(offset int) vm.Vec) group {
	var g group
	for offset := 0; offset < r.bytes; offset += vm.FixedBytes {
		g = append(g, part(offset))
	}
	return g
}

// elements returns so many bytes of sums as the bytes of their terms.
func (r rowSummer) elements(bytes int) int { return bytes / r.d.lanes.Size() * r.d.size() }

// terms loads a vector of them from as far beyond p as so many bytes of sums would reach.
func (r rowSummer) terms(p vm.Int, offset int) vm.Vec {
	return r.d.load(r.k, p.At(r.elements(offset)), r.k.Lanes(r.d.lanes))
}

// sum adds a power of two of groups of terms at p.
func (r rowSummer) sum(p vm.Int, groups int) group {
	return r.group(func(offset int) vm.Vec {
		return tree(0, groups, func(i int) vm.Vec { return r.terms(p, i*r.bytes+offset) }).Var()
	})
}

// pending loads a group of sums.
func (r rowSummer) pending(p vm.Int) group {
	return r.group(func(offset int) vm.Vec { return r.k.Load(r.d.lanes, p.At(offset)) })
}

func (g group) add(other group) {
	for i, v := range g {
		v.Set(v.Add(other[i]))
	}
}

// pushBlocks sums the whole blocks at p, counting in binary: where bit i of the
// count is set, pending[i] holds the sum of 2^i blocks. It advances p.
func (r rowSummer) pushBlocks(p, blocks, pending vm.Int) {
	k, done := r.k, r.k.Int(0)
	k.While(done.Lt(blocks), func() {
		sum, slot, carry := r.sum(p, sumBlock), k.Int(pending), k.Int(done)
		stop := k.NewLabel("stop")
		k.DoWhile(carry.Ne(0), func() {
			k.GotoIf(carry.And(1).Eq(0), stop)
			sum.add(r.pending(slot))
			slot.Inc(r.bytes)
			carry.Set(carry.Shr(1))
		})
		k.Mark(stop)
		for i, v := range sum {
			v.Store(slot.At(i * vm.FixedBytes))
		}
		p.Inc(r.elements(sumBlock * r.bytes))
		done.Inc(1)
	})
}

// popBlocks adds what pushBlocks left pending to total, smallest first.
func (r rowSummer) popBlocks(total group, blocks, pending vm.Int) {
	slot, left := r.k.Int(pending), r.k.Int(blocks)
	r.k.While(left.Ne(0), func() {
		r.k.If(left.And(1).Ne(0), func() { total.add(r.pending(slot)) })
		slot.Inc(r.bytes)
		left.Set(left.Shr(1))
	})
}

func sumRows(f *vm.File, d dtype) {
	t := d.lanes
	decl := fmt.Sprintf("SumRows%s(dst []%s, x []%s, n int)", d.suffix(), t.Go(), d.stored.Go())
	doc := "sets dst[i] to the sum of the i-th run of n < 2^24 elements of x.\n" +
		"It reads the last 8 elements of each run, and so before x if n < 8."
	f.Func(decl, doc, func(k *vm.Kernel) {
		r := rowSummer{k, d, sumLanes * t.Size()}
		dst, p, n, rows := k.Arg("dst"), k.Arg("x"), k.Arg("n"), k.Len("dst")
		rowBytes, groups := n.Mul(d.size()), n.Shr(3)
		masks := k.Table(append(make([]byte, r.bytes), slices.Repeat([]byte{0xFF}, r.bytes)...))
		masks = masks.Index(n.And(sumLanes-1), t.Size())
		leftover := r.group(func(offset int) vm.Vec { return k.Load(t, masks.Offset(offset)) })

		eachRow := func(addGroups func(total group, end vm.Int)) {
			k.Loop(rows, 1, func() {
				end := p.Add(rowBytes)
				total := r.group(func(offset int) vm.Vec {
					return r.terms(end, offset-r.bytes).And(leftover[offset/vm.FixedBytes]).Var()
				})
				addGroups(total, end)
				folded := tree(0, len(total), func(i int) vm.Vec { return total[i] }).Reduce(vm.Vec.Add)
				folded.Add(k.Zero(t)).StoreFirst(dst.At(0), 1)
				dst.Inc(t.Size())
				p.Set(end)
			})
		}
		k.If(groups.Eq(0), func() { eachRow(func(group, vm.Int) {}) })

		pending, blocks := k.Local(sumLevels*r.bytes), n.Shr(8)
		eachRow(func(total group, _ vm.Int) {
			back := p.Add(groups.Mul(r.elements(r.bytes)))
			r.pushBlocks(p, blocks, pending)
			for count := 1; count < sumBlock; count *= 2 {
				k.If(groups.And(count).Ne(0), func() {
					back.Dec(r.elements(count * r.bytes))
					total.add(r.sum(back, count))
				})
			}
			r.popBlocks(total, blocks, pending)
		})
	})
}
