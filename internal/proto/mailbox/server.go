package mailbox

import (
	"context"
	"math/bits"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/opkit/opkit/internal/kernel/workers"
)

// A Handler answers one request at a time, with at most MaxMessage bytes. The
// seat is its thread's in the Server's pool.
type Handler func(seat int, stop workers.Stopper, request []byte) (reply []byte)

// Server is the plugin's end of a mailbox.
type Server struct {
	box      *layout
	workers  []workerState
	pool     *workers.Pool
	handlers func() Handler
	spare    sync.Pool // of *clerk, for relief
	running  sync.WaitGroup
	stopped  atomic.Bool

	_       workers.Pad
	looking atomic.Int32
	_       workers.Pad
}

// NewServer prepares to serve with the given number of threads, which each get a Handler from handlers.
func NewServer(memory []byte, threads int, handlers func() Handler) (*Server, error) {
	box, err := overlay(memory)
	if err != nil {
		return nil, err
	}
	s := &Server{box: box, workers: box.workers[:min(threads, maxWorkers)], handlers: handlers}
	s.pool = workers.NewLent(len(s.workers), s.wake)
	s.spare.New = func() any { return &clerk{handle: handlers()} }
	return s, nil
}

// Pool returns the pool whose loops the workers help with when they have no request.
func (s *Server) Pool() *workers.Pool { return s.pool }

// Pinning says when a worker is tied to its core, if the workers have one each.
type Pinning int

const (
	// WhileAsleep is enough for a worker to wake where the host expects it.
	WhileAsleep Pinning = iota
	// Always saves two system calls for each sleep. Any thread or process that a kernel started would inherit the pin.
	Always
)

// Start starts the workers. GOMAXPROCS must exceed their number, or they can starve the rest of the process.
func (s *Server) Start(pinning Pinning) {
	cores := allowedCores()
	for seat := range s.workers {
		w := &worker{Server: s, clerk: clerk{handle: s.handlers(), seat: seat}, state: &s.workers[seat], core: anyCore}
		if len(cores) == len(s.workers) {
			if w.core = cores[seat]; pinning == WhileAsleep {
				w.freedom = cores
			}
		}
		s.running.Go(w.run)
	}
	s.running.Go(s.relieve)
}

// Stop waits for the requests in progress, and ends the workers.
func (s *Server) Stop() {
	s.stopped.Store(true)
	for i := range s.workers {
		s.workers[i].rouse()
	}
	s.box.bell.Add(1)
	futexWake(&s.box.bell)
	s.running.Wait()
}

// wake sees that n workers are looking for work, leaving the host's core to the last.
func (s *Server) wake(n int) {
	core := hostHint(s.box.host.Load()).core()
	for n -= int(s.looking.Load()); n > 0; n-- {
		if !rouseOne(s.workers, core, false) && !rouseOne(s.workers, core, true) {
			return
		}
	}
}

// relieve runs a request that is overdue because every worker is in a long or
// hung kernel. It starts its own successor first.
func (s *Server) relieve() {
	box := s.box
	for {
		rung := box.bell.Load()
		if s.stopped.Load() {
			return
		}
		overdue := box.overdue.Load()
		if overdue == 0 {
			futexWait(&box.bell, rung, 0)
			continue
		}
		i := bits.TrailingZeros64(overdue)
		box.overdue.And(^(1 << i))
		box.pending.And(^(1 << i))
		if ticket, ok := box.slots[i].claim(); ok {
			s.running.Go(s.relieve)
			c := s.spare.Get().(*clerk)
			c.serve(&box.slots[i], ticket)
			s.spare.Put(c)
			return
		}
	}
}

func (s *slot) claim() (ticket uint32, ok bool) {
	ticket, ok = s.request()
	return ticket, ok && s.claimed.CompareAndSwap(ticket-ticketStep, ticket)
}

// A clerk answers requests.
type clerk struct {
	handle Handler
	seat   int
}

// Err implements workers.Stopper for the slot's request.
func (s *slot) Err() error {
	if s.cancelled.Load() != 0 {
		return context.Canceled
	}
	return nil
}

func (c *clerk) serve(s *slot, ticket uint32) {
	var start time.Time
	timed := s.size&isTimed != 0
	if timed {
		start = time.Now()
	}
	reply := c.handle(c.seat, s, s.message[:min(s.size&^isTimed, MaxMessage)])
	if timed {
		s.busyTime.Store(int64(time.Since(start)))
	}
	s.size = uint32(copy(s.message[:], reply))
	if s.state.Swap(ticket+answered) != ticket+posted {
		futexWake(&s.state)
	}
}

// A worker is a thread that serves requests first, and otherwise helps with loops.
type worker struct {
	*Server
	clerk
	state   *workerState
	core    int32
	freedom []int32 // where it may run while awake, or nil if it stays pinned
	next    int     // the slot to look at first, so that all get their turn
}

func (w *worker) run() {
	if w.core != anyCore {
		// The thread is never unlocked, so that it ends with the goroutine.
		if runtime.LockOSThread(); !pin(w.core) {
			w.core, w.freedom = anyCore, nil
		}
		w.unpin()
	}
	w.state.core.Store(w.core)
	requested := func() bool { return w.box.waiting() != 0 }
	var idleSince time.Time
	for !w.stopped.Load() {
		if w.serveNext() || w.pool.Help(w.seat, requested) {
			idleSince = time.Time{}
		} else if !w.look(&idleSince) {
			w.sleep()
			idleSince = time.Time{}
		}
	}
}

func (w *worker) serveNext() bool {
	for {
		waiting := w.box.waiting()
		if waiting == 0 {
			return false
		}
		i := (bits.TrailingZeros64(bits.RotateLeft64(waiting, -w.next)) + w.next) % slotCount
		if i > 0 && w.box.pending.And(^(1<<i))&(1<<i) == 0 {
			continue
		}
		if ticket, ok := w.box.slots[i].claim(); ok {
			w.next = i + 1
			w.serve(&w.box.slots[i], ticket)
			return true
		}
	}
}

func (w *worker) hasWork() bool { return w.box.waiting() != 0 || w.pool.Wanted() }

// look waits for work, and returns false when it is time to sleep. Work that
// others get to first does not reset the clock, so spare workers drop out.
func (w *worker) look(idleSince *time.Time) bool {
	w.looking.Add(1)
	defer w.looking.Add(-1)
	for {
		core := w.core
		if (core == anyCore || w.freedom != nil) && !idleSince.IsZero() {
			core = currentCore()
		}
		switch host := hostHint(w.box.host.Load()); {
		case host.core() != core || core == anyCore:
			for range 1024 {
				if w.hasWork() {
					return true
				}
			}
		case host.yields():
			if workers.Yield(); w.hasWork() {
				return true
			}
		default:
			return false
		}
		if idleSince.IsZero() {
			*idleSince = time.Now()
		} else if time.Since(*idleSince) > workers.SpinTime {
			return false
		}
	}
}

func (w *worker) unpin() {
	if w.freedom != nil {
		pin(w.freedom...)
	}
}

func (w *worker) sleep() {
	if w.freedom != nil {
		pin(w.core)
		defer w.unpin()
	}
	w.state.asleep.Store(1)
	for w.state.asleep.Load() == 1 && !w.hasWork() && !w.stopped.Load() {
		futexWait(&w.state.asleep, 1, 0)
	}
	w.state.asleep.Store(0)
}
