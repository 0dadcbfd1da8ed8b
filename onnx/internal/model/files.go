package model

import (
	"errors"
	"io/fs"
	"path"
	"strings"

	"github.com/opkit/opkit/internal/format/modelfile"
)

// files opens a model's files, each once.
type files struct {
	fsys    fs.FS // nil for a model given as bytes
	folder  string
	sources map[string]Source
	opened  modelfile.Opened
}

func (f *files) open(name string) (Source, error) { return f.opened.Open(f.fsys, name) }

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
	} else if modelfile.IsLFSPointer(src) {
		return nil, modelfile.ErrLFS
	}
	if f.sources == nil {
		f.sources = map[string]Source{}
	}
	f.sources[name] = src
	return src, nil
}

func (f *files) close() { f.opened.Close() }
