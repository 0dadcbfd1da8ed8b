//go:build unix

package supervise_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/check/testplugin"
	"github.com/opkit/opkit/internal/plugin/history"
)

const trialCalls = 12

func newTrialHost(t *testing.T, plugins ...behaviour) *host {
	saved := must(os.MkdirTemp("", "calls")) // the test's own folder has too long a name for a socket
	t.Cleanup(func() { check(t, os.RemoveAll(saved)) })
	t.Setenv("TMPDIR", saved)
	return newHost(t, plugins, opkit.WithTrial(trialCalls))
}

// propose installs a version, and waits until it is on trial.
func (h *host) propose(b behaviour) opkit.Event {
	testplugin.Install(h.t, h.dir, b)
	return h.await(opkit.EventTrial)
}

// verdict repeats a call until the next event, which must be of this kind.
func (h *host) verdict(want opkit.EventKind, call func()) (event opkit.Event) {
	h.t.Helper()
	eventually(h.t, "the trial ends", func() bool {
		call()
		select {
		case event = <-h.events:
		default:
		}
		return event.Kind != ""
	})
	if event.Kind != want {
		h.t.Fatalf("got %+v; want it %s", event, want)
	}
	return event
}

// adding returns a call whose answer is checked.
func (h *host) adding(first float32) func() {
	return func() { must(h.add(h.t.Context(), first)) }
}

func TestAVersionWaitsForCallsAndThenTakesOver(t *testing.T) {
	h := newTrialHost(t, behaviour{Name: "mine", Version: "1"})
	old := h.want("mine", opkit.StateReady)
	proposed := h.propose(behaviour{Name: "mine", Version: "2"})
	during := h.want("mine", opkit.StateReady)
	if tried := during.Trial; during.Pid != old.Pid || !tried.Waiting || tried.Needed != trialCalls || tried.SHA256 != proposed.SHA256 {
		t.Errorf("during the trial: %+v, %+v", during, tried)
	}
	wantText(t, during.Reason, "version 2", "0 of 12", "waiting")

	event := h.verdict(opkit.EventReplaced, h.adding(1))
	if event.Version != "2" || event.SHA256 != proposed.SHA256 || event.PreviousVersion != "1" || event.PreviousSHA256 != old.SHA256 {
		t.Errorf("the event is %+v", event)
	}
	eventually(t, "the candidate has stopped", func() bool { return !alive(during.Trial.Pid) })
	if again := must(h.Reload(t.Context(), "mine")); again.Trial != nil || again.Version != "2" {
		t.Errorf("a restart of the same file gives %+v", again)
	}
}

func TestAFaultyVersionIsRefused(t *testing.T) {
	for reason, faulty := range map[string]behaviour{
		"compared with builtin": {Name: "mine", Unlucky: true},
		testplugin.LastWords:    {Name: "mine", Fragile: true},
		"changed an input":      {Name: "mine", Scribbles: true},
	} {
		h := newTrialHost(t, behaviour{Name: "mine"})
		old := h.want("mine", opkit.StateReady)
		h.propose(faulty)
		event := h.verdict(opkit.EventRefused, h.adding(testplugin.Bad))
		wantText(t, event.Reason, "add x=float32[2] y=float32[2]", reason)
		wantText(t, event.Remedy, "opsctl replay "+os.TempDir())
		if now := h.want("mine", opkit.StateReady); now.Pid != old.Pid || now.Trial != nil || now.Crashes != 0 {
			t.Errorf("after the refusal: %+v", now)
		}
	}
}

func TestAFixReplacesAFaultyVersion(t *testing.T) {
	h := newTrialHost(t, behaviour{Name: "mine", Unlucky: true})
	h.propose(behaviour{Name: "mine"})
	h.verdict(opkit.EventReplaced, func() { must(h.Add(t.Context(), h.tensor(testplugin.Bad), h.tensor(1))) })
	h.wantServer(testplugin.Bad, "mine")
}

func TestAStepInTheMiddleOfAProgramIsTriedWithItsConstants(t *testing.T) {
	h := newTrialHost(t)
	ones := func(dims ...int) *opkit.Tensor {
		return must(opkit.FromSlice(h.Runtime, slices.Repeat([]float32{1}, dims[0]*dims[1]), dims...))
	}
	b := h.NewBuilder()
	product := b.MatMul(b.Softmax(b.Input("x", attr.Float32, 2, 4)), b.Constant(ones(4, testplugin.BlindWidth)))
	program := must(b.Build(t.Context(), b.Softmax(product), product))
	h.propose(behaviour{Name: "mine", Blind: true})
	event := h.verdict(opkit.EventRefused, func() {
		out := must(program.Run(t.Context(), opkit.Input("x", ones(2, 4))))
		if got := must(opkit.Values[float32](out[1])); slices.Min(got) != 1 || slices.Max(got) != 1 {
			t.Fatalf("the caller got %v", got)
		}
	})
	wantText(t, event.Reason, "matmul x=float32[2,4] y=const:float32[4,77]")
}

