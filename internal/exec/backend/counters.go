package backend

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/opkit/opkit/internal/memory/tensor"
)

// Shards keeps callers on different cores off each other's cache lines. A
// caller uses one number for its shard and its slot.
const Shards = tensor.SlotCount

// Counters counts the runs of each op on each backend, over all its versions.
type Counters struct {
	mu       sync.Mutex
	counters map[[2]string]*Counter
}

// A Counter takes its memory at its first call, since most never have one.
type Counter struct{ shards atomic.Pointer[[Shards]shard] }

type shard struct {
	calls, errors, fallbacks atomic.Uint64
	_                        [40]byte
}

// Count is a reading of a Counter.
type Count struct {
	Backend, Op              string
	Calls, Errors, Fallbacks uint64
}

// Of returns the Counter of an op on a backend.
func (c *Counters) Of(backend, op string) *Counter {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.counters == nil {
		c.counters = map[[2]string]*Counter{}
	}
	key := [2]string{backend, op}
	if c.counters[key] == nil {
		c.counters[key] = new(Counter)
	}
	return c.counters[key]
}

// Record counts one run.
func (c *Counter) Record(at int, fallback, failed bool) {
	if c.shards.Load() == nil {
		c.shards.CompareAndSwap(nil, new([Shards]shard))
	}
	s := &c.shards.Load()[at]
	s.calls.Add(1)
	if fallback {
		s.fallbacks.Add(1)
	}
	if failed {
		s.errors.Add(1)
	}
}

// Read returns the counters that have had a run, by backend and then op.
func (c *Counters) Read() (all []Count) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key, counter := range c.counters {
		shards := counter.shards.Load()
		if shards == nil {
			continue
		}
		count := Count{Backend: key[0], Op: key[1]}
		for i := range shards {
			count.Calls += shards[i].calls.Load()
			count.Errors += shards[i].errors.Load()
			count.Fallbacks += shards[i].fallbacks.Load()
		}
		all = append(all, count)
	}
	slices.SortFunc(all, func(a, b Count) int {
		return cmp.Or(strings.Compare(a.Backend, b.Backend), strings.Compare(a.Op, b.Op))
	})
	return all
}
