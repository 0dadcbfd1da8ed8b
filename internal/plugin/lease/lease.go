// Package lease marks folders as in use for as long as a process lives, so that any process can clear away the rest.
package lease

import (
	"os"
	"path/filepath"
	"strings"
)

// Folder is a folder in use. Several processes can use one at a time.
type Folder struct {
	Path string
	lock *os.File
}

// Take marks an existing folder as in use.
func Take(path string) (*Folder, error) {
	lock, err := lockShared(path)
	if err != nil {
		return nil, err
	}
	return &Folder{Path: path, lock: lock}, nil
}

// NewFolder makes a private folder in parent, named by prefix and a random number, and takes it.
func NewFolder(parent, prefix string) (folder *Folder, err error) {
	for range 5 { // another process's Sweep can come between the two steps
		var path string
		if path, err = os.MkdirTemp(parent, prefix); err != nil {
			return nil, err
		}
		if folder, err = Take(path); err == nil {
			return folder, nil
		}
		_ = os.Remove(path)
	}
	return nil, err
}

// Release ends this use of the folder.
func (f *Folder) Release() { _ = f.lock.Close() }

// Remove releases a folder that nobody else uses, and removes it.
func (f *Folder) Remove() {
	f.Release()
	_ = os.RemoveAll(f.Path)
}

// Sweep removes this user's folders in parent whose names start with prefix, except those in use.
func Sweep(parent, prefix string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if entry.IsDir() && strings.HasPrefix(entry.Name(), prefix) {
			RemoveUnused(filepath.Join(parent, entry.Name()))
		}
	}
}
