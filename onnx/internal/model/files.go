package model

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"path"
	"strings"
)

// files opens a model's files, each once.
type files struct {
	fsys    fs.FS // nil for a model given as bytes
	folder  string
	sources map[string]Source
	closers []io.Closer
}

// ReadError says that a file could not be read, whatever it holds. It leaves the file's name to its caller.
type ReadError struct{ Err error }

func (e *ReadError) Error() string { return e.Err.Error() }
func (e *ReadError) Unwrap() error { return e.Err }

func (f *files) open(name string) (Source, error) {
	src, err := f.source(name)
	if err == nil {
		return src, nil
	}
	if withPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = withPath.Err
	}
	return nil, &ReadError{err}
}

func (f *files) source(name string) (Source, error) {
	info, err := fs.Stat(f.fsys, name)
	if err != nil {
		return nil, err
	} else if info.IsDir() {
		return nil, errors.New("it is a folder, not a regular file")
	} else if !info.Mode().IsRegular() { // opening a pipe would block
		return nil, errors.New("it is not a regular file")
	}
	file, err := f.fsys.Open(name)
	if err != nil {
		return nil, err
	}
	if at, ok := file.(io.ReaderAt); ok {
		f.closers = append(f.closers, file)
		return io.NewSectionReader(at, 0, info.Size()), nil
	}
	defer file.Close()
	data, err := io.ReadAll(file) // it cannot seek, as in a zip archive
	return bytes.NewReader(data), err
}

// external opens the file at a location that the model gives.
func (f *files) external(location string) (Source, error) {
	name := path.Clean(strings.ReplaceAll(location, `\`, "/"))
	switch {
	case !fs.ValidPath(name) || strings.HasPrefix(name[1:], ":/"):
		return nil, errors.New("its path leaves the model's folder")
	case f.fsys == nil:
		return nil, errors.New("a model that is given as bytes has no folder to find it in")
	case f.sources[name] != nil:
		return f.sources[name], nil
	}
	src, err := f.open(path.Join(f.folder, name))
	if err != nil {
		return nil, err
	} else if isLFSPointer(src) {
		return nil, errLFS
	}
	if f.sources == nil {
		f.sources = map[string]Source{}
	}
	f.sources[name] = src
	return src, nil
}

func (f *files) close() {
	for _, c := range f.closers {
		c.Close()
	}
	f.closers = nil
}
