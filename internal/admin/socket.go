package admin

import (
	"fmt"
	"strings"
	"syscall"
)

// maxPath leaves room for the NUL.
const maxPath = len(syscall.RawSockaddrUnix{}.Path) - 1

// address returns path as the system must be given it.
func address(path string) (string, error) {
	if strings.HasPrefix(path, "@") { // Linux would take it for an abstract socket, which anyone can reach
		path = "./" + path
	}
	if strings.Contains(path, "\x00") {
		return "", fmt.Errorf("its path has a NUL: %w", syscall.EINVAL)
	} else if len(path) > maxPath {
		return "", fmt.Errorf("its path has %d bytes, and a socket's may have %d", len(path), maxPath)
	}
	return path, nil
}
