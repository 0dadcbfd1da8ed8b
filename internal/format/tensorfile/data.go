package tensorfile

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"runtime"
	"slices"
	"sync"
	"unsafe"

	"github.com/opkit/opkit/attr"
)

// An encoding says how a file stores a tensor's elements.
type encoding struct {
	Header
	bigEndian, columnMajor bool
}

// read fills dst from r, converting as it goes.
func (e encoding) read(r io.Reader, dst []byte) (err error) {
	dims := slices.DeleteFunc(slices.Clone(e.Dims), func(dim int) bool { return dim == 1 })
	if e.columnMajor && len(dims) > 1 && len(dst) > 0 {
		err = readColumnMajor(r, dst, dims, e.DType.Size())
	} else if file, ok := r.(*io.SectionReader); ok {
		err = readInParallel(file, dst)
	} else {
		err = readFull(r, dst)
	}
	switch {
	case err != nil:
	case e.DType == attr.Bool: // Go's bool, and every kernel, relies on 0 or 1.
		for i, b := range dst {
			dst[i] = min(b, 1)
		}
	case e.bigEndian && e.DType.IsComplex():
		swapBytes(dst, e.DType.Size()/2)
	case e.bigEndian:
		swapBytes(dst, e.DType.Size())
	}
	return err
}

func readFull(r io.Reader, dst []byte) error {
	_, err := io.ReadFull(r, dst)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return invalid("the file is cut short; %s", fetchAgain)
	}
	return err
}

// readInParallel reads the start of file into dst. One core cannot copy out of
// the page cache as fast as memory allows.
func readInParallel(file *io.SectionReader, dst []byte) error {
	const minPiece, maxPieces = 2 << 20, 8
	pieces := min(len(dst)/minPiece, runtime.GOMAXPROCS(0), maxPieces)
	if pieces < 2 {
		return readFull(file, dst)
	}
	errs := make([]error, pieces)
	step := (len(dst) + pieces - 1) / pieces
	var wg sync.WaitGroup
	for i := range pieces {
		piece := dst[i*step : min((i+1)*step, len(dst))]
		wg.Go(func() { errs[i] = readFull(io.NewSectionReader(file, int64(i*step), int64(len(piece))), piece) })
	}
	wg.Wait()
	return cmp.Or(errs...)
}

func swapBytes(data []byte, size int) {
	switch size {
	case 2:
		for ; len(data) >= 2; data = data[2:] {
			binary.LittleEndian.PutUint16(data, binary.BigEndian.Uint16(data))
		}
	case 4:
		for ; len(data) >= 4; data = data[4:] {
			binary.LittleEndian.PutUint32(data, binary.BigEndian.Uint32(data))
		}
	case 8:
		for ; len(data) >= 8; data = data[8:] {
			binary.LittleEndian.PutUint64(data, binary.BigEndian.Uint64(data))
		}
	}
}

// reorderBuffer is the memory that reading a column-major tensor takes,
// whatever its size.
const reorderBuffer = 1 << 20

func readColumnMajor(r io.Reader, dst []byte, dims []int, size int) error {
	switch size {
	case 1:
		return reorder[[1]byte](r, dst, dims)
	case 2:
		return reorder[[2]byte](r, dst, dims)
	case 4:
		return reorder[[4]byte](r, dst, dims)
	case 8:
		return reorder[[8]byte](r, dst, dims)
	default:
		return reorder[[16]byte](r, dst, dims)
	}
}

// reorder reads column-major data into row-major dst. Seen as a matrix, with
// all axes but the last merged into rows, the file is a series of columns. It
// reads as many at once as the buffer holds, so that writes come in runs; a
// column that does not fit is read in parts.
func reorder[E any](r io.Reader, dst []byte, dims []int) error {
	buffer := make([]byte, min(reorderBuffer, len(dst)))
	in, out := elements[E](buffer), elements[E](dst)
	size := len(buffer) / len(in)
	columns := dims[len(dims)-1]
	rows := len(out) / columns
	batch := max(len(in)/rows, 1)

	walk := newRowWalk(dims)
	for column := 0; column < columns; column += batch {
		width := min(batch, columns-column)
		for done := 0; done < rows; done += len(in) {
			height := min(len(in), rows-done)
			if err := readFull(r, buffer[:width*height*size]); err != nil {
				return err
			}
			for row := range height {
				run := out[walk.next()+column:][:width]
				for i := range run {
					run[i] = in[i*height+row]
				}
			}
		}
	}
	return nil
}

// elements views data as byte arrays, which need no alignment.
func elements[E any](data []byte) []E {
	var e E
	return unsafe.Slice((*E)(unsafe.Pointer(unsafe.SliceData(data))), len(data)/int(unsafe.Sizeof(e)))
}

// A rowWalk visits the rows of a row-major tensor with the first axis varying
// fastest, and starts again after the last.
type rowWalk struct {
	axes   []walkAxis
	offset int
}

type walkAxis struct{ index, dim, stride int }

func newRowWalk(dims []int) *rowWalk {
	w := &rowWalk{axes: make([]walkAxis, len(dims)-1)}
	for axis, stride := len(dims)-2, 1; axis >= 0; axis-- {
		stride *= dims[axis+1]
		w.axes[axis] = walkAxis{dim: dims[axis], stride: stride}
	}
	return w
}

// next returns the offset of the next row, in elements.
func (w *rowWalk) next() int {
	offset := w.offset
	for i := range w.axes {
		axis := &w.axes[i]
		w.offset += axis.stride
		if axis.index++; axis.index < axis.dim {
			break
		}
		axis.index = 0
		w.offset -= axis.dim * axis.stride
	}
	return offset
}
