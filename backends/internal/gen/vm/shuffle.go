package vm

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/mmcloughlin/avo/operand"

	"github.com/opkit/opkit/backends/internal/gen/neon"
)

// ZipLow alternates the first lanes of v and w, in each 128-bit block on its
// own: v0 w0 v1 w1 | v4 w4 v5 w5 for 32-bit lanes.
func (v Vec) ZipLow(w Vec) Vec { return v.zip("L", "zip1", 0x4E003800, w) }

// ZipHigh is like ZipLow for the last lanes: v2 w2 v3 w3 | v6 w6 v7 w7.
func (v Vec) ZipHigh(w Vec) Vec { return v.zip("H", "zip2", 0x4E007800, w) }

func (v Vec) zip(side, name string, encoding uint32, w Vec) Vec {
	x86 := "VPUNPCK" + side + [...]string{"BW", "WD", "DQ", "QDQ"}[v.Type.log2()]
	return v.permute(Op{x86, name, encoding}, w)
}

func (v Vec) permute(op Op, w Vec) Vec {
	v.match(w)
	t := Unsigned(v.Type.Size())
	return v.As(t).Apply(op, w.As(t)).As(v.Type)
}

// Even gathers the even lanes of v and then of w, in each block on its own:
// v0 v2 w0 w2 | v4 v6 w4 w6 for 32-bit lanes.
func (v Vec) Even(w Vec) Vec { return v.unzip(0, w) }

// Odd is like Even for the odd lanes.
func (v Vec) Odd(w Vec) Vec { return v.unzip(1, w) }

func (v Vec) unzip(parity int, w Vec) Vec {
	size := v.Type.Size()
	switch {
	case v.k.NEON != nil:
		return v.permute(Op{"", fmt.Sprint("uzp", 1+parity), 0x4E001800 | uint32(parity)<<14}, w)
	case size == 8 && parity == 0:
		return v.ZipLow(w)
	case size == 8:
		return v.ZipHigh(w)
	case size == 4:
		return v.k.x86Vec(v.Type, "VSHUFPS", [...]operand.U8{0x88, 0xDD}[parity], w.Y, v.Y)
	}
	picks := make([]byte, 16)
	for i := range picks {
		picks[i] = byte((2*(i/size)+parity)*size+i%size) % 16
	}
	order := v.k.LoadBlock(U8, v.k.Table(picks))
	return v.Shuffle(order).As(U64).ZipLow(w.Shuffle(order).As(U64)).As(v.Type)
}

// Shuffle picks bytes within each block: a byte of indices is 0 to 15, or 0x80
// for a zero.
func (v Vec) Shuffle(indices Vec) Vec {
	if v.k.X86 != nil {
		return v.k.x86Vec(v.Type, "VPSHUFB", indices.Y, v.Y)
	}
	return v.k.NewVec(v.Type).Halves(0x4E000000, "tbl v{d}.16b, {v{n}.16b}, v{m}.16b", v, indices)
}

// LowHalves returns v's low half followed by w's.
func (v Vec) LowHalves(w Vec) Vec { return v.halves(0, w, 0) }

// HighHalves returns v's high half followed by w's.
func (v Vec) HighHalves(w Vec) Vec { return v.halves(1, w, 1) }

// SwapHalves returns v's high half followed by its low half.
func (v Vec) SwapHalves() Vec { return v.halves(1, v, 0) }

// High returns v's high half in both halves.
func (v Vec) High() Vec { return v.halves(1, v, 1) }

func (v Vec) halves(ofV int, w Vec, ofW int) Vec {
	if v.k.Target == AVX512 {
		return v.blocks(2*ofV, 2*ofV+1, w, 2*ofW, 2*ofW+1)
	}
	if v.k.Target == AVX2 {
		return v.k.x86Vec(v.Type, "VPERM2F128", operand.U8(ofV|(2+ofW)<<4), w.Y, v.Y)
	}
	v.Q = [2]neon.Reg{v.Q[ofV], w.Q[ofW]}
	return v.Var()
}

// joinQuarters orders the 64-bit quarters 0 2 1 3, on AVX2.
func (v Vec) joinQuarters() Vec { return v.k.x86Vec(v.Type, "VPERMQ", operand.U8(0xD8), v.Y) }

