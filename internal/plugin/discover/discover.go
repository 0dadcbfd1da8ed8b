// Package discover finds backend files, decides whether they may run, keeps private copies of them, and watches them.
package discover

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

const (
	// Prefix starts the file name of every backend in a search folder.
	Prefix = "opkit-backend-"
	// EnvPath names the variable that lists the search folders.
	EnvPath = "OPKIT_BACKEND_PATH"
	// EnvTrusted names the variable that lists the folders whose permissions are not examined.
	EnvTrusted = "OPKIT_TRUSTED_FOLDERS"
)

// Refusal says why a file may not run, and what to do about it.
type Refusal struct{ Reason, Remedy string }

func (r *Refusal) Error() string { return r.Reason + " (" + r.Remedy + ")" }

// File is a backend's file at one moment.
type File struct {
	Path    string
	Refusal *Refusal // set if it is unreadable, or other users could have changed it
	stamp   stamp
}

// stamp changes whenever a file's content or permissions do.
type stamp struct {
	device, inode           uint64
	size, modified, changed int64
	mode                    fs.FileMode
}

// Name is what the file's name suggests that its backend is called.
func (f File) Name() string {
	return strings.TrimSuffix(strings.TrimPrefix(filepath.Base(f.Path), Prefix), ".exe")
}

// Same reports whether nothing has happened to the file between two looks at it.
func (f File) Same(g File) bool {
	if f.Refusal == nil || g.Refusal == nil {
		return f == g
	}
	return f.Path == g.Path && f.stamp == g.stamp && *f.Refusal == *g.Refusal
}

// DefaultFolders returns the search folders, in order: those of OPKIT_BACKEND_PATH if it is set, or else the running
// program's folder and InstallFolder.
func DefaultFolders() []string {
	if list, set := os.LookupEnv(EnvPath); set {
		return Clean(filepath.SplitList(list))
	}
	var beside string
	if program := runningProgram(); program != "" {
		beside = filepath.Dir(program)
	}
	return Clean([]string{beside, InstallFolder()})
}

// TrustedFolders returns the folders of OPKIT_TRUSTED_FOLDERS.
func TrustedFolders() []string { return Clean(filepath.SplitList(os.Getenv(EnvTrusted))) }

// InstallFolder returns the user's own backend folder, or "" for a user with no home.
func InstallFolder() string {
	home, err := os.UserHomeDir()
	if err != nil || !filepath.IsAbs(home) {
		return ""
	}
	return filepath.Join(home, ".local", "lib", "opkit")
}

// Clean makes folders absolute and drops repeats. Unlike in PATH, an empty entry is not the working directory.
func Clean(folders []string) []string {
	var clean []string
	for _, folder := range folders {
		if abs, err := filepath.Abs(folder); folder != "" && err == nil && !slices.Contains(clean, abs) {
			clean = append(clean, abs)
		}
	}
	return clean
}

func runningProgram() string {
	program, _ := os.Executable()
	if resolved, err := filepath.EvalSymlinks(program); program != "" && err == nil {
		return resolved
	}
	return program
}

// Finder looks at files on behalf of the running program.
type Finder struct{ trust trust }

// NewFinder returns a Finder that trusts the TrustedFolders.
func NewFinder() *Finder { return NewFinderTrusting(TrustedFolders()) }

// NewFinderTrusting returns a Finder that does not examine permissions in these folders, or on the way to them.
func NewFinderTrusting(folders []string) *Finder { return &Finder{newTrust(runningProgram(), folders)} }

// Scan lists the backend files in a folder, by name. If other users could replace any of them, the files are listed with
// that refusal, which is also the error.
func (d *Finder) Scan(folder string) ([]File, error) {
	dir, err := openWithoutBlocking(folder)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	if err != nil {
		return nil, err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !isBackendName(name) })
	slices.Sort(names)

	refusal := d.trust.check(folder)
	var files []File
	for _, name := range names {
		file, err := d.Stat(filepath.Join(folder, name))
		if err != nil || file.stamp.mode.IsDir() {
			continue
		}
		if refusal != nil {
			file.Refusal = refusal
		}
		files = append(files, file)
	}
	if refusal != nil {
		return files, refusal
	}
	return files, nil
}

// Stat looks at the file at an absolute path, through any links. It fails only if nothing is there.
func (d *Finder) Stat(path string) (File, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		return File{}, err
	case err != nil:
		return File{Path: path, Refusal: unreadable(err)}, nil
	}
	return File{Path: path, stamp: stampOf(info), Refusal: d.trust.check(path)}, nil
}

// StatListed is Stat for a file in a search folder: it returns what Scan would.
func (d *Finder) StatListed(path string) (File, error) {
	file, err := d.Stat(path)
	if refusal := d.trust.check(filepath.Dir(path)); refusal != nil {
		file.Refusal = refusal
	}
	return file, err
}

func unreadable(err error) *Refusal {
	return &Refusal{Reason: err.Error(), Remedy: "make it readable by this user"}
}

// isBackendName leaves out backups, downloads in progress and the files that come with a release.
func isBackendName(name string) bool {
	switch filepath.Ext(name) {
	case ".bak", ".old", ".orig", ".new", ".tmp", ".part", ".dpkg-new", ".dpkg-tmp", ".sha256", ".sig", ".gz", ".zip":
		return false
	}
	return strings.HasPrefix(name, Prefix) && name != Prefix && !strings.HasSuffix(name, "~")
}
