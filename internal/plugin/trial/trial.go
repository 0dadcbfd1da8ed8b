// Package trial runs a new version of a backend, the candidate, on copies of a host's real calls.
//
// Callers offer each step to a Group. A Trial picks a few, so as to spread over the ops and shapes in use, and gets
// each as a Sample. On a goroutine of its own it has an Examiner judge the sample, and then rests.
package trial

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/kernelapi"
)

const (
	// restPerWork holds all the trials of a host to a fifth of its time.
	restPerWork = 4
	// quietAfter is how long a trial goes without a call before it says that it is waiting.
	quietAfter = time.Second
)

// Key names the kernels for an op and a dtype.
type Key struct {
	Op       string
	DType    attr.DataType
	Standard bool // a custom op may have a standard one's name
}

// Terms say what a candidate must do.
type Terms struct {
	Calls     int          // how many must agree
	Keys      map[Key]bool // the kernels that are on trial
	MostBytes int          // in the tensors of one call
}

// Trial is that of one candidate. It is safe for concurrent use.
type Trial struct {
	Terms
	examiner *Examiner
	samples  chan *Sample // holds the one that was picked

	mu       sync.Mutex
	spread   spread
	picked   bool // a sample is on its way, or waits its turn
	resting  bool // or examining; only a new kind of call is worth picking now
	progress Progress
	lastCall time.Time // when a call that it can take was last seen
}

// New returns a Trial that has yet to Run.
func New(terms Terms, examiner *Examiner) *Trial {
	return &Trial{Terms: terms, examiner: examiner, samples: make(chan *Sample, 1), progress: Progress{Needed: terms.Calls}}
}

// pick reports whether the trial wants the call. If so, Submit must follow.
func (t *Trial) pick(key Key, call *kernelapi.Call) bool {
	if !t.Keys[key] || sizeOf(call) > t.MostBytes || !t.mu.TryLock() { // no caller waits for another
		return false
	}
	defer t.mu.Unlock()
	k := t.spread.see(key, call)
	if k.declined {
		return false
	}
	t.lastCall = time.Now()
	if t.picked || t.resting && k.tried > 0 || !t.spread.isDue(k) {
		return false
	}
	t.picked = true
	t.spread.take(k)
	return true
}

// Submit hands over the call that was picked, or nil if that failed. It does not wait.
func (t *Trial) Submit(s *Sample) { t.samples <- s }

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

// Offer returns a Trial that wants the call, and must then get a Submit, or else nil.
func (g *Group) Offer(key Key, call *kernelapi.Call) *Trial {
	for _, t := range g.list() {
		if t.pick(key, call) {
			return t
		}
	}
	return nil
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
		case <-time.After((s.copying + time.Since(start)) * time.Duration((restPerWork+1)*len(g.list())-1)):
		case <-ctx.Done():
		}
	}
}

// next waits for a sample.
func (t *Trial) next(ctx context.Context) (s *Sample, _ error) {
	for s == nil {
		t.mu.Lock()
		t.resting = false
		t.mu.Unlock()
		select {
		case s = <-t.samples:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		t.mu.Lock()
		t.picked, t.resting = false, true
		t.mu.Unlock()
	}
	return s, nil
}
