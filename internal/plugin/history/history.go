// Package history keeps the versions of a backend that installs have replaced, so that they can be restored.
//
// They lie beside the backend's file, where hosts do not search:
//
//	.opkit-history/v1/opkit-backend-NAME/000001-SUM
//	.opkit-history/v1/opkit-backend-NAME/restored     identifies the file that the latest rollback put in place
//
// Each change is one rename, so an interrupted command leaves a whole backend and a usable history.
package history

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Depth is how many earlier versions are kept of each backend.
const Depth = 5

// ErrEmpty says that no earlier version is kept.
var ErrEmpty = errors.New("no earlier version is kept")

// History is that of the backend's file at this path.
type History string

// Version is a file that was replaced.
type Version struct {
	Path, Sum string
	number    int
}

const versionName = "%06d-%s"

func (h History) folder() string {
	return filepath.Join(filepath.Dir(string(h)), ".opkit-history", "v1", filepath.Base(string(h)))
}

func (h History) marker() string { return filepath.Join(h.folder(), "restored") }

// versions lists the oldest first.
func (h History) versions() (versions []Version, _ error) {
	entries, err := os.ReadDir(h.folder())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		v := Version{Path: filepath.Join(h.folder(), entry.Name())}
		if _, err := fmt.Sscanf(entry.Name(), versionName, &v.number, &v.Sum); err == nil {
			versions = append(versions, v)
		}
	}
	return versions, err
}

// Install renames staged to the backend's file, and keeps what was there if that is different.
func (h History) Install(staged string) error {
	sum, err := Sum(staged)
	if err != nil {
		return err
	}
	old, err := Sum(string(h))
	if err == nil && old != sum {
		err = h.keep(old)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("keeping the version that it replaces: %w", err)
	}
	return os.Rename(staged, string(h))
}

// keep copies the backend's file. A link would share in any later overwriting of it.
func (h History) keep(sum string) error {
	versions, err := h.versions()
	if err != nil {
		return err
	}
	var last Version
	if len(versions) > 0 {
		last = versions[len(versions)-1]
	}
	if last.Sum == sum { // an interrupted install has kept it
		return nil
	}
	if err := copyProgram(string(h), filepath.Join(h.folder(), fmt.Sprintf(versionName, last.number+1, sum))); err != nil {
		return err
	}
	for _, v := range versions[:max(len(versions)+1-Depth, 0)] {
		_ = os.Remove(v.Path) // the next install tries again
	}
	return nil
}

func copyProgram(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	partial, err := os.CreateTemp(filepath.Dir(to), ".partial-")
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	_, err = io.Copy(partial, source)
	if err := errors.Join(err, partial.Chmod(0o755), partial.Sync(), partial.Close()); err != nil {
		return err
	}
	return os.Rename(partial.Name(), to)
}

// Rollback puts the latest of the earlier versions in place of the backend's file, and returns its sum.
func (h History) Rollback() (sum string, _ error) {
	versions, err := h.versions()
	if err != nil {
		return "", err
	} else if len(versions) == 0 {
		return "", ErrEmpty
	}
	v := versions[len(versions)-1]
	if sum, err = Sum(v.Path); err != nil {
		return "", err
	} else if sum != v.Sum {
		return "", fmt.Errorf("the copy %s is damaged: its SHA-256 sum is now %s; remove it to reach the version before", v.Path, sum)
	}
	// The marker comes first, since a host may see the file at once.
	if err := os.WriteFile(h.marker(), []byte(identity(v.Path, sum)), 0o644); err != nil {
		return "", err
	}
	return sum, os.Rename(v.Path, string(h))
}

// IsRestored reports whether the backend's file, which has this sum, was put there by Rollback.
func (h History) IsRestored(sum string) bool {
	marked, err := os.ReadFile(h.marker())
	return err == nil && string(marked) == identity(string(h), sum)
}

// identity outlasts a rename, but tells a file from a later copy of it.
func identity(path, sum string) string {
	var modified int64
	if info, err := os.Stat(path); err == nil {
		modified = info.ModTime().UnixNano()
	}
	return fmt.Sprintln(sum, modified)
}

// Uninstall removes the backend's file and its earlier versions.
func (h History) Uninstall() error {
	if err := errors.Join(os.Remove(string(h)), os.RemoveAll(h.folder())); err != nil {
		return err
	}
	format := filepath.Dir(h.folder())
	_, _ = os.Remove(format), os.Remove(filepath.Dir(format)) // these stay if another backend has a history
	return nil
}

// Sum returns the SHA-256 sum of a file.
func Sum(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return hex.EncodeToString(hash.Sum(nil)), err
}
