package workers

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

const longWork = 1 << 30

// crowd has 100 callers each take a turn of the given length, and returns the most that were inside at once.
func crowd(t *testing.T, g *Gate, length time.Duration) (most int32, order []int) {
	var inside atomic.Int32
	type entry struct{ caller, inside int32 }
	entries := make(chan entry, 100)
	for caller := range int32(100) {
		go func() {
			if err := g.Enter(t.Context(), longWork); err != nil {
				t.Error(err)
			}
			entries <- entry{caller, inside.Add(1)}
			time.Sleep(length + time.Duration(caller))
			inside.Add(-1)
			g.Leave(longWork)
		}()
		synctest.Wait()
	}
	time.Sleep(101 * length)
	for range 100 {
		e := <-entries
		most, order = max(most, e.inside), append(order, int(e.caller))
	}
	return most, order
}

func TestLongCallsTakeTurnsInOrder(t *testing.T) {
	// Slow calls look hung, but so few more get in that a time slice for each is less than one call.
	for length, want := range map[time.Duration]int32{10 * time.Millisecond: 2, time.Second: 12} {
		synctest.Test(t, func(t *testing.T) {
			if most, order := crowd(t, NewGate(2, 0), length); most > want || !slices.IsSorted(order) {
				t.Errorf("with calls of %v, %d were inside at once, in the order %v", length, most, order)
			}
		})
	}
}

func TestCallWaitsOnlyBehindThoseOfItsSize(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, start := NewGate(1, 0), time.Now()
		for _, work := range []int{longWork, longWork / 8, longWork / 64, ShortWork + 1} {
			if err := g.Enter(t.Context(), work); err != nil || time.Since(start) > 0 {
				t.Errorf("work of %d got %v after %v", work, err, time.Since(start))
			}
		}
	})
}

func TestWaitEndsWithItsContextOrPassesHungCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, start := NewGate(1, 0), time.Now()
		for range 4 {
			if err := g.Enter(t.Context(), longWork); err != nil {
				t.Fatal(err)
			}
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		if err := g.Enter(ctx, longWork); !errors.Is(err, context.DeadlineExceeded) || time.Since(start) != 6*stallTime+time.Millisecond {
			t.Errorf("got %v after %v", err, time.Since(start))
		}
		for range 4 {
			g.Leave(longWork)
		}
		if q := g.queueFor(longWork); q.inside != 0 || q.waiting.Len() != 0 {
			t.Errorf("%d calls are left inside, and %d waiting", q.inside, q.waiting.Len())
		}
	})
}
