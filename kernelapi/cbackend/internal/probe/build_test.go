//go:build cgo && unix

package probe

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/tool/scaffold"
)

var projects string

func TestMain(m *testing.M) {
	projects = must(os.MkdirTemp("", "cbackend"))
	defer os.RemoveAll(projects)
	os.Setenv("OPKIT_CACHE_DIR", filepath.Join(projects, "cache"))
	m.Run()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func need(t *testing.T, tools ...string) {
	t.Helper()
	if testing.Short() {
		t.Skip("it builds programs")
	}
	must(os.ReadDir("../..")) // so that go test does not reuse a result after the glue changes
	for _, tool := range tools {
		if _, err := exec.LookPath(tool); err != nil && os.Getenv("CI") != "true" {
			t.Skip(err)
		}
	}
}

func command(dir string, words ...string) {
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOWORK=off")
	if out, err := cmd.CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v: %v\n%s", cmd, err, out))
	}
}

// project writes a new project, with the files of testdata that match in place of its own source.
func project(name, pattern string) (dir string) {
	dir = filepath.Join(projects, name)
	must(0, scaffold.Write(dir, name, "c", must(scaffold.Checkout("../../../.."))))
	must(0, os.Remove(filepath.Join(dir, "src", "backend.c")))
	for _, path := range must(filepath.Glob(filepath.Join("testdata", pattern))) {
		must(0, os.WriteFile(filepath.Join(dir, "src", filepath.Base(path)), must(os.ReadFile(path)), 0o666))
	}
	return dir
}

var buildProbe = sync.OnceValue(func() string {
	dir := project("probe", "*.[ch]")
	command(dir, "make", "CFLAGS=-O1 -std=c11 -Wall -Werror")
	return filepath.Join(dir, "opkit-backend-probe")
})

// probe returns the program that testdata/probe.h describes, and has it behave as named.
func probe(t *testing.T, behaviour string) string {
	t.Helper()
	need(t, "make", "cc")
	t.Setenv("OPKIT_PROBE", behaviour)
	return buildProbe()
}

// open gives a host that has loaded the probe.
func open(t *testing.T, behaviour string, options ...opkit.Option) *opkit.Runtime {
	t.Helper()
	path := probe(t, behaviour)
	rt := must(opkit.Open(t.Context(), append(options, opkit.WithBackendFolders())...))
	t.Cleanup(func() { _ = rt.Close() })
	if _, err := rt.Load(t.Context(), path); err != nil {
		t.Fatal(err)
	}
	return rt
}
