//go:build !linux

package atomicfile

import (
	"io/fs"
	"os"
)

func createUnnamed(string, fs.FileMode) (f *os.File, link func() error) { return nil, nil }
