package formula

import (
	"encoding/binary"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
)

// Single starts a Program of one micro-kernel. Tensor, Float and Scalar then give it its inputs, in order.
func Single(isa simd.ISA, m *simd.Map, out *kernelapi.Tensor) *Program {
	p := newProgram(isa, out)
	p.loops = append(p.loops, loop{Map: m})
	return p
}

// Tensor adds an input with such dims, which broadcast to the output's.
func (p *Program) Tensor(data []byte, dims []int) {
	l, i := p.nextOperand()
	l.operands[i] = p.addTensor(data, l.Sizes[i], dims)
}

// Float adds a number, which is rounded to the float32 or float64 that the micro-kernel takes.
func (p *Program) Float(value float64) {
	l, i := p.nextOperand()
	l.operands[i] = p.addFloat(value, l.Sizes[i])
}

// Scalar adds a number of the dtype that the micro-kernel takes.
func (p *Program) Scalar(value attr.Scalar) {
	var bits [16]byte
	value.AppendBytes(bits[:0])
	l, i := p.nextOperand()
	l.operands[i] = p.addNumber(binary.LittleEndian.Uint64(bits[:]), l.Sizes[i])
}

func (p *Program) nextOperand() (*loop, int) {
	return &p.loops[0], len(p.tensors) + len(p.numbers)/p.span
}

// runDirectly spares a small call the walk, if it is one loop over tensors of one length, and reports whether it was.
func (p *Program) runDirectly() bool {
	l, g, n := &p.loops[0], &p.grid, len(p.tensors[output].data)/p.tensors[output].size
	if len(p.loops) > 1 || n < l.Lanes {
		return false
	}
	for i, size := range l.Sizes {
		switch s := l.operands[i]; {
		case s >= firstNumber:
			g.Operands[i] = p.number(s)
		case len(p.tensors[s].data) == n*size && n*size <= mostDirectBytes:
			g.Operands[i] = simd.Operand{First: &p.tensors[s].data[0], Advances: simd.Along}
		default:
			return false
		}
	}
	g.Rows, g.Columns = 1, n
	p.run(l, g, n)
	return true
}

// mostDirectBytes of an input are too few to share among threads, however narrow the output is.
const mostDirectBytes = 64 << 10
