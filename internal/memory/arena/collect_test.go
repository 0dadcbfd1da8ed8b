package arena

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// forget allocates a block whose owner is already unreachable.
func forget(a *Arena, size int) error {
	b, err := a.Alloc(size)
	if err == nil {
		runtime.AddCleanup(&struct{ *Block }{b}, (*Block).DropOwner, b)
	}
	return err
}

func collections() uint64 { return readMetric("/gc/cycles/forced:gc-cycles") }

func TestForgottenBlocksHoldSteadyMemory(t *testing.T) {
	a := open(t, 4096*mib)
	for range 1000 {
		if err := forget(a, 4*mib); err != nil {
			t.Fatal(err)
		}
	}
	// One step is enough, unless a loaded machine starves the cleanups.
	if got := a.Stats().Resident; got > 8*minHeadroom {
		t.Errorf("%d MiB resident", got/mib)
	}
}

func TestForgottenBlocksNeverExhaustTheBudget(t *testing.T) {
	a := open(t, 16*mib)
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for range 100 {
				if err := forget(a, mib); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	wg.Wait()
}

func TestGrowingSetIsCollectedRarely(t *testing.T) {
	a := open(t, 1024*mib)
	before := collections()
	for range 300 {
		alloc(t, a, mib)
	}
	if n := collections() - before; n != 3 {
		t.Errorf("%d collections, want one each at 64, 130 and 262 MiB", n)
	}
}

func TestHopelessSizeIsRefusedWithoutCollecting(t *testing.T) {
	a := open(t, mib)
	alloc(t, a, 1)
	before := collections()
	if _, err := a.Alloc(mib + 1); err == nil || collections() != before {
		t.Errorf("error %v after %d collections", err, collections()-before)
	}
}

// holdCollections makes each round last until it is sent a value.
func holdCollections(a *Arena) chan<- struct{} {
	finish := make(chan struct{})
	a.collector.collect = func(time.Duration) { <-finish }
	return finish
}

// startAllocs returns once every call has returned or is waiting.
func startAllocs(ctx context.Context, a *Arena, calls int) chan error {
	const size = 5 * mib
	results := make(chan error, calls)
	for range calls {
		go func() {
			_, err := a.AllocContext(ctx, size)
			results <- err
		}()
	}
	synctest.Wait()
	return results
}

func finishRound(finish chan<- struct{}) {
	finish <- struct{}{}
	synctest.Wait()
}

func TestWaitersShareCollections(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := open(t, 8*mib)
		finish := holdCollections(a)
		alloc(t, a, 5*mib)
		results := startAllocs(t.Context(), a, 40)
		alloc(t, a, 100).DropOwner() // What fits does not wait.
		finishRound(finish)          // for the first
		finishRound(finish)          // for those that came during that round
		for range 40 {
			if _, ok := errors.AsType[*BudgetError](<-results); !ok {
				t.Error("want a BudgetError")
			}
		}
		if a.collector.round != 2 || a.collector.claimed != 0 {
			t.Errorf("%+v", a.collector)
		}
	})
}

func TestWaitEndsWithItsContextOrTheArena(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := open(t, 8*mib)
		finish := holdCollections(a)
		alloc(t, a, 5*mib)
		ctx, cancel := context.WithCancel(t.Context())
		cancelled, closed := startAllocs(ctx, a, 1), startAllocs(t.Context(), a, 1)
		if cancel(); !errors.Is(<-cancelled, context.Canceled) {
			t.Error("want the context's error")
		}
		if a.Close(); !errors.Is(<-closed, ErrClosed) {
			t.Error("want ErrClosed")
		}
		finishRound(finish)
	})
}

func TestBusyCallersCannotStarveAWaiter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := open(t, 8*mib)
		finish := holdCollections(a)
		garbage := alloc(t, a, 5*mib)
		waiter := startAllocs(t.Context(), a, 1)
		garbage.DropOwner()
		garbage = alloc(t, a, 5*mib)
		finishRound(finish)

		garbage.DropOwner()
		rival := startAllocs(t.Context(), a, 1)
		finishRound(finish)
		if err := <-waiter; err != nil {
			t.Error(err)
		}
		if close(finish); <-rival == nil {
			t.Error("the budget was passed")
		}
	})
}
