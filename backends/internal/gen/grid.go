package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/opkit/opkit/backends/internal/gen/vm"
)

// The offsets in a simd.Grid, and in each of its operands.
const (
	gridRows, gridColumns, gridStream, gridUnfinished, gridOperands = 0, 8, 16, 17, 24

	operandFirst, operandRowStride, operandAdvances, operandBytes = 0, 8, 16, 24
)

// A mapUnroll of four vectors saturates the load and store ports.
const mapUnroll = 4

// mostMapVectors make the longest batch of a mapping.
const mostMapVectors = 8

// A source loads the batch of an operand. A long formula calls it each time that it
// needs the values, since loading them again is cheaper than holding their registers.
type source = func() batch

// An operand is an input of a mapping. A parameter is one number for the whole call.
type operand struct {
	dtype
	parameter bool
}

// A mapping describes a simd.Map: an elementwise loop over a grid.
type mapping struct {
	op     string
	serves []dtype // under which drivers find it
	out    dtype
	in     []operand
	of     func(in []source) batch

	width    int // vectors in a batch, for every 16 that can be live
	streams  bool
	anyWidth bool
}

func (m mapping) servingOnly(dtypes ...dtype) mapping {
	m.serves = dtypes
	return m
}

func (m mapping) add(f *vm.File) {
	var name, served string
	for word := range strings.SplitSeq(strings.ReplaceAll(m.op, "+", "_then_"), "_") {
		name += strings.ToUpper(word[:1]) + word[1:]
	}
	for _, d := range m.serves {
		served += " " + d.name
	}
	sizes := fmt.Sprint(m.out.size())
	for _, in := range m.in {
		sizes += fmt.Sprint(", ", in.size())
	}
	entry := fmt.Sprintf("%q, %q, []int{%s}, %d", m.op, served[1:], sizes, m.lanes(vm.AVX2))
	if fn := f.Listed("map"+name+m.serves[0].suffix(), entry, m.emit); m.anyWidth {
		fn.AnyWidth()
	}
}

func (m mapping) lanes(target vm.Target) int {
	lanes := target.Lanes(m.out.lanes)
	for _, in := range m.in {
		lanes = min(lanes, target.Lanes(in.lanes))
	}
	return lanes
}

// emit writes the loop. A row that ends in part of a vector has its last whole vector computed first, on
// the stack, and stored last. So the output may be an input, and no code is spent on shorter vectors.
func (m mapping) emit(k *vm.Kernel) {
	w := gridWalk{mapping: m, gridFields: gridFields{k, k.Arg("grid")}, lanes: m.lanes(k.Target)}
	for range 1 + len(m.in) {
		w.cursors = append(w.cursors, k.NewInt())
	}
	row, left, ahead, last := k.Int(0), k.NewInt(), k.NewInt(), k.Local(k.VecBytes)
	nextRow, seek := k.NewLabel("row"), k.NewLabel("seek")

	k.Mark(nextRow)
	ahead.Set(w.field(gridColumns).And(w.lanes - 1))
	k.Mark(seek)
	left.Set(w.field(gridColumns))
	for i, p := range w.cursors {
		if i == 0 || !m.in[i-1].parameter {
			p.Set(w.operandField(i, operandRowStride).Mul(row).Add(w.operandField(i, operandFirst)))
		}
	}
	k.If(ahead.Ne(0), func() {
		w.advanceInputs(func(size int) vm.Operand { return left.Sub(w.lanes).Mul(size) })
		w.cursors[0].Set(last)
		left.Set(w.lanes)
	})
	for _, width := range slices.Compact([]int{min(m.width*k.Vecs/vm.AVX2.Vecs, mostMapVectors), 1}) {
		k.Loop(left, width*w.lanes, func() { w.step(width) })
	}
	k.If(ahead.Ne(0), func() {
		ahead.Set(0)
		k.Goto(seek)
	})
	k.If(left.Ne(0), func() {
		at := w.cursors[0].At(-w.lanes*m.out.size()).Index(left, m.out.size())
		k.LoadFirst(m.out.stored, last.At(0), w.lanes).StoreFirst(at, w.lanes)
	})
	row.Inc(1)
	k.GotoIf(row.Lt(w.field(gridRows)), nextRow)
}

// A gridWalk is a mapping being emitted.
type gridWalk struct {
	mapping
	gridFields
	cursors []vm.Int // the output's, then the inputs'
	lanes   int
}

// gridFields loads those of a simd.Grid.
type gridFields struct {
	k    *vm.Kernel
	grid vm.Int
}

func (g gridFields) field(offset int) vm.Int { return g.k.LoadInt(vm.I64, g.grid.At(offset)) }

func (g gridFields) operandField(i, offset int) vm.Int {
	return g.field(gridOperands + i*operandBytes + offset)
}

func (w gridWalk) advanceInputs(bytes func(size int) vm.Operand) {
	for i, in := range w.in {
		if !in.parameter {
			w.cursors[1+i].Inc(w.operandField(1+i, operandAdvances).And(bytes(in.size())))
		}
	}
}

// step computes and stores so many vectors.
func (w gridWalk) step(width int) {
	k, dst, sources := w.k, w.cursors[0], make([]source, len(w.in))
	for i, in := range w.in {
		p, b := w.cursors[1+i], make(batch, width)
		sources[i] = func() batch {
			if in.parameter {
				return b.repeat(k.Broadcast(in.lanes, w.operandField(1+i, operandFirst).At(0)))
			}
			return b.build(func(j int) vm.Vec { return in.load(k, p.At(j*w.lanes*in.size()), w.lanes) })
		}
	}
	results := w.of(sources)
	store := func() { w.out.store(dst.At(0), w.lanes, results...) }
	if w.streams && width > 1 && w.lanes*w.out.size() == k.VecBytes && w.out.name != boolean.name {
		misaligned := k.LoadInt(vm.U8, w.grid.At(gridStream)).Sub(1).Or(dst).And(k.VecBytes - 1)
		k.IfElse(misaligned.Eq(0), func() {
			for j, v := range results {
				v.StoreStream(dst.At(j * k.VecBytes))
			}
		}, store)
	} else {
		store()
	}
	dst.Inc(width * w.lanes * w.out.size())
	w.advanceInputs(func(size int) vm.Operand { return width * w.lanes * size })
}

// markUnfinished sets the field of that name, in a mapping's grid.
func markUnfinished(k *vm.Kernel) { k.Int(1).Store(vm.U8, k.Arg("grid").At(gridUnfinished)) }
