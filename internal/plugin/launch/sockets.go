package launch

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/opkit/opkit/internal/plugin/lease"
)

const (
	socketFolderPrefix = "opkit-sock-"
	// A socket's path must fit in 104 bytes on macOS. Two random numbers and "/plugin" are added to ours.
	maxSocketBase = 103 - len("/"+socketFolderPrefix+"4294967295/plugin4294967295")
)

// ErrNoSocketFolder reports that the host may write nowhere.
var ErrNoSocketFolder = errors.New("no folder can hold its socket")

// socketFolder is the private folder where one plugin listens.
type socketFolder struct {
	*lease.Folder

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
		if filepath.IsAbs(base) && len(base) <= maxSocketBase && !slices.Contains(bases, base) && !strings.ContainsAny(base, "|\n") {
			bases = append(bases, base)
		}
	}
	return bases
}

func newSocketFolder() (*socketFolder, error) {
	var failures []error
	for _, base := range socketBases() {
		folder, err := lease.NewFolder(base, socketFolderPrefix)
		if err == nil {
			return &socketFolder{Folder: folder}, nil
		}
		failures = append(failures, err)
	}
	return nil, fmt.Errorf("%w; want a writable one whose path has at most %d bytes:\n%w", ErrNoSocketFolder, maxSocketBase, errors.Join(failures...))
}

// unlink removes the folder early where the socket can be reached without it. Then not even a host that is killed
// leaves anything behind.
func (f *socketFolder) unlink(address string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.socket, f.alias = holdSocket(address); f.socket != nil {
		_ = os.RemoveAll(f.Path)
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
	closeAll(f.socket)
	f.Remove()
	f.socket = nil
}

// Sweep removes the socket folders of this user's hosts that died without cleaning up.
func Sweep() {
	for _, base := range socketBases() {
		lease.Sweep(base, socketFolderPrefix)
	}
}
