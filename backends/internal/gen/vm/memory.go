package vm

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/mmcloughlin/avo/operand"

	"github.com/opkit/opkit/backends/internal/gen/neon"
)

// A Mem is an address. Only StoreStream needs it aligned.
type Mem struct {
	base, index   Int
	scale, offset int
	constant      bool // in the file's pool
	end           int  // the offset after a constant
}

// At returns the address p + offset, in bytes.
func (p Int) At(offset int) Mem { return Mem{base: p, offset: offset} }

// Index returns the address m + i*scale, for a scale of 1, 2, 4 or 8. It costs
// an addition on NEON.
func (m Mem) Index(i Int, scale int) Mem {
	if m.constant || m.scale != 0 {
		m = m.Addr().At(0)
	}
	m.index, m.scale = i, scale
	return m
}

// Offset returns the address m + bytes.
func (m Mem) Offset(bytes int) Mem {
	m.offset += bytes
	return m
}

// Addr computes the address into a new register.
func (m Mem) Addr() Int {
	k := m.base.k
	if k.NEON != nil {
		return m.indexed().Add(m.offset)
	}
	p := k.NewInt()
	k.X86.LEAQ(m.X86(), p.G)
	return p
}

// X86 returns the address as an operand for avo.
func (m Mem) X86() operand.Mem {
	if m.constant {
		return operand.NewDataAddr(operand.NewStaticSymbol(poolSymbol), m.offset)
	}
	mem := operand.Mem{Base: m.base.G, Disp: m.offset}
	if m.scale != 0 {
		mem = mem.Idx(m.index.G, uint8(m.scale))
	}
	return mem
}

// indexed returns the NEON register that the offset counts from.
func (m Mem) indexed() Int {
	if m.scale == 0 {
		return m.base
	}
	p := m.base.k.NewInt()
	p.k.NEON.Asm(fmt.Sprintf("ADD R{m}<<%d, R{n}, R{d}", bits.TrailingZeros(uint(m.scale))), m.index.R, m.base.R, p.R)
	return p
}

// neon returns the address in Go's syntax, and the register of its placeholder.
func (m Mem) neon() (string, neon.Reg) { return fmt.Sprintf("%d(R{n})", m.offset), m.indexed().R }

// bare returns a NEON register that holds the whole address.
func (m Mem) bare() neon.Reg {
	if m.offset == 0 {
		return m.indexed().R
	}
	return m.Addr().R
}

// Table returns the address of read-only data: a slice of fixed-size numbers.
func (k *Kernel) Table(values any) Mem {
	data, err := binary.Append(nil, binary.LittleEndian, values)
	if err != nil {
		panic(err)
	}
	return k.constant(data, k.VecBytes)
}

func (k *Kernel) constant(data []byte, align int) Mem {
	k.usesConstants = true
	offset := k.constants.add(data, align)
	return Mem{base: Int{R: k.poolBase.R, k: k}, offset: offset, constant: true, end: offset + len(data)}
}

// Const returns value, rounded to t, in every lane. It is a load at this point
// of the code: call it before a loop to spend a register on it, and inside to
// save one.
func (k *Kernel) Const(t Type, value float64) Vec {
	switch t {
	case F32:
		return k.Bits(t, uint64(math.Float32bits(float32(value))))
	case F64:
		return k.Bits(t, math.Float64bits(value))
	}
	return k.Bits(t, uint64(int64(value)))
}

// Bits is like Const, for a lane's bit pattern.
func (k *Kernel) Bits(t Type, pattern uint64) Vec {
	lane := binary.LittleEndian.AppendUint64(nil, pattern)[:t.Size()]
	if k.X86 != nil {
		size := max(4, t.Size()) // narrower broadcasts need a shuffle
		return k.Broadcast(Unsigned(size), k.constant(slices.Repeat(lane, size/t.Size()), size)).As(t)
	}
	return k.LoadBlock(t, k.constant(slices.Repeat(lane, k.Lanes(t)/2), blockBytes))
}

// Zero returns a vector of zeros.
func (k *Kernel) Zero(t Type) Vec {
	v := k.NewVec(t)
	if k.X86 != nil {
		k.x86(map[Target]string{AVX2: "VPXOR", AVX512: "VPXORD"}[k.Target], v.Y, v.Y, v.Y)
		return v
	}
	k.NEON.Word(0x6F00E400, "movi v{d}.2d, #0", v.Q[0])
	return k.twice(t, v.Q[0])
}

// Load reads a whole vector.
func (k *Kernel) Load(t Type, m Mem) Vec {
	if m.constant && m.offset+k.VecBytes > m.end {
		panic("a Load goes past the end of its Table")
	}
	if k.X86 != nil {
		return k.x86Vec(t, "VMOVUPS", m.X86())
	}
	v := k.NewVec(t)
	address, base := m.neon()
	k.NEON.Asm("FLDPQ "+address+", (F{d}, F{d})", base, v.Q[0], v.Q[1])
	return v
}

