//go:build unix

package admin

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"syscall"
)

// listenPrivately sets the socket's mode between bind and listen, while nobody can connect.
// net.Listen has no such moment, and the umask belongs to the whole process.
func listenPrivately(path string) (net.Listener, error) {
	path, err := address(path)
	if err != nil {
		return nil, err
	}
	if err := removeStale(path); err != nil {
		return nil, err
	}
	fd, err := newSocket()
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), path)
	defer file.Close() // the listener has a copy
	if err := syscall.Bind(fd, &syscall.SockaddrUnix{Name: path}); errors.Is(err, syscall.EADDRINUSE) {
		return nil, ErrInUse
	} else if err != nil {
		return nil, err
	}
	l := &fileListener{remove: remover(path)}
	if err = os.Chmod(path, 0o600); err == nil {
		err = syscall.Listen(fd, syscall.SOMAXCONN)
	}
	if err == nil {
		l.Listener, err = net.FileListener(file)
	}
	if err != nil {
		l.remove()
		return nil, err
	}
	return l, nil
}

// newSocket returns one that no plugin inherits.
func newSocket() (int, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fd)
	}
	return fd, err
}

// removeStale clears away the socket of a host that died.
func removeStale(path string) error {
	info, err := os.Lstat(path)
	if err != nil {
		return nil //nolint:nilerr // there is none, or bind will say what is wrong
	} else if info.Mode().Type() != fs.ModeSocket {
		return errors.New("something that is not a socket is there")
	}
	conn, err := net.DialTimeout("unix", path, patience)
	switch {
	case err == nil:
		_ = conn.Close()
		return ErrInUse
	case errors.Is(err, syscall.ECONNREFUSED):
		return os.Remove(path)
	}
	return err
}

// remover returns a function that removes the file now at path, but not a successor, from any working directory.
func remover(path string) func() {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	made, _ := os.Lstat(path)
	return sync.OnceFunc(func() {
		if now, err := os.Lstat(path); err == nil && os.SameFile(made, now) {
			_ = os.Remove(path)
		}
	})
}

// fileListener removes its file when it is closed.
type fileListener struct {
	net.Listener
	remove func()
}

func (l *fileListener) Close() error {
	l.remove()
	return l.Listener.Close()
}
