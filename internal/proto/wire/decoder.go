package wire

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/proto/wire/pb"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

var errMalformed = errors.New("the request is malformed")

// A Decoder reads compact requests, reusing its memory from one to the next.
type Decoder struct {
	Kernels []engine.Kernel
	Arena   Memory

	request engine.Request
	batch   engine.Batch
	boxed   map[string]attr.Attribute // by encoding: attributes that it takes an allocation to make
	values  []int
	// The message is read through an index, since moving a slice costs a write barrier.
	message []byte
	at      int
	err     error
}

// Decode returns the request, which is valid until the next call.
func (d *Decoder) Decode(message []byte) (*engine.Request, error) {
	d.message, d.at, d.err = message, 0, nil
	r, flags := &d.request, d.byte()
	r.Probe, r.Profile, r.Guard, r.Pack = flags&isProbe != 0, flags&isProfile != 0, flags&isGuard != 0, flags&isPack != 0
	r.Threads, r.Room, r.Holdings = int(d.number()), 0, r.Holdings[:0]
	if r.Metered = flags&isMetered != 0; r.Metered {
		r.Room = sizeOf(d.number())
	}
	if r.Batch = nil; flags&isBatch != 0 {
		r.Batch = d.readBatch()
	}
	r.Steps = resize(r.Steps, d.count())
	for i := 0; i < len(r.Steps) && d.err == nil; i++ {
		d.step(&r.Steps[i])
	}
	if d.at != len(message) {
		d.fail(errMalformed)
	}
	return r, d.err
}

// resize keeps the items beyond the length, for the memory that they hold.
func resize[T any](s []T, n int) []T {
	if n > cap(s) {
		s = slices.Grow(s[:cap(s)], n-cap(s))
	}
	return s[:n]
}

func (d *Decoder) step(step *engine.Step) {
	if step.Kernel = int(d.number()); uint(step.Kernel) >= uint(len(d.Kernels)) {
		d.fail(noKernel(step.Kernel))
		return
	}
	kernel, call := &d.Kernels[step.Kernel], &step.Call
	call.Op, call.In, call.Out, call.Attrs = kernel.Op, d.tensors(call.In), d.tensors(call.Out), call.Attrs[:0]
	for {
		var name string
		switch code := d.number(); {
		case code == endOfAttrs:
			return
		case code == spelledName:
			name = string(d.bytes(d.count()))
		case code-firstKnownName < uint64(len(kernel.Attrs)):
			name = kernel.Attrs[code-firstKnownName]
		default:
			d.fail(errMalformed)
		}
		call.Attrs = append(call.Attrs, meta.NamedAttr{Name: name, Value: d.attribute()})
	}
}

func (d *Decoder) tensors(tensors []kernelapi.Tensor) []kernelapi.Tensor {
	tensors = resize(tensors, d.count())
	for i := range tensors {
		t := &tensors[i]
		t.DType, t.Layout = attr.DataType(d.byte()), attr.Layout(d.byte())
		flags := d.byte()
		t.Dims, t.UnknownRank, t.LoD, t.Data, t.Constant = d.ints(t.Dims), flags&hasUnknownRank != 0, nil, nil, 0
		if flags&hasLoD != 0 {
			t.LoD = make(meta.LoD, d.count())
			for level := range t.LoD {
				t.LoD[level] = d.ints(nil)
			}
		}
		if flags&hasData != 0 {
			var err error
			if t.Data, err = d.Arena.Slice(d.number(), d.number()); err != nil {
				d.fail(err)
			}
		}
		if flags&hasConstant != 0 {
			t.Constant = d.number()
		}
	}
	return tensors
}

func (d *Decoder) attribute() attr.Attribute {
	start := d.at
	switch attr.Kind(d.byte()) {
	case attr.KindBool:
		return attr.Of(d.byte() != 0)
	case attr.KindInt32:
		return attr.Of(int32(d.number()))
	case attr.KindInt64:
		return attr.Of(int64(d.number()))
	case attr.KindFloat32:
		return attr.Of(math.Float32frombits(uint32(d.number())))
	case attr.KindFloat64:
		return attr.Of(math.Float64frombits(d.number()))
	case attr.KindDataType:
		return attr.Of(attr.DataType(d.byte()))
	case attr.KindLayout:
		return attr.Of(attr.Layout(d.byte()))
	case attr.KindScalar:
		dtype := attr.DataType(d.byte())
		if data := d.bytes(dtype.Size()); d.err == nil {
			return attr.Of(attr.ScalarAt(dtype, data, 0))
		}
	case attr.KindString:
		text := d.bytes(d.count())
		return d.box(start, func() attr.Attribute { return attr.Of(string(text)) })
	case attr.KindPlace:
		name, device := d.bytes(d.count()), d.byte()
		return d.box(start, func() attr.Attribute { return attr.Of(attr.Place{Name: string(name), Device: device}) })
	case attr.KindIntArray:
		d.values = d.ints(d.values)
		fromTensor := d.byte() != 0
		return d.box(start, func() attr.Attribute {
			return attr.Of(attr.IntArray{Values: slices.Clone(d.values), FromTensor: fromTensor})
		})
	case formProto:
		return d.unmarshal(d.bytes(d.count()))
	}
	d.fail(errMalformed)
	return attr.Attribute{}
}

// box returns the attribute just read, from start on, making it only if it is new.
func (d *Decoder) box(start int, build func() attr.Attribute) attr.Attribute {
	const mostKept, largestKept = 256, 64
	encoding := d.message[start:d.at]
	if d.err != nil || len(encoding) > largestKept {
		return build()
	}
	a, ok := d.boxed[string(encoding)]
	if !ok {
		if d.boxed == nil || len(d.boxed) == mostKept {
			d.boxed = map[string]attr.Attribute{}
		}
		a = build()
		d.boxed[string(encoding)] = a
	}
	return a
}

func (d *Decoder) unmarshal(data []byte) (a attr.Attribute) {
	m := new(pb.Attribute)
	err := proto.Unmarshal(data, m)
	if err == nil {
		a, err = DecodeAttribute(m)
	}
	if err != nil {
		d.fail(err)
	}
	return a
}

// fail keeps the first error, and makes every later read give zero.
func (d *Decoder) fail(err error) {
	if d.at = len(d.message); d.err == nil {
		d.err = err
	}
}

func (d *Decoder) byte() byte {
	if d.at >= len(d.message) {
		d.fail(errMalformed)
		return 0
	}
	d.at++
	return d.message[d.at-1]
}

func (d *Decoder) bytes(n int) []byte {
	if n > len(d.message)-d.at {
		d.fail(errMalformed)
		return nil
	}
	d.at += n
	return d.message[d.at-n : d.at]
}

func (d *Decoder) number() uint64 {
	if d.at < len(d.message) && d.message[d.at] < 0x80 {
		d.at++
		return uint64(d.message[d.at-1])
	}
	return d.longNumber()
}

func (d *Decoder) longNumber() uint64 {
	n, size := binary.Uvarint(d.message[d.at:])
	if size <= 0 {
		d.fail(errMalformed)
		return 0
	}
	d.at += size
	return n
}

// count reads the length of a list, whose items take at least a byte each.
func (d *Decoder) count() int {
	n := d.number()
	if n > uint64(len(d.message)-d.at) {
		d.fail(errMalformed)
		return 0
	}
	return int(n)
}

func (d *Decoder) ints(values []int) []int {
	values = resize(values, d.count())
	for i := range values {
		values[i] = int(d.number())
	}
	return values
}
