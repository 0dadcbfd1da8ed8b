package arena

import (
	"runtime"
	"sync"
	"testing"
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
