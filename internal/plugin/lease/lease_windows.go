package lease

import (
	"errors"
	"os"
	"path/filepath"
)

// Windows does not remove a file that is open.
const lockName = "lease"

func lockShared(path string) (*os.File, error) {
	return os.OpenFile(filepath.Join(path, lockName), os.O_RDONLY|os.O_CREATE, 0o600)
}

// RemoveUnused removes a folder, unless it is in use.
func RemoveUnused(path string) {
	if err := os.Remove(filepath.Join(path, lockName)); err == nil || errors.Is(err, os.ErrNotExist) {
		_ = os.RemoveAll(path)
	}
}
