package embedder

import (
	"container/list"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/opkit/opkit"
)

const (
	// smallCall is the most tokens of a call that shares batches with others.
	smallCall = batchTokens / 2
	// threadsPerRun is about how many threads the run of a few short texts can keep busy.
	threadsPerRun = 4
	// lookAhead bounds the waiting texts among which a batch is chosen.
	lookAhead = 256
)

var errClosed = fmt.Errorf("%w: the model is closed", opkit.ErrInvalid)

// queue makes batches. A run costs the reading of all the weights, however few
// its tokens, so small calls share runs. There is no timer: a small call starts at
// once while the threads have room for it, and otherwise waits for a run to end,
// or for enough others to fill a batch.
type queue struct {
	compute           func(context.Context, []sequence) ([][]float32, error)
	threads, mostRows int

	mu            sync.Mutex
	waiting       list.List // of *ticket, the oldest first
	waitingTokens int
	running       int // runs for small calls
	closed        bool
	computing     sync.WaitGroup
}

// A call is a caller whose texts wait.
type call struct {
	ctx     context.Context // also ends when the caller has returned
	fail    context.CancelCauseFunc
	results [][]float32
	left    atomic.Int64
	done    chan struct{}
}

// A ticket is one text of a call.
type ticket struct {
	*call
	sequence
	index int
}

func newQueue(compute func(context.Context, []sequence) ([][]float32, error), threads, mostRows int) *queue {
	return &queue{compute: compute, threads: max(threads, 1), mostRows: mostRows}
}

// close waits for the batches that are being computed, and fails all others.
func (q *queue) close() {
	q.mu.Lock()
	q.closed = true
	q.mu.Unlock()
	q.computing.Wait()
}

func (q *queue) run(ctx context.Context, texts []sequence) ([][]float32, error) {
	tokens := 0
	for _, s := range texts {
		tokens += len(s.ids)
	}
	if tokens == 0 || tokens > smallCall || q.mostRows == 1 {
		return q.runApart(ctx, texts)
	}
	q.mu.Lock()
	if q.hasRoom() { // so nothing waits
		q.running++
		q.mu.Unlock()
		defer q.runEnded()
		return q.runApart(ctx, texts)
	}
	c := &call{results: make([][]float32, len(texts)), done: make(chan struct{})}
	c.ctx, c.fail = context.WithCancelCause(ctx)
	defer c.fail(nil)
	c.left.Store(int64(len(texts)))
	for i, s := range texts {
		s.ids = slices.Clone(s.ids) // a caller that gives up may use its slice again
		q.waiting.PushBack(&ticket{c, s, i})
	}
	q.waitingTokens += tokens
	q.dispatch()
	q.mu.Unlock()
	select {
	case <-c.done:
		return c.results, nil
	case <-c.ctx.Done():
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		return nil, context.Cause(c.ctx)
	}
}

// runApart runs the texts of one call in batches of their own.
func (q *queue) runApart(ctx context.Context, texts []sequence) ([][]float32, error) {
	results, batches := make([][]float32, len(texts)), groupByLength(texts, q.mostRows)
	err := forEach(ctx, len(batches), q.threads, func(ctx context.Context, i int) error {
		vectors, err := q.computeIfOpen(ctx, pick(texts, batches[i]))
		for row, vector := range vectors {
			results[batches[i][row]] = vector
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return results, nil
}

func pick[T any](from []T, indices []int) []T {
	picked := make([]T, len(indices))
	for i, index := range indices {
		picked[i] = from[index]
	}
	return picked
}

func (q *queue) computeIfOpen(ctx context.Context, batch []sequence) ([][]float32, error) {
	q.mu.Lock()
	if q.closed {
		q.mu.Unlock()
		return nil, errClosed
	}
	q.computing.Add(1)
	q.mu.Unlock()
	defer q.computing.Done()
	return q.compute(ctx, batch)
}

// hasRoom reports whether the small runs leave threads idle.
func (q *queue) hasRoom() bool { return q.running*threadsPerRun < q.threads }

func (q *queue) runEnded() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.running--
	q.dispatch()
}

// dispatch starts the batches that are due. A full one gains nothing by waiting, so each thread may have one.
func (q *queue) dispatch() {
	for q.waiting.Len() > 0 && (q.hasRoom() || q.waitingTokens >= batchTokens && q.running < q.threads) {
		if batch := q.takeBatch(); len(batch) > 0 {
			q.running++
			go func() {
				defer q.runEnded()
				q.runShared(batch)
			}()
		}
	}
}

// takeBatch takes the oldest text, so that none starves, and those of about its length.
func (q *queue) takeBatch() (batch []*ticket) {
	var places []*list.Element
	var texts []sequence
	for next := q.waiting.Front(); next != nil && len(places) < lookAhead; {
		place, t := next, next.Value.(*ticket)
		if next = next.Next(); t.ctx.Err() != nil {
			q.take(place)
		} else {
			places, texts = append(places, place), append(texts, t.sequence)
		}
	}
	for _, group := range groupByLength(texts, q.mostRows) {
		if slices.Contains(group, 0) {
			for _, i := range group {
				batch = append(batch, q.take(places[i]))
			}
		}
	}
	return batch
}

func (q *queue) take(place *list.Element) *ticket {
	t := q.waiting.Remove(place).(*ticket)
	q.waitingTokens -= len(t.ids)
	return t
}

// runShared goes on for as long as any of the batch's callers waits.
func (q *queue) runShared(batch []*ticket) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var gone atomic.Int64
	texts := make([]sequence, len(batch))
	for row, t := range batch {
		texts[row] = t.sequence
		stop := context.AfterFunc(t.ctx, func() {
			if gone.Add(1) == int64(len(batch)) {
				cancel()
			}
		})
		defer stop()
	}
	vectors, err := q.computeIfOpen(ctx, texts)
	for row, t := range batch {
		switch {
		case err == nil:
			if t.results[t.index] = vectors[row]; t.left.Add(-1) == 0 {
				close(t.done)
			}
		case len(batch) == 1:
			t.fail(err)
		case t.ctx.Err() == nil: // the fault may be another text's
			q.runShared(batch[row : row+1])
		}
	}
}
