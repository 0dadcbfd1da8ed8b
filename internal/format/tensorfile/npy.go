package tensorfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync/atomic"
)

const npyMagic = "\x93NUMPY"

// An npyHeader is what precedes the data of a .npy file.
type npyHeader struct {
	encoding
	headerSize, dataSize int64
}

func readNPYHeader(r io.Reader) (h npyHeader, err error) {
	var start [len(npyMagic) + 2]byte
	if err := readFull(r, start[:]); err != nil {
		return h, err
	}
	if string(start[:len(npyMagic)]) != npyMagic {
		return h, invalid("it does not start as a .npy file does")
	}
	var length [4]byte
	lengthSize := len(length)
	switch major, minor := start[len(npyMagic)], start[len(npyMagic)+1]; {
	case major < 1 || major > 3 || minor != 0:
		return h, unsupported(".npy version %d.%d; want 1.0, 2.0 or 3.0", major, minor)
	case major == 1:
		lengthSize = 2
	}
	if err := readFull(r, length[:lengthSize]); err != nil {
		return h, err
	}
	size := binary.LittleEndian.Uint32(length[:])
	if size > maxNPYHeader {
		return h, invalid("the header claims %d bytes; the limit is %d", size, maxNPYHeader)
	}
	text := make([]byte, size)
	if err := readFull(r, text); err != nil {
		return h, err
	}
	if h.encoding, err = parseNPYDict(string(text)); err != nil {
		return h, err
	}
	h.headerSize = int64(len(start) + lengthSize + len(text))
	h.dataSize, err = h.size()
	return h, err
}

// checkSize compares the header with the size of its file.
func (h npyHeader) checkSize(fileSize int64) error {
	switch have := fileSize - h.headerSize; {
	case have < h.dataSize:
		return cutShort(fmt.Sprintf("%v%v", h.DType, h.Dims), uint64(h.dataSize), have)
	case have > h.dataSize:
		return h.trailingData()
	}
	return nil
}

// NumPy ignores what follows an array, but it means a wrong header or further
// arrays, and either would be lost in silence.
func (h npyHeader) trailingData() error {
	return invalid("more data follows the %d bytes of %v%v; to keep several arrays in a file, use numpy.savez",
		h.dataSize, h.DType, h.Dims)
}

// readToEnd reads the data, which must be the last thing in r.
func (h npyHeader) readToEnd(r io.Reader, dst []byte) error {
	if err := h.read(r, dst); err != nil {
		return err
	}
	switch _, err := io.ReadFull(r, make([]byte, 1)); {
	case err == nil:
		return h.trailingData()
	case !errors.Is(err, io.EOF):
		return err
	}
	return nil
}

func scanNPY(file *io.SectionReader) ([]Entry, error) {
	h, err := readNPYHeader(wholeOf(file))
	if err == nil {
		err = h.checkSize(file.Size())
	}
	if err != nil {
		return nil, err
	}
	return []Entry{entryAt("", h.encoding, io.NewSectionReader(file, h.headerSize, h.dataSize))}, nil
}

// entryAt returns the Entry of a tensor whose data is a part of a file.
func entryAt(name string, e encoding, data *io.SectionReader) Entry {
	read := func(dst []byte) error { return e.read(wholeOf(data), dst) }
	return Entry{name, func() (Reader, error) { return Reader{e.Header, read}, nil }}
}

func scanNPYStream(r io.Reader) ([]Entry, error) {
	h, err := readNPYHeader(r)
	if err != nil {
		return nil, err
	}
	var spent atomic.Bool
	read := func(dst []byte) error {
		if spent.Swap(true) {
			return errors.New("a .npy stream can be loaded only once")
		}
		return h.readToEnd(r, dst)
	}
	return []Entry{{Open: func() (Reader, error) { return Reader{h.Header, read}, nil }}}, nil
}

// WriteNPY writes one tensor, without its name, byte for byte as NumPy would.
func WriteNPY(w io.Writer, item Item) error {
	header, err := encodeNPYHeader(item.Header)
	if err != nil {
		return err
	}
	return writeItems(w, header, item)
}

func writeItems(w io.Writer, header []byte, items ...Item) error {
	if _, err := w.Write(header); err != nil {
		return err
	}
	for _, item := range items {
		err := item.Lend(func(data []byte) error {
			_, err := w.Write(data)
			return err
		})
		if err != nil {
			return InTensor(item.Name, err)
		}
	}
	return nil
}

func encodeNPYHeader(h Header) ([]byte, error) {
	const (
		prefix    = npyMagic + "\x01\x00"
		alignment = 64
		growth    = 21 // NumPy leaves room for the first dimension to reach this many digits.
	)
	name, order := namesOf(h.DType).numpy, "<"
	if name == "" {
		return nil, unsupported("NumPy's formats have no %v; save it as .safetensors, or cast it to float32", h.DType)
	}
	if h.DType.Size() == 1 {
		order = "|"
	}
	dims, room := make([]string, len(h.Dims)), 0
	for i, dim := range h.Dims {
		dims[i] = strconv.Itoa(dim)
		room = growth - len(dims[0])
	}
	shape := strings.Join(dims, ", ")
	if len(dims) == 1 {
		shape += ","
	}
	text := fmt.Sprintf("{'descr': '%s%s', 'fortran_order': False, 'shape': (%s), }%*s", order, name, shape, room, "")
	text += strings.Repeat(" ", alignment-(len(prefix)+2+len(text)+1)%alignment) + "\n"
	return append(binary.LittleEndian.AppendUint16([]byte(prefix), uint16(len(text))), text...), nil
}
