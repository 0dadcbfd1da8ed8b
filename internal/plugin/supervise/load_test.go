//go:build unix

package supervise_test

import (
	"bufio"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/check/testplugin"
)

func TestWatchingLoadsReplacesAndUnloads(t *testing.T) {
	t.Parallel()
	h := newHost(t, nil)
	b := h.NewBuilder()
	program := must(b.Build(t.Context(), b.Add(b.Input("x", attr.Float32, 1), b.Constant(h.tensor(2)))))
	defer program.Close()
	x, path := h.tensor(1), filepath.Join(h.dir, "opkit-backend-a")
	version := func(v string) []byte { return testplugin.Program(t, behaviour{Name: "a", Version: v}) }

	for _, step := range []struct {
		how  string
		kind opkit.EventKind
		do   func(content []byte)
	}{
		{"copied", opkit.EventLoaded, func(content []byte) { check(t, os.WriteFile(path, content, 0o755)) }},
		{"overwritten", opkit.EventReplaced, func(content []byte) { check(t, os.WriteFile(path, content, 0o755)) }},
		{"renamed", opkit.EventReplaced, func(content []byte) { testplugin.Put(t, h.dir, "a", content) }},
		{"linked", opkit.EventReplaced, func(content []byte) {
			check(t, os.Symlink(testplugin.Put(t, t.TempDir(), "a", content), path+".tmp"))
			check(t, os.Rename(path+".tmp", path))
		}},
	} {
		step.do(version(step.how))
		if event, info := h.await(step.kind), h.want("a", opkit.StateReady); info.Version != step.how || info.Pid != event.Pid {
			t.Errorf("%s: got %+v after %+v", step.how, info, event)
		}
		h.wantServer(1, "a")
		if got := must(opkit.Values[float32](must(program.Run(t.Context(), opkit.Input("x", x)))[0])); got[0] != 3 {
			t.Errorf("%s: an earlier Program and tensor give %v", step.how, got)
		}
	}

	inFlight := h.holdAdd("a")
	check(t, os.Remove(path))
	pid := h.await(opkit.EventUnloaded).Pid
	h.wantServer(1, "builtin")
	h.touch(testplugin.Release)
	check(t, <-inFlight)
	eventually(t, "the plugin has stopped", func() bool { return !alive(pid) })
	if stats := h.Stats(); stats.Reloads != 3 || stats.Crashes != 0 || len(h.Backends()) != 1 {
		t.Errorf("got %+v and %+v", stats, h.Backends())
	}
}

