package discover

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"
	"time"
)

// passPrefix starts the name of an empty file beside a cached copy, which says that the copy passed a check. The
// number is the version of that format, and of what a Fingerprint covers.
const passPrefix = ".passed-1-"

// Fingerprint is a SHA-256 sum of all that a check's outcome depends on. It is empty if that cannot be known.
//
// Only passes are remembered. A failure may be the moment's doing, and one that is not will happen again.
type Fingerprint string

// hostBuild identifies the running program, which holds the cases and the reference. It is empty if it is unknown.
var hostBuild = sync.OnceValue(func() string {
	info, err := os.Stat(runningProgram())
	if err != nil {
		return ""
	}
	build, _ := debug.ReadBuildInfo()
	return fmt.Sprint(stampOf(info), build)
})

// Fingerprint covers the program, the libraries that its process has loaded, the host's build, and whatever else the
// caller knows to matter. A program that runs in place has none, since it may read any of its neighbours.
func (p *Program) Fingerprint(pid int, circumstances string) Fingerprint {
	if p.InPlace() || hostBuild() == "" {
		return ""
	}
	libraries, known := p.loadedLibraries(pid)
	copied, err := os.Stat(p.Path)
	if !known || err != nil {
		return ""
	}
	hash := sha256.New()
	fmt.Fprintf(hash, "%q %q %s %v\n", hostBuild(), circumstances, p.Sum, stampOf(copied))
	for _, path := range libraries {
		info, err := os.Stat(path)
		if err != nil {
			return ""
		}
		if os.SameFile(info, copied) {
			continue
		}
		// What changed since the process may have begun need not be what it loaded.
		stamp := stampOf(info)
		if time.Unix(0, stamp.changed).After(p.starting.Add(-clockTick)) {
			return ""
		}
		fmt.Fprintf(hash, "%q %v\n", path, stamp)
	}
	return Fingerprint(fmt.Sprintf("%x", hash.Sum(nil)))
}

// Starting says that a process of the program is about to be started.
func (p *Program) Starting() { p.starting = time.Now() }

// HasPassed reports whether the program has passed a check with this fingerprint, in this host or an earlier one.
func (p *Program) HasPassed(f Fingerprint) bool {
	if f == "" {
		return false
	}
	if f == p.passed {
		return true
	}
	_, err := os.Lstat(filepath.Join(p.copy.Path, passPrefix+string(f)))
	return err == nil
}

// RememberPass notes a pass. If the cache cannot be written, it lasts as long as p does.
func (p *Program) RememberPass(f Fingerprint) {
	if p.passed = f; f != "" {
		mark(p.copy.Path, passPrefix, string(f))
	}
}

// ForgetPasses is for a program that has failed a check, and so may depend on more than a Fingerprint covers.
func (p *Program) ForgetPasses() {
	if p.passed = ""; !p.InPlace() {
		removeAll(markersIn(p.copy.Path, passPrefix))
	}
}
