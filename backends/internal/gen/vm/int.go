package vm

import (
	"fmt"
	"math/bits"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/opkit/opkit/backends/internal/gen/neon"
)

// An Int is a 64-bit integer or an address, in a general register. x86 has 14
// of those. Set, Inc and Dec change it; other methods return a new one.
type Int struct {
	G reg.GPVirtual // on x86
	R neon.Reg      // on NEON
	k *Kernel
}

// An Operand is an Int or an int.
type Operand any

// NewInt returns a register with no value yet.
func (k *Kernel) NewInt() Int {
	if k.X86 != nil {
		return Int{G: k.X86.GP64(), k: k}
	}
	return Int{R: k.NEON.General(), k: k}
}

// Int returns a new register that holds a copy of value.
func (k *Kernel) Int(value Operand) Int {
	x := k.NewInt()
	x.Set(value)
	return x
}

// Set assigns y to x.
func (x Int) Set(y Operand) {
	k := x.k
	switch c, constant := y.(int); {
	case k.X86 != nil && constant && c != int(int32(c)):
		k.X86.MOVQ(operand.I64(c), x.G)
	case k.X86 != nil:
		k.X86.MOVQ(k.x86Operand(y), x.G)
	case constant:
		k.NEON.Asm(fmt.Sprintf("MOVD $%d, R{d}", c), x.R)
	default:
		k.NEON.Move(x.R, y.(Int).R)
	}
}

func (k *Kernel) x86Operand(y Operand) operand.Op {
	if c, ok := y.(int); ok && c == int(int32(c)) {
		return operand.I32(c)
	}
	return k.register(y).G
}

func (k *Kernel) register(y Operand) Int {
	if r, ok := y.(Int); ok {
		return r
	}
	return k.Int(y)
}

func (x Int) binary(x86, arm string, y Operand) Int {
	k := x.k
	if k.X86 != nil {
		z := k.Int(x)
		k.x86(x86, k.x86Operand(y), z.G)
		return z
	}
	z := k.NewInt()
	if c, ok := y.(int); ok {
		k.NEON.Asm(fmt.Sprintf("%s $%d, R{n}, R{d}", arm, c), x.R, z.R)
	} else {
		k.NEON.Asm(arm+" R{m}, R{n}, R{d}", y.(Int).R, x.R, z.R)
	}
	return z
}

// Inc adds y to x.
func (x Int) Inc(y Operand) { x.Set(x.Add(y)) }

// Dec subtracts y from x.
func (x Int) Dec(y Operand) { x.Set(x.Sub(y)) }

// Add returns x + y.
func (x Int) Add(y Operand) Int { return x.binary("ADDQ", "ADD", y) }

// Sub returns x - y.
func (x Int) Sub(y Operand) Int { return x.binary("SUBQ", "SUB", y) }

// Mul returns x * y.
func (x Int) Mul(y Operand) Int {
	if c, ok := y.(int); ok && c > 0 && c&(c-1) == 0 {
		return x.Shl(bits.TrailingZeros(uint(c)))
	}
	return x.binary("IMULQ", "MUL", x.k.register(y))
}

// And returns x & y.
func (x Int) And(y Operand) Int { return x.binary("ANDQ", "AND", y) }

// Or returns x | y.
func (x Int) Or(y Operand) Int { return x.binary("ORQ", "ORR", y) }

// Xor returns x ^ y.
func (x Int) Xor(y Operand) Int { return x.binary("XORQ", "EOR", y) }

// Shl returns x << n.
func (x Int) Shl(n int) Int { return x.shift("SHLQ", "LSL", n) }

// Shr returns x >> n, with zeros shifted in.
func (x Int) Shr(n int) Int { return x.shift("SHRQ", "LSR", n) }

func (x Int) shift(x86, arm string, n int) Int {
	if n == 0 {
		return x.k.Int(x)
	}
	if x.k.NEON != nil {
		return x.binary(x86, arm, n)
	}
	z := x.k.Int(x)
	x.k.x86(x86, operand.U8(n), z.G)
	return z
}

// LoadInt reads one integer of type t, and extends it to 64 bits.
func (k *Kernel) LoadInt(t Type, m Mem) Int {
	x := k.NewInt()
	if k.X86 != nil {
		x.loadX86(t, m.X86())
	} else {
		address, base := m.neon()
		k.NEON.Asm(t.scalarLoad()+" "+address+", R{d}", base, x.R)
	}
	return x
}

// Store writes the low bytes of x as one integer of type t.
func (x Int) Store(t Type, m Mem) {
	if x.k.X86 != nil {
		x.storeX86(t, m.X86())
		return
	}
	address, base := m.neon()
	x.k.NEON.Asm(t.scalarStore()+" R{t}, "+address, x.R, base)
}

func (x Int) loadX86(t Type, m operand.Mem) {
	switch width := string("BWLQ"[t.log2()]); {
	case t.Size() == 8:
		x.k.X86.MOVQ(m, x.G)
	case t.IsSigned():
		x.k.x86("MOV"+width+"QSX", m, x.G)
	case t.Size() == 4:
		x.k.X86.MOVL(m, x.G.As32())
	default:
		x.k.x86("MOV"+width+"QZX", m, x.G)
	}
}

func (x Int) storeX86(t Type, m operand.Mem) {
	part := [...]reg.Register{x.G.As8(), x.G.As16(), x.G.As32(), x.G}[t.log2()]
	x.k.x86("MOV"+string("BWLQ"[t.log2()]), part, m)
}
