package p2p

import (
	"context"
	"sync"

	"github.com/opkit/opkit"
)

// turn is a lock that is given in order, and can be waited for with a context.
type turn chan struct{}

func newTurn() turn { return make(turn, 1) }

func (t turn) take(ctx context.Context) error {
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (t turn) give() { <-t }

// message is what one send delivered.
type message struct {
	tensors []*opkit.Tensor
	cost    int // against the buffer
}

func (m message) release() {
	for _, t := range m.tensors {
		t.Release()
	}
}

// inbox holds the whole messages from one peer. One stream fills it and one call
// empties it at a time, each holding its turn.
type inbox struct {
	filling, emptying turn
	buffer            int

	mu      sync.Mutex
	changed sync.Cond
	queue   []message
	cost    int   // of the queue
	awaited bool  // a call is waiting for a message
	failure error // for the next call that finds the queue empty
}

func newInbox(buffer int) *inbox {
	b := &inbox{filling: newTurn(), emptying: newTurn(), buffer: buffer}
	b.changed.L = &b.mu
	return b
}

func (b *inbox) update(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
	b.changed.Broadcast()
}

// await is called with mu held.
func (b *inbox) await(ctx context.Context, ready func() bool) error {
	if ready() {
		return nil
	}
	defer context.AfterFunc(ctx, func() { b.update(func() {}) })()
	for !ready() {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		b.changed.Wait()
	}
	return nil
}

// awaitRoom waits until a message fits the buffer, or is the one that a call is waiting for.
func (b *inbox) awaitRoom(ctx context.Context, cost int) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.await(ctx, func() bool { return cost <= b.buffer-b.cost || b.awaited && len(b.queue) == 0 })
}

func (b *inbox) push(m message) {
	b.update(func() { b.queue, b.cost = append(b.queue, m), b.cost+m.cost })
}

// peek waits for the next message. A failure is reported once, since the peer may come back.
func (b *inbox) peek(ctx context.Context) (m message, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.awaited = true
	b.changed.Broadcast()
	err = b.await(ctx, func() bool { return len(b.queue) > 0 || b.failure != nil })
	b.awaited = false
	if len(b.queue) > 0 {
		return b.queue[0], nil
	}
	if err == nil {
		err, b.failure = b.failure, nil
	}
	return message{}, err
}

func (b *inbox) pop() {
	b.update(func() {
		b.cost -= b.queue[0].cost
		b.queue[0] = message{}
		b.queue = b.queue[1:]
	})
}

func (b *inbox) setFailure(err error) { b.update(func() { b.failure = err }) }

// suspect reports that the way to the peer broke. If the peer has a stream open,
// a message may still be on it, so that stream's end is left to tell.
func (b *inbox) suspect(err error) {
	b.update(func() {
		if len(b.filling) == 0 && b.failure == nil {
			b.failure = err
		}
	})
}
