package admin

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// MaxLease is the longest that one request can have calls timed for.
const MaxLease = 2 * time.Minute

// Time adds up the calls of an op on a backend that were made while someone was watching.
type Time struct {
	Backend string        `json:"backend"`
	Op      string        `json:"op"`
	Calls   uint64        `json:"calls"`
	Total   time.Duration `json:"total_ns"`
}

// Timer times calls only while clients keep asking, so that a host that nobody watches pays nothing.
type Timer struct {
	// Watch has Add called for each call, until ctx ends.
	Watch func(ctx context.Context)

	sums sync.Map // from a backend and an op to their *sum

	mu     sync.Mutex
	expiry *time.Timer // ends the watching
	until  time.Time
}

type sum struct{ calls, nanoseconds atomic.Uint64 }

// Add notes one call. It waits for no client.
func (t *Timer) Add(backend, op string, elapsed time.Duration) {
	s, ok := t.sums.Load([2]string{backend, op})
	if !ok {
		s, _ = t.sums.LoadOrStore([2]string{backend, op}, new(sum))
	}
	s.(*sum).calls.Add(1)
	s.(*sum).nanoseconds.Add(uint64(elapsed))
}

// Read returns the sums so far, and has calls timed for at least the lease.
func (t *Timer) Read(_ context.Context, lease time.Duration) ([]Time, error) {
	if lease < 0 || lease > MaxLease {
		return nil, fmt.Errorf("cannot time calls for %v; want 0 to %v", lease, MaxLease)
	}
	t.extend(lease)
	times := []Time{}
	for key, value := range t.sums.Range {
		names, s := key.([2]string), value.(*sum)
		times = append(times, Time{names[0], names[1], s.calls.Load(), time.Duration(s.nanoseconds.Load())})
	}
	return times, nil
}

func (t *Timer) extend(lease time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	until := time.Now().Add(lease)
	if until.Before(t.until) { // another client wants longer
		return
	}
	if t.until = until; t.expiry != nil && t.expiry.Stop() {
		t.expiry.Reset(lease)
		return
	}
	ctx, stop := context.WithCancel(context.Background())
	t.Watch(ctx)
	t.expiry = time.AfterFunc(lease, stop)
}
