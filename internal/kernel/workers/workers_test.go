package workers

import (
	"context"
	"errors"
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func newPool(t testing.TB, threads int) *Pool {
	p := New(threads)
	t.Cleanup(p.Close)
	return p
}

// covers reports whether the loop visits each item once, in pieces cut at multiples of the grain.
func covers(p *Pool, loop Loop) bool {
	visits := make([]int, loop.N)
	loop.Body = func(lo, hi int) {
		for i := lo; i < hi && lo%loop.Grain == 0 && hi == min(lo+loop.Grain, loop.N); i++ {
			visits[i]++
		}
	}
	ok := p.Run(loop) == nil
	for _, n := range visits {
		ok = ok && n == 1
	}
	return ok
}

func TestEveryItemIsVisitedOnce(t *testing.T) {
	pools := []*Pool{newPool(t, 1), newPool(t, 2), newPool(t, 9)}
	rapid.Check(t, func(t *rapid.T) {
		loop := Loop{
			N: rapid.IntRange(0, 5000).Draw(t, "n"), Grain: rapid.IntRange(1, 300).Draw(t, "grain"),
			Threads: rapid.IntRange(0, 12).Draw(t, "threads"), Seat: rapid.IntRange(0, 12).Draw(t, "seat"),
		}
		if !covers(pools[rapid.IntRange(0, 2).Draw(t, "pool")], loop) {
			t.Fatal("the pieces are wrong")
		}
	})
}

func TestMoreLoopsThanJobsAndNestedOnes(t *testing.T) {
	p := newPool(t, 4)
	var callers, inside sync.WaitGroup
	inside.Add(100)
	for range 100 {
		callers.Go(func() {
			arrive := sync.OnceFunc(inside.Done)
			err := p.Run(Loop{N: 4, Body: func(int, int) {
				arrive()
				inside.Wait()
				if !covers(p, Loop{N: 100, Grain: 7}) {
					t.Error("the pieces of a nested loop are wrong")
				}
			}})
			if err != nil {
				t.Error(err)
			}
		})
	}
	callers.Wait()
}

func TestThreadsAreUsedUpToTheLimit(t *testing.T) {
	p := newPool(t, 5)
	for limit, want := range map[int]int{0: 5, 3: 3, 8: 5} {
		time.Sleep(time.Millisecond) // so that the helpers are asleep
		var started, running atomic.Int32
		var all sync.WaitGroup
		all.Add(want)
		err := p.Run(Loop{N: 40, Threads: limit, Body: func(int, int) {
			if n := running.Add(1); int(n) > want {
				t.Errorf("%d threads run at once; want at most %d", n, want)
			}
			if int(started.Add(1)) <= want {
				all.Done()
			}
			all.Wait()
			time.Sleep(300 * time.Microsecond)
			running.Add(-1)
		}})
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestPanicAndStopSkipTheRest(t *testing.T) {
	for _, threads := range []int{1, 4} {
		p := newPool(t, threads)
		err := p.Run(Loop{N: math.MaxInt, Body: func(lo, _ int) {
			if lo == 3 {
				panic("boom")
			}
		}})
		if e, ok := errors.AsType[*Panic](err); !ok || e.Value != "boom" || !strings.Contains(string(e.Stack), "workers_test.go") {
			t.Errorf("got %v; want the panic, with its stack", err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		if err := p.Run(Loop{N: math.MaxInt, Stop: ctx, Body: func(int, int) { cancel() }}); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v; want the context's error", err)
		}
		if p.Close(); !covers(p, Loop{N: 100, Grain: 1}) {
			t.Error("a closed pool does not finish a loop")
		}
	}
}

func TestLoopAllocatesNothing(t *testing.T) {
	p, loop := newPool(t, 2), Loop{N: 8, Body: func(int, int) {}}
	if n := testing.AllocsPerRun(100, func() { _ = p.Run(loop) }); n != 0 {
		t.Errorf("a loop makes %v allocations", n)
	}
}

func BenchmarkEmptyLoop(b *testing.B) {
	p, loop := newPool(b, 0), Loop{N: 8, Body: func(int, int) {}}
	for b.Loop() {
		_ = p.Run(loop)
	}
}
