package discover

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/opkit/opkit/internal/kernel/workers"
	"github.com/opkit/opkit/internal/plugin/lease"
)

// Policy says what may run, and where its copies go.
type Policy struct {
	Sums     []string // the SHA-256 sums that may run, from ParseSums; nil allows any
	Launcher bool     // whether a launcher runs the files, which then need not suit this machine
	Cache    string   // the folder for copies; "" for none
	Trusted  []string // absolute folders, as from Clean, in which permissions are not examined
}

// ParseSums checks SHA-256 sums, each alone or as a line of sha256sum's output. The result is never nil.
func ParseSums(lines []string) ([]string, error) {
	sums := []string{}
	for _, line := range lines {
		sum, _, _ := strings.Cut(strings.ToLower(strings.TrimSpace(line)), " ")
		if raw, err := hex.DecodeString(sum); err != nil || len(raw) != sha256.Size {
			return nil, fmt.Errorf("%q is not a SHA-256 sum of 64 hexadecimal digits", line)
		}
		sums = append(sums, sum)
	}
	return sums, nil
}

// Program is a file that has been cleared to run.
type Program struct {
	Path string // a private copy, or the file itself
	Sum  string // SHA-256 of the content

	copy      *lease.Folder // nil if it runs in place
	temporary bool
	origin    string    // the original's folder
	imports   []string  // the libraries that it is linked against, on macOS and Windows
	starting  time.Time // when its latest process was about to start
	passed    Fingerprint
}

// InPlace reports whether Path is the original, whose content may change.
func (p *Program) InPlace() bool { return p.copy == nil }

// Release says that the program will not be started again. Until then its copy is kept.
func (p *Program) Release() {
	switch {
	case p.temporary:
		p.copy.Remove()
	case p.copy != nil:
		p.copy.Release()
	}
}

// Discard is Release for a program that is not worth caching, or whose copy may be damaged.
func (p *Program) Discard() {
	p.Release()
	if p.copy != nil {
		lease.RemoveUnused(p.copy.Path)
	}
}

// Prepare checks a file and makes it ready to run. Its errors are of type *Refusal.
func (d *Finder) Prepare(file File, policy Policy) (*Program, error) {
	switch {
	case file.Refusal != nil:
		return nil, file.Refusal
	case !file.stamp.mode.IsRegular():
		return nil, &Refusal{Reason: "it is not a regular file", Remedy: "name the backend's executable"}
	}
	content, err := openWithoutBlocking(file.Path)
	if err != nil {
		return nil, unreadable(err)
	}
	defer content.Close()
	found, refusal := checkFormat(file, content, policy.Launcher)
	if refusal != nil {
		return nil, refusal
	}

	origin := filepath.Dir(file.Path)
	if resolved, err := filepath.EvalSymlinks(file.Path); err == nil {
		origin = filepath.Dir(resolved)
	}
	imports := importsOf(content, found.os)
	found.inPlace = found.inPlace || importsNeighbour(imports, origin)
	program, err := d.place(source{file, content, copyName(file, found)}, found, policy)
	if err != nil {
		return nil, err
	}
	if program.InPlace() && found.os == "windows" && filepath.Ext(file.Path) == "" && !policy.Launcher {
		return nil, &Refusal{Reason: "Windows starts no program whose name has no extension", Remedy: "add .exe to its name"}
	}
	program.origin, program.imports = origin, imports
	if policy.Sums != nil && !slices.Contains(policy.Sums, program.Sum) {
		program.Discard()
		return nil, &Refusal{
			Reason: "its SHA-256 sum " + program.Sum + " is not among those allowed",
			Remedy: "if you trust the file, add its sum to the host's list",
		}
	}
	return program, nil
}

// place finds the best place to run a file from: the cache, a temporary folder, or where it is.
func (d *Finder) place(from source, found format, policy Policy) (*Program, error) {
	if !found.inPlace {
		if program, err := d.cached(from, policy); err == nil || errors.As(err, new(*Refusal)) {
			return program, err
		}
		if program, err := d.temporaryCopy(from); err == nil || errors.As(err, new(*Refusal)) {
			return program, err
		}
	}
	sum, err := from.copyTo(io.Discard)
	if err != nil {
		if !errors.As(err, new(*Refusal)) {
			err = unreadable(err)
		}
		return nil, err
	}
	return &Program{Path: from.Path, Sum: sum}, nil
}

// source is an open File.
type source struct {
	File
	content *os.File
	name    string // for a copy
}

// copyName gives a program for Windows the extension without which it would not start.
func copyName(file File, found format) string {
	name := filepath.Base(file.Path)
	if found.os == "windows" && !strings.EqualFold(filepath.Ext(name), ".exe") {
		return name + ".exe"
	}
	return name
}

// copyTo writes the content to w and returns its sum. It refuses a file that is not, throughout, the one that was
// checked.
func (s source) copyTo(w io.Writer) (string, error) {
	sum, err := sumOf(io.TeeReader(io.NewSectionReader(s.content, 0, s.stamp.size), w))
	if err != nil {
		return "", err
	}
	if info, err := s.content.Stat(); err != nil || stampOf(info) != s.stamp {
		return "", &Refusal{Reason: "the file changed while it was being read", Remedy: halfWritten().Remedy}
	}
	return sum, nil
}

func sumOf(r io.Reader) (string, error) {
	hash := sha256.New()
	_, err := io.CopyBuffer(yielding{hash}, r, make([]byte, 512<<10))
	return hex.EncodeToString(hash.Sum(nil)), err
}

// yielding steps aside after each write.
type yielding struct{ io.Writer }

func (w yielding) Write(p []byte) (int, error) {
	defer workers.StepAside()
	return w.Writer.Write(p)
}
