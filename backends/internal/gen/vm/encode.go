package vm

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// An encoding is an x86 instruction that Go's assembler lacks. It is written out as bytes once its
// registers are known. All of them are in the opcode map 0F38, with W clear.
type encoding struct {
	name           string // as GNU as has it
	prefix, opcode byte
	// fields says where each operand goes, in Go's order: r is ModRM's reg, m its r/m, and v is vvvv.
	fields    string
	extension string
}

// The implied prefixes.
const (
	prefixNone = iota
	prefix66
	prefixF3
	prefixF2
)

// encoded emits e. It reads all of its operands, but for a vector at the end that is not updated.
func (k *Kernel) encoded(e encoding, updates bool, operands ...operand.Op) {
	in := &ir.Instruction{Opcode: e.name, Operands: operands, ISA: []string{e.extension}}
	in.Inputs = slices.Clone(operands)
	if last := len(operands) - 1; last >= 0 && operand.IsRegister(operands[last]) {
		if in.Outputs = []operand.Op{operands[last]}; !updates {
			in.Inputs = in.Inputs[:last]
		}
	}
	if k.encodings == nil {
		k.encodings = map[*ir.Instruction]encoding{}
	}
	k.encodings[in] = e
	k.X86.Instruction(in)
}

// spellOut turns the encoded instructions into bytes, with a comment that GNU as can check.
func (k *Kernel) spellOut() {
	for in, e := range k.encodings {
		var code, operands []string
		for _, b := range e.bytes(in.Operands) {
			code = append(code, fmt.Sprintf("BYTE $0x%02x", b))
		}
		for _, op := range in.Operands {
			operands = append(operands, gnuOperand(op))
		}
		in.Opcode, in.Operands = strings.TrimSpace(strings.Join(code, "; ")+" // "+e.name+" "+strings.Join(operands, ", ")), nil
	}
}

func number(op operand.Op) byte {
	if tile, ok := op.(operand.U8); ok {
		return byte(tile)
	}
	return byte(op.(reg.Physical).PhysicalIndex())
}

func (e encoding) bytes(operands []operand.Op) []byte {
	var r, v, x, b byte // the registers whose high bits go in the prefix
	tail, width := []byte{0xC0}, uint(0)
	for i, op := range operands {
		if vector, ok := op.(reg.Register); ok {
			width = max(width, vector.Size())
		}
		switch address, isMemory := op.(operand.Mem); {
		case isMemory:
			b = number(address.Base)
			tail, x = memoryOperand(address)
		case e.fields[i] == 'm':
			b = number(op)
			tail[0], x = tail[0]|b&7, b>>1
		case e.fields[i] == 'r':
			r = number(op)
		default:
			v = number(op)
		}
	}
	tail[0] |= r & 7 << 3
	const map0F38 = 2
	first, second := ^(r&8<<4|x&8<<3|b&8<<2)&0xE0|map0F38, ^v&15<<3|e.prefix
	if width == uint(AVX512.VecBytes) {
		return append([]byte{0x62, first | ^r&16, second | 4, 0x40 | ^v&16>>1, e.opcode}, tail...)
	}
	return append([]byte{0xC4, first, second | byte(width/FixedBytes)<<2, e.opcode}, tail...)
}

// memoryOperand returns ModRM and what follows it, in the shortest form that VEX has, and the number of the index.
func memoryOperand(m operand.Mem) (code []byte, index byte) {
	const hasSIB, needsDisplacement = 4, 5
	base := number(m.Base) & 7
	switch {
	case m.Index != nil:
		index = number(m.Index)
		code = []byte{hasSIB, byte(bits.TrailingZeros8(m.Scale))<<6 | index&7<<3 | base}
	case base == hasSIB:
		code = []byte{hasSIB, hasSIB<<3 | base}
	default:
		code = []byte{base}
	}
	switch {
	case m.Disp == 0 && base != needsDisplacement:
		return code, index
	case m.Disp == int(int8(m.Disp)):
		code[0] |= 0x40
		return append(code, byte(m.Disp)), index
	}
	code[0] |= 0x80
	return binary.LittleEndian.AppendUint32(code, uint32(m.Disp)), index
}

func gnuOperand(op operand.Op) string {
	switch op := op.(type) {
	case operand.Mem:
		if op.Index == nil {
			return fmt.Sprintf("%d(%s)", op.Disp, gnuOperand(op.Base))
		}
		return fmt.Sprintf("%d(%s,%s,%d)", op.Disp, gnuOperand(op.Base), gnuOperand(op.Index), op.Scale)
	case reg.Register:
		name := strings.ToLower(op.Asm())
		if op.Kind() == reg.KindVector {
			return "%" + name[:1] + "mm" + name[1:]
		}
		return "%r" + strings.TrimPrefix(name, "r")
	}
	return fmt.Sprintf("%%tmm%d", number(op))
}
