package atomicfile

import (
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// createUnnamed creates a file that gets its name only when link is called, so
// that a process killed before then leaves nothing. It returns nil where the
// system cannot.
func createUnnamed(name string, perm fs.FileMode) (f *os.File, link func() error) {
	fd, err := unix.Open(filepath.Dir(name), unix.O_TMPFILE|unix.O_WRONLY|unix.O_CLOEXEC, uint32(perm))
	if err != nil {
		return nil, nil
	}
	handle := "/proc/self/fd/" + strconv.Itoa(fd)
	if _, err := os.Stat(handle); err != nil {
		_ = unix.Close(fd) // Nothing was written.
		return nil, nil
	}
	return os.NewFile(uintptr(fd), name), func() error {
		return os.NewSyscallError("link", unix.Linkat(unix.AT_FDCWD, handle, unix.AT_FDCWD, name, unix.AT_SYMLINK_FOLLOW))
	}
}
