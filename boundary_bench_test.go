package opkit_test

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/backends/native"
)

// BenchmarkBoundary times the same float32 add in a plugin and linked in.
func BenchmarkBoundary(b *testing.B) {
	folder, name := bundledPlugins(b)
	linked := open(b, opkit.WithBackend(native.New()))
	plugin := open(b, opkit.WithBackendFolders(folder))

	for _, n := range []int{16, 4096, 1 << 16, 1 << 20} {
		b.Run(fmt.Sprintf("n=%d/linked", n), func(b *testing.B) { timeAdds(b, linked, name, n, 1) })
		for _, callers := range []int{1, 8, 64} {
			b.Run(fmt.Sprintf("n=%d/plugin/callers=%d", n, callers), func(b *testing.B) { timeAdds(b, plugin, name, n, callers) })
		}
	}
}

// timeAdds shares b.N calls out among callers, who each have an output of their own.
func timeAdds(b *testing.B, rt *opkit.Runtime, backend string, n, callers int) {
	ctx, zeros := b.Context(), make([]float32, n)
	x, y := floats(b, rt, zeros), floats(b, rt, zeros)
	defer x.Release()
	defer y.Release()
	var calls atomic.Int64
	var warm, timed, done sync.WaitGroup
	warm.Add(callers)
	timed.Add(1)
	for range callers {
		z := must(rt.Add(ctx, x, y, opkit.Pin(backend)))
		defer z.Release()
		done.Go(func() {
			warm.Done()
			timed.Wait()
			for calls.Add(1) <= int64(b.N) {
				must(rt.Add(ctx, x, y, opkit.Into(z), opkit.Pin(backend)))
			}
		})
	}
	warm.Wait()
	b.ReportAllocs()
	b.ResetTimer()
	timed.Done()
	done.Wait()
	b.StopTimer()
}
