package transport_test

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/kernel/workers"
	"github.com/opkit/opkit/internal/proto/transport"
)

// BenchmarkLevels times a float32 add at each level, and with no boundary.
func BenchmarkLevels(b *testing.B) {
	pool := workers.New(0)
	defer pool.Close()
	linked, err := engine.New(testBackend(), pool)
	check(b, err)
	for _, level := range levels() {
		r := start(b, transport.Config{Level: level})
		for _, n := range []int{16, 4096, 1 << 15, 1 << 16, 1 << 18, 1 << 20} {
			add := r.add(n)
			time := func(name string, runner engine.Runner) {
				b.Run(fmt.Sprint(name, "/", n), func(b *testing.B) {
					b.ReportAllocs()
					ctx := b.Context()
					for b.Loop() {
						if err := runner.Run(ctx, add); err != nil {
							b.Fatal(err)
						}
					}
				})
			}
			if time(level.String(), r); level == slices.Max(levels()) {
				time("linked", linked)
			}
		}
	}
}

// BenchmarkCallers gives the time for each call when several goroutines make them, on shared inputs.
func BenchmarkCallers(b *testing.B) {
	for _, n := range []int{16, 4096, 1 << 18} {
		r := start(b, transport.Config{})
		x := r.tensor(n, 1)
		for _, callers := range []int{1, 8, 64} {
			adds := make([]*engine.Request, callers)
			for i := range adds {
				adds[i] = request(r.step("add", r.tensor(n, 0), x, x))
			}
			b.Run(fmt.Sprint(n, "/", callers), func(b *testing.B) {
				var calls atomic.Int64
				var group sync.WaitGroup
				for _, add := range adds {
					group.Go(func() {
						for ctx := b.Context(); calls.Add(1) <= int64(b.N); {
							if err := r.Run(ctx, add); err != nil {
								b.Error(err)
							}
						}
					})
				}
				group.Wait()
			})
		}
	}
}

// BenchmarkLatency gives quantiles for calls that find the plugin asleep, or busy with long calls.
func BenchmarkLatency(b *testing.B) {
	r := start(b, transport.Config{})
	measure := func(b *testing.B, add *engine.Request) {
		var times []time.Duration
		for b.Loop() {
			time.Sleep(2 * time.Millisecond)
			start := time.Now()
			check(b, r.Run(b.Context(), add))
			times = append(times, time.Since(start))
		}
		slices.Sort(times)
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(float64(times[len(times)/2]), "p50-ns")
		b.ReportMetric(float64(times[len(times)*99/100]), "p99-ns")
	}
	for _, n := range []int{16, 1 << 16, 1 << 20} {
		add := r.add(n)
		b.Run(fmt.Sprint("cold/", n), func(b *testing.B) { measure(b, add) })
	}
	for _, callers := range []int{1, 4} {
		short, long := r.add(16), r.add(1<<23)
		b.Run(fmt.Sprint("beside-long/", callers), func(b *testing.B) {
			var stop atomic.Bool
			var group sync.WaitGroup
			for range callers {
				group.Go(func() {
					for !stop.Load() && r.Run(b.Context(), long) == nil {
					}
				})
			}
			measure(b, short)
			stop.Store(true)
			group.Wait()
		})
	}
}
