//go:build unix

package record

import (
	"errors"
	"os"
	"syscall"
)

func tryLock(path string) (unlock func(), err error) {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return nil, err
	}
	unlock = func() {
		// A plugin that is being forked shares the lock, so closing alone might not end it.
		_ = syscall.Flock(int(f.Fd()), syscall.LOCK_UN)
		_ = f.Close()
	}
	// Any other error is of a file system that has no locks, which still serves one host.
	if errors.Is(syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK) || wasReplaced(f) {
		unlock()
		return nil, errBusy
	}
	return unlock, nil
}

func wasReplaced(f *os.File) bool {
	opened, errOpened := f.Stat()
	named, errNamed := os.Stat(f.Name())
	return errOpened != nil || errNamed != nil || !os.SameFile(opened, named)
}
