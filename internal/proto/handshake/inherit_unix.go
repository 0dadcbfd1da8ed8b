//go:build unix

package handshake

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// Inherited returns the file that the host passed under name, or nil if it passed none. The caller owns the result,
// a duplicate; neither it nor the original reaches programs that the plugin starts.
func Inherited(name string) *os.File {
	original, err := strconv.Atoi(os.Getenv(FileVariable(name)))
	if err != nil || original <= unix.Stderr {
		return nil
	}
	unix.CloseOnExec(original)
	fd, err := unix.FcntlInt(uintptr(original), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	return os.NewFile(uintptr(fd), name)
}
