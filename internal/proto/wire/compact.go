package wire

import (
	"encoding/binary"
	"math"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// The compact encoding of a request. Any change needs a new mailbox.Version,
// but for an addition behind a flag, which needs a new mailbox.Revision.
// Numbers are unsigned varints, and a list is its length and then its items.
//
//	request:   flags threads [room] [batch] list(step)
//	batch:     id list(fixed) list(read) list(output)
//	step:      kernel list(tensor) list(tensor) {name attribute} 0
//	tensor:    dtype layout flags list(dim) [list(list(offset))] [offset size] [constant]
//	name:      2 + its index in the kernel's Attrs, or 1 list(byte)
//	attribute: form value
const (
	isProbe = 1 << iota
	isProfile
	isGuard
	isPack
	isMetered // from revision 1
	isBatch   // from revision 2, which every backend that compiles has
)

const (
	hasUnknownRank = 1 << iota
	hasLoD
	hasData
	hasConstant
)

const (
	endOfAttrs = iota
	spelledName
	firstKnownName
)

// formProto is the form of an attribute that is a marshalled pb.Attribute. The
// kinds that standard ops use have forms of their own, numbered as the Kind.
const formProto = attr.KindNone

// AppendRequest appends the compact form of r, with as many of its steps as keep b within
// limit bytes, and returns their number. For the standard ops, it allocates nothing.
func AppendRequest(b []byte, r *engine.Request, kernels []engine.Kernel, arena Memory, limit int) (_ []byte, steps int, err error) {
	b = append(b, flag(r.Probe, isProbe)|flag(r.Profile, isProfile)|flag(r.Guard, isGuard)|flag(r.Pack, isPack)|flag(r.Metered, isMetered)|flag(r.Batch != nil, isBatch))
	if b = appendNumber(b, threadsOf(r)); r.Metered {
		b = appendNumber(b, max(r.Room, 0))
	}
	if r.Batch != nil {
		b = appendBatch(b, r.Batch)
	}
	countAt := len(b)
	b = appendNumber(b, len(r.Steps))
	countEnd := len(b)
	for i := range r.Steps {
		step, start := &r.Steps[i], len(b)
		if uint(step.Kernel) >= uint(len(kernels)) {
			return b, 0, noKernel(step.Kernel)
		}
		b = appendNumber(b, step.Kernel)
		if b, err = appendTensors(b, step.Call.In, arena, !r.Probe); err != nil {
			return b, 0, err
		}
		if b, err = appendTensors(b, step.Call.Out, arena, !r.Probe); err != nil {
			return b, 0, err
		}
		if b, err = appendAttrs(b, step.Call.Attrs, &kernels[step.Kernel]); err != nil {
			return b, 0, err
		}
		if len(b) > limit {
			overwriteNumber(b[countAt:countEnd], i)
			return b[:start], i, nil
		}
	}
	return b, len(r.Steps), nil
}

// overwriteNumber replaces a varint with a smaller one, padded to the same length.
func overwriteNumber(varint []byte, n int) {
	for i := range varint {
		varint[i] = varint[i]&0x80 | byte(n>>(7*i))&0x7f
	}
}

func appendTensors(b []byte, tensors []kernelapi.Tensor, arena Memory, withData bool) ([]byte, error) {
	b = appendNumber(b, len(tensors))
	for i := range tensors {
		t := &tensors[i]
		flags := flag(withData && len(t.Data) > 0, hasData) | flag(t.Constant != 0, hasConstant)
		b = appendMeta(b, &t.Tensor, flags)
		if flags&hasData != 0 {
			offset, ok := arena.Offset(t.Data)
			if !ok {
				return b, errOutside
			}
			b = appendNumber(appendNumber(b, offset), len(t.Data))
		}
		if flags&hasConstant != 0 {
			b = appendNumber(b, t.Constant)
		}
	}
	return b, nil
}

func appendMeta(b []byte, t *meta.Tensor, flags byte) []byte {
	b = append(b, byte(t.DType), byte(t.Layout), flags|flag(t.UnknownRank, hasUnknownRank)|flag(len(t.LoD) > 0, hasLoD))
	b = appendInts(b, t.Dims)
	if len(t.LoD) > 0 {
		b = appendNumber(b, len(t.LoD))
		for _, level := range t.LoD {
			b = appendInts(b, level)
		}
	}
	return b
}

func appendAttrs(b []byte, attrs meta.Attrs, kernel *engine.Kernel) (_ []byte, err error) {
	for i := range attrs {
		a := &attrs[i]
		switch known := slices.Index(kernel.Attrs, a.Name); {
		case known >= 0:
			b = appendNumber(b, firstKnownName+known)
		case kernel.AnyAttrs:
			b = appendText(append(b, spelledName), a.Name)
		default:
			continue
		}
		if b, err = appendAttribute(b, a.Value); err != nil {
			return b, &meta.ArgError{Arg: a.Name, Err: err}
		}
	}
	return append(b, endOfAttrs), nil
}

func appendAttribute(b []byte, a attr.Attribute) ([]byte, error) {
	tagged := append(b, byte(a.Kind())) //nolint:gocritic // b is kept for the other form
	switch a.Kind() {
	case attr.KindBool:
		return append(tagged, flag(held[bool](a), 1)), nil
	case attr.KindInt32:
		return appendNumber(tagged, held[int32](a)), nil
	case attr.KindInt64:
		return appendNumber(tagged, held[int64](a)), nil
	case attr.KindFloat32:
		return appendNumber(tagged, math.Float32bits(held[float32](a))), nil
	case attr.KindFloat64:
		return appendNumber(tagged, math.Float64bits(held[float64](a))), nil
	case attr.KindDataType:
		return append(tagged, byte(held[attr.DataType](a))), nil
	case attr.KindLayout:
		return append(tagged, byte(held[attr.Layout](a))), nil
	case attr.KindString:
		return appendText(tagged, held[string](a)), nil
	case attr.KindPlace:
		place := held[attr.Place](a)
		return append(appendText(tagged, place.Name), place.Device), nil
	case attr.KindIntArray:
		array := held[attr.IntArray](a)
		return append(appendInts(tagged, array.Values), flag(array.FromTensor, 1)), nil
	case attr.KindScalar:
		if s := held[attr.Scalar](a); !s.FromTensor() {
			return s.AppendBytes(append(tagged, byte(s.DType()))), nil
		}
	}
	m, err := EncodeAttribute(a)
	if err != nil {
		return b, err
	}
	return proto.MarshalOptions{}.MarshalAppend(appendNumber(append(b, byte(formProto)), proto.Size(m)), m)
}

func appendNumber[T int | int32 | int64 | uint32 | uint64](b []byte, n T) []byte {
	return binary.AppendUvarint(b, uint64(n))
}

func appendInts(b []byte, values []int) []byte {
	b = appendNumber(b, len(values))
	for _, v := range values {
		b = appendNumber(b, v)
	}
	return b
}

func appendText(b []byte, text string) []byte { return append(appendNumber(b, len(text)), text...) }

func flag(set bool, bit byte) byte {
	if set {
		return bit
	}
	return 0
}
