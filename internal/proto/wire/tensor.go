package wire

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/proto/wire/pb"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// errOutside says that a tensor does not lie in the shared memory.
var errOutside = errors.New("a tensor lies outside the shared memory")

// Memory is what the offsets of tensors point into: the arena, or an inline run's buffer.
type Memory []byte

// Offset finds data, which is not empty, in m.
func (m Memory) Offset(data []byte) (offset uint64, ok bool) {
	offset = address(data) - address(m)
	return offset, m.holds(offset, uint64(len(data)))
}

// Kept implements Locator.
func (Memory) Kept(uint64) bool { return false }

// Slice returns size bytes at offset.
func (m Memory) Slice(offset, size uint64) ([]byte, error) {
	if !m.holds(offset, size) {
		return nil, errOutside
	}
	return m[offset : offset+size : offset+size], nil
}

func (m Memory) holds(offset, size uint64) bool {
	return offset <= uint64(len(m)) && size <= uint64(len(m))-offset
}

func address(data []byte) uint64 { return uint64(uintptr(unsafe.Pointer(unsafe.SliceData(data)))) }

func encodeMeta(t meta.Tensor) *pb.Tensor {
	return &pb.Tensor{
		Dtype: pb.DataType(t.DType), Layout: pb.Layout(t.Layout), Dims: numbers[int64](t.Dims), UnknownRank: t.UnknownRank,
		Lod: each(t.LoD, func(level []int) *pb.Int64List { return &pb.Int64List{Values: numbers[int64](level)} }),
	}
}

func decodeMeta(m *pb.Tensor) meta.Tensor {
	return meta.Tensor{
		DType: narrow[attr.DataType](m.GetDtype()), Layout: narrow[attr.Layout](m.GetLayout()),
		Dims: numbers[int](m.GetDims()), UnknownRank: m.GetUnknownRank(),
		LoD: each(m.GetLod(), func(level *pb.Int64List) []int { return numbers[int](level.GetValues()) }),
	}
}

func checkMeta(t *meta.Tensor, config meta.Config) error {
	if t.UnknownRank && (config.Runtime || len(t.Dims) > 0) {
		return errors.New("a tensor's rank can be unknown only while a graph is being built, and it then has no dims")
	}
	if err := t.Check(config); err != nil || t.UnknownRank {
		return err
	}
	return t.LoD.Check(t.Dims)
}

// encodeLiteral converts a tensor that carries its elements with it.
func encodeLiteral(t kernelapi.Tensor) *pb.Tensor {
	m := encodeMeta(t.Tensor)
	m.Data = t.Data
	return m
}

func decodeLiteral(m *pb.Tensor) (kernelapi.Tensor, error) {
	t := kernelapi.Tensor{Tensor: decodeMeta(m)}
	if err := checkMeta(&t.Tensor, meta.Config{Runtime: true}); err != nil {
		return t, err
	}
	if want := t.Len() * t.DType.Size(); len(m.GetData()) != want {
		return t, fmt.Errorf("a tensor %v has %d bytes; want %d", t.Tensor, len(m.GetData()), want)
	}
	t.Data = Aligned(len(m.GetData()))
	copy(t.Data, m.GetData())
	return t, nil
}

// Aligned allocates size bytes that can hold elements of any type.
func Aligned(size int) []byte {
	if size == 0 {
		return nil
	}
	return attr.Bytes(make([]complex128, (size+15)/16))[:size]
}
