//go:build unix

package supervise_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/check/testplugin"
)

// tally returns the number that a plugin has counted up in one of the files in its folder.
func tally(dir, name string) int {
	marks, _ := os.ReadFile(filepath.Join(dir, name))
	return len(marks)
}

// checksAtOpen opens a host on a folder with a Counted plugin, and returns the number of calls that this took.
func checksAtOpen(t *testing.T, dir string, options ...opkit.Option) int {
	t.Helper()
	if os.Getenv("OPKIT_LAUNCHER") != "" {
		t.Skip("no pass is remembered behind a launcher")
	}
	before := tally(dir, testplugin.Calls)
	h := newHost(t, nil, append(options, opkit.WithBackendFolders(dir))...)
	h.want("a", opkit.StateReady)
	check(t, h.Close())
	return tally(dir, testplugin.Calls) - before
}

func TestAWrongVersionIsRefusedAtEveryOpen(t *testing.T) {
	t.Parallel()
	running := newHost(t, []behaviour{{Name: "a"}})
	testplugin.Install(t, running.dir, behaviour{Name: "a", Wrong: true})
	running.await(opkit.EventRefused)
	for range 2 {
		h := newHost(t, nil, opkit.WithBackendFolders(running.dir))
		wantText(t, h.want("a", opkit.StateRefused).Reason, "quick check of add")
		h.wantServer(1, "builtin")
	}
	newHost(t, nil, opkit.WithBackendFolders(running.dir), opkit.WithoutQuickCheck()).want("a", opkit.StateReady)
}

func TestAPassIsRememberedUntilSomethingChanges(t *testing.T) {
	t.Setenv("OPKIT_CACHE_DIR", t.TempDir())
	dir := t.TempDir()
	testplugin.Install(t, dir, behaviour{Name: "a", Counted: true})
	if checks := checksAtOpen(t, dir, opkit.WithoutQuickCheck()); checks != 0 {
		t.Errorf("WithoutQuickCheck, there were %d checks", checks)
	}
	for _, c := range []struct {
		change  string
		do      func()
		options []opkit.Option
	}{
		{"the first start", func() {}, nil},
		{"another version", func() { testplugin.Install(t, dir, behaviour{Name: "a", Version: "2", Counted: true}) }, nil},
		{"another environment", func() {}, []opkit.Option{opkit.WithPluginEnv("MODE=fast")}},
		{"more threads", func() {}, []opkit.Option{opkit.WithThreads(3)}},
		{"hidden features", func() { t.Setenv("OPKIT_DISABLE_FEATURES", "avx2,neon") }, nil},
		{"an emptied cache", func() { check(t, os.RemoveAll(os.Getenv("OPKIT_CACHE_DIR"))) }, nil},
	} {
		c.do()
		if first, second := checksAtOpen(t, dir, c.options...), checksAtOpen(t, dir, c.options...); first != 1 || second != 0 {
			t.Errorf("after %s, two starts made %d and %d checks", c.change, first, second)
		}
	}
}

func TestARestartIsNotCheckedAgainEvenWithoutACache(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("OPKIT_CACHE_DIR", testplugin.Install(t, dir, behaviour{Name: "a", Counted: true})) // no folder
	if first, second := checksAtOpen(t, dir), checksAtOpen(t, dir); first != 1 || second != 1 {
		t.Errorf("two starts made %d and %d checks", first, second)
	}
	h := newHost(t, nil, opkit.WithBackendFolders(dir))
	h.signal("a", syscall.SIGKILL)
	if h.await(opkit.EventRestarted); tally(dir, testplugin.Calls) != 3 {
		t.Errorf("three starts and a restart made %d checks", tally(dir, testplugin.Calls))
	}
}

func TestAFailureEndsEarlierPassesButIsNotRemembered(t *testing.T) {
	t.Parallel()
	h := newHost(t, []behaviour{{Name: "a", Version: t.Name(), AlwaysDies: true}})
	h.touch(testplugin.Die)
	_, err := h.Reload(t.Context(), "a")
	wantText(t, err, "quick check")
	newHost(t, nil, opkit.WithBackendFolders(h.dir)).want("a", opkit.StateRefused)
	check(t, os.Remove(filepath.Join(h.dir, testplugin.Die)))
	newHost(t, nil, opkit.WithBackendFolders(h.dir)).want("a", opkit.StateReady)
}

func TestALibraryThatIsReplacedIsCheckedAfterACrash(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	library := func(b behaviour) { // it chooses the kernels that the backend has
		source := fmt.Sprintf("const char *kernels(void) { return %q; }", testplugin.Install(t, t.TempDir(), b))
		testplugin.CompileC(t, dir+"/libkernels.so", source, "-shared", "-fPIC")
	}
	library(behaviour{Name: "a"})
	testplugin.CompileC(t, dir+"/opkit-backend-a", `#include <unistd.h>
		const char *kernels(void);
		int main(void) { return execl(kernels(), kernels(), NULL); }`, "-L"+dir, "-lkernels", "-Wl,-rpath,$ORIGIN")
	h := newHost(t, nil, opkit.WithBackendFolders(dir))
	h.wantServer(1, "a")
	library(behaviour{Name: "a", Wrong: true})
	h.signal("a", syscall.SIGKILL)
	wantText(t, h.await(opkit.EventQuarantined).Reason, "quick check of add")
	if h.wantServer(1, "builtin"); h.Stats().Restarts != 0 {
		t.Error("the wrong library has served")
	}
}

func TestAPassCoversTheLibrariesThatAreLoaded(t *testing.T) {
	t.Parallel()
	dir, library := t.TempDir(), t.TempDir()+"/libkernels.so"
	testplugin.Install(t, dir, behaviour{Name: "a", Version: t.Name(), Counted: true})
	for version := range 2 {
		testplugin.CompileC(t, library, fmt.Sprintf("int version(void) { return %d; }", version), "-shared", "-fPIC")
		time.Sleep(50 * time.Millisecond) // a file that has only just changed may change again unnoticed
		preload := opkit.WithPluginEnv("LD_PRELOAD=" + library)
		first, second := checksAtOpen(t, dir, preload), checksAtOpen(t, dir, preload)
		pid := newHost(t, nil, opkit.WithBackendFolders(dir), preload).want("a", opkit.StateReady).Pid
		if !strings.Contains(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid)))), library) {
			t.Skip("the test plugin is linked statically")
		}
		if first != 1 || second != 0 {
			t.Errorf("with version %d of the library, two starts made %d and %d checks", version, first, second)
		}
	}
}
