//go:build unix

package supervise_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/check/testplugin"
)

// eachTransport runs a test at every level that this system has.
func eachTransport(t *testing.T, test func(t *testing.T, level opkit.Option)) {
	t.Parallel()
	for name, level := range map[string]string{"best": "auto", "shared": "shared", "inline": "inline"} {
		t.Run(name, func(t *testing.T) {
			if testing.Short() && level != "auto" {
				t.Skip("short runs use only the best level")
			}
			t.Parallel()
			test(t, opkit.WithTransport(level))
		})
	}
}

func TestACrashCostsNoCall(t *testing.T) {
	eachTransport(t, func(t *testing.T, level opkit.Option) {
		h := newHost(t, []behaviour{{Name: "a"}}, level)
		h.wantServer(testplugin.Crash, "builtin")
		wantText(t, h.await(opkit.EventCrashed).Reason, "exit status 3", testplugin.LastWords)
		h.await(opkit.EventRestarted)
		h.wantServer(1, "a")

		inFlight := h.holdAdd("builtin")
		h.signal("a", syscall.SIGKILL)
		check(t, <-inFlight)
		h.await(opkit.EventRestarted)

		_, err := h.add(t.Context(), testplugin.Crash, opkit.Pin("a"))
		if !errors.As(err, new(*opkit.BackendLostError)) {
			t.Errorf("a pinned call got %v", err)
		}
		wantText(t, err, "exit status 3", testplugin.LastWords)
		h.await(opkit.EventRestarted)

		// Inline, the plugin works on a copy, so even a call in place can be repeated.
		x, inline := h.tensor(testplugin.Crash), h.want("a", opkit.StateReady).Transport == "inline"
		if _, err := h.Add(t.Context(), x, x, opkit.Into(x)); inline != (err == nil) || !inline && !errors.As(err, new(*opkit.BackendLostError)) {
			t.Errorf("a call in place got %v", err)
		}
		h.await(opkit.EventRestarted)
		if info := h.want("a", opkit.StateReady); info.Crashes != 4 || info.Restarts != 4 {
			t.Errorf("got %+v", info)
		}
	})
}

func TestAFreezeCostsNoCall(t *testing.T) {
	eachTransport(t, func(t *testing.T, level opkit.Option) {
		h := newHost(t, []behaviour{{Name: "a"}}, level, opkit.WithFreezeTimeout(300*time.Millisecond))
		h.wantServer(testplugin.Freeze, "builtin")
		wantText(t, h.await(opkit.EventCrashed).Reason, "froze", "300ms")
		_ = syscall.Kill(h.await(opkit.EventRestarted).Pid, syscall.SIGSTOP) // now while it is idle
		wantText(t, h.await(opkit.EventCrashed).Reason, "froze")
	})
}

func TestAFrozenOldVersionIsNotWaitedForForEver(t *testing.T) {
	t.Parallel()
	h := newHost(t, []behaviour{{Name: "a"}}, opkit.WithFreezeTimeout(time.Second))
	old, inFlight := h.want("a", opkit.StateReady), h.holdAdd("builtin")
	must(h.Reload(t.Context(), "a"))
	check(t, syscall.Kill(old.Pid, syscall.SIGSTOP))
	check(t, <-inFlight)
}

func TestALongKernelIsNotAFreeze(t *testing.T) {
	t.Parallel()
	const freeze = time.Second
	h := newHost(t, []behaviour{{Name: "a"}}, opkit.WithFreezeTimeout(freeze))
	inFlight := h.holdAdd("a")
	time.Sleep(2 * freeze)
	h.touch(testplugin.Release)
	check(t, <-inFlight)
}

func TestAnAbandonedCallKeepsItsMemory(t *testing.T) {
	eachTransport(t, func(t *testing.T, level opkit.Option) {
		for _, grace := range []time.Duration{time.Hour, 20 * time.Millisecond} {
			h := newHost(t, []behaviour{{Name: "a"}}, level, opkit.WithGracePeriod(grace))
			x := h.tensor(testplugin.Hold)
			before := h.Stats().Memory.InUse
			ctx, cancel := context.WithCancel(t.Context())
			inFlight := h.hold(func() error {
				_, err := h.Add(ctx, x, x)
				return err
			})
			cancel()
			if err := <-inFlight; !errors.Is(err, context.Canceled) {
				t.Errorf("got %v", err)
			}
			if grace < time.Hour {
				wantText(t, h.await(opkit.EventCrashed).Reason, "cancelled call")
			} else if h.Stats().Memory.InUse == before {
				t.Error("the output was freed while the plugin could write it")
			}
			h.touch(testplugin.Release)
			eventually(t, "the output is freed", func() bool { return h.Stats().Memory.InUse == before })
			x.Release()
		}
	})
}

