package tensorio

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/format/atomicfile"
	"github.com/opkit/opkit/internal/format/tensorfile"
)

// A Format is a kind of tensor file, named by its extension.
type Format string

// The formats.
const (
	NPY         Format = ".npy"         // one tensor, with no name; no bfloat16
	NPZ         Format = ".npz"         // named tensors; no bfloat16
	Safetensors Format = ".safetensors" // named tensors; no complex128
)

// Save writes t to path, in the format of its extension, or as NPY if it has
// none. Where the format needs a name it is "arr_0", as in NumPy.
//
// The file is replaced whole or not at all. Save follows symbolic links, keeps
// the permissions of an existing file, and writes to pipes and devices such as
// /dev/stdout directly.
func Save(path string, t *opkit.Tensor) error {
	return save(path, NPY, map[string]*opkit.Tensor{"arr_0": t})
}

// SaveAll is Save for named tensors. A path with no extension gets NPZ.
func SaveAll(path string, tensors map[string]*opkit.Tensor) error {
	return save(path, NPZ, tensors)
}

func save(path string, format Format, tensors map[string]*opkit.Tensor) error {
	write, err := writerOf(formatOf(path, format), tensors)
	if err == nil {
		err = atomicfile.Write(path, write)
	}
	return inFile("write", path, err)
}

// CheckSave reports whether path's extension names a format that holds dtype,
// so that a program can refuse before it has done its work.
func CheckSave(path string, dtype attr.DataType) error {
	encode, err := encoderOf(formatOf(path, NPY), 1)
	if err == nil {
		empty := tensorfile.Item{Name: "arr_0", Header: tensorfile.Header{DType: dtype, Dims: []int{0}}, Lend: func(func([]byte) error) error { return nil }}
		err = encode(io.Discard, []tensorfile.Item{empty})
	}
	return inFile("write", path, err)
}

func formatOf(path string, otherwise Format) Format {
	return cmp.Or(Format(strings.ToLower(filepath.Ext(path))), otherwise)
}

// Write writes tensors to w. The same tensors always give the same bytes.
func Write(w io.Writer, format Format, tensors map[string]*opkit.Tensor) error {
	if w == nil {
		return isNil("the writer")
	}
	write, err := writerOf(format, tensors)
	if err != nil {
		return err
	}
	return write(w)
}

// writerOf checks the arguments, and returns a function that does the writing.
func writerOf(format Format, tensors map[string]*opkit.Tensor) (func(io.Writer) error, error) {
	encode, err := encoderOf(format, len(tensors))
	if err != nil {
		return nil, err
	}
	var items []tensorfile.Item
	for _, name := range slices.Sorted(maps.Keys(tensors)) {
		item, err := itemOf(name, tensors[name])
		if err != nil {
			return nil, tensorfile.InTensor(name, err)
		}
		items = append(items, item)
	}
	return func(w io.Writer) error {
		buffered := bufio.NewWriterSize(w, 64<<10) // Large tensors go past the buffer.
		if err := encode(buffered, items); err != nil {
			return err
		}
		return buffered.Flush()
	}, nil
}

func itemOf(name string, t *opkit.Tensor) (tensorfile.Item, error) {
	// A tensor that cannot be read is refused before anything is written.
	if err := t.ReadBytes(func([]byte) {}); err != nil {
		return tensorfile.Item{}, err
	}
	lend := func(use func([]byte) error) error {
		var useErr error
		readErr := t.ReadBytes(func(data []byte) { useErr = use(data) })
		return cmp.Or(readErr, useErr)
	}
	return tensorfile.Item{Name: name, Header: tensorfile.Header{DType: t.DType(), Dims: t.Shape()}, Lend: lend}, nil
}

func encoderOf(format Format, tensors int) (func(io.Writer, []tensorfile.Item) error, error) {
	switch format {
	case NPY:
		if tensors != 1 {
			return nil, fmt.Errorf("%w: %d tensors in a %s file, which holds one; use %s or %s",
				ErrUnsupported, tensors, NPY, NPZ, Safetensors)
		}
		return func(w io.Writer, items []tensorfile.Item) error { return tensorfile.WriteNPY(w, items[0]) }, nil
	case NPZ:
		return tensorfile.WriteNPZ, nil
	case Safetensors:
		return tensorfile.WriteSafetensors, nil
	}
	return nil, fmt.Errorf("%w: format %q; want %s, %s or %s", ErrUnsupported, format, NPY, NPZ, Safetensors)
}
