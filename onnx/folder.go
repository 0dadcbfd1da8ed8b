package onnx

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// folder is the folder of a model on disk. Unlike os.DirFS it lets no link lead
// just anywhere, and unlike os.Root it can read a Hugging Face cache.
type folder struct{ model string }

func (f folder) Open(name string) (fs.File, error) {
	path, err := f.resolve(name)
	if err != nil {
		return nil, err
	}
	return os.Open(path)
}

func (f folder) Stat(name string) (fs.FileInfo, error) {
	path, err := f.resolve(name)
	if err != nil {
		return nil, err
	}
	return os.Stat(path)
}

func (f folder) resolve(name string) (string, error) {
	dir, _ := filepath.Split(f.model) // not cleaned: ".." after a link is not lexical
	target, err := realPath(dir + filepath.FromSlash(name))
	if err != nil {
		return "", err
	}
	home, err := realPath(dir + ".")
	if err != nil {
		return "", err
	}
	model, err := realPath(f.model)
	if err != nil {
		return "", err
	}
	if !within(home, target) && !within(filepath.Dir(model), target) {
		return "", errors.New("it is a link that leaves the model's folder")
	}
	return target, nil
}

func realPath(path string) (string, error) {
	if !filepath.IsAbs(path) {
		here, err := os.Getwd()
		if err != nil {
			return "", err
		}
		path = here + string(filepath.Separator) + path
	}
	return filepath.EvalSymlinks(path)
}

func within(dir, path string) bool {
	relative, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relative)
}
