package vm

import (
	"fmt"

	"github.com/mmcloughlin/avo/operand"
)

// A Cond is a signed comparison. It is evaluated each time a branch uses it.
type Cond struct {
	x        Int
	y        Operand
	relation string // as in x86's and arm64's branch mnemonics
}

// Eq is the condition x == y.
func (x Int) Eq(y Operand) Cond { return Cond{x, y, "EQ"} }

// Ne is the condition x != y.
func (x Int) Ne(y Operand) Cond { return Cond{x, y, "NE"} }

// Lt is the condition x < y.
func (x Int) Lt(y Operand) Cond { return Cond{x, y, "LT"} }

// Le is the condition x <= y.
func (x Int) Le(y Operand) Cond { return Cond{x, y, "LE"} }

// Gt is the condition x > y.
func (x Int) Gt(y Operand) Cond { return Cond{x, y, "GT"} }

// Ge is the condition x >= y.
func (x Int) Ge(y Operand) Cond { return Cond{x, y, "GE"} }

// Not returns the opposite condition.
func (c Cond) Not() Cond {
	c.relation = map[string]string{"EQ": "NE", "NE": "EQ", "LT": "GE", "GE": "LT", "GT": "LE", "LE": "GT"}[c.relation]
	return c
}

// A Label is a place in the code.
type Label string

// NewLabel returns a label, to be placed with Mark.
func (k *Kernel) NewLabel(name string) Label {
	k.labels++
	return Label(fmt.Sprint(name, k.labels))
}

// Mark places a label at the next instruction.
func (k *Kernel) Mark(l Label) {
	if k.X86 != nil {
		k.X86.Label(string(l))
	} else {
		k.NEON.Label(string(l))
	}
}

// Goto jumps to a label.
func (k *Kernel) Goto(l Label) {
	if k.X86 != nil {
		k.X86.JMP(operand.LabelRef(l))
	} else {
		k.NEON.Branch("B", string(l))
	}
}

// GotoIf jumps to a label if c holds.
func (k *Kernel) GotoIf(c Cond, l Label) {
	if k.X86 != nil {
		k.X86.CMPQ(c.x.G, k.x86Operand(c.y))
		k.x86("J"+c.relation, operand.LabelRef(l))
		return
	}
	if constant, ok := c.y.(int); ok {
		k.NEON.Asm(fmt.Sprintf("CMP $%d, R{n}", constant), c.x.R)
	} else {
		k.NEON.Asm("CMP R{m}, R{n}", c.y.(Int).R, c.x.R)
	}
	k.NEON.Branch("B"+c.relation, string(l))
}

// If runs body if c holds.
func (k *Kernel) If(c Cond, body func()) {
	end := k.NewLabel("skip")
	k.GotoIf(c.Not(), end)
	body()
	k.Mark(end)
}

// IfElse runs then if c holds, and otherwise if it does not.
func (k *Kernel) IfElse(c Cond, then, otherwise func()) {
	end := k.NewLabel("end")
	k.If(c, func() {
		then()
		k.Goto(end)
	})
	otherwise()
	k.Mark(end)
}

// DoWhile runs body once, and again for as long as c holds.
func (k *Kernel) DoWhile(c Cond, body func()) {
	loop := k.NewLabel("loop")
	k.Mark(loop)
	body()
	k.GotoIf(c, loop)
}

// While runs body for as long as c holds.
func (k *Kernel) While(c Cond, body func()) { k.If(c, func() { k.DoWhile(c, body) }) }

// Loop runs body while n >= step, taking step from n after each turn. What is
// left in n can feed a loop with a smaller step.
func (k *Kernel) Loop(n Int, step int, body func()) {
	k.While(n.Ge(step), func() {
		body()
		n.Dec(step)
	})
}
