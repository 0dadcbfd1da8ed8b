package trial

import (
	"fmt"
	"time"
)

// Progress says how far a Trial has come. The host API's TrialInfo explains the fields.
type Progress struct {
	Agreed, Needed     int
	Ops, Shapes        int
	Waiting            bool
	Candidate, Serving time.Duration
}

// Progress may be called at any time.
func (t *Trial) Progress() Progress {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := t.progress
	p.Waiting = p.Agreed < p.Needed && time.Since(t.lastCall) > quietAfter
	return p
}

// record notes how a sample ended, and returns how many have agreed.
func (t *Trial) record(s *Sample, took time.Duration, agreed bool) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	k, p := t.spread.kindOf(s.Key, &s.Call), &t.progress
	if !agreed {
		t.spread.noteUndecided(k)
		return p.Agreed
	}
	if k.op.agreed++; k.op.agreed == 1 {
		p.Ops++
	}
	if k.agreed++; k.agreed == 1 {
		p.Shapes++
	}
	if s.Served {
		p.Candidate += shorten(&k.candidate, took)
		p.Serving += shorten(&k.serving, s.Elapsed)
	}
	p.Agreed++
	return p.Agreed
}

// shorten keeps the shortest of some times, and returns by how much that has changed.
func shorten(shortest *time.Duration, took time.Duration) (change time.Duration) {
	if *shortest == 0 || took < *shortest {
		change, *shortest = took-*shortest, took
	}
	return change
}

func (p Progress) String() string {
	text := fmt.Sprintf("%d of %d calls have agreed", p.Agreed, p.Needed)
	if p.Agreed > 0 {
		text += fmt.Sprintf(" (ops: %d, shapes: %d)", p.Ops, p.Shapes)
	}
	if p.Serving > 0 {
		text += fmt.Sprintf(", in %.2f times the time of the serving kernels", float64(p.Candidate)/float64(p.Serving))
	}
	if p.Waiting {
		text += "; it is waiting for calls that it can take"
	}
	return text
}
