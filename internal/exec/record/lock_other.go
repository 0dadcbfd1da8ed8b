//go:build !unix

package record

import (
	"os"
	"sync"
)

// An open file cannot be replaced here, so the lock reaches no further than this process.
var locked sync.Mutex

func tryLock(path string) (unlock func(), err error) {
	if !locked.TryLock() {
		return nil, errBusy
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		locked.Unlock()
		return nil, err
	}
	_ = f.Close()
	return locked.Unlock, nil
}
