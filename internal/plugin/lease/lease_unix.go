//go:build unix

package lease

import (
	"os"
	"syscall"
)

func lockShared(path string) (*os.File, error) { return lock(path, syscall.LOCK_SH) }

// RemoveUnused removes a folder of this user's, unless it is in use.
func RemoveUnused(path string) {
	if folder, err := lock(path, syscall.LOCK_EX); err == nil {
		_ = os.RemoveAll(path)
		_ = folder.Close()
	}
}

func lock(path string, mode int) (*os.File, error) {
	folder, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	if err = syscall.Flock(int(folder.Fd()), mode|syscall.LOCK_NB); err == nil {
		var now syscall.Stat_t // the folder may have been removed since it was opened
		if err = syscall.Lstat(path, &now); err == nil && int(now.Uid) != os.Geteuid() {
			err = os.ErrPermission
		}
	}
	if err != nil {
		_ = folder.Close()
		return nil, &os.PathError{Op: "lock", Path: path, Err: err}
	}
	return folder, nil
}