func TestLoadReloadAndUnload(t *testing.T) {
	t.Parallel()
	h, ctx := newHost(t, []behaviour{{Name: "a", Version: "1"}}, opkit.WithoutWatching()), t.Context()
	old, inFlight := h.want("a", opkit.StateReady), h.holdAdd("a")
	testplugin.Install(t, h.dir, behaviour{Name: "a", Version: "2"})
	if info := must(h.Reload(ctx, "a")); info.Version != "2" || info.Reloads != 1 || !alive(old.Pid) {
		t.Errorf("want version 2 beside the old process, got %+v", info)
	}
	h.wantServer(1, "a")
	h.touch(testplugin.Release)
	check(t, <-inFlight)
	eventually(t, "the old version has stopped", func() bool { return !alive(old.Pid) })

	loaded := must(h.Load(ctx, testplugin.Put(t, t.TempDir(), "elsewhere", testplugin.Program(t, behaviour{Name: "a", Version: "3"}))))
	if loaded.Version != "3" || h.want("a", opkit.StateShadowed).Path != old.Path {
		t.Errorf("got %+v", h.Backends())
	}
	check(t, h.Unload(ctx, "a"))
	if h.wantServer(1, "builtin"); alive(loaded.Pid) {
		t.Error("Unload returned before the plugin had stopped")
	}
	_, err := h.add(ctx, 1, opkit.Pin("a"))
	wantText(t, err, "unloaded")
	must(h.Reload(ctx, "a"))
	h.wantServer(1, "a")

	_, missing := h.Load(ctx, filepath.Join(h.dir, "opkit-backend-missing"))
	if !errors.As(missing, new(*opkit.RefusedError)) || len(h.Backends()) != 2 ||
		!errors.Is(h.Unload(ctx, "b"), opkit.ErrNotFound) || !errors.Is(h.Unload(ctx, "builtin"), opkit.ErrInvalid) {
		t.Errorf("bad requests: %v, %+v", missing, h.Backends())
	}
	check(t, h.Close())
	if _, err := h.Load(ctx, old.Path); !errors.Is(err, opkit.ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
}

func TestBadVersionsAreRefusedAndTheOldOneServes(t *testing.T) {
	t.Parallel()
	if os.Getenv("OPKIT_LAUNCHER") != "" || runtime.GOOS != "linux" {
		t.Skip("it runs scripts and edits ELF files")
	}
	h := newHost(t, []behaviour{{Name: "a"}}, opkit.WithoutWatching())
	h.touch(testplugin.Die)
	pid, good := h.want("a", opkit.StateReady).Pid, testplugin.Program(t, behaviour{Name: "a"})
	foreign := slices.Clone(good)
	foreign[18] = 243
	for want, content := range map[string][]byte{
		"cut short":                     good[:len(good)/2],
		"built for linux/riscv":         foreign,
		"speaks version 9":              []byte("#!/bin/sh\necho '1|9|unix|s|grpc'; sleep 600"),
		"usage: not a plugin":           []byte("#!/bin/sh\necho usage: not a plugin"),
		"quick check of add on float32": testplugin.Program(t, behaviour{Name: "a", Wrong: true}),
		testplugin.LastWords:            testplugin.Program(t, behaviour{Name: "a", AlwaysDies: true}),
		"CPU feature":                   testplugin.Program(t, behaviour{Name: "a", Features: []string{"avx2", "neon"}}),
		"linked into the host":          testplugin.Program(t, behaviour{Name: "builtin"}),
		"lower-case":                    testplugin.Program(t, behaviour{Name: "\x1b[2J"}),
	} {
		testplugin.Put(t, h.dir, "a", content)
		_, err := h.Reload(t.Context(), "a")
		if refused, ok := errors.AsType[*opkit.RefusedError](err); !ok || refused.Remedy == "" {
			t.Fatalf("%s: got %v", want, err)
		}
		info := h.want("a", opkit.StateReady)
		for _, text := range []any{err, h.await(opkit.EventRefused).Reason, info.Reason} {
			wantText(t, text, want)
		}
		if h.wantServer(1, "a"); info.Pid != pid {
			t.Errorf("%s: the old version was disturbed", want)
		}
	}
	h.signal("a", syscall.SIGKILL)
	h.await(opkit.EventRestarted) // from the copy of the good version
	h.wantServer(1, "a")
}

// It is not parallel, since it sets GOMAXPROCS.
func TestBusyCallersMakeWayForAStartingPlugin(t *testing.T) {
	h := newHost(t, nil, opkit.WithoutWatching())
	h.touch(testplugin.Stall)
	path, x := testplugin.Install(t, h.dir, behaviour{Name: "a"}), h.tensor(0)
	loading := h.hold(func() error {
		_, err := h.Load(t.Context(), path)
		return err
	})
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	var ran atomic.Bool
	go ran.Store(true)
	for range 100 {
		must(h.Add(t.Context(), x, x, opkit.Into(x)))
	}
	if !ran.Load() {
		t.Error("the calls kept the only core")
	}
	check(t, os.Remove(filepath.Join(h.dir, testplugin.Stall)))
	check(t, <-loading)
}

func TestQuickCheckCanBeSkipped(t *testing.T) {
	t.Parallel()
	h := newHost(t, nil, opkit.WithoutQuickCheck())
	must(h.Load(t.Context(), testplugin.Install(t, t.TempDir(), behaviour{Name: "a", Wrong: true})))
	_, err := h.add(t.Context(), 1)
	wantText(t, err, "a answers [1 -1]")
}

func TestQuickCheckNeedsNoRoomInTheArena(t *testing.T) {
	t.Parallel()
	h := newHost(t, []behaviour{{Name: "a"}}, opkit.WithMemoryBudget(4096))
	full := h.tensor(make([]float32, 1024)...)
	defer full.Release()
	must(h.Reload(t.Context(), "a"))
}

func TestFirstFolderWinsAndTheNextTakesOver(t *testing.T) {
	t.Parallel()
	first, second := t.TempDir(), t.TempDir()
	path := testplugin.Install(t, first, behaviour{Name: "a", Version: "first"})
	testplugin.Install(t, second, behaviour{Name: "a", Version: "second"})
	h := newHost(t, nil, opkit.WithBackendFolders(first, second))
	wantText(t, h.want("a", opkit.StateShadowed).Reason, path)
	for _, c := range [][3]string{{path, path + ".bak", "second"}, {path + ".bak", path, "first"}} {
		check(t, os.Rename(c[0], c[1]))
		h.await(opkit.EventReplaced)
		wantText(t, h.want("a", opkit.StateReady).Version, c[2])
	}
}

func TestASilentFileDoesNotHoldUpItsSuccessor(t *testing.T) {
	t.Parallel()
	if os.Getenv("OPKIT_LAUNCHER") != "" {
		t.Skip("it runs scripts")
	}
	h := newHost(t, nil, opkit.WithStartTimeout(time.Hour), opkit.WithPluginEnv("GREETING=hello"))
	h.hold(func() error {
		testplugin.Put(t, h.dir, "a", []byte("#!/bin/sh\n[ $GREETING = hello ] && touch \"$(dirname \"$0\")/entered\"; sleep 600"))
		return nil
	})
	testplugin.Put(t, h.dir, "a", []byte("#!/bin/sh\nexec "+testplugin.Install(t, t.TempDir(), behaviour{Name: "a"})))
	h.await(opkit.EventLoaded)
	h.wantServer(1, "a")
}

func TestTrust(t *testing.T) {
	t.Parallel()
	sum := fmt.Sprintf("%x", sha256.Sum256(testplugin.Program(t, behaviour{Name: "a"})))
	h := newHost(t, []behaviour{{Name: "a"}, {Name: "b"}}, opkit.WithAllowedSums(sum))
	wantText(t, h.want("a", opkit.StateReady).SHA256, sum)
	wantText(t, h.want("b", opkit.StateRefused).Reason, "not among those allowed")

	check(t, os.Chmod(h.dir, 0o777))
	h = newHost(t, nil, opkit.WithBackendFolders(h.dir))
	dir := h.Folders()[0]
	wantText(t, dir.Remedy, "chmod go-w "+dir.Path)
	wantText(t, h.want("a", opkit.StateRefused).Remedy, dir.Remedy)
	check(t, os.Chmod(dir.Path, 0o755))
	h.await(opkit.EventLoaded)
}

func TestOptions(t *testing.T) {
	t.Parallel()
	h := newHost(t, []behaviour{{Name: "a"}, {Name: "b"}}, opkit.WithPriority("b", 201), opkit.WithAcceleration())
	h.wantServer(1, "b")
	for _, bad := range []opkit.Option{
		opkit.WithTransport("pigeon"), opkit.WithAllowedSums("abc"), opkit.WithFreezeTimeout(-1), opkit.WithPluginEnv("A"),
	} {
		if _, err := opkit.Open(t.Context(), bad); !errors.Is(err, opkit.ErrInvalid) {
			t.Errorf("got %v", err)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := opkit.Open(ctx, opkit.WithBackendFolders(h.dir)); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestASlowSubscriberMissesEvents(t *testing.T) {
	t.Parallel()
	h, junk := newHost(t, nil), testplugin.Put(t, t.TempDir(), "junk", nil)
	for range cap(h.events) + 3 {
		_, _ = h.Load(t.Context(), junk)
	}
	for range cap(h.events) {
		<-h.events
	}
	_, _ = h.Load(t.Context(), junk)
	check(t, h.Close())
	if event := <-h.events; event.Missed != 3 {
		t.Errorf("got %+v", event)
	}
	if _, open := <-h.events; open {
		t.Error("Close left the channel open")
	}
}

// firstLine starts a program, and returns the first line that it prints.
func firstLine(t *testing.T, env []string, argv ...string) (*os.Process, string) {
	t.Helper()
	argv = append(strings.Fields(os.Getenv("OPKIT_LAUNCHER")), argv...)
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = append(os.Environ(), env...)
	out := must(cmd.StdoutPipe())
	check(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Process.Kill(); _ = cmd.Wait() })
	return cmd.Process, strings.TrimSpace(must(bufio.NewReader(out).ReadString('\n')))
}

func TestAttach(t *testing.T) {
	t.Parallel()
	const freeze = 20 * time.Millisecond
	h := newHost(t, nil, opkit.WithFreezeTimeout(freeze))
	debugged, address := firstLine(t, nil, testplugin.Install(t, t.TempDir(), behaviour{Name: "a"}), "--debug")
	wantText(t, must(h.Attach(t.Context(), address)).Transport, "inline")
	check(t, debugged.Signal(syscall.SIGSTOP)) // as at a breakpoint
	time.AfterFunc(10*freeze, func() { _ = debugged.Signal(syscall.SIGCONT) })
	h.wantServer(1, "a")
	check(t, debugged.Signal(syscall.SIGCONT))
	check(t, debugged.Signal(syscall.SIGTERM))
	h.await(opkit.EventUnloaded)
	h.wantServer(1, "builtin")
	must(debugged.Wait())
}
