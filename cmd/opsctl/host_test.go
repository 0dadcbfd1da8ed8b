//go:build unix

package main

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/admin"
	"github.com/opkit/opkit/internal/check/testplugin"
)

// liveHost opens a host on the socket "s" of a new working directory, with a plugin "mine" that defines the op "shift".
func liveHost(t *testing.T) (rt *opkit.Runtime, folder string) {
	folder = t.TempDir()
	testplugin.Install(t, folder, testplugin.Behaviour{Name: "mine", Op: "shift"})
	t.Chdir(t.TempDir())
	t.Setenv("OPKIT_BACKEND_PATH", "")
	t.Setenv("OPKIT_ADMIN", "s")
	rt, err := opkit.Open(t.Context(), opkit.WithBackendFolders(folder), opkit.WithoutAccelerationWarning())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = rt.Close() })
	return rt, folder
}

// says runs a command line, checks its status, and returns all that it printed.
func says(t *testing.T, status int, line string) string {
	t.Helper()
	var out strings.Builder
	if got := execute(t.Context(), strings.Fields(line), &out, &out); got != status {
		t.Fatalf("opsctl %s gave the status %d; want %d\n%s", line, got, status, &out)
	}
	return out.String()
}

func TestAHostAnswersAsOpsctlWould(t *testing.T) {
	rt, folder := liveHost(t)
	if want, _ := marshal(rt.Backends()); says(t, 0, "backends --host s --json") != string(want) {
		t.Errorf("the backends are not %s", want)
	}
	if got := says(t, 0, "doctor --host s"); !strings.Contains(got, folder+": 1 backend") || !strings.Contains(got, "No accelerated") {
		t.Errorf("doctor says\n%s", got)
	}
	lines := map[string]int{
		"list shift": 0, "list reshape": 0, "list --backend mine --json": 0, "list relux": 1, "list --backend none": 1,
		"explain shift x=float32[3]": 0, "explain add x=[1] y=float64[9] --backend builtin --json": 0,
		"explain full shape=int64:[2,3] value=nan dtype=float16": 0, "explain scale x=[1] scale=float32[1]": 0,
		"explain pool2d x=float32[1,8,8,3]@NHWC kernel_size=2,2 pooling_type=max data_format=NHWC": 0,
		"explain concat x=[1] x=[2] axis=5": 1, "explain softmax x=[1] axes=1": 1, "explain softmax x=[1] axis=a": 2,
	}
	for line, status := range lines {
		t.Setenv("OPKIT_BACKEND_PATH", "")
		remote := says(t, status, line+" --host s")
		t.Setenv("OPKIT_BACKEND_PATH", folder)
		local := says(t, status, line)
		if remote != local {
			t.Errorf("opsctl %s says\n%s\nbut with --host\n%s", line, local, remote)
		}
	}
}

func TestANewBackendIsSaidToBeOnTrial(t *testing.T) {
	t.Setenv("OPKIT_TRIAL", "5")
	rt, _ := liveHost(t)
	_, err := rt.Load(t.Context(), testplugin.Install(t, t.TempDir(), testplugin.Behaviour{Name: "fresh", Version: "1"}))
	failOn(t, err)
	for line, want := range map[string]string{
		"backends": "\nfresh: version 1 (sha256 ", "explain add x=[1.5] y=[2.5]": "it is on trial", "top --interval 10ms": "(trial: 0 of 5)",
	} {
		if got := says(t, 0, line+" --host s"); !strings.Contains(got, want) || strings.Contains(got, "is trial") {
			t.Errorf("opsctl %s says\n%s\nwant %q", line, got, want)
		}
	}
}

func TestReloadAndUnloadActOnTheHost(t *testing.T) {
	rt, _ := liveHost(t)
	before := rt.Backends()[0]
	says(t, 0, "unload mine --host s")
	if got := rt.Backends(); !slices.ContainsFunc(got, func(b opkit.BackendInfo) bool { return b.State == opkit.StateUnloaded }) {
		t.Errorf("after unload the host has %v", got)
	}
	var info opkit.BackendInfo
	err := json.Unmarshal([]byte(says(t, 0, "reload mine --json")), &info)
	if now := rt.Backends()[0]; err != nil || now.State != opkit.StateReady || now.Pid == before.Pid || info.Pid != now.Pid {
		t.Errorf("reload gave %v, %v, and the host has %v", info, err, now)
	}
}

