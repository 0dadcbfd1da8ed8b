package launch

import (
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// The parent-death signal ends a plugin that is too frozen to notice its lifeline.
func processAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// holdSocket opens a socket's file, and returns a path that reaches it even after it is unlinked. gRPC needs one,
// since it reconnects when a connection has used up its stream ids. The file is nil if this cannot be done.
func holdSocket(path string) (*os.File, string) {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, ""
	}
	socket, alias := os.NewFile(uintptr(fd), path), fmt.Sprintf("/proc/self/fd/%d", fd)
	if _, err := os.Stat(alias); err != nil {
		closeAll(socket)
		return nil, ""
	}
	return socket, alias
}
