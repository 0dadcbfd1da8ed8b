package pir

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/format/modelfile"
	"github.com/opkit/opkit/meta"
)

// Parameter is a saved tensor. Its elements stay in the file until they are asked for.
type Parameter struct {
	Meta   meta.Tensor
	src    modelfile.Source
	offset int64
}

// Read fills data with the elements.
func (p *Parameter) Read(data []byte) error {
	err := modelfile.ReadAt(p.src, data, p.offset)
	if p.Meta.DType == attr.Bool {
		for i := range data {
			data[i] = min(data[i], 1)
		}
	}
	return err
}

// FindParameters checks that src holds just the program's parameters. They are in the
// order of their names, which the file lacks, so only their dtypes and dims can tell.
func (p *Program) FindParameters(src modelfile.Source) error {
	if modelfile.IsLFSPointer(src) {
		return modelfile.ErrLFS
	} else if errors.Is(whatElse(head(src)), errPickle) {
		return errPickle
	}
	r := records{src: src}
	for _, name := range slices.Sorted(maps.Keys(p.Parameters)) {
		parameter, found := p.Parameters[name], r.header()
		declared := parameter.Meta
		fits := func(want, got int) bool { return got >= 0 && (want == got || want == meta.Unknown) }
		if r.err == nil && (found.DType != declared.DType || !slices.EqualFunc(declared.Dims, found.Dims, fits)) {
			return fmt.Errorf("it belongs to another program: it has %v where parameter %s is %v", found, modelfile.Quote(name), declared)
		}
		*parameter = Parameter{found, src, r.offset}
		if r.skipElements(found); r.err != nil {
			return fmt.Errorf("parameter %s: %w", modelfile.Quote(name), r.err)
		}
	}
	if r.left() > 0 {
		return fmt.Errorf("it belongs to another program: it has %d bytes after the %d parameters", r.left(), len(p.Parameters))
	}
	return nil
}

// records reads one tensor after another. After an error it reads zeros.
type records struct {
	src    modelfile.Source
	offset int64
	err    error
}

var errCutShort = errors.New("the file is cut short")

func (r *records) left() uint64 { return uint64(r.src.Size() - r.offset) }

func (r *records) skip(size uint64) {
	if r.err == nil && size > r.left() {
		r.err = errCutShort
	} else if r.err == nil {
		r.offset += int64(size)
	}
}

func (r *records) take(size uint64) []byte {
	data, start := make([]byte, size), r.offset
	if r.skip(size); r.err == nil {
		r.err = modelfile.ReadAt(r.src, data, start)
	}
	return data
}

func (r *records) uint32() uint64 { return uint64(binary.LittleEndian.Uint32(r.take(4))) }
func (r *records) uint64() uint64 { return binary.LittleEndian.Uint64(r.take(8)) }

func (r *records) require(ok bool) {
	if !ok && r.err == nil {
		r.err = fmt.Errorf("its header is damaged, before byte %d", r.offset)
	}
}

// header reads a version, the levels of a LoD, a second version, and a TensorDesc.
func (r *records) header() meta.Tensor {
	const mostLevels, longestDescription = 16, 256
	r.require(r.uint32() == 0)
	levels := r.uint64()
	for r.require(levels <= mostLevels); levels > 0 && r.err == nil; levels-- {
		r.skip(r.uint64())
	}
	r.require(r.uint32() == 0)
	size := r.uint32()
	r.require(size <= longestDescription)
	m, ok := parseTensorDesc(r.take(min(size, longestDescription)))
	r.require(ok)
	return m
}

func (r *records) skipElements(m meta.Tensor) {
	if r.err != nil || slices.Contains(m.Dims, 0) {
		return
	}
	size := uint64(m.DType.Size())
	for _, dim := range m.Dims {
		if size > r.left()/uint64(dim) {
			r.err = errCutShort
			return
		}
		size *= uint64(dim)
	}
	r.skip(size)
}

// varTypes has the numbers of framework.proto.
var varTypes = map[uint64]attr.DataType{
	0: attr.Bool, 1: attr.Int16, 2: attr.Int32, 3: attr.Int64, 4: attr.Float16, 5: attr.Float32, 6: attr.Float64,
	20: attr.Uint8, 21: attr.Int8, 22: attr.BFloat16, 23: attr.Complex64, 24: attr.Complex128,
}

func parseTensorDesc(data []byte) (m meta.Tensor, ok bool) {
	const dtypeField, dimField = 1 << 3, 2 << 3
	for len(data) > 0 {
		number, size := binary.Uvarint(data[1:])
		switch {
		case size > 0 && data[0] == dtypeField:
			m.DType = varTypes[number]
		case size > 0 && data[0] == dimField:
			m.Dims = append(m.Dims, int(number))
		default:
			return m, false
		}
		data = data[1+size:]
	}
	m.Layout = attr.NCHW
	return m, true
}
