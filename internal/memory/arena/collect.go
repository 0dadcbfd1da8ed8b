package arena

import (
	"context"
	"runtime"
	"runtime/metrics"
	"slices"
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

// A collector runs the garbage collector in rounds, each on behalf of all the
// allocations that are waiting. It is guarded by Arena.mu.
type collector struct {
	round    uint64 // how many have begun
	finished uint64
	young    int // the part of InUse allocated since the last round began
	claimed  int // the sum of the waiters' claims
	waiters  []*waiter
	collect  func(patience time.Duration) // collectGarbage, but for tests

	// With more than this in use, a collection comes before growing, or before
	// recalling a loan.
	growUpTo, recallUpTo int
}

// A waiter is an allocation that needs a collection.
type waiter struct {
	size    int
	arrival uint64 // Only a later round is sure to find what its caller had dropped.
	claim   int    // budget that no other allocation may take
	granted bool
	done    chan struct{}
}

func (c *collector) setClaim(w *waiter, size int) {
	c.claimed += size - w.claim
	w.claim = size
}

// dismiss ends every wait.
func (c *collector) dismiss() {
	for _, w := range c.waiters {
		close(w.done)
	}
	c.waiters = nil
}

// awaitCollection reports whether the budget has room for size once garbage is
// collected. The caller holds mu, which is given up meanwhile.
func (a *Arena) awaitCollection(ctx context.Context, size int, arrival uint64) (bool, error) {
	c := &a.collector
	w := &waiter{size: size, arrival: arrival, done: make(chan struct{})}
	if ctx.Err() == nil && !a.closed.Load() {
		c.waiters = append(c.waiters, w)
		if c.round == c.finished {
			a.beginRound()
		}
		if a.await(ctx, w.done) != nil {
			c.waiters = slices.DeleteFunc(c.waiters, func(other *waiter) bool { return other == w })
		}
		c.setClaim(w, 0)
	}
	if a.closed.Load() {
		return false, ErrClosed
	}
	if err := ctx.Err(); err != nil {
		return false, err
	}
	return w.granted, nil
}

// await gives up mu until done is closed or ctx ends.
func (a *Arena) await(ctx context.Context, done <-chan struct{}) error {
	a.mu.Unlock()
	defer a.mu.Lock()
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// beginRound collects in a goroutine of its own, since a collection cannot be interrupted.
func (a *Arena) beginRound() {
	c := &a.collector
	c.round++
	c.young = 0
	patience := patienceToGrow
	if slices.ContainsFunc(c.waiters, func(w *waiter) bool { return w.size > a.unclaimed()+w.claim }) {
		patience = patienceToRefuse
	}
	go func() {
		c.collect(patience)
		a.mu.Lock()
		defer a.mu.Unlock()
		c.finished++
		if a.answerWaiters(); len(c.waiters) > 0 {
			a.beginRound()
		}
	}()
}

// answerWaiters wakes, in order, those that now fit and those that the survivors
// of the round leave no room for. The others need another round.
func (a *Arena) answerWaiters() {
	c := &a.collector
	survivors, granted := a.stats.InUse-c.young, 0
	var left []*waiter
	for _, w := range c.waiters {
		c.setClaim(w, 0)
		sawRound := w.arrival < c.round
		switch {
		case w.size <= a.unclaimed():
			c.setClaim(w, w.size)
			w.granted, granted = true, granted+w.size
			close(w.done)
		case sawRound && w.size > a.stats.Budget-survivors:
			close(w.done)
		default:
			// Busier callers took what was freed. The first in line is kept from
			// losing again; a claim any sooner would stall calls that fit.
			if sawRound && len(left) == 0 {
				c.setClaim(w, w.size)
			}
			left = append(left, w)
		}
	}
	c.waiters = left
	live := a.stats.InUse + granted
	c.growUpTo, c.recallUpTo = nextCollection(live), live+live/4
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
