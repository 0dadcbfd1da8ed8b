package vm

import (
	"fmt"

	"github.com/mmcloughlin/avo/operand"
)

// A Spill is an integer variable on the stack. It takes no register, so it suits the counters of outer loops.
type Spill struct {
	k      *Kernel
	x86    operand.Mem
	offset int // on NEON, from the stack pointer
}

// Spill returns a new variable that starts as value.
func (k *Kernel) Spill(value Operand) Spill {
	const size, linkRegister = 16, 8 // the size keeps the frame aligned
	s := Spill{k: k, offset: linkRegister + k.frame}
	if k.X86 != nil {
		s.x86 = k.X86.AllocLocal(size)
	}
	k.frame += size
	s.Set(value)
	return s
}

// Get loads the variable.
func (s Spill) Get() Int {
	x := s.k.NewInt()
	if s.k.X86 != nil {
		s.k.X86.MOVQ(s.x86, x.G)
	} else {
		s.k.NEON.Asm(fmt.Sprintf("MOVD %d(RSP), R{d}", s.offset), x.R)
	}
	return x
}

// Set stores value in it.
func (s Spill) Set(value Operand) {
	if x := s.k.register(value); s.k.X86 != nil {
		s.k.X86.MOVQ(x.G, s.x86)
	} else {
		s.k.NEON.Asm(fmt.Sprintf("MOVD R{t}, %d(RSP)", s.offset), x.R)
	}
}

// Repeat runs body n times, for an n of 1 or more, and counts in s.
func (s Spill) Repeat(n Int, body func()) {
	again := s.k.NewLabel("repeat")
	s.Set(n)
	s.k.Mark(again)
	body()
	left := s.Get().Sub(1)
	s.Set(left)
	s.k.GotoIf(left.Gt(0), again)
}
