//go:build unix

package run_test

import (
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/check/testplugin"
	"github.com/opkit/opkit/meta"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// killedDuring opens a host with a plugin that has add, and kills that once use has it hold a call.
func killedDuring(t *testing.T, use func(rt *opkit.Runtime)) opkit.Stats {
	dir := t.TempDir()
	t.Setenv("OPKIT_CACHE_DIR", t.TempDir())
	testplugin.Install(t, dir, testplugin.Behaviour{Name: "a"})
	rt := must(opkit.Open(t.Context(), opkit.WithBackendFolders(dir), opkit.WithSeed(7), opkit.WithoutWatching(), opkit.WithoutQuickCheck(),
		opkit.WithStartTimeout(time.Minute), opkit.WithFreezeTimeout(time.Minute)))
	defer rt.Close()
	pid := rt.Backends()[0].Pid
	go func() {
		for t.Context().Err() == nil {
			if _, err := os.Stat(filepath.Join(dir, testplugin.Entered)); err == nil {
				_ = syscall.Kill(pid, syscall.SIGKILL)
				_ = os.WriteFile(filepath.Join(dir, testplugin.Release), nil, 0o600)
				return
			}
			time.Sleep(time.Millisecond)
		}
	}()
	use(rt)
	return rt.Stats()
}

func TestRunThatStartsAgainDrawsTheSameValues(t *testing.T) {
	draw := func(rt *opkit.Runtime) string {
		b := rt.NewBuilder()
		x := b.Input("x", attr.Float32, 1)
		p := must(b.Build(t.Context(), b.Uniform([]int{4}), b.Add(x, x)))
		return must(p.Run(t.Context(), opkit.Input("x", must(opkit.FromSlice(rt, []float32{testplugin.Hold})))))[0].String()
	}
	calm := must(opkit.Open(t.Context(), opkit.WithBackendFolders(), opkit.WithSeed(7)))
	defer calm.Close()
	killedDuring(t, func(rt *opkit.Runtime) {
		if got, want := draw(rt), draw(calm); got != want {
			t.Errorf("got %s; want %s", got, want)
		}
	})
}

func TestLoopSurvivesAKillInALaterTurn(t *testing.T) {
	stats := killedDuring(t, func(rt *opkit.Runtime) {
		b := rt.NewBuilder()
		final, _ := b.Scan([]opkit.Value{b.Full([]int{1}, 0)}, []opkit.Value{b.Input("x", attr.Float32, meta.Unknown, 1)}, func(sum, rows []opkit.Value) (_, _ []opkit.Value) {
			return []opkit.Value{b.Add(rows[0], sum[0])}, nil
		})
		x := must(opkit.FromSlice(rt, []float32{64, testplugin.Hold, -testplugin.Hold, 1}, 4, 1))
		if got := must(opkit.Values[float32](must(must(b.Build(t.Context(), final...)).Run(t.Context(), opkit.Input("x", x)))[0])); got[0] != 65 {
			t.Errorf("got %v; want 65", got)
		}
	})
	// Each later turn may try the dead plugin too, until the host has taken it out of the table.
	const turnsFromTheKill = 3
	at := slices.IndexFunc(stats.Calls, func(c opkit.CallStats) bool { return c.Backend == "a" })
	if at < 0 || stats.Calls[at].Errors < 1 || stats.Calls[at].Errors > turnsFromTheKill {
		t.Errorf("want the plugin to have lost a call, and at most one in each turn; got %+v", stats.Calls)
	}
}
