package modelfile

import (
	"bytes"
	"errors"
	"io"
	"io/fs"

	"github.com/opkit/opkit/internal/format/printable"
)

// The most bytes that a message shows of a name from a file, and of a path or a reason.
const (
	NameLimit = 200
	PathLimit = 4096
)

// Quote makes a name from a file safe to print.
func Quote(name string) string { return `"` + printable.Line(name, NameLimit) + `"` }

// Source is the bytes of a file.
type Source interface {
	io.ReaderAt
	Size() int64
}

// ReadError says that a file could not be read, whatever it holds. It leaves the file's name to its caller.
type ReadError struct{ Err error }

func (e *ReadError) Error() string { return e.Err.Error() }
func (e *ReadError) Unwrap() error { return e.Err }

// ReadAt fills dst from the offset on. Its errors are *ReadErrors.
func ReadAt(src io.ReaderAt, dst []byte, offset int64) error {
	if len(dst) == 0 {
		return nil
	}
	if n, err := src.ReadAt(dst, offset); n < len(dst) {
		return &ReadError{err}
	}
	return nil
}

// Opened is the files that a loader holds open.
type Opened []io.Closer

// Open opens a regular file. Its errors are *ReadErrors.
func (o *Opened) Open(fsys fs.FS, name string) (Source, error) {
	src, err := o.open(fsys, name)
	if err == nil {
		return src, nil
	}
	if withPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = withPath.Err
	}
	return nil, &ReadError{err}
}

func (o *Opened) open(fsys fs.FS, name string) (Source, error) {
	info, err := fs.Stat(fsys, name)
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, errors.New("it is a folder, not a regular file")
	case !info.Mode().IsRegular(): // opening a pipe would block
		return nil, errors.New("it is not a regular file")
	}
	file, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	if at, ok := file.(io.ReaderAt); ok {
		*o = append(*o, file)
		return io.NewSectionReader(at, 0, info.Size()), nil
	}
	defer file.Close()
	data, err := io.ReadAll(file) // it cannot seek, as in a zip archive
	return bytes.NewReader(data), err
}

// Close closes them all.
func (o *Opened) Close() {
	for _, file := range *o {
		file.Close()
	}
	*o = nil
}

// ErrLFS is the error for a file that IsLFSPointer.
var ErrLFS = errors.New("it is a Git LFS pointer, not the file itself; fetch that with `git lfs pull`")

// IsLFSPointer reports whether src is what a clone without Git LFS has in the place of a large file.
func IsLFSPointer(src Source) bool {
	const start = "version https://git-lfs."
	head := make([]byte, len(start))
	n, _ := src.ReadAt(head, 0)
	return string(head[:n]) == start
}
