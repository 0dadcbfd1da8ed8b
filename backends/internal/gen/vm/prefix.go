package vm

import (
	"slices"

	"github.com/mmcloughlin/avo/reg"
)

// A Prefix is the first few 32-bit lanes of a Vec, where their number is known only when the kernel runs.
// Its loads and stores touch no other memory. They are slower than whole ones, except on AVX-512.
type Prefix struct {
	k           *Kernel
	mask        Vec               // on AVX2
	bits        reg.OpmaskVirtual // on AVX-512
	lanes, room Int               // on NEON, which goes through the stack
}

// Prefix returns the first so many lanes, from one to all of them. On AVX2 it takes up a Vec.
func (k *Kernel) Prefix(lanes Int) Prefix {
	if k.NEON != nil {
		return Prefix{k: k, lanes: lanes, room: k.Local(k.VecBytes)}
	}
	all := k.Lanes(I32)
	edge := k.Table(append(slices.Repeat([]int32{-1}, all), make([]int32, all)...))
	p := Prefix{k: k, mask: k.Load(I32, edge.Index(k.Int(all).Sub(lanes), I32.Size()))}
	if k.Target == AVX512 {
		p.bits = k.X86.K()
		k.x86("VPMOVD2M", p.mask.Y, p.bits)
	}
	return p
}

// Load reads the lanes, and zeroes the others.
func (p Prefix) Load(t Type, m Mem) Vec {
	switch p.k.Target {
	case AVX2:
		return p.k.x86Vec(t, "VMASKMOVPS", m.X86(), p.mask.Y)
	case AVX512:
		return p.k.x86Vec(t, "VMOVUPS_Z", m.X86(), p.bits)
	}
	p.k.Zero(t).Store(p.room.At(0))
	p.copy(p.room, m.Addr())
	return p.k.Load(t, p.room.At(0))
}

// Store writes those lanes of v.
func (p Prefix) Store(v Vec, m Mem) {
	switch p.k.Target {
	case AVX2:
		p.k.x86("VMASKMOVPS", v.Y, p.mask.Y, m.X86())
	case AVX512:
		p.k.x86("VMOVUPS", v.Y, p.bits, m.X86())
	default:
		v.Store(p.room.At(0))
		p.copy(m.Addr(), p.room)
	}
}

func (p Prefix) copy(dst, src Int) {
	lane := p.k.Int(p.lanes)
	p.k.DoWhile(lane.Gt(0), func() {
		lane.Dec(1)
		p.k.LoadInt(U32, src.At(0).Index(lane, U32.Size())).Store(U32, dst.At(0).Index(lane, U32.Size()))
	})
}
