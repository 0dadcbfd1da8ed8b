//go:build unix

package supervise_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/check/testplugin"
)

// limitDescriptors lowers the limit of the whole process, so a test that uses it is not parallel.
func limitDescriptors(t *testing.T, limit uint64) (lift func()) {
	var old syscall.Rlimit
	check(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &old))
	lift = func() { check(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &old)) }
	t.Cleanup(lift)
	check(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: limit, Max: old.Max}))
	return lift
}

func TestAHostWithNoDescriptorsQuarantinesNothing(t *testing.T) {
	h := newHost(t, []behaviour{{Name: "a"}})
	lift := limitDescriptors(t, 3)
	h.signal("a", syscall.SIGKILL)
	eventually(t, "a restart has failed", func() bool { return strings.Contains(h.Backends()[0].Reason, "too many open files") })
	time.Sleep(time.Second) // several times what five strikes take
	wantText(t, h.want("a", opkit.StateRestarting).Remedy, "the host lacks")
	h.wantServer(1, "builtin")
	lift()
	h.await(opkit.EventRestarted)
	h.wantServer(1, "a")
}

func TestEveryStepOfAStartNamesAShortageOfDescriptors(t *testing.T) {
	h := newHost(t, []behaviour{{Name: "a"}}, opkit.WithoutWatching())
	for limit := uint64(3); ; limit++ {
		lift := limitDescriptors(t, limit)
		_, err := h.Reload(t.Context(), "a")
		if lift(); err == nil {
			return
		} else if !strings.Contains(err.Error(), "too many open files") {
			t.Fatalf("with %d descriptors: %v", limit, err)
		}
	}
}

func TestAStarvedPluginIsTriedUntilItStarts(t *testing.T) {
	t.Parallel()
	for name, begin := range map[string]func(*host) *host{
		"after a crash": func(h *host) *host { h.signal("a", syscall.SIGKILL); return h },
		"at Open": func(h *host) *host {
			return newHost(h.t, nil, opkit.WithBackendFolders(h.dir), opkit.WithoutWatching())
		},
		"when replaced": func(h *host) *host { testplugin.Install(h.t, h.dir, behaviour{Name: "a", Version: "2"}); return h },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := newHost(t, []behaviour{{Name: "a"}})
			dir, old := h.dir, h.want("a", opkit.StateReady).Pid
			h.touch(testplugin.Starve)
			h = begin(h)
			eventually(t, "eight starts have failed", func() bool { return tally(dir, testplugin.Starve) >= 8 })
			check(t, os.Remove(filepath.Join(dir, testplugin.Starve)))
			eventually(t, "a new process serves", func() bool {
				info := h.Backends()[0]
				return info.Name == "a" && info.State == opkit.StateReady && info.Pid != old
			})
			if len(h.events) > 2 {
				t.Errorf("there were %d events", len(h.events))
			}
		})
	}
}

func TestACallDoesNotWaitOutALastingShortage(t *testing.T) {
	t.Parallel()
	h := newHost(t, []behaviour{{Name: "a", Op: "shift"}}, opkit.WithStartTimeout(5*time.Second))
	h.touch(testplugin.Starve)
	h.signal("a", syscall.SIGKILL)
	h.await(opkit.EventCrashed)
	if _, err := h.shift(1); !errors.Is(err, opkit.ErrNotFound) && !errors.As(err, new(*opkit.BackendLostError)) {
		t.Errorf("got %v", err)
	}
	h.want("a", opkit.StateRestarting)
}
