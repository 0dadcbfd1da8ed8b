package workers

import (
	"container/list"
	"context"
	"math/bits"
	"sync"
	"time"
)

// ShortWork is the most work, as the host estimates it, that needs no turn at a Gate.
const ShortWork = 128 << 10

const (
	// Each queue is for calls up to 1<<queueBits times as large as the one before it takes.
	queueBits, queueCount = 3, 6
	// stallTime is how long a queue may stand still before it lets one call too many in. The next such call waits
	// twice as long, the third three times, so that calls which are merely slow bring in few.
	stallTime = 25 * time.Millisecond
)

// A Gate has long calls take turns. If they all ran at once, a short call would wait behind a time slice of
// each. Calls queue only behind those of about their own size, and none waits for ever behind hung ones.
type Gate struct{ queues [queueCount]queue }

type queue struct {
	mu             sync.Mutex
	places, inside int
	waiting        list.List   // of chan struct{}, closed to let its caller in
	stall          *time.Timer // runs while any wait
	_              Pad
}

// NewGate returns a Gate that lets in as many calls of each size as there are threads. The smallest
// get spare places more, to cover the time that it takes a call to reach a thread; larger ones need fewer.
func NewGate(threads, spare int) *Gate {
	g := new(Gate)
	for i := range g.queues {
		g.queues[i].places = threads + max(spare>>i, min(spare, 1))
	}
	return g
}

func (g *Gate) queueFor(work int) *queue {
	return &g.queues[min((bits.Len(uint(work/ShortWork)|1)-1)/queueBits, queueCount-1)]
}

// Enter waits for a call's turn, or returns the error of ctx.
func (g *Gate) Enter(ctx context.Context, work int) error {
	q := g.queueFor(work)
	q.mu.Lock()
	if q.inside < q.places {
		q.inside++
		q.mu.Unlock()
		return nil
	}
	turn := make(chan struct{})
	place := q.waiting.PushBack(turn)
	if q.waiting.Len() == 1 {
		q.watch()
	}
	q.mu.Unlock()
	select {
	case <-turn:
		return nil
	case <-ctx.Done():
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	select {
	case <-turn:
		q.leave()
	default:
		q.waiting.Remove(place)
	}
	return ctx.Err()
}

// Leave ends the turn that Enter gave for the same work.
func (g *Gate) Leave(work int) {
	q := g.queueFor(work)
	q.mu.Lock()
	defer q.mu.Unlock()
	q.leave()
}

func (q *queue) leave() {
	if q.inside--; q.inside < q.places {
		q.admit()
	}
	q.watch()
}

func (q *queue) admit() {
	if first := q.waiting.Front(); first != nil {
		q.inside++
		close(q.waiting.Remove(first).(chan struct{}))
	}
}

// watch starts the wait for a stall afresh.
func (q *queue) watch() {
	switch patience := stallTime * time.Duration(1+q.inside-q.places); {
	case q.waiting.Len() == 0:
	case q.stall == nil:
		q.stall = time.AfterFunc(patience, q.relieve)
	default:
		q.stall.Reset(patience)
	}
}

func (q *queue) relieve() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.admit()
	q.watch()
}
