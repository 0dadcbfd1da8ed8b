package model

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/format/modelfile"
	"github.com/opkit/opkit/meta"
)

// Tensor is a tensor whose elements are still in a file. If its Element has a
// dtype, the decoder has checked that the file is long enough to hold them.
type Tensor struct {
	Name    string
	Element Element
	Dims    []int

	read func(dst []byte) error // gives the elements as raw_data would hold them
}

// Meta describes the tensor as Read gives it.
func (t *Tensor) Meta() meta.Tensor { return meta.Tensor{DType: t.Element.DType(), Dims: t.Dims} }

// Size is the number of bytes that Read gives.
func (t *Tensor) Size() int { return meta.Product(t.Dims) * t.Element.DType().Size() }

func (t *Tensor) storedSize() int {
	if t.Element.Narrow() {
		perByte := 8 / t.Element.Bits()
		return t.Size()/perByte + min(t.Size()%perByte, 1)
	}
	return t.Size()
}

// Read fills dst with the elements.
func (t *Tensor) Read(dst []byte) error {
	if err := t.read(dst[:t.storedSize()]); err != nil {
		return fmt.Errorf("tensor %s: %w", modelfile.Quote(t.Name), err)
	}
	if t.Element.Narrow() {
		widen(dst, t.Element.Bits(), t.Element.DType().IsSigned())
	} else if t.Element.DType() == attr.Bool {
		for i, b := range dst {
			dst[i] = min(b, 1)
		}
	}
	return nil
}

// Literal reads the tensor into ordinary memory.
func (t *Tensor) Literal() (attr.Literal, error) {
	l := attr.Literal{Type: t.Element.DType(), Dims: t.Dims, Data: make([]byte, t.Size())}
	return l, t.Read(l.Data)
}

// widen spreads the integers that are packed at the front of data, lowest bits first, over all of it.
func widen(data []byte, bits int, signed bool) {
	perByte := 8 / bits
	for i := len(data) - 1; i >= 0; i-- {
		top := data[i/perByte] << (8 - bits - i%perByte*bits)
		if data[i] = top >> (8 - bits); signed {
			data[i] = byte(int8(top) >> (8 - bits))
		}
	}
}

func (d *decoder) tensor(message field) *Tensor {
	t := &Tensor{}
	d.spend(messageCost)
	var raw span
	var isExternal bool
	where := map[string]string{}
	for f := range d.fields(message) {
		switch f.number {
		case 1:
			t.Dims = d.appendInts(t.Dims, f)
		case 2:
			t.Element = Element(d.int(f))
		case 8:
			t.Name = d.string(f)
		case 9:
			raw = d.bytes(f)
		case 13:
			d.entry(f, where)
		case 14:
			isExternal = d.int(f) == 1
		}
	}
	if d.err != nil || t.Element.DType() == attr.Undefined {
		return t
	}
	err := t.checkDims()
	switch {
	case err != nil:
	case isExternal:
		err = t.findExternal(d.files, where)
	case raw.size() > 0:
		err = t.findRaw(d.src, raw)
	default:
		err = t.findTyped(d.src, message)
	}
	if err != nil {
		d.fail(fmt.Errorf("tensor %s: %w", modelfile.Quote(t.Name), err))
	}
	return t
}

func (d *decoder) entry(message field, into map[string]string) {
	var key, value string
	for f := range d.fields(message) {
		switch f.number {
		case 1:
			key = d.string(f)
		case 2:
			value = d.string(f)
		}
	}
	into[key] = value
}

func (t *Tensor) checkDims() error {
	m := t.Meta()
	m.Layout = attr.NCHW
	return m.Check(meta.Config{Runtime: true})
}

func (t *Tensor) findRaw(src Source, data span) error {
	if want := int64(t.storedSize()); data.size() != want {
		return fmt.Errorf("it has %d bytes of data; %v%v takes %d", data.size(), t.Element, attr.Ints(t.Dims...), want)
	}
	t.read = func(dst []byte) error { return modelfile.ReadAt(src, dst, data.start) }
	return nil
}

