package opkit_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/check/testplugin"
)

// bundledPlugins installs generic and this architecture's vector backend, and returns their folder and the latter's name.
func bundledPlugins(t testing.TB) (dir, vector string) {
	t.Helper()
	vector = map[string]string{"amd64": "avx2", "arm64": "neon"}[runtime.GOARCH]
	if vector == "" {
		t.Skip("there is no vector backend for " + runtime.GOARCH)
	}
	dir = t.TempDir()
	t.Setenv("OPKIT_CACHE_DIR", t.TempDir())
	testplugin.InstallBundled(t, dir, "generic")
	testplugin.InstallBundled(t, dir, vector)
	return dir, vector
}

// TestHostAndPlugin also runs under an emulator, named in OPKIT_LAUNCHER, whose CPU may lack the vector instructions.
func TestHostAndPlugin(t *testing.T) {
	dir, vector := bundledPlugins(t)
	for _, c := range []struct{ name, transport, hidden string }{
		{"best", "", ""}, {"shared", "shared", ""}, {"inline", "inline", ""}, {"hidden", "", vector},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Setenv("OPKIT_TRANSPORT", c.transport)
			t.Setenv("OPKIT_DISABLE_FEATURES", c.hidden)
			rt := open(t, opkit.WithBackendFolders(dir), opkit.WithStartTimeout(time.Minute), opkit.WithFreezeTimeout(time.Minute))
			best, info := vector, rt.Backends()[0]
			if !slices.Contains(rt.CPUFeatures(), vector) {
				if info.Name != vector || info.State != opkit.StateRefused || !strings.Contains(info.Reason, "CPU feature "+vector) {
					t.Errorf("want %s refused for its feature, got %+v", vector, info)
				}
				_, err := opkit.Open(t.Context(), opkit.WithBackendFolders(dir), opkit.WithStartTimeout(time.Minute), opkit.WithAcceleration())
				wantError(t, err, opkit.ErrNotFound, "CPU feature "+vector)
				best, info = "generic", rt.Backends()[1]
			}
			if info.Name != best || info.State != opkit.StateReady || info.Pid == 0 || c.transport != "" && info.Transport != c.transport {
				t.Fatalf("want %s ready, got %+v", best, info)
			}
			t.Logf("%s serves over the %s transport", best, info.Transport)
			must(rt.Reload(t.Context(), best)) // which checks every op

			values, want := make([]float32, 1<<20+3), make([]float32, 1<<20+3)
			for i := range values {
				values[i], want[i] = float32(i), float32(2*i)
			}
			var report opkit.Explanation
			x := floats(t, rt, values)
			must(rt.Add(t.Context(), x, x, opkit.Report(&report)))
			if c.transport == "inline" && report.Backend != "builtin" {
				t.Errorf("an add cannot repay sending its bytes, but went to %s", report.Backend)
			} else if c.transport == "" && report.Backend != best {
				t.Errorf("an add went to %s; want %s", report.Backend, best)
			}
			got := must(opkit.Values[float32](must(rt.Add(t.Context(), x, x, opkit.Pin(best), opkit.Report(&report)))))
			if right := slices.Equal(got, want); !right || report.Backend != best || rt.Stats().Crashes != 0 {
				t.Errorf("right: %v; ran on %s; backends: %+v", right, report.Backend, rt.Backends())
			}
		})
	}
}

func BenchmarkOpenWithPlugins(b *testing.B) {
	dir, _ := bundledPlugins(b)
	for b.Loop() {
		rt := must(opkit.Open(b.Context(), opkit.WithBackendFolders(dir)))
		b.StopTimer()
		_ = rt.Close()
		b.StartTimer()
	}
}

func TestLoggerHearsOfARefusalButNotOfDetails(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("OPKIT_CACHE_DIR", t.TempDir())
	must(0, os.WriteFile(filepath.Join(dir, "opkit-backend-text"), []byte("not a program"), 0o700))
	var log strings.Builder
	logger := slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelWarn}))
	must(0, open(t, opkit.WithBackendFolders(dir), opkit.WithLogger(logger), opkit.WithoutAccelerationWarning()).Close())
	if text := log.String(); !strings.Contains(text, `level=WARN msg="backend refused"`) || !strings.Contains(text, "backend=text") || strings.Count(text, "\n") != 1 {
		t.Errorf("the log is %q", text)
	}
}
