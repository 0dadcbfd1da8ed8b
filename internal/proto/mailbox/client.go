package mailbox

import (
	"context"
	"errors"
	"math/bits"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/kernel/workers"
)

// ErrDamaged is the cause of a plugin's death if it wrote nonsense into the mailbox.
var ErrDamaged = errors.New("it damaged its mailbox")

var errStillBusy = errors.New("it still had calls when it was closed")

// Peer is the plugin's process.
type Peer interface {
	Exited() <-chan struct{}
	Kill(reason error)
}

// LongSlots is the most slots that long calls may hold, so that short ones find some.
const LongSlots = slotCount * 3 / 4

// Client is the host's end of a mailbox. It is safe for concurrent use.
type Client struct {
	box     *layout
	workers []workerState
	peer    Peer
	// permits limit the callers that spin, so that each leaves a core for a
	// worker. Nobody holds one for longer than workers.SpinTime or so.
	permits []permit
	long    chan struct{} // a token for each long call
	freed   chan struct{} // tells queued callers to look for a slot
	closing chan struct{}
	watched sync.WaitGroup
	dead    atomic.Bool
	trader  trader
	tickets [slotCount]ticket

	opened     time.Time
	handedOver atomic.Int64 // when the last isolated call ended, since opened

	_      workers.Pad
	taken  atomic.Uint64
	queued atomic.Int32
	_      workers.Pad
}

type permit struct {
	sync.Mutex
	_ workers.Pad
}

// A ticket is the number of a slot's latest request.
type ticket struct {
	number    uint32
	cancelled bool // the slot still says so
	_         workers.Pad
}

// NewClient connects to the Server that peer runs on the same memory, with the same threads.
func NewClient(memory []byte, threads int, peer Peer) (*Client, error) {
	box, err := overlay(memory)
	if err != nil {
		return nil, err
	}
	c := &Client{
		box: box, workers: box.workers[:min(threads, maxWorkers)], peer: peer, opened: time.Now(),
		permits: make([]permit, min(runtime.NumCPU()/2, threads)),
		long:    make(chan struct{}, LongSlots), freed: make(chan struct{}, slotCount), closing: make(chan struct{}),
	}
	c.watched.Go(c.watch)
	return c, nil
}

// watch wakes every caller when the plugin dies.
func (c *Client) watch() {
	select {
	case <-c.peer.Exited():
	case <-c.closing:
		return
	}
	c.dead.Store(true)
	for taken := c.taken.Load(); taken != 0; taken &= taken - 1 {
		s := &c.box.slots[bits.TrailingZeros64(taken)]
		if state := s.state.Load(); state&phaseMask == awaited {
			s.state.CompareAndSwap(state, state-awaited+posted)
		}
		futexWake(&s.state)
	}
}

// Close kills the plugin if it still has calls, and waits for them to return.
// After that the memory is not touched. Call it once.
func (c *Client) Close() {
	c.queued.Add(1)
	for mine := ^c.taken.Or(^uint64(0)); mine != ^uint64(0); mine |= ^c.taken.Or(^uint64(0)) {
		c.peer.Kill(errStillBusy)
		<-c.peer.Exited()
		runtime.Gosched()
	}
	close(c.closing)
	c.watched.Wait()
}

// Length is how much work a call is likely to be, which decides how its caller waits.
type Length int

const (
	// Short is for one worker.
	Short Length = iota
	// Long is for every worker.
	Long
	// Series is many long kernels in a row. A caller that only yielded would get its core back after each.
	Series
)

// Call sends a request of at most MaxMessage bytes, and returns a copy of the reply. The errors are
// those of an engine.Runner; the caller must see to the kill after an abandoned call.
func (c *Client) Call(ctx context.Context, request []byte, length Length) ([]byte, error) {
	var spin *permit
	if length != Short {
		if err := c.admitLong(ctx); err != nil {
			return nil, err
		}
		defer func() { <-c.long }()
	} else {
		spin = c.takePermit()
	}
	i, ok := 0, false
	if c.queued.Load() == 0 {
		i, ok = c.takeSlot()
	}
	if !ok {
		if spin != nil {
			spin.Unlock()
			spin = nil
		}
		var err error
		if i, err = c.queue(ctx); err != nil {
			return nil, err
		}
	}
	call := c.post(i, request, length, spin == nil)
	if spin != nil {
		done := call.spin()
		if spin.Unlock(); done {
			return call.finish()
		}
	}
	return call.await(ctx)
}

func (c *Client) admitLong(ctx context.Context) error {
	select {
	case c.long <- struct{}{}:
		return nil
	default:
	}
	select {
	case c.long <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// takePermit returns nil if there is but one core, where spinning only delays the answer.
func (c *Client) takePermit() *permit {
	if len(c.permits) == 0 {
		return nil
	}
	if c.permits[0].TryLock() {
		return &c.permits[0]
	}
	first := rand.IntN(len(c.permits))
	for i := range c.permits {
		if p := &c.permits[(first+i)%len(c.permits)]; p.TryLock() {
			return p
		}
	}
	c.permits[first].Lock()
	return &c.permits[first]
}

func (c *Client) takeSlot() (int, bool) {
	for {
		taken := c.taken.Load()
		i := bits.TrailingZeros64(^taken)
		if i == slotCount || c.taken.CompareAndSwap(taken, taken|1<<i) {
			return i, i < slotCount
		}
	}
}

func (c *Client) queue(ctx context.Context) (int, error) {
	c.queued.Add(1)
	defer c.queued.Add(-1)
	for {
		if i, ok := c.takeSlot(); ok {
			return i, nil
		}
		select {
		case <-c.freed:
		case <-ctx.Done():
			return 0, ctx.Err()
		case <-c.peer.Exited():
			return 0, &engine.LostError{}
		case <-c.closing:
			return 0, &engine.LostError{}
		}
	}
}

// A call is a request in a slot.
type call struct {
	*Client
	*slot
	bit    uint64
	ticket uint32
	length Length
	timed  bool
	roused bool // a worker was woken for it

	handsOver bool // see isolated
	orphaned  bool // its caller has left
}

func (c *Client) post(i int, request []byte, length Length, timed bool) call {
	c.tickets[i].number += ticketStep
	s, ticket := &c.box.slots[i], c.tickets[i].number
	if c.tickets[i].cancelled {
		c.tickets[i].cancelled = false
		s.cancelled.Store(0)
	}
	size := uint32(copy(s.message[:], request))
	if timed {
		size |= isTimed
	}
	s.size = size
	s.state.Store(ticket + posted)
	if i > 0 {
		c.box.pending.Or(1 << i)
	}
	return call{Client: c, slot: s, bit: 1 << i, ticket: ticket, length: length, timed: timed}
}

func (c *call) answered() bool { return c.state.Load() == c.ticket+answered }

// finish reads the reply and frees the slot.
func (c *call) finish() (reply []byte, err error) {
	size := c.size
	if size > MaxMessage {
		return nil, c.condemn()
	}
	if size > 0 {
		reply = slices.Clone(c.message[:size])
	}
	c.release()
	return reply, nil
}

func (c *call) release() {
	c.taken.And(^c.bit)
	if c.queued.Load() > 0 {
		select {
		case c.freed <- struct{}{}:
		default:
		}
	}
}

// condemn kills a plugin that has broken the rules, and frees the slot.
func (c *call) condemn() error {
	c.peer.Kill(ErrDamaged)
	<-c.peer.Exited()
	c.release()
	return &engine.LostError{Started: true, Cause: ErrDamaged}
}