func TestPoisonDoesNotQuarantineAHealthyBackend(t *testing.T) {
	t.Parallel()
	h := newHost(t, []behaviour{{Name: "a"}})
	var waited time.Duration
	for range 6 {
		h.wantServer(testplugin.Crash, "builtin")
		crashed := h.await(opkit.EventCrashed)
		waited = h.await(opkit.EventRestarted).Time.Sub(crashed.Time)
	}
	if h.wantServer(1, "a"); waited < 100*time.Millisecond {
		t.Errorf("the sixth restart came after only %v", waited)
	}
}

func TestABackendThatKeepsFailingIsQuarantined(t *testing.T) {
	t.Parallel()
	for name, b := range map[string]behaviour{"in calls": {Name: "a", AlwaysDies: true}, "by itself": {Name: "a", ShortLived: true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := newHost(t, []behaviour{b})
			h.touch(testplugin.Die)
			eventually(t, "it is quarantined", func() bool {
				must(h.add(t.Context(), 1))
				return h.Backends()[0].State == opkit.StateQuarantined
			})
			wantText(t, h.await(opkit.EventQuarantined).Reason, testplugin.LastWords)
			h.wantServer(1, "builtin")
			if calls := h.Stats().Calls; calls[len(calls)-1].Fallbacks != calls[len(calls)-1].Calls {
				t.Errorf("builtin's calls should all count as fallbacks: %+v", calls)
			}
			wantText(t, must(h.Explain(t.Context(), "add", opkit.Input("x", h.tensor(1)), opkit.Input("y", h.tensor(1)))).Candidates, "quarantined")
			testplugin.Install(t, h.dir, behaviour{Name: "a"})
			h.await(opkit.EventReplaced)
			h.wantServer(1, "a")
		})
	}
}

func TestNoiseDoesNotHurtTheHost(t *testing.T) {
	t.Parallel()
	h := newHost(t, []behaviour{{Name: "a", Noisy: true}})
	for range 5 {
		h.wantServer(1, "a")
	}
}

func TestCloseEndsCallsAndPlugins(t *testing.T) {
	eachTransport(t, func(t *testing.T, level opkit.Option) {
		h := newHost(t, []behaviour{{Name: "a"}}, level)
		pid, inFlight := h.want("a", opkit.StateReady).Pid, h.holdAdd("a")
		check(t, h.Close())
		if err := <-inFlight; !errors.Is(err, opkit.ErrClosed) || alive(pid) {
			t.Errorf("the call got %v; the plugin is alive: %v", err, alive(pid))
		}
	})
}

func TestCloseIsTheCauseThatAPinnedCallIsGiven(t *testing.T) {
	h := newHost(t, []behaviour{{Name: "a"}})
	inFlight := h.hold(func() error {
		_, err := h.add(t.Context(), testplugin.Hold, opkit.Pin("a"))
		return err
	})
	check(t, h.Close())
	if err := <-inFlight; !errors.Is(err, opkit.ErrClosed) {
		t.Errorf("the call got %v", err)
	}
	for _, info := range h.Backends() {
		if info.State == opkit.StateReady || info.Pid != 0 {
			t.Errorf("after Close, got %+v", info)
		}
	}
}

func TestPluginsDieWithAKilledHostAndLeftoversAreSwept(t *testing.T) {
	dir, temp := t.TempDir(), must(os.MkdirTemp("/tmp", "t")) // short enough for sockets
	defer os.RemoveAll(temp)
	// With no cache the copy is a temporary file, which only the next host can remove.
	path := testplugin.Install(t, dir, behaviour{Name: "a"})
	host, line := firstLine(t, []string{"HOST_TO_KILL=" + dir, "TMPDIR=" + temp, "OPKIT_CACHE_DIR=" + path}, os.Args[0])
	pid := must(strconv.Atoi(line))
	if pid == 0 {
		t.Fatal("the plugin did not start")
	}
	check(t, host.Kill())
	must(host.Wait())
	eventually(t, "the plugin is gone", func() bool { return !alive(pid) })

	leftovers := func() []string { return must(filepath.Glob(temp + "/opkit-*")) }
	if len(leftovers()) == 0 {
		t.Fatal("there is nothing to sweep")
	}
	t.Setenv("TMPDIR", temp)
	check(t, must(opkit.Open(t.Context(), opkit.WithBackendFolders())).Close())
	if left := leftovers(); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}
