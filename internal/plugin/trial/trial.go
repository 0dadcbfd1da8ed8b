// Package trial runs a new version of a backend, the candidate, on copies of a host's real calls.
//
// Callers offer each batch of steps to a Group. A Trial picks a few, so as to spread over the ops and shapes in use, and gets
// each as a Sample. On a goroutine of its own it has an Examiner judge the sample, and then rests.
package trial

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/kernelapi"
)

const (
	// mostPending is how many steps of one batch may be picked, so that a model need not run once for each.
	mostPending = 8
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
	samples  chan *Sample // has room for all that are pending

	mu       sync.Mutex
	spread   spread
	offers   []offer // of the batch at hand
	pending  int     // samples that are on their way, or wait their turn
	resting  bool    // or examining; only a new kind of call is worth picking now
	progress Progress
	lastCall time.Time // when a call that it can take was last seen
}

// An offer is a step that the candidate could take.
type offer struct {
	*kind
	at, size int
}

// New returns a Trial that has yet to Run.
func New(terms Terms, examiner *Examiner) *Trial {
	return &Trial{Terms: terms, examiner: examiner, samples: make(chan *Sample, mostPending), progress: Progress{Needed: terms.Calls}}
}

// Steps gives the i-th step of a batch.
type Steps func(i int) (Key, *kernelapi.Call)

// pick returns the indices of the steps that the trial wants, in order. It looks at all n before it chooses.
func (t *Trial) pick(n int, steps Steps) (picked []int) {
	if !t.mu.TryLock() { // no caller waits for another
		return nil
	}
	defer t.mu.Unlock()
	t.offers = t.offers[:0]
	for i := range n {
		if key, call := steps(i); t.Keys[key] && sizeOf(call) <= t.MostBytes {
			if k := t.spread.see(key, call); !k.declined {
				t.offers = append(t.offers, offer{k, i, sizeOf(call)})
			}
		}
	}
	if len(t.offers) > 0 {
		t.lastCall = time.Now()
	}
	if t.pending > 0 {
		return nil
	}
	// Or only the first of a model's equal layers would ever be tried.
	rand.Shuffle(len(t.offers), func(i, j int) { t.offers[i], t.offers[j] = t.offers[j], t.offers[i] })
	for room := t.MostBytes; len(picked) < mostPending && len(t.offers) > 0; {
		best := slices.MinFunc(t.offers, func(a, b offer) int { return a.score() - b.score() })
		if room -= best.size; room < 0 || t.resting && best.tried > 0 || !t.spread.isDue(best.kind) {
			break
		}
		t.spread.take(best.kind)
		picked, t.offers = append(picked, best.at), slices.DeleteFunc(t.offers, func(o offer) bool { return o.kind == best.kind })
	}
	t.pending = len(picked)
	slices.Sort(picked)
	return picked
}

// Submit hands over a step that was picked, or nil if that did not run. It does not wait.
func (t *Trial) Submit(s *Sample) { t.samples <- s }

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
		t.pending, t.resting = t.pending-1, true
		t.mu.Unlock()
	}
	return s, nil
}
