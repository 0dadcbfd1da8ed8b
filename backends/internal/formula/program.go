// Package formula evaluates elementwise ops on the vector micro-kernels: a single op, or the chain
// of steps that a fused op takes. A Program is made once for each call, and allocates nothing when warm.
// It can then be applied to any rectangle of the output, while that is in the cache.
package formula

import (
	"math"
	"sync/atomic"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// A slot names the values that a loop reads or writes: a tensor, a temporary or a number.
type slot uint8

const (
	output     slot = 0
	firstInput slot = 1
	maxTensors      = 2 + meta.MaxFormulaInputs // with the output and a bias

	firstTemporary slot = maxTensors
	maxSteps            = 1 + meta.MaxFormulaSteps
	maxTemporaries      = maxSteps + meta.MaxFormulaInputs
	firstNumber         = firstTemporary + maxTemporaries
)

// A loop is one pass of a micro-kernel.
type loop struct {
	*simd.Map
	operands [simd.MaxOperands]slot
}

// A tensor is the output, or an input that broadcasts to it.
type tensor struct {
	data    []byte
	size    int // of an element
	dims    []int
	strides [attr.MaxRank]int // in bytes, along the Program's axes
}

// A Program computes the output of one call. Once it is made, threads may share it.
type Program struct {
	isa     simd.ISA
	dtype   attr.DataType // of the output
	serial  uint64        // tells its uses apart
	tensors []tensor
	numbers []byte // each repeated to span bytes
	span    int
	loops   []loop
	lanes   int // the fewest columns that all the loops take
	tileLen int // the elements that fit in a buffer
	stream  bool
	axes

	compiler compiler
	biasDims [attr.MaxRank]int
	grid     simd.Grid // for runDirectly
	piece    func(lo, hi int)
}

var (
	programs scratch.Objects[Program]
	serials  atomic.Uint64
)

func newProgram(isa simd.ISA, out *kernelapi.Tensor) *Program {
	p := programs.Get()
	p.isa, p.dtype, p.serial, p.span, p.stream = isa, out.DType, serials.Add(1), isa.RepeatBytes(), false
	p.tensors, p.numbers, p.loops = p.tensors[:0], p.numbers[:0], p.loops[:0]
	clear(p.compiler.busy[:])
	p.addTensor(out.Data, out.DType.Size(), out.Dims)
	return p
}

// Release gives p up, for another call to use.
func (p *Program) Release() {
	clear(p.tensors)
	p.grid = simd.Grid{}
	programs.Put(p)
}

func (p *Program) addTensor(data []byte, size int, dims []int) slot {
	p.tensors = append(p.tensors, tensor{data: data, size: size, dims: dims})
	return slot(len(p.tensors) - 1)
}

// addNumber takes the bits of an element.
func (p *Program) addNumber(bits uint64, size int) slot {
	const overrun = 32
	at, element := len(p.numbers), [1]uint64{bits}
	if cap(p.numbers) < at+p.span+overrun {
		p.numbers = append(make([]byte, 0, 2*(at+p.span)), p.numbers...)
	}
	p.numbers = p.numbers[:at+p.span]
	simd.RepeatElements(&p.numbers[at], &attr.Bytes(element[:])[0], p.span, 0, 1, size)
	return firstNumber + slot(at/p.span)
}

func (p *Program) addFloat(value float64, size int) slot {
	if size == 4 {
		return p.addNumber(uint64(math.Float32bits(float32(value))), size)
	}
	return p.addNumber(math.Float64bits(value), size)
}

// prepare readies p once it has all its tensors and loops.
func (p *Program) prepare() {
	p.merge(p.tensors)
	widest := p.tensors[output].size
	p.lanes = 1
	for i := range p.loops {
		p.lanes = max(p.lanes, p.loops[i].Lanes)
	}
	for i := range p.tensors {
		widest = max(widest, p.tensors[i].size)
	}
	p.tileLen = tileBytes / widest
}

// Empty reports whether p leaves x0 as it is.
func (p *Program) Empty() bool { return p.compiler.copiesX0 }

// Apply computes the elements of the output at at + r·stride + c, for so many rows and columns.
// It does not notice that its call is cancelled.
func (p *Program) Apply(at, rows, columns, stride int) {
	if !p.Empty() {
		p.apply(source{}, at, rows, columns, stride)
	}
}

// ApplyFrom is Apply with x0 taken from a rectangle of its own, which starts at x0[0].
func (p *Program) ApplyFrom(x0 []float32, x0Stride, at, rows, columns, stride int) {
	p.apply(source{attr.Bytes(x0), at, stride, x0Stride, false}, at, rows, columns, stride)
}

// ApplyToTile is ApplyFrom with the results left in the tile. The output, which may have any dtype, is not touched.
func (p *Program) ApplyToTile(tile []float32, tileStride, at, rows, columns, stride int) {
	if !p.Empty() {
		p.apply(source{attr.Bytes(tile), at, stride, tileStride, true}, at, rows, columns, stride)
	}
}

func (p *Program) apply(x0 source, at, rows, columns, stride int) {
	if rows <= 0 || columns <= 0 {
		return
	}
	w := workers.Get()
	w.p, w.x0 = p, x0
	if rows == 1 {
		w.x0.stride, w.x0.ownStride = columns, columns
	}
	if rows == 1 || stride == columns && (x0.data == nil || x0.ownStride == columns) {
		w.stretch(at, rows*columns, p.rowAxis)
	} else {
		w.rectangle(at, rows, columns, stride)
	}
	w.p, w.x0 = nil, source{}
	clear(w.views[:len(p.tensors)])
	workers.Put(w)
}

// Run computes the whole output on the call's threads, in pieces of about so many bytes of the
// widest tensor, and releases p. It may write past the caches if stream is set.
func (p *Program) Run(c *kernelapi.Call, pieceBytes int, stream bool) {
	defer p.Release()
	out := &p.tensors[output]
	if len(out.data) == 0 || len(out.data) <= pieceBytes && p.runDirectly() {
		return
	}
	p.stream = stream
	p.prepare()
	n, grain := len(out.data)/out.size, max(p.tileLen, p.tileLen*(pieceBytes/tileBytes))
	if n <= grain {
		p.apply(source{}, 0, 1, n, n)
		return
	}
	// A piece is whole rows, and if it can be whole cache lines too.
	const line = 64
	if row := p.extents[max(p.rowAxis, 1)]; row*line <= grain {
		grain -= grain % (row * line)
	} else if row <= grain {
		grain -= grain % row
	}
	if p.piece == nil {
		p.piece = func(lo, hi int) { p.apply(source{}, lo, 1, hi-lo, hi-lo) }
	}
	c.Parallel(n, grain, p.piece)
}
