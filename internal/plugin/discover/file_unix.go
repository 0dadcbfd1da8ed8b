//go:build unix

package discover

import (
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

func stampOf(info fs.FileInfo) stamp {
	stat := info.Sys().(*syscall.Stat_t)
	return stamp{
		device: uint64(stat.Dev), inode: stat.Ino, //nolint:unconvert // Dev is narrower on macOS
		size: info.Size(), modified: info.ModTime().UnixNano(), changed: changeTime(stat), mode: info.Mode(),
	}
}

// openWithoutBlocking opens a path that might turn out to be a named pipe.
func openWithoutBlocking(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

func markedExecutable(file File) bool { return file.stamp.mode&0o111 != 0 }

// canExecute is false on a file system mounted noexec.
func canExecute(path string) bool { return unix.Access(path, unix.X_OK) == nil }
