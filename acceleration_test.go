package opkit_test

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/check/testplugin"
	"github.com/opkit/opkit/internal/kernel/cpu"
)

// slowWarnings returns a logger, and a function that gives the lines in which it has said that a host is slow.
func slowWarnings(t *testing.T) (*slog.Logger, func() []string) {
	file, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = file.Close() })
	return slog.New(slog.NewTextHandler(file, nil)), func() (lines []string) {
		text, _ := os.ReadFile(file.Name())
		for line := range strings.Lines(string(text)) {
			if strings.Contains(line, "not accelerated") {
				lines = append(lines, line)
			}
		}
		return lines
	}
}

func bestBackend(t *testing.T) string {
	features, err := cpu.Detect()
	if err != nil || cpu.BestBackend(features.List()) == "" {
		t.Skip("this CPU can run no vector backend")
	}
	return cpu.BestBackend(features.List())
}

func TestASlowHostSaysSo(t *testing.T) {
	best := bestBackend(t)
	for name, c := range map[string]struct {
		option opkit.Option
		hidden string
		want   int
	}{
		"by default":   {want: 1},
		"a nil logger": {option: opkit.WithLogger(nil), want: 1},
		"own logger":   {option: opkit.WithLogger(slog.New(slog.DiscardHandler))},
		"silenced":     {option: opkit.WithoutAccelerationWarning()},
		"a plain CPU":  {hidden: "avx2,neon"},
	} {
		t.Run(name, func(t *testing.T) {
			logger, warnings := slowWarnings(t)
			defer slog.SetDefault(slog.Default())
			slog.SetDefault(logger)
			t.Setenv("OPKIT_LOG", "")
			t.Setenv("OPKIT_DISABLE_FEATURES", c.hidden)
			folder := t.TempDir()
			rt, err := opkit.Open(t.Context(), opkit.WithBackendFolders(folder), c.option)
			if err != nil {
				t.Fatal(err)
			}
			defer rt.Close()
			if got := warnings(); len(got) != c.want || c.want > 0 && !containsAll(got[0], "get opkit-backend-"+best, "put it in ", filepath.Base(folder)) {
				t.Errorf("got %q; want %d with the remedy", got, c.want)
			}
		})
	}
}

func containsAll(text string, parts ...string) bool {
	return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
}

func TestASlowHostWithNoFoldersGivesARemedyThatNeedsNoGo(t *testing.T) {
	best := bestBackend(t)
	logger, warnings := slowWarnings(t)
	t.Setenv("OPKIT_BACKEND_PATH", "")
	rt, err := opkit.Open(t.Context(), opkit.WithLogger(logger))
	if err != nil {
		t.Fatal(err)
	}
	defer rt.Close()
	if got := warnings(); len(got) != 1 || !containsAll(got[0], "get opkit-backend-"+best, "name its folder in OPKIT_BACKEND_PATH;") {
		t.Errorf("got %q", got)
	}
}

func TestAHostThatBecomesSlowSaysSoOnce(t *testing.T) {
	best, folder := bestBackend(t), t.TempDir()
	testplugin.InstallBundled(t, folder, best)
	logger, warnings := slowWarnings(t)
	rt, err := opkit.Open(t.Context(), opkit.WithBackendFolders(folder), opkit.WithLogger(logger))
	if err != nil {
		t.Fatal(err)
	}
	defer rt.Close()
	if !rt.Accelerated() || len(warnings()) > 0 {
		t.Fatalf("with %s, Accelerated is %v, and the log has %q", best, rt.Accelerated(), warnings())
	}
	for range 2 {
		if _, err := rt.Reload(t.Context(), best); err != nil {
			t.Fatal(err)
		}
		if err := rt.Unload(t.Context(), best); err != nil {
			t.Fatal(err)
		}
	}
	if got := warnings(); rt.Accelerated() || len(got) != 1 || !strings.Contains(got[0], best+" is unloaded") {
		t.Errorf("without it, Accelerated is %v, and the log has %q", rt.Accelerated(), got)
	}
}

func TestWatchCallsJoinsTheHook(t *testing.T) {
	var hooked, watched int
	rt, err := opkit.Open(t.Context(), opkit.WithBackendFolders(), opkit.WithCallHook(func(opkit.CallInfo) { hooked++ }))
	if err != nil {
		t.Fatal(err)
	}
	defer rt.Close()
	call := func() {
		if _, err := rt.Full(t.Context(), []int{1}, 1); err != nil {
			t.Fatal(err)
		}
	}
	call()
	ctx, stop := context.WithCancel(t.Context())
	rt.WatchCalls(ctx, func(opkit.CallInfo) { watched++ })
	if call(); hooked != 2 || watched != 1 {
		t.Errorf("the hook heard of %d calls and the watcher of %d; want 2 and 1", hooked, watched)
	}
	for stop(); hooked == watched+1; { // the watcher is removed on another goroutine
		call()
	}
}
