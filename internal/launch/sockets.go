package launch

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
)

const (
	socketFolderPrefix = "opkit-sock-"
	// A socket's path must fit in 104 bytes on macOS. Two random numbers and "/plugin" are added to ours.
	maxSocketBase = 103 - len("/"+socketFolderPrefix+"4294967295/plugin4294967295")
)

// socketFolder is the private folder where one plugin listens. Its host holds a lock on it, so a folder that can be
// locked is a leftover.
type socketFolder struct {
	path string
	lock *os.File

	mu     sync.Mutex
	socket *os.File // keeps the socket reachable after the folder has gone
	alias  string   // the path by which it does
}

// socketBases lists the places for socket folders, best first.
func socketBases() []string {
	if runtime.GOOS == "windows" { // the folder stays empty there
		return []string{os.TempDir()}
	}
	var bases []string
	for _, base := range []string{os.TempDir(), os.Getenv("XDG_RUNTIME_DIR"), "/tmp", "/dev/shm"} {
		// "|" separates the fields of the handshake.
		if filepath.IsAbs(base) && len(base) <= maxSocketBase && !strings.ContainsAny(base, "|\n") {
			bases = append(bases, base)
		}
	}
	return bases
}

func newSocketFolder() (*socketFolder, error) {
	var failures []error
	for _, base := range socketBases() {
		for range 3 { // another host's Sweep can take the folder before we lock it
			path, err := os.MkdirTemp(base, socketFolderPrefix)
			if err != nil {
				failures = append(failures, err)
				break
			}
			lock, err := lockFolder(path)
			if err == nil {
				return &socketFolder{path: path, lock: lock}, nil
			}
			failures = append(failures, err)
			_ = os.Remove(path)
		}
	}
	return nil, fmt.Errorf("no folder can hold its socket; set TMPDIR to a writable one whose path has at most %d bytes: %w",
		maxSocketBase, errors.Join(failures...))
}

// unlink removes the folder early where the socket can be reached without it. Then not even a host that is killed
// leaves anything behind.
func (f *socketFolder) unlink(address string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.socket, f.alias = holdSocket(address); f.socket != nil {
		_ = os.RemoveAll(f.path)
	}
}

// resolve returns what to dial for the address that the plugin announced.
func (f *socketFolder) resolve(address string) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.socket != nil {
		return f.alias
	}
	return address
}

func (f *socketFolder) remove() {
	f.mu.Lock()
	defer f.mu.Unlock()
	closeAll(f.lock, f.socket)
	_ = os.RemoveAll(f.path)
	f.socket = nil
}

// Sweep removes the socket folders of this user's hosts that died without cleaning up.
func Sweep() {
	for _, base := range socketBases() {
		entries, _ := os.ReadDir(base)
		for _, entry := range entries {
			if entry.IsDir() && strings.HasPrefix(entry.Name(), socketFolderPrefix) {
				sweepFolder(filepath.Join(base, entry.Name()))
			}
		}
	}
}
