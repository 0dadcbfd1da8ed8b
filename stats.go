package opkit

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/opkit/opkit/attr"
)

// CallInfo describes one run of a kernel, for WithCallHook. A call that is
// repeated on another backend is reported twice.
type CallInfo struct {
	Op, Backend string
	DType       attr.DataType
	Duration    time.Duration
	Fallback    bool  // as counted in CallStats
	Err         error // the kernel's own, or that its backend was lost
}

// Stats is a snapshot of a Runtime's counters.
type Stats struct {
	Calls  []CallStats `json:"calls"` // by backend, then op
	Memory MemoryStats `json:"memory"`
	// These count over all plugins, those since removed included. Backends has each one's share.
	Crashes  int `json:"crashes"`
	Restarts int `json:"restarts"`
	Reloads  int `json:"reloads"`
}

// CallStats counts the runs of one op on one backend, over all its versions.
type CallStats struct {
	Backend string `json:"backend"`
	Op      string `json:"op"`
	Calls   uint64 `json:"calls"`
	// Errors counts the runs that failed, whether or not they were then repeated.
	Errors uint64 `json:"errors"`
	// Fallbacks counts the runs that a better backend could not take, for a
	// reason other than their size.
	Fallbacks uint64 `json:"fallbacks"`
}

// MemoryStats describes tensor memory, in bytes.
type MemoryStats struct {
	InUse    int `json:"in_use"`
	Resident int `json:"resident"` // in use, or free and kept warm
	Peak     int `json:"peak"`     // of InUse
	Budget   int `json:"budget"`
}

// Stats returns the counters of every op and backend that has had a call.
func (rt *Runtime) Stats() Stats {
	if !rt.opened() {
		return Stats{}
	}
	stats := Stats{Calls: rt.counters.snapshot(), Memory: MemoryStats(rt.arena.Stats())}
	if supervisor := rt.backends.supervisor; supervisor != nil { // nil while a Service starts
		total := supervisor.Totals()
		stats.Crashes, stats.Restarts, stats.Reloads = total.Crashes, total.Restarts, total.Reloads
	}
	return stats
}

// shardCount keeps callers on different cores off each other's cache lines.
const shardCount = 64

type counterSet struct {
	mu       sync.Mutex
	counters map[[2]string]*counter
	frames   atomic.Int32
}

// A counter takes its memory at its first call, since most never have one.
type counter struct {
	shards atomic.Pointer[[shardCount]counterShard]
}

type counterShard struct {
	calls, errors, fallbacks atomic.Uint64
	_                        [40]byte
}

func (s *counterSet) nextShard() int { return int(uint32(s.frames.Add(1)) % shardCount) }

func (s *counterSet) counter(backend, op string) *counter {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.counters == nil {
		s.counters = map[[2]string]*counter{}
	}
	key := [2]string{backend, op}
	if s.counters[key] == nil {
		s.counters[key] = new(counter)
	}
	return s.counters[key]
}

func (c *counter) record(shard int, fallback, failed bool) {
	if c.shards.Load() == nil {
		c.shards.CompareAndSwap(nil, new([shardCount]counterShard))
	}
	s := &c.shards.Load()[shard]
	s.calls.Add(1)
	if fallback {
		s.fallbacks.Add(1)
	}
	if failed {
		s.errors.Add(1)
	}
}

func (s *counterSet) snapshot() (all []CallStats) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key, c := range s.counters {
		shards := c.shards.Load()
		if shards == nil {
			continue
		}
		stats := CallStats{Backend: key[0], Op: key[1]}
		for i := range shards {
			stats.Calls += shards[i].calls.Load()
			stats.Errors += shards[i].errors.Load()
			stats.Fallbacks += shards[i].fallbacks.Load()
		}
		all = append(all, stats)
	}
	slices.SortFunc(all, func(a, b CallStats) int {
		return cmp.Or(strings.Compare(a.Backend, b.Backend), strings.Compare(a.Op, b.Op))
	})
	return all
}
