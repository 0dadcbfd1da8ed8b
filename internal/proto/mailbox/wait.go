package mailbox

import (
	"context"
	"math/bits"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/kernel/workers"
)

const (
	// firstSpins take about a microsecond, in which a worker that is awake takes a request.
	firstSpins = 2048
	// yieldTime is how long a caller keeps offering its core before it sleeps.
	yieldTime = time.Millisecond
	// sleepSlice is how often a sleeping caller looks at its context.
	sleepSlice = 10 * time.Millisecond
	// unseenTime is how long a lone caller keeps its place in Go's scheduler while it sleeps, as it would if it ran
	// the kernel itself. Whenever Go takes a sleeper's place, its monitor thread wakes some sixty times in the next
	// few milliseconds, on the workers' cores, which costs a model about 1%.
	unseenTime = 250 * time.Millisecond
	// A request is overdue if no worker has taken it in this long. Relief
	// exceeds the budget of threads, so a long call gets it only as a last resort.
	shortPatience = time.Millisecond
	longPatience  = 100 * time.Millisecond
)

// spin waits for a short call without a system call, and reports whether it was answered.
func (c *call) spin() bool {
	if c.ticket%(256*ticketStep) == 0 {
		c.publishCore() // the thread may have moved
	}
	for range firstSpins {
		if c.answered() {
			return true
		}
	}
	if c.unclaimed() {
		core := c.publishCore().core()
		if c.handsOver = c.isolated(core); c.handsOver {
			return false
		}
		c.roused = rouseOne(c.workers, core, false)
	}
	return workers.Spin(workers.SpinTime, c.answered)
}

// isolated reports whether a short call comes after a pause, and is best left to the worker on its own core: waking
// another core takes longer. The next call of a burst does that.
func (c *call) isolated(core int32) bool {
	if !c.alone() || time.Since(c.opened)-time.Duration(c.handedOver.Load()) < workers.SpinTime {
		return false
	}
	neighbour := false
	for i := range c.workers {
		if w := &c.workers[i]; w.core.Load() == core {
			neighbour = true
		} else if w.asleep.Load() == 0 {
			return false
		}
	}
	return neighbour
}

func (c *call) alone() bool { return c.taken.Load() == c.bit }

func (c *call) publishCore() hostHint {
	hint := hintOf(currentCore(), c.alone() && c.trader.yields())
	if c.box.host.Load() != uint32(hint) {
		c.box.host.Store(uint32(hint))
	}
	return hint
}

func (c *call) unclaimed() bool { return c.claimed.Load() == c.ticket-ticketStep }

// await waits for an answer, leaving this core to the plugin.
func (c *call) await(ctx context.Context) ([]byte, error) {
	start, hint := time.Now(), c.publishCore()
	alone := c.alone()
	switch {
	case c.handsOver:
		defer func() { c.handedOver.Store(int64(time.Since(c.opened))) }()
		rouseOne(c.workers, hint.core(), true)
		c.roused = true
	case c.length != Short && alone:
		rouseOne(c.workers, hint.core(), false)
		rouseOne(c.workers, hint.core(), true)
	case c.unclaimed():
		c.roused = rouseOne(c.workers, hint.core(), true) || rouseOne(c.workers, hint.core(), false) || c.roused
	}
	if hint.yields() && c.length != Series {
		for !c.answered() && time.Since(start) < yieldTime && (c.timed || c.handsOver || !c.unclaimed()) {
			workers.Yield()
		}
		if c.answered() {
			c.trader.record(c.delay(start))
			return c.finish()
		}
	} else if !alone && c.length != Short {
		// Go is slow to notice a thread that sleeps, so let the other goroutines go first.
		runtime.Gosched()
	}
	return c.sleep(ctx, start)
}

// delay is the part of the wait that the plugin did not spend on the call.
func (c *call) delay(start time.Time) time.Duration {
	if c.timed {
		return time.Since(start) - time.Duration(c.busyTime.Load())
	}
	return time.Since(start)
}

func (c *call) sleep(ctx context.Context, start time.Time) ([]byte, error) {
	patience := time.Duration(0)
	if c.length != Short {
		patience = longPatience
	} else if c.roused {
		patience = shortPatience
	}
	for {
		c.state.CompareAndSwap(c.ticket+posted, c.ticket+awaited)
		// Death is read first, since the plugin may answer and then die.
		dead, state, claimed := c.dead.Load(), c.state.Load(), c.claimed.Load()
		switch {
		case state == c.ticket+answered:
			return c.finish()
		case dead:
			c.release()
			return nil, &engine.LostError{Started: claimed != c.ticket-ticketStep}
		case state != c.ticket+awaited || claimed != c.ticket && claimed != c.ticket-ticketStep:
			return nil, c.condemn()
		case ctx.Err() != nil:
			return nil, c.abandon(ctx.Err())
		}
		slice := sleepSlice
		if claimed != c.ticket {
			if left := patience - time.Since(start); left > 0 {
				slice = min(slice, left)
			} else {
				c.box.overdue.Or(c.bit)
				c.box.bell.Add(1)
				futexWake(&c.box.bell)
			}
		}
		if c.keepsPlace(start) {
			futexWaitUnseen(&c.state, state, slice)
		} else {
			futexWait(&c.state, state, slice)
		}
	}
}

// keepsPlace reports whether a sleeper may hide from Go's scheduler; see unseenTime. If it took the only place, each of
// the goroutines that pass on a deadline or the plugin's death would wait 20 ms for its turn.
func (c *call) keepsPlace(start time.Time) bool {
	return !c.orphaned && c.alone() && time.Since(start) < unseenTime && runtime.GOMAXPROCS(0) > 1
}

// abandon withdraws the request, or if it is too late for that, asks it to end early.
func (c *call) abandon(cause error) error {
	if c.claimed.CompareAndSwap(c.ticket-ticketStep, c.ticket) {
		c.release()
		return cause
	}
	c.cancelled.Store(1)
	c.tickets[bits.TrailingZeros64(c.bit)].cancelled = true
	done, orphan := make(chan struct{}), *c
	orphan.orphaned = true
	late := &LateError{AbandonedError: &engine.AbandonedError{Cause: cause, Done: done}}
	go func() {
		defer close(done)
		late.Reply, _ = orphan.sleep(context.Background(), time.Now())
	}()
	return late
}

// LateError is how Call reports an abandoned call.
type LateError struct {
	*engine.AbandonedError
	Reply []byte // set once Done is closed, if the plugin has answered
}

func (e *LateError) Unwrap() error { return e.AbandonedError }

// A trader chooses how a lone caller gives up its core. Yielding is several
// microseconds faster than sleeping, but if a third process takes the core it
// keeps it for milliseconds. So after two late calls among nine, callers sleep for a while.
type trader struct {
	history    atomic.Uint32 // a bit for each recent call, set if it was late
	sleepUntil atomic.Pointer[time.Time]
}

const (
	lateCall   = 700 * time.Microsecond
	recentMask = 1<<9 - 1
	sleepSpell = 250 * time.Millisecond
)

func (t *trader) yields() bool {
	until := t.sleepUntil.Load()
	if until != nil && time.Until(*until) <= 0 {
		t.sleepUntil.Store(nil)
		return true
	}
	return until == nil
}

func (t *trader) record(delay time.Duration) {
	history := t.history.Load() << 1 & recentMask
	if delay > lateCall {
		history |= 1
	}
	if bits.OnesCount32(history) >= 2 {
		t.sleepUntil.Store(new(time.Now().Add(sleepSpell)))
		history = 0
	}
	t.history.Store(history)
}
