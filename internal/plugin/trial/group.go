package trial

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// share holds the trials of a host, together, to one part in so many of its time.
const share = 5

// Group is the running trials of a host. Its zero value has none.
type Group struct {
	mu     sync.Mutex
	trials atomic.Pointer[[]*Trial] // nil while there are none
}

// Running is cheap enough for every call.
func (g *Group) Running() bool { return g.trials.Load() != nil }

func (g *Group) list() []*Trial {
	if trials := g.trials.Load(); trials != nil {
		return *trials
	}
	return nil
}

// Offer returns the indices of those among n steps that some Trial wants. It must get a Submit for each.
func (g *Group) Offer(n int, steps Steps) (*Trial, []int) {
	for _, t := range g.list() {
		if picked := t.pick(n, steps); picked != nil {
			return t, picked
		}
	}
	return nil, nil
}

func (g *Group) join(t *Trial) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.trials.Store(new(append(slices.Clone(g.list()), t)))
}

func (g *Group) leave(t *Trial) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if rest := slices.DeleteFunc(slices.Clone(g.list()), func(other *Trial) bool { return other == t }); len(rest) > 0 {
		g.trials.Store(&rest)
	} else {
		g.trials.Store(nil)
	}
}

// Run returns nil once enough calls have agreed, a *Failure at the first that is wrong, or the cause of ctx's end.
// It adds to busy while it works, so that callers can make way.
func (g *Group) Run(ctx context.Context, t *Trial, busy *atomic.Int32) error {
	g.join(t)
	defer g.leave(t)
	for {
		s, err := t.next(ctx)
		if err != nil {
			return err
		}
		start := time.Now()
		busy.Add(1)
		took, err := t.examiner.Examine(ctx, s)
		busy.Add(-1)
		if err != nil && !errors.Is(err, ErrUndecided) {
			return err
		}
		if t.record(s, took, err == nil) >= t.Calls {
			return nil
		}
		select {
		case <-time.After((s.copying + time.Since(start)) * time.Duration(share*len(g.list())-1)):
		case <-ctx.Done():
		}
	}
}
