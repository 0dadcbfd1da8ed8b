package released

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
)

var commit = flag.String("commit", "", "the released commit")

const module = "github.com/opkit/opkit"

// A version is a source tree, and a folder with its opsctl and bundled plugins.
type version struct{ tree, bin string }

var (
	then, now version
	vector    = map[string]string{"amd64": "avx2", "arm64": "neon"}[runtime.GOARCH]
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestMain(m *testing.M) {
	flag.Parse()
	work, status := must(os.MkdirTemp("", "opkit-released-")), 1
	if err := prepare(work); err != nil {
		fmt.Println(err)
	} else {
		status = m.Run()
	}
	os.RemoveAll(work)
	os.Exit(status)
}

func prepare(work string) error {
	if *commit == "" {
		return nil
	}
	then = version{filepath.Join(work, "source"), filepath.Join(work, "then")}
	now = version{must(filepath.Abs("../../..")), filepath.Join(work, "now")}
	archive := filepath.Join(work, "source.tar")
	if _, err := output(now.tree, "git", "archive", "--prefix=source/", "-o", archive, *commit); err != nil {
		return fmt.Errorf("the released commit %s is not in this checkout; fetch the history, with git fetch --unshallow\n%w", *commit, err)
	}
	if _, err := output(work, "tar", "-xf", archive); err != nil {
		return err
	}
	return errors.Join(then.buildPrograms(), now.buildPrograms(), os.Setenv("OPKIT_CACHE_DIR", filepath.Join(work, "cache")))
}

func needRelease(t *testing.T) {
	t.Helper()
	if *commit == "" {
		t.Skip("it needs -commit; run .ci/run released")
	}
}

// With -trimpath, the build cache serves every copy of a tree.
func (v version) build(target string, sources ...string) error {
	_, err := output(v.tree, "go", append([]string{"build", "-trimpath", "-buildvcs=false", "-o", target}, sources...)...)
	return err
}

func (v version) buildPrograms() error {
	programs := []string{"./cmd/opsctl", "./cmd/opkit-backend-generic", "./cmd/opkit-backend-" + vector}
	if v == now && vector == "avx2" {
		programs = append(programs, "./cmd/opkit-backend-avx512")
	}
	return v.build(v.bin+"/", programs...)
}

// tutorial builds the backend that the released tutorial ends with on v, and returns its folder.
func (v version) tutorial(t *testing.T) string {
	t.Helper()
	page := must(os.ReadFile(filepath.Join(then.tree, "docs/writing-a-backend.md")))
	source, folder := t.TempDir(), t.TempDir()
	for _, file := range regexp.MustCompile("(?s)Write `(\\w+\\.go)`:\n\n```go\n(.*?)```").FindAllSubmatch(page, -1) {
		must(0, os.WriteFile(filepath.Join(source, string(file[1])), file[2], 0o644))
	}
	if err := v.build(filepath.Join(folder, "opkit-backend-mine"), must(filepath.Glob(filepath.Join(source, "*.go")))...); err != nil {
		t.Fatal(err)
	}
	return folder
}

func output(folder, program string, args ...string) (string, error) {
	command := exec.Command(program, args...)
	command.Dir = folder
	return outputOf(command)
}

func outputOf(command *exec.Cmd) (string, error) {
	var complaints bytes.Buffer
	command.Stderr = &complaints
	out, err := command.Output()
	if err != nil {
		err = fmt.Errorf("%v: %w\n%s%s", command, err, out, &complaints)
	}
	return string(out), err
}

// The released examples borrowed a few internal packages, which are no API. They get copies of those.
func TestReleasedProgramsCompile(t *testing.T) {
	needRelease(t)
	examples := t.TempDir()
	must(0, os.CopyFS(examples, os.DirFS(filepath.Join(then.tree, "examples"))))
	must(0, os.CopyFS(filepath.Join(examples, "internal/borrowed"), os.DirFS(filepath.Join(then.tree, "internal"))))
	must(0, filepath.WalkDir(examples, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".go" {
			return err
		}
		source := strings.ReplaceAll(string(must(os.ReadFile(path))), `"`+module+"/internal/", `"`+module+"/examples/internal/borrowed/")
		return os.WriteFile(path, []byte(source), 0o644)
	}))
	for _, name := range []string{"example_test.go", "helpers_test.go"} {
		must(0, os.WriteFile(filepath.Join(examples, name), must(os.ReadFile(filepath.Join(then.tree, name))), 0o644))
	}
	for _, args := range [][]string{
		{"mod", "edit", "-replace", module + "=" + now.tree},
		{"build", "-mod=mod", "-trimpath", "-buildvcs=false", "./classify", "./demo", "./embed", "./pipeline", "./server"},
		{"test", "-mod=mod", "-trimpath", "-vet=off", "example_test.go", "helpers_test.go"}, // which also checks what they print
	} {
		if _, err := output(examples, "go", args...); err != nil {
			t.Fatal(err)
		}
	}
}