func TestMisuseOfAHostIsExplained(t *testing.T) {
	liveHost(t)
	for _, c := range []struct {
		status     int
		line, want string
	}{
		{1, "reload min --host s", "mine"},
		{1, "unload builtin --host s", "linked into the host"},
		{1, "backends --host gone", "OPKIT_ADMIN"},
		{2, "backends --host=", "give --host"},
		{2, "doctor --host s --threads 2", "its own settings"},
		{2, "explain m.onnx --host s", "not a model"},
		{2, "top --interval 0s", "want 10ms"},
		{2, "top --count 2 --json", "one view"},
	} {
		if got := says(t, c.status, c.line); !strings.Contains(got, c.want) {
			t.Errorf("opsctl %s says %s; want %q", c.line, got, c.want)
		}
	}
}

func TestASecondHostLeavesTheSocketAlone(t *testing.T) {
	first, _ := liveHost(t)
	var log strings.Builder
	second, err := opkit.Open(t.Context(), opkit.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
	if err != nil || second.Close() != nil || !strings.Contains(log.String(), "ignoring OPKIT_ADMIN") {
		t.Errorf("with the variable, Open gave %v and logged %s", err, &log)
	}
	if _, err := opkit.Open(t.Context(), opkit.WithAdmin("s")); err == nil || !strings.Contains(err.Error(), "another host") {
		t.Errorf("with the option, Open gave %v", err)
	}
	if got := says(t, 0, "backends --host s"); !strings.Contains(got, "mine") {
		t.Errorf("the socket leads to\n%s", got)
	}
	_ = first.Close()
	if _, err := os.Lstat("s"); err == nil {
		t.Error("the socket outlives its host")
	}
}

func TestTopCountsAndTimesCallsWhileAClientIsStuck(t *testing.T) {
	rt, _ := liveHost(t)
	stuck, err := net.Dial("unix", "s")
	if err != nil {
		t.Fatal(err)
	}
	defer stuck.Close()
	_, _ = io.WriteString(stuck, "POST /v1/kernels HTTP/1.1\r\nHost: h\r\n\r\n") // and it never reads the answer
	host, err := admin.Dial(t.Context(), "s")
	if err != nil {
		t.Fatal(err)
	}
	callThenSample := func(calls int) *sample {
		for range calls {
			if _, err := rt.Full(t.Context(), []int{100_000}, 1); err != nil {
				t.Fatal(err)
			}
		}
		s, err := takeSample(t.Context(), host, time.Minute)
		if err != nil {
			t.Fatal(err)
		}
		return s
	}
	before := callThenSample(2)
	if len(before.times) > 0 {
		t.Errorf("with nobody watching, the host timed %v", before.times)
	}
	view := callThenSample(3).since(before)
	if c := view.Calls[0]; c.Op != "full" || c.Calls != 5 || c.NewCalls != 3 || c.NewFallbacks != 3 || c.Time <= 0 || c.Mean != c.Time/3 {
		t.Errorf("the view has %+v", view.Calls)
	}
	if text := strings.Join(view.fit(200, 50), "\n"); !strings.Contains(text, "5 (+3)") || !strings.Contains(text, "loaded") {
		t.Errorf("the view is\n%s", text)
	}
	view.Calls = slices.Repeat(view.Calls, 100)
	if lines := view.fit(40, 20); len(lines) != 20 || !strings.Contains(lines[19], "loaded") || len(lines[1]) != 40 {
		t.Errorf("in 40 by 20, the view is\n%s", strings.Join(lines, "\n"))
	}
}

func TestTopPrintsSomeViewsOfABusyHost(t *testing.T) {
	rt, _ := liveHost(t)
	ctx, stop := context.WithCancel(t.Context())
	var callers sync.WaitGroup
	defer callers.Wait()
	defer stop()
	callers.Go(func() {
		for ctx.Err() == nil {
			if x, err := rt.Full(ctx, []int{8}, 1); err == nil {
				x.Release()
			}
		}
	})
	for line, views := range map[string]int{"top --interval 10ms": 1, "top --interval 10ms --count 3": 3} {
		if got := says(t, 0, line); strings.Count(got, "Memory:") != views || strings.Contains(got, "\x1b") {
			t.Errorf("opsctl %s says\n%s", line, got)
		}
	}
}
