package scaffold

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
)

const modulePath = "github.com/opkit/opkit"

// Source is the opkit that a new module builds on: a checkout, or a release.
// A module on a release needs go mod tidy, for its go.sum.
type Source struct {
	Dir     string
	Version string // if there is no Dir
}

// Checkout returns the Source in dir.
func Checkout(dir string) (Source, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return Source{}, err
	}
	text, err := os.ReadFile(filepath.Join(dir, "go.mod"))
	if err != nil || !regexp.MustCompile(`(?m)^module `+regexp.QuoteMeta(modulePath)+`\s*$`).Match(text) {
		return Source{}, fmt.Errorf("%s is not a checkout of opkit: it has no go.mod for %s", dir, modulePath)
	}
	return Source{Dir: dir}, nil
}

// Own returns the Source that this program was built from: its release, or else
// the checkout where it lies or was compiled.
func Own() (Source, error) {
	// Only a module that was downloaded has a sum.
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Path == modulePath && info.Main.Sum != "" {
		return Source{Version: info.Main.Version}, nil
	}
	program, _ := os.Executable()
	_, compiled, _, _ := runtime.Caller(0)
	for _, path := range []string{program, compiled} {
		for dir := filepath.Dir(path); filepath.IsAbs(dir) && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			if source, err := Checkout(dir); err == nil {
				return source, nil
			}
		}
	}
	return Source{}, errors.New("this opsctl was built from a checkout that it cannot find; name one with --opkit-dir")
}

// moduleFiles returns go.mod and go.sum. A module on a checkout takes over its
// requirements and sums, so that it builds with no further step.
func (s Source) moduleFiles(name string) (map[string][]byte, error) {
	head := "module opkit-backend-" + name + "\n\n"
	if s.Dir == "" {
		return map[string][]byte{"go.mod": fmt.Appendf(nil, "%sgo 1.26.0\n\nrequire %s %s\n", head, modulePath, s.Version)}, nil
	}
	own, errMod := os.ReadFile(filepath.Join(s.Dir, "go.mod"))
	sums, errSum := os.ReadFile(filepath.Join(s.Dir, "go.sum"))
	if err := errors.Join(errMod, errSum); err != nil {
		return nil, err
	}
	var language, indirect string
	for line := range strings.Lines(string(own)) {
		line, _, _ = strings.Cut(line, "//")
		switch words := strings.Fields(strings.TrimPrefix(line, "require ")); {
		case len(words) != 2:
		case words[0] == "go":
			language = words[1]
		case strings.Contains(words[0], ".") && strings.HasPrefix(words[1], "v"):
			indirect += "\t" + words[0] + " " + words[1] + " // indirect\n"
		}
	}
	dir := filepath.ToSlash(s.Dir)
	if strings.ContainsAny(dir, " \t\"'`()[]{},") {
		dir = strconv.Quote(dir)
	}
	mod := fmt.Appendf(nil, "%sgo %s\n\nrequire %s v0.0.0\n\nrequire (\n%s)\n\nreplace %[3]s => %[5]s\n", head, language, modulePath, indirect, dir)
	return map[string][]byte{"go.mod": mod, "go.sum": sums}, nil
}
