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

// killWhenTetherCloses has the kernel do it: when one end of a pipe closes, the owner of the other gets a signal of
// its choice. Either end may be the first. Where that is not supported, the plugin itself still dies with the host.
func (g *group) killWhenTetherCloses() {
	for _, end := range g.tether {
		for _, setting := range [][2]int{{unix.F_SETOWN, -g.leader.Pid}, {unix.F_SETSIG, int(unix.SIGKILL)}, {unix.F_SETFL, unix.O_ASYNC}} {
			if _, err := unix.FcntlInt(end.Fd(), setting[0], setting[1]); err != nil {
				return
			}
		}
	}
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
