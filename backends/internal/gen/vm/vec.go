package vm

import (
	"fmt"
	"strings"

	"github.com/mmcloughlin/avo/reg"

	"github.com/opkit/opkit/backends/internal/gen/neon"
)

// A Vec is a 256-bit value: one register on AVX2, and a pair on NEON. On AVX-512,
// which only AnyWidth kernels reach, it has 512 bits. Operations return new values; only a Var can be changed.
type Vec struct {
	Type Type
	Y    reg.VecVirtual // on x86
	Q    [2]neon.Reg    // on NEON: the low and high halves, which may be one register

	k        *Kernel
	variable bool
}

// NewVec returns a variable with no value yet.
func (k *Kernel) NewVec(t Type) Vec {
	if k.Target == AVX512 {
		return Vec{Type: t, Y: k.X86.ZMM(), k: k, variable: true}
	}
	if k.X86 != nil {
		return Vec{Type: t, Y: k.X86.YMM(), k: k, variable: true}
	}
	return Vec{Type: t, Q: [2]neon.Reg{k.NEON.Vector(), k.NEON.Vector()}, k: k, variable: true}
}

// Var returns a variable that starts as v, to carry a value round a loop or
// out of a branch. Copies cost nothing unless both values stay in use.
func (v Vec) Var() Vec {
	z := v.k.NewVec(v.Type)
	z.Set(v)
	return z
}

// Set assigns x to a variable.
func (v Vec) Set(x Vec) {
	v.match(x)
	v.need(v.variable, "Set on a value that did not come from Var")
	if v.k.X86 != nil {
		v.k.x86("VMOVAPS", x.Y, v.Y)
		return
	}
	for h := range v.Q {
		v.k.NEON.Move(v.Q[h], x.Q[h])
	}
}

// As returns the same bits as lanes of another type.
func (v Vec) As(t Type) Vec {
	v.Type = t
	return v
}

// Kernel returns the kernel that v belongs to.
func (v Vec) Kernel() *Kernel { return v.k }

func (v Vec) need(ok bool, what string) {
	if !ok {
		panic(fmt.Sprintf("not possible with %s lanes: %s", v.Type, what))
	}
}

func (v Vec) match(others ...Vec) {
	for _, o := range others {
		v.need(o.Type == v.Type, "an operand of type "+string(o.Type))
	}
}

// twice returns the NEON value that has q in both halves.
func (k *Kernel) twice(t Type, q neon.Reg) Vec { return Vec{Type: t, Q: [2]neon.Reg{q, q}, k: k} }

// An Op is an instruction that all targets have, with one or two sources.
type Op struct {
	X86      string // the mnemonic; a * stands for the lanes' suffix, such as PS or D
	NEON     string // the mnemonic
	Encoding uint32 // on NEON, with zero size and register fields
}

// Apply returns op(v) or op(v, other), lane by lane.
func (v Vec) Apply(op Op, other ...Vec) Vec {
	v.match(other...)
	if v.k.X86 != nil {
		name := strings.ReplaceAll(op.X86, "*", v.Type.x86())
		if len(other) == 0 {
			return v.k.x86Vec(v.Type, name, v.Y)
		}
		return v.k.x86Vec(v.Type, name, other[0].Y, v.Y)
	}
	text := op.NEON + " v{d}.T, v{n}.T" + strings.Repeat(", v{m}.T", len(other))
	return v.k.NewVec(v.Type).Halves(op.Encoding|v.Type.sizeField(), text, append([]Vec{v}, other...)...)
}

// Halves emits a NEON instruction for each half of v, its first register, and
// returns v. In the text, .T stands for the arrangement of v's lanes.
func (v Vec) Halves(encoding uint32, text string, sources ...Vec) Vec {
	text = strings.ReplaceAll(text, ".T", "."+v.Type.arrangement())
	for h := range v.Q {
		regs := []neon.Reg{v.Q[h]}
		for _, s := range sources {
			regs = append(regs, s.Q[h])
		}
		v.k.NEON.Word(encoding, text, regs...)
	}
	return v
}