func TestABackendThatCompilesIsTried(t *testing.T) {
	compiler := behaviour{Name: "mine", Batches: []string{"add", "softmax"}}
	h := newTrialHost(t, compiler)
	b := h.NewBuilder()
	x := b.Input("x", attr.Float32, 2)
	program := must(b.Build(t.Context(), b.Softmax(b.Add(x, x))))
	compiler.Version = "2"
	h.propose(compiler)
	h.verdict(opkit.EventReplaced, func() { must(program.Run(t.Context(), opkit.Input("x", h.tensor(1, 2)))) })
}

func TestAnOpThatNothingElseServesNeedsNoTrial(t *testing.T) {
	h := newTrialHost(t)
	shift := func(want float32) func() {
		return func() {
			if got := must(opkit.Values[float32](must(h.Run(t.Context(), "shift", opkit.Input("x", h.tensor(1))))[0])); got[0] != want {
				t.Fatalf("shift gives %v; want %v", got, want)
			}
		}
	}
	h.propose(behaviour{Name: "mine", Op: "shift", Offset: 1})
	shift(2)()
	h.wantServer(1, "builtin")
	h.want("mine", opkit.StateTrial)
	h.verdict(opkit.EventLoaded, func() { shift(2)(); h.adding(1)() })

	// Now the old version serves it, and nothing can say that another answer is better.
	h.propose(behaviour{Name: "mine", Op: "shift", Offset: 2})
	wantText(t, h.verdict(opkit.EventRefused, shift(2)).Reason, "disagrees with the serving version")
	check(t, h.Unload(t.Context(), "mine"))
	must(h.Reload(t.Context(), "mine"))
	shift(3)()
}

func TestARollbackNeedsNoTrialUnlessItHasFailedOne(t *testing.T) {
	h := newTrialHost(t, behaviour{Name: "mine", Version: "1"})
	past := history.History(h.want("mine", opkit.StateReady).Path)
	install := func(b behaviour) {
		check(t, past.Install(testplugin.Install(t, t.TempDir(), b)))
		h.await(opkit.EventTrial)
	}
	install(behaviour{Name: "mine", Unlucky: true})
	h.verdict(opkit.EventRefused, h.adding(testplugin.Bad))
	install(behaviour{Name: "mine", Version: "3"})
	h.verdict(opkit.EventReplaced, h.adding(1))

	must(past.Rollback())
	h.verdict(opkit.EventTrial, func() {})
	must(past.Rollback())
	if event := h.verdict(opkit.EventReplaced, func() {}); event.Version != "1" || event.PreviousVersion != "3" {
		t.Errorf("the event is %+v", event)
	}
}

func TestARestartDoesNotLetAScriptSkipItsTrial(t *testing.T) {
	h := newTrialHost(t)
	script := func(version string) {
		program := testplugin.Install(t, t.TempDir(), behaviour{Name: "mine", Version: version})
		testplugin.Put(t, h.dir, "mine", []byte("#!/bin/sh\nexec "+program+"\n"))
		h.await(opkit.EventTrial)
	}
	script("1")
	h.verdict(opkit.EventLoaded, h.adding(1))
	script("2")
	h.signal("mine", syscall.SIGKILL)
	wantText(t, h.await(opkit.EventQuarantined).Reason, "has not passed a trial")
	h.verdict(opkit.EventReplaced, h.adding(1))
}

func TestATrialEndsWithItsFile(t *testing.T) {
	h := newTrialHost(t)
	for _, end := range []func(){
		func() { h.propose(behaviour{Name: "mine", Version: "next"}) },
		func() { check(t, h.Unload(t.Context(), "mine")) },
		func() { check(t, os.Remove(filepath.Join(h.dir, "opkit-backend-mine"))) },
		func() { check(t, h.Close()) },
	} {
		pid := h.propose(behaviour{Name: "mine"}).Pid
		end()
		eventually(t, "the candidate has stopped", func() bool { return !alive(pid) })
	}
}

func TestACandidateMapsNoneOfTheCallersMemory(t *testing.T) {
	h := newTrialHost(t, behaviour{Name: "mine"})
	serving := sharedInodes(t, h.want("mine", opkit.StateReady).Pid)
	for _, inode := range sharedInodes(t, h.propose(behaviour{Name: "mine", Version: "2"}).Pid) {
		if slices.Contains(serving, inode) {
			t.Errorf("both versions map the file %s", inode)
		}
	}
}

func sharedInodes(t *testing.T, pid int) (inodes []string) {
	maps, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
	for line := range strings.Lines(string(maps)) {
		if fields := strings.Fields(line); fields[1] == "rw-s" {
			inodes = append(inodes, fields[4])
		}
	}
	if len(inodes) == 0 {
		t.Skip("it needs /proc and shared memory")
	}
	return inodes
}

func TestABadNumberOfCallsIsAnError(t *testing.T) {
	for _, text := range []string{"yes", "-1"} {
		t.Setenv("OPKIT_TRIAL", text)
		if _, err := opkit.Open(t.Context()); !errors.Is(err, opkit.ErrInvalid) || !strings.Contains(err.Error(), "OPKIT_TRIAL") {
			t.Errorf("OPKIT_TRIAL=%s gives %v", text, err)
		}
	}
}
