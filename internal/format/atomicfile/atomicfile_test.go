//go:build unix

package atomicfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func text(s string) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, s)
		return err
	}
}

func expect(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("%s holds %q (%v), want %q", path, got, err, want)
	}
}

func expectFiles(t *testing.T, want int) {
	t.Helper()
	if files, err := os.ReadDir("."); err != nil || len(files) != want {
		t.Errorf("the folder holds %v (%v), want %d files", files, err, want)
	}
}

func TestFailureChangesNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, Write("old", text("old")))
	broken := errors.New("broken")
	for _, path := range []string{"old", "new"} {
		err := Write(path, func(w io.Writer) error {
			if runtime.GOOS == "linux" {
				if f, _ := createUnnamed("probe", 0o600); f != nil {
					f.Close()
					expectFiles(t, 1) // So a kill would leave nothing either.
				}
			}
			return errors.Join(text("partial")(w), broken)
		})
		if !errors.Is(err, broken) {
			t.Errorf("%s: %v", path, err)
		}
	}
	expect(t, "old", "old")
	expectFiles(t, 1)
}

func TestKeepsPermissions(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, perm := range []fs.FileMode{0o600, 0o666} {
		must(t, os.WriteFile("f", []byte("a long old text"), 0o600), os.Chmod("f", perm), Write("f", text("new")))
		expect(t, "f", "new")
		if info, err := os.Stat("f"); err != nil || info.Mode() != perm {
			t.Errorf("want mode %v, got %v (%v)", perm, info, err)
		}
	}
}

func TestRefusesReadOnlyFile(t *testing.T) {
	if os.Getuid() == 0 {
		t.Skip("root may write to any file")
	}
	t.Chdir(t.TempDir())
	must(t, os.WriteFile("f", []byte("old"), 0o444))
	if err := Write("f", text("new")); !errors.Is(err, fs.ErrPermission) {
		t.Error(err)
	}
	expect(t, "f", "old")
}

func TestFollowsLinks(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.MkdirAll("a/b", 0o777), os.Symlink("a/b", "dir"), os.Symlink("../target", "a/b/link"), os.Symlink("dir/link", "first"))
	for _, s := range []string{"through a dangling link", "through a live one"} {
		must(t, Write("first", text(s)))
		expect(t, "a/target", s)
	}
}

func TestBadPaths(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.Symlink("loop", "loop"))
	for _, path := range []string{"", ".", "loop", "missing/f", "missing/"} {
		if err := Write(path, text("x")); err == nil || strings.Contains(err.Error(), ".tmp") {
			t.Errorf("%q: %v", path, err)
		}
	}
	expectFiles(t, 1)
}

func TestWritesIntoAPipe(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, syscall.Mkfifo("pipe", 0o600))
	done := make(chan error)
	go func() { done <- Write("pipe", text("piped")) }()
	expect(t, "pipe", "piped")
	must(t, <-done)
}

func TestAppendsToOpenDescriptors(t *testing.T) {
	t.Chdir(t.TempDir())
	f, err := os.Create("log")
	must(t, err)
	defer f.Close()
	must(t, text("one ")(f), Write(fmt.Sprint("/dev/fd/", f.Fd()), text("two ")))
	expect(t, "log", "one two ")

	defer func(stdout *os.File) { os.Stdout = stdout }(os.Stdout)
	_, err = f.Seek(0, io.SeekEnd)
	os.Stdout = f
	must(t, err, Write("/dev/stdout", text("three")))
	expect(t, "log", "one two three")
}
