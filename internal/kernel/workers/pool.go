// Package workers is the parallel-for behind every kernel: several loops at
// once under one budget of threads, with no allocation for each.
package workers

import (
	"math/bits"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// SpinTime is how long an idle thread looks for work before it sleeps. Waking
// it costs about as much.
const SpinTime = 50 * time.Microsecond

// Pad keeps the fields on either side of it in different cache lines.
type Pad [128]byte

// fanOut is the most sleepers that one thread wakes. They wake the rest.
const fanOut = 2

// Pool shares loops out among threads. It is safe for concurrent use.
type Pool struct {
	threads int
	wake    func(n int)
	helpers *helpers // nil if the threads are lent
	jobs    [64]*job // each made on first use, by the holder of its bit in taken

	_     Pad
	open  atomic.Uint64 // the jobs that want help; idle threads spin on it
	_     Pad
	taken atomic.Uint64
	_     Pad
	busy  atomic.Int32 // threads inside jobs
	_     Pad
}

// New returns a Pool that keeps at most threads busy, counting its callers, or
// GOMAXPROCS if threads is not positive. Its helpers start when first needed.
func New(threads int) *Pool {
	p := NewLent(threads, nil)
	p.helpers = &helpers{pool: p, alarm: make(chan struct{}, p.threads), closed: make(chan struct{}), created: time.Now()}
	p.wake = p.helpers.wake
	return p
}

// NewLent returns a Pool with no helpers of its own, for threads that have other
// duties too. They call Help when idle; wake must see that n are, if it can.
func NewLent(threads int, wake func(n int)) *Pool {
	if threads <= 0 {
		threads = runtime.GOMAXPROCS(0)
	}
	return &Pool{threads: threads, wake: wake}
}

// Threads is the budget.
func (p *Pool) Threads() int { return p.threads }

// Close stops the helpers. Loops still finish, on their callers' threads.
func (p *Pool) Close() {
	if p.helpers != nil {
		p.helpers.close()
	}
}

// Wanted reports whether Help may find something to do.
func (p *Pool) Wanted() bool { return p.open.Load() != 0 && int(p.busy.Load()) < p.threads }

// Help works on one loop, if any wants help, until its pieces run out or leave
// returns true. See Loop.Seat for seat. leave may be nil.
func (p *Pool) Help(seat int, leave func() bool) bool {
	if !p.Wanted() {
		return false
	}
	// Rotating spreads the helpers over the jobs.
	for open := bits.RotateLeft64(p.open.Load(), -seat); open != 0; open &= open - 1 {
		j := p.jobs[(bits.TrailingZeros64(open)+seat)%len(p.jobs)]
		vacant, ok := j.join()
		if !ok {
			continue
		}
		if vacant == 0 {
			p.open.And(^j.bit)
		}
		p.enter(vacant)
		exhausted := j.work(seat, leave)
		if !exhausted {
			p.open.Or(j.bit)
		}
		if p.open.Load()&j.bit != 0 && (exhausted || j.state.Load()&isOpen == 0) {
			p.open.And(^j.bit)
		}
		p.busy.Add(-1)
		j.leave()
		return true
	}
	return false
}

// enter counts a thread as busy, and calls for more, as far as the budget goes.
func (p *Pool) enter(vacant int) {
	if n := min(vacant, p.threads-int(p.busy.Add(1)), fanOut); n > 0 {
		p.wake(n)
	}
}

// take reserves a job, or returns nil if all are in use.
func (p *Pool) take() *job {
	for {
		taken := p.taken.Load()
		i := bits.TrailingZeros64(^taken)
		if i == len(p.jobs) {
			return nil
		}
		if !p.taken.CompareAndSwap(taken, taken|1<<i) {
			continue
		}
		if p.jobs[i] == nil {
			p.jobs[i] = &job{bit: 1 << i, shares: make([]share, p.threads), drained: make(chan struct{}, 1)}
		}
		return p.jobs[i]
	}
}

// helpers are the goroutines of a Pool that has its own.
type helpers struct {
	pool          *Pool
	alarm, closed chan struct{}
	running       sync.WaitGroup
	created       time.Time
	briefEnded    atomic.Int64 // when the last isolated loop did, since created

	mu      sync.Mutex // orders starting against closing
	started atomic.Int32
	_       Pad
	looking atomic.Int32
	asleep  atomic.Int32 // sleepers for whom no alarm has been sent
}

func (h *helpers) wake(n int) {
	for n -= int(h.looking.Load()); n > 0; n-- {
		if decrement(&h.asleep) {
			h.alarm <- struct{}{}
		} else if !h.start() {
			return
		}
	}
}

func (h *helpers) start() bool {
	most := int32(h.pool.threads - 1)
	if h.started.Load() >= most {
		return false
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.started.Load() >= most {
		return false
	}
	seat := int(h.started.Add(1))
	h.running.Go(func() { h.run(seat) })
	return true
}

func (h *helpers) run(seat int) {
	for {
		if h.pool.Help(seat, nil) {
			continue
		}
		h.looking.Add(1)
		found := Spin(SpinTime, h.pool.Wanted)
		h.looking.Add(-1)
		if found {
			continue
		}
		h.asleep.Add(1)
		if h.pool.Wanted() && decrement(&h.asleep) {
			continue
		}
		select {
		case <-h.alarm:
		case <-h.closed:
			h.asleep.Store(0)
			return
		}
	}
}

func (h *helpers) close() {
	h.mu.Lock()
	const never = 1 << 30
	if h.started.Swap(never) != never {
		close(h.closed)
	}
	h.mu.Unlock()
	h.running.Wait()
}

// decrement takes one from n, unless that would make it negative.
func decrement(n *atomic.Int32) bool {
	for {
		old := n.Load()
		if old <= 0 {
			return false
		}
		if n.CompareAndSwap(old, old-1) {
			return true
		}
	}
}

// Spin calls ready until it returns true or about limit has passed, and reports which.
func Spin(limit time.Duration, ready func() bool) bool {
	var start time.Time
	for {
		// Most waits end before the clock is read at all.
		for range 256 {
			if ready() {
				return true
			}
		}
		if start.IsZero() {
			start = time.Now()
		} else if time.Since(start) > limit {
			return false
		}
	}
}

// StepAside is for background work to call every millisecond or so. Whatever is queued behind it would otherwise
// wait for a whole time slice: Go's, if it is a caller, or the system's, if it is a worker pinned to this core.
func StepAside() {
	Yield()
	runtime.Gosched()
}
