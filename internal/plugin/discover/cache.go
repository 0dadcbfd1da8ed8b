package discover

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/opkit/opkit/internal/plugin/lease"
)

// The cache has a folder for each copy, named SUM-NAME. It holds the copy under its original name, so that process
// listings make sense, and an empty marker for each file known to have that content, so that it is not hashed again.
// Other markers tell of the checks that the copy has passed.
const (
	// EnvCache names the variable that moves the cache.
	EnvCache = "OPKIT_CACHE_DIR"

	maxCopies  = 16 // not counting those in use
	maxMarkers = 32 // of one kind, for one copy

	seenPrefix      = ".seen-"
	temporaryPrefix = "opkit-copy-"
	sumLength       = 2 * sha256.Size
	// A file can change again without changing its stamp, within one tick of the file system's clock.
	clockTick = 20 * time.Millisecond
)

// DefaultCache returns the folder for private copies, or "" for a user who has none.
func DefaultCache() string {
	if folders := Clean([]string{os.Getenv(EnvCache)}); len(folders) > 0 {
		return folders[0]
	}
	base, err := os.UserCacheDir()
	if err != nil || !filepath.IsAbs(base) {
		return ""
	}
	return filepath.Join(base, "opkit", "backends")
}

// Sweep removes the temporary copies of this user's hosts that died without cleaning up.
func Sweep() { lease.Sweep(os.TempDir(), temporaryPrefix) }

func (d *Finder) cached(from source, policy Policy) (*Program, error) {
	cache, name := policy.Cache, from.name
	if err := os.MkdirAll(cache, 0o700); err != nil {
		return nil, err
	}
	// A sticky folder will not do, since others could make a copy's folder first.
	if info, err := os.Stat(cache); err != nil || info.Mode()&fs.ModeSticky != 0 || d.trust.check(cache) != nil {
		return nil, fs.ErrPermission
	}
	seen := fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, from.Path, from.stamp)))
	// With an allow list, the sum must come from the very bytes that will run.
	verify := policy.Sums != nil
	for _, entry := range copiesIn(cache) {
		if _, err := os.Lstat(filepath.Join(cache, entry.Name(), seenPrefix+seen)); err == nil {
			if program, err := openCopy(filepath.Join(cache, entry.Name()), from, verify); err == nil {
				return program, nil
			}
		}
	}

	settled := time.Since(time.Unix(0, from.stamp.changed)) > clockTick
	fresh, err := newCopy(cache, from)
	if err != nil {
		return nil, err
	}
	defer prune(cache)
	defer fresh.Release()
	home := filepath.Join(cache, fresh.Sum+"-"+name)
	program, err := openCopy(home, from, verify)
	if err != nil {
		if err := os.MkdirAll(home, 0o700); err != nil {
			return nil, err
		}
		if err := os.Rename(fresh.Path, filepath.Join(home, name)); err != nil {
			return nil, err
		}
		if program, err = openCopy(home, from, false); err != nil {
			return nil, err
		}
	}
	if settled {
		mark(home, seenPrefix, seen)
	}
	return program, nil
}

func (d *Finder) temporaryCopy(from source) (*Program, error) {
	program, err := newCopy(os.TempDir(), from)
	if err == nil && (!filepath.IsAbs(program.Path) || d.trust.check(program.Path) != nil) {
		program.Release()
		return nil, fs.ErrPermission
	}
	return program, err
}

// newCopy copies a file into a temporary folder in parent.
func newCopy(parent string, from source) (*Program, error) {
	folder, err := lease.NewFolder(parent, temporaryPrefix)
	if err != nil {
		return nil, err
	}
	program := &Program{Path: filepath.Join(folder.Path, from.name), copy: folder, temporary: true}
	out, err := os.OpenFile(program.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700)
	if err == nil {
		if err = fs.ErrPermission; canExecute(program.Path) {
			program.Sum, err = from.copyTo(out)
		}
		if closing := out.Close(); err == nil {
			err = closing
		}
	}
	if err != nil {
		program.Release()
		return nil, err
	}
	return program, nil
}

// openCopy takes the cached copy in a folder.
func openCopy(home string, from source, verify bool) (*Program, error) {
	folder, err := lease.Take(home)
	if err != nil {
		return nil, err
	}
	program := &Program{Path: filepath.Join(home, from.name), Sum: filepath.Base(home)[:sumLength], copy: folder}
	if !program.intact(from.stamp.size, verify) {
		folder.Release()
		return nil, errors.New("the cached copy is damaged")
	}
	_ = os.Chtimes(home, time.Time{}, time.Now()) // for prune
	return program, nil
}

func (p *Program) intact(size int64, verify bool) bool {
	content, err := os.Open(p.Path)
	if err != nil {
		return false
	}
	defer content.Close()
	if info, err := content.Stat(); err != nil || info.Size() != size || !canExecute(p.Path) {
		return false
	}
	if !verify {
		return true
	}
	sum, err := sumOf(content)
	return err == nil && sum == p.Sum
}

// mark writes a marker, if it can.
func mark(home, prefix, name string) {
	if markers := markersIn(home, prefix); len(markers) >= maxMarkers {
		removeAll(markers)
	}
	_ = os.WriteFile(filepath.Join(home, prefix+name), nil, 0o600)
}

func markersIn(home, prefix string) (paths []string) {
	entries, _ := os.ReadDir(home)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) {
			paths = append(paths, filepath.Join(home, entry.Name()))
		}
	}
	return paths
}

func removeAll(paths []string) {
	for _, path := range paths {
		_ = os.Remove(path)
	}
}

// copiesIn lists the cache's own folders, latest used first.
func copiesIn(cache string) []fs.FileInfo {
	var copies []fs.FileInfo
	entries, _ := os.ReadDir(cache)
	for _, entry := range entries {
		sum, _, named := strings.Cut(entry.Name(), "-")
		if info, err := entry.Info(); err == nil && info.IsDir() && named && len(sum) == sumLength {
			copies = append(copies, info)
		}
	}
	slices.SortFunc(copies, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	return copies
}

func prune(cache string) {
	lease.Sweep(cache, temporaryPrefix)
	copies := copiesIn(cache)
	for _, old := range copies[min(len(copies), maxCopies):] {
		lease.RemoveUnused(filepath.Join(cache, old.Name()))
	}
}
