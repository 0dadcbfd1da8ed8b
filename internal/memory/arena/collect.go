package arena

import (
	"context"
	"math"
	"runtime"
	"runtime/metrics"
	"time"
)

// The collector cannot see the arena, so nothing would prompt it to find the
// small, unreachable handles that own large blocks. The arena prompts it, paced
// as Go paces its own heap: each collection allows the live set to double.
const (
	minHeadroom = 64 << 20

	// How long to wait for cleanups that make no progress. One that is not ours
	// may block for ever.
	patienceToGrow   = 20 * time.Millisecond
	patienceToRefuse = 500 * time.Millisecond
)

// allocSlowly serves an Alloc that found no warm memory or no budget.
func (a *Arena) allocSlowly(ctx context.Context, b *Block, size int) error {
	a.mu.Lock()
	placed, err := a.place(b, size, a.collectAt)
	if !placed && err == nil && size > a.stats.Budget {
		err = a.refusal(size)
	}
	a.mu.Unlock()
	if !placed && err == nil {
		err = a.collectAndPlace(ctx, b, size)
	}
	if err == nil {
		a.recallLoans()
		a.trimToBudget()
	}
	return err
}

func (a *Arena) collectAndPlace(ctx context.Context, b *Block, size int) error {
	a.reclaiming.Lock()
	defer a.reclaiming.Unlock()
	a.mu.Lock()
	defer a.mu.Unlock()

	// Another caller's collection may have made room while this one waited.
	if placed, err := a.place(b, size, a.collectAt); placed || err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if a.stats.InUse > 0 {
		patience := patienceToGrow
		if !a.affords(size) {
			patience = patienceToRefuse
		}
		a.claimed = size // Or busier callers could use up all that is freed.
		a.mu.Unlock()
		collectGarbage(patience)
		a.mu.Lock()
		a.claimed = 0
	}
	if a.affords(size) {
		a.collectAt = nextCollection(a.stats.InUse + size)
	}
	if placed, err := a.place(b, size, math.MaxInt); placed || err != nil {
		return err
	}
	return a.refusal(size)
}

func (a *Arena) refusal(size int) error {
	return &BudgetError{Size: size, InUse: a.stats.InUse, Budget: a.stats.Budget}
}

// nextCollection returns how much may be in use before the next collection.
// A collection costs in proportion to Go's heap, so a large heap spaces them out.
func nextCollection(live int) int {
	return live + max(live, minHeadroom, int(readMetric("/gc/scan/heap:bytes")))
}

// collectGarbage runs a collection and waits for the cleanups that it queues.
func collectGarbage(patience time.Duration) {
	runtime.GC()
	queued := readMetric("/gc/cleanups/queued:cleanups")
	var executed uint64
	for progress := time.Now(); ; {
		stalled := time.Since(progress)
		switch n := readMetric("/gc/cleanups/executed:cleanups"); {
		case n >= queued:
			return
		case n > executed:
			executed, progress = n, time.Now()
		case stalled > patience:
			return
		case stalled < 200*time.Microsecond: // The shortest sleep is far longer than most waits.
			runtime.Gosched()
		default:
			time.Sleep(time.Millisecond)
		}
	}
}

func readMetric(name string) uint64 {
	sample := []metrics.Sample{{Name: name}}
	if metrics.Read(sample); sample[0].Value.Kind() != metrics.KindUint64 {
		return 0
	}
	return sample[0].Value.Uint64()
}
