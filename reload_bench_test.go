package opkit_test

import (
	"os/exec"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/opkit/opkit"
)

// BenchmarkReloadStall reports the slowest call that each reload meets, beside
// the slowest in as long a time with no reload.
func BenchmarkReloadStall(b *testing.B) {
	folder, name := b.TempDir(), map[string]string{"amd64": "avx2", "arm64": "neon"}[runtime.GOARCH]
	if out, err := exec.Command("go", "build", "-o", folder, "./cmd/opkit-backend-"+name).CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	rt, ctx := open(b, opkit.WithBackendFolders(folder)), b.Context()
	x, z := must(rt.Empty(ctx, []int{1 << 16})), must(rt.Empty(ctx, []int{1 << 16}))
	slowestDuring := func(event func()) (slowest time.Duration) {
		done := make(chan struct{})
		go func() {
			defer close(done)
			event()
			time.Sleep(20 * time.Millisecond)
		}()
		for {
			start := time.Now()
			must(rt.Add(ctx, x, x, opkit.Into(z)))
			slowest = max(slowest, time.Since(start))
			select {
			case <-done:
				return slowest
			default:
			}
		}
	}
	stalls := map[string][]time.Duration{}
	for b.Loop() {
		var took time.Duration
		stalls["reload"] = append(stalls["reload"], slowestDuring(func() {
			start := time.Now()
			must(rt.Reload(ctx, name))
			took = time.Since(start)
		}))
		stalls["quiet"] = append(stalls["quiet"], slowestDuring(func() { time.Sleep(took) }))
	}
	for kind, times := range stalls {
		slices.Sort(times)
		b.ReportMetric(times[len(times)/2].Seconds()*1e3, kind+"-median-ms")
		b.ReportMetric(times[len(times)-1].Seconds()*1e3, kind+"-worst-ms")
	}
}
