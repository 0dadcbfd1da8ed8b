package vm

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/pass"
	"github.com/mmcloughlin/avo/printer"
	"github.com/mmcloughlin/avo/reg"

	"github.com/opkit/opkit/backends/internal/gen/regalloc"
)

// x86 emits an instruction whose name is computed. Operands are in Go's order,
// the destination last.
func (k *Kernel) x86(name string, operands ...operand.Op) {
	method := reflect.ValueOf(k.X86).MethodByName(name)
	if !method.IsValid() {
		panic("x86 has no instruction " + name)
	}
	args := make([]reflect.Value, len(operands))
	for i, op := range operands {
		if k.Target == AVX2 && operand.IsZMM(op) { // see In256
			op = op.(reg.Vec).AsY()
		}
		args[i] = reflect.ValueOf(op)
	}
	method.Call(args)
	if _, err := k.X86.Result(); err != nil {
		panic(fmt.Sprintf("%s: %v", name, err))
	}
}

// x86Vec emits an instruction that writes a new vector.
func (k *Kernel) x86Vec(t Type, name string, sources ...operand.Op) Vec {
	v := k.NewVec(t)
	k.x86(name, append(sources, v.Y)...)
	return v
}

// compileX86 runs avo's passes with our allocator in place of avo's, which
// keeps every move and hands out AVX-512 registers under pressure.
func compileX86(ctx *build.Context, kernels map[string]*Kernel) ([]byte, error) {
	file, err := ctx.Result()
	if err != nil {
		return nil, err
	}
	passes := pass.Concat(
		pass.Verify,
		pass.FunctionPass(pass.PruneDanglingLabels),
		pass.FunctionPass(pass.LabelTarget),
		pass.FunctionPass(pass.CFG),
		pass.FunctionPass(func(fn *ir.Function) error { return allocateX86(fn, kernels[fn.Name]) }),
		pass.FunctionPass(pass.BindRegisters),
		pass.FunctionPass(pass.VerifyAllocation),
		pass.FunctionPass(dropSelfMoves),
		pass.FunctionPass(pass.RequiredISAExtensions),
		pass.FunctionPass(func(fn *ir.Function) error { return checkExtensions(fn, kernels[fn.Name]) }),
		pass.Func(pass.IncludeTextFlagHeader),
	)
	if err := passes.Execute(file); err != nil {
		return nil, err
	}
	for _, k := range kernels {
		k.spellOut()
	}
	text, err := printer.NewGoAsm(printer.Config{}).Print(file)
	_, text, _ = bytes.Cut(text, []byte("\n\n"))
	return append([]byte(header), text...), err
}

func allocateX86(fn *ir.Function, k *Kernel) error {
	// BP is the frame pointer. R15 is last because dynamic linking clobbers it.
	generals := []reg.Register{
		reg.RAX, reg.RCX, reg.RDX, reg.RBX, reg.RSI, reg.RDI, reg.R8,
		reg.R9, reg.R10, reg.R11, reg.R12, reg.R13, reg.R14, reg.R15,
	}
	vectors := []reg.Register{
		reg.Y0, reg.Y1, reg.Y2, reg.Y3, reg.Y4, reg.Y5, reg.Y6, reg.Y7,
		reg.Y8, reg.Y9, reg.Y10, reg.Y11, reg.Y12, reg.Y13, reg.Y14, reg.Y15,
	}
	if k.Target == AVX512 && !k.mixesWidths {
		vectors = append(vectors,
			reg.Y16, reg.Y17, reg.Y18, reg.Y19, reg.Y20, reg.Y21, reg.Y22, reg.Y23,
			reg.Y24, reg.Y25, reg.Y26, reg.Y27, reg.Y28, reg.Y29, reg.Y30, reg.Y31)
	}
	masks := []reg.Register{reg.K1, reg.K2, reg.K3, reg.K4, reg.K5, reg.K6, reg.K7}
	fn.Allocation = reg.NewEmptyAllocation()
	for _, physical := range [][]reg.Register{generals, vectors, masks} {
		flow, ids := flowX86(fn.Instructions(), physical[0].Kind())
		colours, err := regalloc.Allocate(flow, len(ids), len(physical))
		if err != nil {
			return fmt.Errorf("%s: %w", fn.Name, err)
		}
		for id, number := range ids {
			fn.Allocation[id] = physical[colours[number]].ID()
		}
	}
	return nil
}

// flowX86 describes the code's use of one kind of register, and numbers them.
func flowX86(code []*ir.Instruction, kind reg.Kind) ([]regalloc.Instr, map[reg.ID]int) {
	ids := map[reg.ID]int{}
	number := func(regs []reg.Register) (numbers []int) {
		for _, r := range regs {
			if r.Kind() != kind {
				continue
			}
			if r.ID().IsPhysical() {
				panic("only virtual registers can be used, not " + r.Asm())
			}
			if _, ok := ids[r.ID()]; !ok {
				ids[r.ID()] = len(ids)
			}
			numbers = append(numbers, ids[r.ID()])
		}
		return numbers
	}
	flow, places := make([]regalloc.Instr, len(code)), make(map[*ir.Instruction]int, len(code))
	for i, in := range code {
		places[in] = i
	}
	for i, in := range code {
		flow[i].Reads, flow[i].Writes = number(in.InputRegisters()), number(in.OutputRegisters())
		if in.Opcode == "VPXORD" && in.Operands[0] == in.Operands[1] {
			flow[i].Reads = nil // avo knows this way to make zeros only for VPXOR
		}
		flow[i].Move = isMove(in) && len(flow[i].Writes) == 1
		for _, next := range in.Succ {
			if next != nil {
				flow[i].Next = append(flow[i].Next, places[next])
			}
		}
	}
	return flow, ids
}

func isMove(in *ir.Instruction) bool {
	switch in.Opcode {
	case "MOVQ":
		return operand.IsR64(in.Operands[0]) && operand.IsR64(in.Operands[1])
	case "VMOVAPS":
		return operand.IsYMM(in.Operands[0]) && operand.IsYMM(in.Operands[1]) ||
			operand.IsZMM(in.Operands[0]) && operand.IsZMM(in.Operands[1])
	}
	return false
}

func dropSelfMoves(fn *ir.Function) error {
	fn.Nodes = slices.DeleteFunc(fn.Nodes, func(node ir.Node) bool {
		in, ok := node.(*ir.Instruction)
		return ok && isMove(in) && in.Operands[0].Asm() == in.Operands[1].Asm()
	})
	return nil
}

// checkExtensions refuses instructions beyond the CPU features of the target's backend.
func checkExtensions(fn *ir.Function, k *Kernel) error {
	allowed := append([]string{"AVX", "AVX2", "FMA3", "F16C", "CMOV", "MMX+", "SSE", "SSE2"}, k.extensions...)
	if k.Target == AVX512 {
		allowed = append(allowed, "AVX512F", "AVX512BW", "AVX512DQ", "AVX512VL")
	}
	if k.HasDot {
		allowed = append(allowed, "AVX512VNNI", "AVXVNNI")
	}
	for _, isa := range fn.ISA {
		if !slices.Contains(allowed, isa) {
			return fmt.Errorf("%s needs %s, which the %s backend does not declare", fn.Name, isa, k.Name)
		}
	}
	return nil
}
