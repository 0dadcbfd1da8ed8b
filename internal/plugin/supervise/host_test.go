//go:build unix

package supervise_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/check/testplugin"
)

// patience bounds every wait, generously enough for a loaded machine.
const patience = time.Minute

func TestMain(m *testing.M) {
	if dir := os.Getenv("HOST_TO_KILL"); dir != "" {
		fmt.Println(must(opkit.Open(context.Background(), opkit.WithBackendFolders(dir))).Backends()[0].Pid)
		time.Sleep(time.Hour)
	}
	cache := must(os.MkdirTemp("", "cache"))
	_ = os.Setenv("OPKIT_CACHE_DIR", cache)
	goleak.VerifyTestMain(m, goleak.Cleanup(func(status int) {
		_ = os.RemoveAll(cache)
		os.Exit(status)
	}))
}

type behaviour = testplugin.Behaviour

// host is a Runtime that searches a folder of its own.
type host struct {
	*opkit.Runtime
	t      *testing.T
	dir    string
	events <-chan opkit.Event
}

// newHost opens a Runtime on a folder with the given plugins.
func newHost(t *testing.T, plugins []behaviour, options ...opkit.Option) *host {
	t.Helper()
	dir := t.TempDir()
	for _, b := range plugins {
		testplugin.Install(t, dir, b)
	}
	rt, err := opkit.Open(t.Context(), append([]opkit.Option{
		opkit.WithBackendFolders(dir), opkit.WithStartTimeout(patience), opkit.WithFreezeTimeout(patience), opkit.WithThreads(2),
	}, options...)...)
	check(t, err)
	t.Cleanup(func() { check(t, rt.Close()) })
	return &host{rt, t, dir, rt.Events(t.Context())}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantText(t *testing.T, got any, words ...string) {
	t.Helper()
	for _, word := range words {
		if text := fmt.Sprint(got); !strings.Contains(text, word) {
			t.Errorf("%q does not mention %q", text, word)
		}
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func alive(pid int) bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return syscall.Kill(pid, 0) == nil && !strings.Contains(string(stat), ") Z ")
}

// signal signals the named plugin, which must be running.
func (h *host) signal(name string, signal syscall.Signal) {
	h.t.Helper()
	check(h.t, syscall.Kill(h.want(name, opkit.StateReady).Pid, signal))
}

// await returns the next event of a kind.
func (h *host) await(kind opkit.EventKind) opkit.Event {
	h.t.Helper()
	for timeout := time.After(patience); ; {
		select {
		case event := <-h.events:
			if event.Kind == kind {
				return event
			}
		case <-timeout:
			h.t.Fatalf("no %s event; the backends are %+v", kind, h.Backends())
		}
	}
}

// want returns the backend with the name and the state.
func (h *host) want(name string, state opkit.BackendState) opkit.BackendInfo {
	h.t.Helper()
	infos := h.Backends()
	i := slices.IndexFunc(infos, func(info opkit.BackendInfo) bool { return info.Name == name && info.State == state })
	if i < 0 {
		h.t.Fatalf("%s is not %s: %+v", name, state, infos)
	}
	return infos[i]
}

func (h *host) tensor(values ...float32) *opkit.Tensor {
	return must(opkit.FromSlice(h.Runtime, values))
}

// add adds 0 to first and 3 to 2, checks the answer, and says who gave it.
func (h *host) add(ctx context.Context, first float32, args ...opkit.Arg) (backend string, err error) {
	var report opkit.Explanation
	sum, err := h.Add(ctx, h.tensor(first, 2), h.tensor(0, 3), append(args, opkit.Report(&report))...)
	if err != nil {
		return "", err
	}
	if got := must(opkit.Values[float32](sum)); !slices.Equal(got, []float32{first, 5}) {
		return "", fmt.Errorf("%s answers %v", report.Backend, got)
	}
	return report.Backend, nil
}

func (h *host) wantServer(first float32, want string) {
	h.t.Helper()
	if got, err := h.add(h.t.Context(), first); got != want {
		h.t.Errorf("add ran on %q, want %q (%v)", got, want, err)
	}
}

// hold starts a call that stays in the plugin until release.
func (h *host) hold(call func() error) <-chan error {
	h.t.Helper()
	done := make(chan error, 1)
	go func() { done <- call() }()
	h.awaitEntry()
	return done
}

func (h *host) awaitEntry() {
	h.t.Helper()
	eventually(h.t, "the call is in the plugin", func() bool { return os.Remove(filepath.Join(h.dir, testplugin.Entered)) == nil })
}

// holdAdd holds an add that should end on the given backend.
func (h *host) holdAdd(want string) <-chan error {
	return h.hold(func() error {
		got, err := h.add(context.Background(), testplugin.Hold)
		if err == nil && got != want {
			err = fmt.Errorf("the call ended on %s, want %s", got, want)
		}
		return err
	})
}

func (h *host) touch(name string) { check(h.t, os.WriteFile(filepath.Join(h.dir, name), nil, 0o600)) }