// Interleave returns v0 w0 v1 w1 and so on, through both whole vectors.
func (v Vec) Interleave(w Vec) (first, second Vec) {
	low, high := v.ZipLow(w), v.ZipHigh(w)
	first, second = low.LowHalves(high), low.HighHalves(high)
	if v.k.Target == AVX512 {
		return first.blocks(0, 2, first, 1, 3), second.blocks(0, 2, second, 1, 3)
	}
	return first, second
}

// Deinterleave undoes Interleave.
func (v Vec) Deinterleave(w Vec) (even, odd Vec) {
	var low, high Vec
	if v.k.Target == AVX512 {
		low, high = v.blocks(0, 2, w, 0, 2), v.blocks(1, 3, w, 1, 3)
	} else {
		low, high = v.LowHalves(w), v.HighHalves(w)
	}
	return low.Even(high), low.Odd(high)
}

// Lane returns lane i of v in every lane.
func (v Vec) Lane(i int) Vec {
	k, size := v.k, v.Type.Size()
	block, at := i*size/blockBytes, i%(blockBytes/size)
	if k.NEON != nil {
		q := k.NEON.Vector()
		text := fmt.Sprintf("dup v{d}.%s, v{n}.%c[%d]", v.Type.arrangement(), "bhsd"[v.Type.log2()], at)
		k.NEON.Word(0x4E000400|uint32((2*at+1)*size)<<16, text, q, v.Q[block])
		return k.twice(v.Type, q)
	}
	if block > 0 && k.Target == AVX512 {
		v = v.blocks(block, block, v, block, block)
	} else if block > 0 {
		v = v.High()
	}
	if at > 0 {
		v = k.x86Vec(v.Type, "VPSRLDQ", operand.U8(at*size), v.Y)
	}
	return k.x86Vec(v.Type, v.Type.broadcast(), v.Y.AsX())
}

// Reduce combines 32- or 64-bit lanes with a commutative op, and returns the
// result in every lane. It folds the vector in two until one lane is left:
// ((v0+v4) + (v2+v6)) + ((v1+v5) + (v3+v7)).
func (v Vec) Reduce(op func(a, b Vec) Vec) Vec {
	v.need(v.Type.Size() >= 4, "Reduce")
	k := v.k
	v = op(v, v.SwapHalves())
	if k.Target == AVX512 {
		rounds := v.Type.IsFloat() && reflect.ValueOf(op).Pointer() == reflect.ValueOf(Vec.Add).Pointer()
		v.need(!rounds, "a sum whose order depends on the width; see In256")
		v = op(v, v.blocks(1, 0, v, 3, 2))
	}
	if k.X86 != nil {
		v = op(v, k.x86Vec(v.Type, "VPERMILPS", operand.U8(0x4E), v.Y))
		if v.Type.Size() == 4 {
			v = op(v, k.x86Vec(v.Type, "VPERMILPS", operand.U8(0xB1), v.Y))
		}
		return v
	}
	v = op(v, k.NewVec(v.Type).Halves(0x6E004000, "ext v{d}.16b, v{n}.16b, v{m}.16b, #8", v, v))
	if v.Type.Size() == 4 {
		v = op(v, k.NewVec(v.Type).Halves(0x4EA00800, "rev64 v{d}.4s, v{n}.4s", v))
	}
	return k.twice(v.Type, v.Q[0])
}

// TransposeHalves transposes the square in each block of rows. There are as many
// rows as a block has lanes.
func TransposeHalves(rows []Vec) []Vec {
	n := len(rows)
	rows[0].need(n == blockBytes/rows[0].Type.Size(), fmt.Sprint("a transpose of ", n, " rows"))
	return ZipRounds(rows)
}

// ZipRounds zips the first half of rows with the second, log2(len(rows)) times.
func ZipRounds(rows []Vec) []Vec {
	n := len(rows)
	for round := 1; round < n; round *= 2 {
		var next []Vec
		for i := range n / 2 {
			next = append(next, rows[i].ZipLow(rows[i+n/2]), rows[i].ZipHigh(rows[i+n/2]))
		}
		rows = next
	}
	return rows
}

// Transpose transposes a square of 32- or 64-bit lanes.
func Transpose(rows []Vec) []Vec {
	rows[0].need(rows[0].k.VecBytes == FixedBytes, "Transpose in an AnyWidth kernel")
	top, bottom := TransposeHalves(rows[:len(rows)/2]), TransposeHalves(rows[len(rows)/2:])
	var left, right []Vec
	for i := range top {
		left, right = append(left, top[i].LowHalves(bottom[i])), append(right, top[i].HighHalves(bottom[i]))
	}
	return slices.Concat(left, right)
}
