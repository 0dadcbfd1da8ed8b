//go:build unix

package discover

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, content string) string {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path, []byte(content), 0o755))
	return path
}

// native returns the smallest content that looks like a program for this machine.
func native(payload string) string { return program(runtime.GOOS, runtime.GOARCH) + payload }

func program(goos, arch string) string {
	if goos == "darwin" {
		return "\xcf\xfa\xed\xfe" + map[string]string{"amd64": "\x07", "arm64": "\x0c"}[arch] + "\x00\x00\x01"
	}
	header := make([]byte, 64)
	copy(header, "\x7fELF\x02\x01\x01")
	header[18], header[20] = map[string]byte{"amd64": 62, "arm64": 183, "riscv": 243}[arch], 1
	return string(header)
}

func prepare(t *testing.T, path string, policy Policy) (*Program, error) {
	t.Helper()
	finder := NewFinder()
	file, err := finder.Stat(path)
	check(t, err)
	program, err := finder.Prepare(file, policy)
	if err == nil {
		t.Cleanup(program.Release)
	}
	return program, err
}

func mustPrepare(t *testing.T, path string, policy Policy) *Program {
	t.Helper()
	program, err := prepare(t, path, policy)
	check(t, err)
	return program
}

func wantRefusal(t *testing.T, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func wantContent(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); string(got) != want {
		t.Errorf("%s holds %q, want %q (%v)", path, got, want, err)
	}
}

func TestDefaultFolders(t *testing.T) {
	t.Setenv("HOME", "/home/u")
	for list, want := range map[string][]string{"": nil, ":/b::/a/:/b": {"/b", "/a"}} {
		t.Setenv(EnvPath, list)
		if got := DefaultFolders(); !slices.Equal(got, want) {
			t.Errorf("%q gives %q", list, got)
		}
	}
	check(t, os.Unsetenv(EnvPath))
	if got := DefaultFolders(); !slices.Equal(got, []string{filepath.Dir(runningProgram()), "/home/u/.local/lib/opkit"}) {
		t.Errorf("by default: %q", got)
	}
}

func TestScanListsOnlyBackends(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"opsctl", Prefix + "b.py", Prefix + "a", Prefix + "a.bak", Prefix + "a~", Prefix + "src/main.go"} {
		write(t, filepath.Join(dir, name), "")
	}
	files, err := NewFinder().Scan(dir)
	if err != nil || len(files) != 2 || files[0].Name() != "a" || files[1].Name() != "b.py" {
		t.Errorf("got %v, %v", files, err)
	}
}

func TestWhatCannotRunIsRefused(t *testing.T) {
	self, err := os.ReadFile(os.Args[0])
	check(t, err)
	cases := map[string]string{
		"":                        "cut short",
		"notes":                   "neither a program nor a script",
		"MZ":                      "built for windows,",
		program("linux", "riscv"): "built for linux/riscv",
	}
	if runtime.GOOS == "linux" {
		cases[string(self[:1<<20])] = "cut short"
	}
	dir, policy := t.TempDir(), Policy{Cache: t.TempDir()}
	for content, want := range cases {
		_, err := prepare(t, write(t, dir+"/b", content), policy)
		wantRefusal(t, err, want)
	}
	check(t, os.Chmod(write(t, dir+"/b", native("")), 0o644))
	_, err = prepare(t, dir+"/b", policy)
	wantRefusal(t, err, "chmod +x")
	check(t, syscall.Mkfifo(dir+"/pipe", 0o755))
	_, err = prepare(t, dir+"/pipe", policy)
	wantRefusal(t, err, "not a regular file")

	policy.Launcher = true
	mustPrepare(t, write(t, dir+"/b", program("linux", "riscv")), policy)
}

func TestAFileThatChangesAfterItsCheckIsRefused(t *testing.T) {
	finder, path := NewFinder(), write(t, t.TempDir()+"/b", native("one"))
	file, err := finder.Stat(path)
	check(t, err)
	write(t, path, native("another"))
	_, err = finder.Prepare(file, Policy{Cache: t.TempDir()})
	wantRefusal(t, err, "changed while")
}

func TestCopies(t *testing.T) {
	policy := Policy{Cache: t.TempDir()}
	path := write(t, t.TempDir()+"/b", native("one"))
	first := mustPrepare(t, path, policy)
	for i := range 2 * maxCopies {
		write(t, path, native(fmt.Sprint("version ", i)))
		next := mustPrepare(t, path, policy)
		wantContent(t, next.Path, native(fmt.Sprint("version ", i)))
		next.Release()
	}
	if n := len(copiesIn(policy.Cache)); n > maxCopies+1 {
		t.Errorf("the cache holds %d copies", n)
	}
	wantContent(t, first.Path, native("one"))
	if again := mustPrepare(t, write(t, t.TempDir()+"/b", native("one")), policy); again.Path != first.Path {
		t.Errorf("one content has two copies: %s and %s", again.Path, first.Path)
	}
	if script := mustPrepare(t, write(t, path, "#!/bin/sh\n"), policy); script.Path != path {
		t.Errorf("a script runs from %s", script.Path)
	}
}

func TestAllowListChecksTheBytesThatRun(t *testing.T) {
	policy := Policy{Cache: t.TempDir()}
	path := write(t, t.TempDir()+"/b", native("good"))
	time.Sleep(2 * clockTick)
	write(t, mustPrepare(t, path, policy).Path, native("evil"))
	wantContent(t, mustPrepare(t, path, policy).Path, native("evil")) // an unchanged file is not read again

	var err error
	policy.Sums, err = ParseSums([]string{fmt.Sprintf("%X  b", sha256.Sum256([]byte(native("good"))))})
	check(t, err)
	wantContent(t, mustPrepare(t, path, policy).Path, native("good"))
	for _, other := range []string{native("other"), "#!/bin/sh\n"} {
		_, err = prepare(t, write(t, path, other), policy)
		wantRefusal(t, err, "not among those allowed")
	}
	_, err = ParseSums([]string{"abc"})
	wantRefusal(t, err, "not a SHA-256 sum")
}

func TestWithoutACache(t *testing.T) {
	path, temp := write(t, t.TempDir()+"/b", native("one")), t.TempDir()
	policy := Policy{Cache: path + "/not a folder"}
	t.Setenv("TMPDIR", temp)
	write(t, filepath.Join(temp, temporaryPrefix+"1", "stale"), "")
	program := mustPrepare(t, path, policy)
	Sweep()
	if wantContent(t, program.Path, native("one")); !strings.HasPrefix(program.Path, temp) {
		t.Errorf("it runs from %s", program.Path)
	}
	program.Release()
	if left, _ := os.ReadDir(temp); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
	t.Setenv("TMPDIR", policy.Cache)
	if program := mustPrepare(t, path, policy); program.Path != path {
		t.Errorf("with nothing writable it runs from %s", program.Path)
	}
}