func (t *Tensor) findExternal(files *files, where map[string]string) error {
	offset, length := int64(0), int64(t.storedSize())
	for key, into := range map[string]*int64{"offset": &offset, "length": &length} {
		if text, given := where[key]; given {
			n, err := strconv.ParseUint(text, 10, 63)
			if err != nil {
				return fmt.Errorf("the %s of its data is %s; want a number of bytes", key, modelfile.Quote(text))
			}
			*into = int64(n)
		}
	}
	location := where["location"]
	src, err := files.external(location)
	if err == nil && length > src.Size()-offset {
		err = fmt.Errorf("it is cut short: it has %d bytes, and the tensor takes %d from byte %d", src.Size(), length, offset)
	}
	if err != nil {
		return fmt.Errorf("data file %s: %w", modelfile.Quote(location), err)
	}
	return t.findRaw(src, span{offset, offset + length})
}

// typedField says where a tensor without raw_data keeps its numbers, and how many bytes of each count.
func (t *Tensor) typedField() (number protowire.Number, kind protowire.Type, size int) {
	switch dtype := t.Element.DType(); dtype {
	case attr.Float32, attr.Complex64:
		return 4, protowire.Fixed32Type, 4
	case attr.Float64, attr.Complex128:
		return 10, protowire.Fixed64Type, 8
	case attr.Int64:
		return 7, protowire.VarintType, 8
	case attr.Uint32, attr.Uint64:
		return 11, protowire.VarintType, dtype.Size()
	default:
		return 5, protowire.VarintType, dtype.Size()
	}
}

func (t *Tensor) findTyped(src Source, message field) error {
	number, kind, size := t.typedField()
	wrongCount := func() error {
		return fmt.Errorf("its data does not have the %d elements of %v%v", meta.Product(t.Dims), t.Element, attr.Ints(t.Dims...))
	}
	if int64(t.storedSize()/size) > message.size() {
		return wrongCount()
	}
	t.read = func(dst []byte) error {
		r := reader{src: src}
		var little [8]byte
		for f := range r.fields(message) {
			if f.number != number {
				continue
			}
			for bits := range r.numbers(f, kind) {
				if len(dst) == 0 {
					return wrongCount()
				}
				binary.LittleEndian.PutUint64(little[:], bits)
				dst = dst[copy(dst, little[:size]):]
			}
		}
		if r.err == nil && len(dst) > 0 {
			return wrongCount()
		}
		return r.err
	}
	return nil
}

func (d *decoder) sparseTensor(message field) *Tensor {
	t, values, indices := &Tensor{}, &Tensor{}, &Tensor{}
	for f := range d.fields(message) {
		switch f.number {
		case 1:
			values = d.tensor(f)
		case 2:
			indices = d.tensor(f)
		case 3:
			t.Dims = d.appendInts(t.Dims, f)
		}
	}
	t.Name, t.Element = values.Name, values.Element
	if d.err != nil || t.Element.DType() == attr.Undefined {
		return t
	}
	err := t.checkDims()
	switch {
	case err != nil:
	case t.Size() > maxSparse-d.sparseBytes:
		err = fmt.Errorf("the sparse tensors pass the limit of %d MiB when dense", maxSparse>>20)
	case t.Element.Narrow() || indices.Element.DType() != attr.Int64:
		err = fmt.Errorf("it has %v values and %v indices; want whole bytes and int64", t.Element, indices.Element)
	}
	if err != nil {
		d.fail(fmt.Errorf("sparse tensor %s: %w", modelfile.Quote(t.Name), err))
	}
	d.sparseBytes += t.Size()
	t.read = func(dst []byte) error { return scatter(dst, t.Dims, values, indices) }
	return t
}

// scatter makes a sparse tensor dense. Its indices are flat, or one row of coordinates for each value.
func scatter(dst []byte, dims []int, values, indices *Tensor) error {
	if len(indices.Dims) == 1 {
		dims = []int{meta.Product(dims)}
	}
	count, size := meta.Product(values.Dims), values.Element.DType().Size()
	if meta.Product(indices.Dims) != count*len(dims) || count*size > len(dst) {
		return errors.New("its sparse indices do not match its values")
	}
	data, err := values.Literal()
	if err != nil {
		return err
	}
	places, err := indices.Literal()
	if err != nil {
		return err
	}
	clear(dst)
	for i := range count {
		at := 0
		for axis, dim := range dims {
			index := binary.LittleEndian.Uint64(places.Data[8*(i*len(dims)+axis):])
			if index >= uint64(dim) {
				return fmt.Errorf("its sparse index %d is out of range", int64(index))
			}
			at = at*dim + int(index)
		}
		copy(dst[at*size:], data.Data[i*size:][:size])
	}
	return nil
}
