// Package neon emits arm64 functions in Go assembly from virtual registers.
//
// Go's assembler lacks most NEON arithmetic, so those instructions are written
// as WORDs, each with its GNU syntax in a comment. The generator's tests
// assemble the comments with GNU as and compare.
//
// An instruction's text has a placeholder for each register, filled in order
// with that register's number:
//
//	{d}  written            bits 0-4
//	{D}  read and written   bits 0-4
//	{t}  read               bits 0-4
//	{n}  read               bits 5-9
//	{a}  read               bits 10-14
//	{m}  read               bits 16-20
package neon

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/opkit/opkit/backends/internal/gen/regalloc"
)

// A Reg is a virtual register: a general one, or a 128-bit vector.
type Reg struct {
	file int
	id   int
}

const (
	general = iota + 1
	vector
)

type instr struct {
	text   string
	word   uint32 // the encoding with zero register fields; 0 for Go syntax
	regs   []Reg
	roles  []byte // the placeholder letter of each register
	move   bool
	label  string // set on a label
	target string // set on a branch
	ends   bool   // control never reaches the next instruction
}

// A Func is the body of one function. The zero value is empty and ready.
type Func struct {
	code  []instr
	count [vector + 1]int
}

var placeholder = regexp.MustCompile(`\{[dDtnam]\}`)

// General returns a new 64-bit register.
func (f *Func) General() Reg { return f.newReg(general) }

// Vector returns a new 128-bit register.
func (f *Func) Vector() Reg { return f.newReg(vector) }

func (f *Func) newReg(file int) Reg {
	f.count[file]++
	return Reg{file, f.count[file] - 1}
}

// Word adds an instruction by its encoding and GNU syntax:
//
//	f.Word(0x4E20D400, "fadd v{d}.4s, v{n}.4s, v{m}.4s", sum, x, y)
func (f *Func) Word(encoding uint32, text string, regs ...Reg) {
	in := instr{text: text, word: encoding, regs: regs}
	for _, p := range placeholder.FindAllString(text, -1) {
		in.roles = append(in.roles, p[1])
	}
	if len(in.roles) != len(regs) || slices.Contains(regs, Reg{}) {
		panic(fmt.Sprintf("%q needs %d registers, got %v", text, len(in.roles), regs))
	}
	f.code = append(f.code, in)
}

// Asm adds an instruction that Go's assembler knows:
//
//	f.Asm("ADD R{m}, R{n}, R{d}", y, x, sum)
func (f *Func) Asm(text string, regs ...Reg) { f.Word(0, text, regs...) }

// Move copies src to dst. It vanishes if the two can share a register.
func (f *Func) Move(dst, src Reg) {
	if dst.file == vector {
		f.Asm("VMOV V{n}.B16, V{d}.B16", src, dst)
	} else {
		f.Asm("MOVD R{n}, R{d}", src, dst)
	}
	f.code[len(f.code)-1].move = true
}

// Label names the next instruction.
func (f *Func) Label(name string) { f.code = append(f.code, instr{label: name}) }

// Branch adds a branch, such as B or BLT, to a label.
func (f *Func) Branch(mnemonic, label string) {
	f.code = append(f.code, instr{text: mnemonic + " " + label, target: label, ends: mnemonic == "B"})
}

// Return adds a return.
func (f *Func) Return() { f.code = append(f.code, instr{text: "RET", ends: true}) }

// Assemble allocates registers and returns the function's body.
func (f *Func) Assemble() (string, error) {
	for f.dropUnusedVectors() {
	}
	// R18 belongs to the platform, and R27 and above to Go's toolchain.
	const platform, generals, vectors = 18, 26, 32
	var physical [vector + 1][]int
	var err error
	if physical[general], err = regalloc.Allocate(f.flow(general), f.count[general], generals); err != nil {
		return "", fmt.Errorf("general registers: %w", err)
	}
	if physical[vector], err = regalloc.Allocate(f.flow(vector), f.count[vector], vectors); err != nil {
		return "", fmt.Errorf("vector registers: %w", err)
	}
	var body strings.Builder
	for _, in := range f.code {
		numbers := make([]int, len(in.regs))
		for i, r := range in.regs {
			if numbers[i] = physical[r.file][r.id]; r.file == general && numbers[i] >= platform {
				numbers[i]++
			}
		}
		body.WriteString(in.format(numbers))
	}
	return body.String(), nil
}

func (in instr) format(numbers []int) string {
	if in.label != "" {
		return "\n" + in.label + ":\n"
	}
	if in.move && numbers[0] == numbers[1] {
		return ""
	}
	word, next := in.word, 0
	text := placeholder.ReplaceAllStringFunc(in.text, func(p string) string {
		number := numbers[next]
		next++
		word |= uint32(number) << map[byte]int{'n': 5, 'a': 10, 'm': 16}[p[1]]
		return strconv.Itoa(number)
	})
	if in.word == 0 {
		return "\t" + text + "\n"
	}
	return fmt.Sprintf("\tWORD $0x%08x // %s\n", word, text)
}

// flow describes the code's use of one register file.
func (f *Func) flow(file int) []regalloc.Instr {
	labels := map[string]int{}
	for i, in := range f.code {
		labels[in.label] = i
	}
	flow := make([]regalloc.Instr, len(f.code))
	for i, in := range f.code {
		for j, r := range in.regs {
			if r.file != file {
				continue
			}
			flow[i].Move = in.move
			if in.roles[j] != 'd' {
				flow[i].Reads = append(flow[i].Reads, r.id)
			}
			if in.roles[j] == 'd' || in.roles[j] == 'D' {
				flow[i].Writes = append(flow[i].Writes, r.id)
			}
		}
		if !in.ends && i+1 < len(f.code) {
			flow[i].Next = append(flow[i].Next, i+1)
		}
		if in.target != "" {
			flow[i].Next = append(flow[i].Next, labels[in.target])
		}
	}
	return flow
}

// dropUnusedVectors removes instructions that only compute vectors which
// nothing reads, such as the upper half of a short tail, and reports whether
// there were any.
func (f *Func) dropUnusedVectors() bool {
	vectors, generals := f.flow(vector), f.flow(general)
	live := regalloc.LiveOut(vectors)
	var kept []instr
	for i, in := range f.code {
		needed := slices.ContainsFunc(vectors[i].Writes, func(r int) bool { return live[i].Bit(r) == 1 })
		if needed || len(vectors[i].Writes) == 0 || len(generals[i].Writes) > 0 {
			kept = append(kept, in)
		}
	}
	dropped := len(kept) < len(f.code)
	f.code = kept
	return dropped
}