// LoadFirst reads a power of two of lanes, and zeroes the others.
func (k *Kernel) LoadFirst(t Type, m Mem, lanes int) Vec {
	bytes := lanes * t.Size()
	if bytes == k.VecBytes {
		return k.Load(t, m)
	}
	v := k.NewVec(t)
	switch {
	case k.X86 != nil && bytes < 4:
		k.X86.VMOVQ(k.LoadInt(Unsigned(bytes), m).G, v.Y.AsX())
		return v
	case k.X86 != nil:
		k.x86(partMove(bytes), m.X86(), v.first(bytes))
		return v
	case bytes < 4:
		k.NEON.Asm("FMOVD R{n}, F{d}", k.LoadInt(Unsigned(bytes), m).R, v.Q[0])
	default:
		address, base := m.neon()
		k.NEON.Asm(scalarMove(bytes)+" "+address+", F{d}", base, v.Q[0])
	}
	v.Q[1] = k.Zero(t).Q[0]
	return v
}

func partMove(bytes int) string {
	return map[int]string{4: "VMOVSS", 8: "VMOVSD", 16: "VMOVUPS", 32: "VMOVUPS"}[bytes]
}

// LoadHalves reads each half of a vector from an address of its own.
func (k *Kernel) LoadHalves(t Type, low, high Mem) Vec {
	v := k.LoadFirst(t, low, k.Lanes(t)/2)
	if k.X86 != nil {
		return k.x86Vec(t, map[Target]string{AVX2: "VINSERTF128", AVX512: "VINSERTF64X4"}[k.Target], operand.U8(1), high.X86(), v.Y)
	}
	v.Q[1] = k.LoadFirst(t, high, k.Lanes(t)/2).Q[0]
	return v
}

// LoadBlock reads the same 16 bytes into every block of a vector.
func (k *Kernel) LoadBlock(t Type, m Mem) Vec {
	if k.X86 != nil {
		return k.x86Vec(t, map[Target]string{AVX2: "VBROADCASTF128", AVX512: "VBROADCASTF32X4"}[k.Target], m.X86())
	}
	return k.twice(t, k.LoadFirst(t, m, k.Lanes(t)/2).Q[0])
}

// Broadcast reads one element into every lane.
func (k *Kernel) Broadcast(t Type, m Mem) Vec {
	if k.X86 != nil {
		return k.x86Vec(t, t.broadcast(), m.X86())
	}
	q := k.NEON.Vector()
	k.NEON.Word(0x4D40C000|uint32(t.log2())<<10, "ld1r {v{d}."+t.arrangement()+"}, [x{n}]", q, m.bare())
	return k.twice(t, q)
}

func (t Type) broadcast() string {
	return [...]string{"VPBROADCASTB", "VPBROADCASTW", "VBROADCASTSS", "VBROADCASTSD"}[t.log2()]
}

// Store writes a whole vector.
func (v Vec) Store(m Mem) {
	if v.k.X86 != nil {
		v.k.x86("VMOVUPS", v.Y, m.X86())
		return
	}
	address, base := m.neon()
	v.k.NEON.Asm("FSTPQ (F{t}, F{a}), "+address, v.Q[0], v.Q[1], base)
}

// StoreFirst writes a power of two of lanes.
func (v Vec) StoreFirst(m Mem, lanes int) {
	switch bytes := lanes * v.Type.Size(); {
	case bytes == v.k.VecBytes:
		v.Store(m)
	case bytes < 4:
		v.As(U64).First().Store(Unsigned(bytes), m)
	case v.k.X86 != nil:
		v.k.x86(partMove(bytes), v.first(bytes), m.X86())
	default:
		address, base := m.neon()
		v.k.NEON.Asm(scalarMove(bytes)+" F{t}, "+address, v.Q[0], base)
	}
}

// StoreHalves writes each half of v to an address of its own.
func (v Vec) StoreHalves(low, high Mem) {
	v.StoreFirst(low, v.Lanes()/2)
	if v.k.X86 != nil {
		v.k.x86(map[Target]string{AVX2: "VEXTRACTF128", AVX512: "VEXTRACTF64X4"}[v.k.Target], operand.U8(1), v.Y, high.X86())
	} else {
		v.High().StoreFirst(high, v.Lanes()/2)
	}
}

// StoreStream writes a whole vector past the caches, to an address aligned to
// its size. Returning from the kernel orders it before later stores.
func (v Vec) StoreStream(m Mem) {
	v.k.streams = true
	if v.k.X86 != nil {
		v.k.x86("VMOVNTPS", v.Y, m.X86())
		return
	}
	const unit, reach = 16, 1024
	if m.offset%unit != 0 || m.offset < 0 || m.offset >= reach {
		m = m.Addr().At(0)
	}
	text := fmt.Sprintf("stnp q{t}, q{a}, [x{n}, #%d]", m.offset)
	v.k.NEON.Word(0xAC000000|uint32(m.offset/unit)<<15, text, v.Q[0], v.Q[1], m.indexed().R)
}

// Prefetch asks for the cache line at m. Any address is safe.
func (k *Kernel) Prefetch(m Mem) { k.prefetch(m, 0) }

// PrefetchFar is Prefetch for a line that should wait in the second-level cache.
func (k *Kernel) PrefetchFar(m Mem) { k.prefetch(m, 1) }

func (k *Kernel) prefetch(m Mem, level uint32) {
	if k.X86 != nil {
		k.x86(fmt.Sprint("PREFETCHT", level), m.X86())
		return
	}
	const unit, reach = 8, 32768
	if m.offset%unit != 0 || m.offset < 0 || m.offset >= reach {
		m = m.Addr().At(0)
	}
	text := fmt.Sprintf("prfm pldl%dkeep, [x{n}, #%d]", level+1, m.offset)
	k.NEON.Word(0xF9800000|uint32(m.offset/unit)<<10|level<<1, text, m.indexed().R)
}
