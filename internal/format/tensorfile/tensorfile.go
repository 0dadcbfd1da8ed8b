// Package tensorfile decodes and encodes .npy, .npz and .safetensors files.
//
// It allocates no tensor memory: a reader checks a header against the file's
// size, then fills a slice that its caller provides. Data in memory is always
// row-major and little-endian.
package tensorfile

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/format/printable"
)

// Limits on what a file may claim, far above real use.
const (
	maxRank              = 64
	maxNPYHeader         = 1 << 20
	maxSafetensorsHeader = 100_000_000 // the format's own limit
	maxBuffered          = 1 << 30     // of a stream that must be read out of order
)

// The kinds of error.
var (
	ErrInvalid     = errors.New("invalid tensor file")
	ErrUnsupported = errors.New("unsupported")
)

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}

func unsupported(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrUnsupported, fmt.Sprintf(format, args...))
}

// Quote returns text from a file in a form fit for an error message.
func Quote(text string) string { return `"` + printable.Line(text, 120) + `"` }

// A Header describes a tensor.
type Header struct {
	DType attr.DataType
	Dims  []int
}

// size returns the bytes of the tensor's data.
func (h Header) size() (int64, error) {
	if len(h.Dims) > maxRank {
		return 0, invalid("the shape has %d dimensions; the limit is %d", len(h.Dims), maxRank)
	}
	size := h.DType.Size()
	for _, dim := range h.Dims {
		if dim < 0 {
			return 0, invalid("shape %v has a negative dimension", h.Dims)
		}
		if dim > 0 && size > math.MaxInt/dim {
			return 0, invalid("shape %v is too large for any memory", h.Dims)
		}
		size *= max(dim, 1)
	}
	if slices.Contains(h.Dims, 0) {
		return 0, nil
	}
	return int64(size), nil
}

// An Entry is a tensor in a file.
type Entry struct {
	Name string // empty in a .npy file
	// Open reads and checks the tensor's header. If the error is ErrUnsupported,
	// the rest of the file is still readable.
	Open func() (Reader, error)
}

// A Reader reads one tensor, once. It needs no closing.
type Reader struct {
	Header
	// Read fills dst, which has exactly the size that the Header implies.
	Read func(dst []byte) error
}

// An Item is a tensor to write.
type Item struct {
	Name string
	Header
	// Lend calls use with the elements, row-major and little-endian, and returns its error.
	Lend func(use func([]byte) error) error
}

// Scan finds the format of a file by its content and returns its tensors, in
// the order of their data.
func Scan(r io.ReaderAt, size int64) ([]Entry, error) {
	if size < 0 {
		return nil, fmt.Errorf("the size is %d, want 0 or more", size)
	}
	file := io.NewSectionReader(r, 0, size)
	prefix := make([]byte, min(size, sniffSize))
	if err := readFull(wholeOf(file), prefix); err != nil {
		return nil, err
	}
	switch format, err := sniff(prefix); {
	case err != nil:
		return nil, err
	case format == npy:
		return scanNPY(file)
	case format == npz:
		return scanNPZ(file)
	default:
		return scanSafetensors(file)
	}
}

// wholeOf returns a reader of file with a position of its own.
func wholeOf(file *io.SectionReader) *io.SectionReader {
	return io.NewSectionReader(file, 0, file.Size())
}

// InTensor adds a tensor's name, if it has one, to an error.
func InTensor(name string, err error) error {
	if err == nil || name == "" {
		return err
	}
	return fmt.Errorf("tensor %s: %w", Quote(name), err)
}

func checkNamesDiffer(entries []Entry) error {
	seen := make(map[string]bool, len(entries))
	for _, e := range entries {
		if seen[e.Name] {
			return invalid("two tensors are named %s", Quote(e.Name))
		}
		seen[e.Name] = true
	}
	return nil
}

const fetchAgain = "save or download it again"

func cutShort(what string, want uint64, have int64) error {
	return invalid("the file is cut short: %s needs %d bytes, but %d are left; %s", what, want, have, fetchAgain)
}
