package resolve

import (
	"reflect"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/memory/tensor"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// Operand is a described tensor, and the buffer that holds it.
type Operand struct {
	meta.Tensor
	Prefer   string // the backend to try first
	Buffer   BufferID
	Constant uint64 // unless 0, the id under which backends may keep packed forms
}

// Present is false for an optional input that is left out.
func (o *Operand) Present() bool { return o.DType != attr.Undefined }

// Size is the number of bytes.
func (o *Operand) Size() int { return tensor.Size(&o.Tensor) }

// BufferID indexes a Resolver's Buffers.
type BufferID int32

// None is the buffer of what has no memory.
const None BufferID = 0

// Buffer is the memory of an operand and its views.
type Buffer struct {
	Home Home
	// Known says that Data holds the elements already.
	Known bool
	// Index is the number of the input or result, or the offset in the workspace.
	Index, Size int
	Data        []byte
	Constant    *tensor.Tensor
}

// Home says where a buffer lies.
type Home uint8

// The homes. A Resolver puts all that it makes in the workspace, and leaves the offsets to a plan.
const (
	InWorkspace Home = iota
	InInput
	InConstant
	InResult
	Nowhere
)

// NewOperand returns a copy of m that lies in a new buffer.
func (r *Resolver) NewOperand(m *meta.Tensor, prefer string, buffer Buffer) Operand {
	buffer.Size = tensor.Size(m)
	return Operand{Tensor: r.copyOf(m), Prefer: prefer, Buffer: r.newBuffer(buffer)}
}

// Operands returns n zero operands that last until Reset.
func (r *Resolver) Operands(n int) []Operand {
	operands := r.operands.take(n)
	clear(operands)
	return operands
}

func (r *Resolver) newBuffer(b Buffer) BufferID {
	r.Buffers = append(r.Buffers, b)
	return BufferID(len(r.Buffers) - 1)
}

// memory holds what steps and operands point to.
type memory struct {
	dims     slab[int]
	ids      slab[BufferID]
	operands slab[Operand]
	tensors  slab[kernelapi.Tensor]
	attrs    slab[meta.NamedAttr]
}

func (m *memory) reset() {
	m.dims.used, m.ids.used, m.operands.used, m.tensors.used, m.attrs.used = 0, 0, 0, 0, 0
}

// Footprint estimates the bytes that the steps keep alive.
func (r *Resolver) Footprint() int {
	// Each run in flight has a copy of the tensors.
	bytes := r.dims.bytes + r.ids.bytes + 2*r.tensors.bytes + r.attrs.bytes + 2*sizeOf[Step](len(r.Steps)) + sizeOf[Buffer](cap(r.Buffers))
	for _, b := range r.Buffers {
		if b.Home == InWorkspace {
			bytes += len(b.Data)
		}
	}
	return bytes
}

func (m *memory) copyOf(t *meta.Tensor) meta.Tensor {
	copied := *t
	copied.Dims = m.dims.take(len(t.Dims))
	copy(copied.Dims, t.Dims)
	return copied
}

// A slab spreads the cost of allocating over many short slices.
type slab[T any] struct {
	chunk       []T
	used, bytes int
}

// take returns n items, with arbitrary contents.
func (s *slab[T]) take(n int) []T {
	const largestChunk = 1024
	if s.used+n > len(s.chunk) {
		s.chunk, s.used = make([]T, max(n, min(2*len(s.chunk)+n, largestChunk))), 0
		s.bytes += sizeOf[T](len(s.chunk))
	}
	s.used += n
	return slices.Clip(s.chunk[s.used-n : s.used])
}

func sizeOf[T any](n int) int { return n * int(reflect.TypeFor[T]().Size()) }
