package model

import (
	"errors"
	"fmt"
	"iter"
	"math"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/opkit/opkit/internal/format/modelfile"
)

// span is a range of a file's bytes.
type span struct{ start, end int64 }

func (s span) size() int64 { return s.end - s.start }

// field is one field of a protobuf message.
type field struct {
	span   // of the value
	number protowire.Number
	kind   protowire.Type
	bits   uint64 // the value, unless kind is BytesType
}

// reader walks protobuf messages through a small window, so that it never loads
// what it skips. It keeps the first error, after which every walk is empty.
type reader struct {
	src    Source
	window []byte
	offset int64 // of the window
	spent  int64 // bytes of heap, towards maxStructure
	err    error
}

const windowSize = 16 << 10

var errCutShort = errors.New("it is cut short, or is not an ONNX file")

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

// spend accounts for memory that the caller is about to take.
func (r *reader) spend(bytes int64) bool {
	if r.spent += bytes; r.spent > maxStructure {
		r.fail(fmt.Errorf("its nodes, names and attributes pass the limit of %d MiB in memory", maxStructure>>20))
	}
	return r.err == nil
}

// peek returns up to the first windowSize bytes of s, valid until the next peek.
func (r *reader) peek(s span) []byte {
	s.end = min(s.end, s.start+windowSize)
	if s.start < r.offset || s.end > r.offset+int64(len(r.window)) {
		size := min(windowSize, r.src.Size()-s.start)
		if int64(cap(r.window)) < size {
			r.window = make([]byte, size)
		}
		r.offset, r.window = s.start, r.window[:size]
		r.fail(modelfile.ReadAt(r.src, r.window, s.start))
	}
	return r.window[s.start-r.offset : s.end-r.offset]
}

// take removes one number of the given kind from the front of s.
func (r *reader) take(s *span, kind protowire.Type) (bits uint64) {
	const longestVarint = 10
	head, size := r.peek(span{s.start, min(s.end, s.start+longestVarint)}), -1
	switch kind {
	case protowire.VarintType:
		bits, size = protowire.ConsumeVarint(head)
	case protowire.Fixed64Type:
		bits, size = protowire.ConsumeFixed64(head)
	case protowire.Fixed32Type:
		var low uint32
		low, size = protowire.ConsumeFixed32(head)
		bits = uint64(low)
	}
	if size < 0 {
		r.fail(errCutShort)
		return 0
	}
	s.start += int64(size)
	return bits
}

// fields walks the message that f holds.
func (r *reader) fields(f field) iter.Seq[field] {
	return func(yield func(field) bool) {
		for rest := r.bytes(f); rest.size() > 0 && r.err == nil; {
			if next := r.takeField(&rest); r.err != nil || !yield(next) {
				return
			}
		}
	}
}

func (r *reader) takeField(rest *span) (f field) {
	if f.number, f.kind = protowire.DecodeTag(r.take(rest, protowire.VarintType)); f.number < 1 {
		r.fail(errCutShort)
	}
	if f.kind != protowire.BytesType {
		f.start = rest.start
		f.bits = r.take(rest, f.kind)
	} else if size := r.take(rest, protowire.VarintType); size > uint64(rest.size()) {
		r.fail(errCutShort)
	} else {
		f.start = rest.start
		rest.start += int64(size)
	}
	f.end = rest.start
	return f
}

func wholeFile(src Source) field {
	return field{span: span{0, src.Size()}, kind: protowire.BytesType}
}

func (r *reader) expect(f field, kind protowire.Type) bool {
	if f.kind != kind {
		r.fail(fmt.Errorf("it is damaged at byte %d, or is not an ONNX file", f.start))
	}
	return r.err == nil
}

func (r *reader) bytes(f field) span {
	if !r.expect(f, protowire.BytesType) {
		return span{}
	}
	return f.span
}

func (r *reader) int(f field) int {
	r.expect(f, protowire.VarintType)
	return int(f.bits)
}

func (r *reader) string(f field) string {
	const overhead = 64 // of a string in a list and in a map
	s := r.bytes(f)
	if !r.spend(overhead + s.size()) {
		return ""
	}
	if s.size() <= windowSize {
		return string(r.peek(s))
	}
	text := make([]byte, s.size())
	r.fail(modelfile.ReadAt(r.src, text, s.start))
	return string(text)
}

// numbers walks a repeated field's numbers, packed or not.
func (r *reader) numbers(f field, kind protowire.Type) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		if f.kind != protowire.BytesType && !r.expect(f, kind) {
			return
		}
		for rest := f.span; rest.size() > 0; {
			if bits := r.take(&rest, kind); r.err != nil || !yield(bits) {
				return
			}
		}
	}
}

func (r *reader) appendInts(list []int, f field) []int {
	for bits := range r.numbers(f, protowire.VarintType) {
		r.spend(16)
		list = append(list, int(bits))
	}
	return list
}

func (r *reader) appendFloats(list []float32, f field) []float32 {
	for bits := range r.numbers(f, protowire.Fixed32Type) {
		r.spend(8)
		list = append(list, math.Float32frombits(uint32(bits)))
	}
	return list
}
