package workers

import (
	"fmt"
	"runtime/debug"
	"sync/atomic"
)

// Stopper says when to give up. A context.Context is one.
type Stopper interface{ Err() error }

// Loop is a parallel-for over [0, N), in pieces of Grain items.
type Loop struct {
	N, Grain int
	Body     func(lo, hi int)
	Threads  int // the most threads to use; 0 means the budget
	// Seat is the number of the calling thread. Each thread starts on the share
	// of the pieces that has its number, so a repeated loop finds its data in
	// the same cache, and then steals from the others.
	Seat int
	Stop Stopper // asked before each piece; may be nil
	// Brief says that the loop is over sooner than a sleeping helper could join it.
	Brief bool
}

// Panic is a panic in a Loop's Body.
type Panic struct {
	Value any
	Stack []byte // of the thread where it happened
}

func (p *Panic) Error() string { return fmt.Sprint(p.Value) }

// Run does the loop, on the calling thread and any that come to help. If Body
// panics or Stop gives an error, it skips the remaining pieces and returns a
// *Panic or that error. No piece is still running when it returns.
func (p *Pool) Run(loop Loop) error {
	if loop.N <= 0 {
		return nil
	}
	loop.Grain = max(loop.Grain, 1)
	pieces := (loop.N-1)/loop.Grain + 1
	threads := min(p.threads, pieces)
	if loop.Threads > 0 {
		threads = min(threads, loop.Threads)
	}
	if threads == 1 {
		return loop.runAlone(pieces)
	}
	if loop.Brief && p.helpers.isolated() {
		return p.helpers.runIsolated(&loop, pieces)
	}
	j := p.take()
	if j == nil {
		return loop.runAlone(pieces)
	}
	j.begin(loop, pieces, threads)
	p.open.Or(j.bit)
	p.enter(threads - 1)
	j.work(loop.Seat, nil)
	p.busy.Add(-1)
	j.state.And(^uint64(isOpen))
	if p.open.Load()&j.bit != 0 {
		p.open.And(^j.bit)
	}
	err := j.end()
	p.taken.And(^j.bit)
	return err
}

func (l *Loop) runAlone(pieces int) (err error) {
	for i := 0; i < pieces && err == nil; i++ {
		err = l.runPiece(i)
	}
	return err
}

func (l *Loop) runPiece(i int) (err error) {
	if l.Stop != nil {
		if err := l.Stop.Err(); err != nil {
			return err
		}
	}
	defer func() {
		if value := recover(); value != nil {
			err = Recovered(value)
		}
	}()
	lo := i * l.Grain
	l.Body(lo, lo+min(l.Grain, l.N-lo))
	return nil
}

// Abort is what to panic with to unwind a kernel because of an error from Run.
type Abort struct{ Err error }

// Recovered turns the result of recover into an error: an Abort's own, or else a *Panic.
func Recovered(value any) error {
	if abort, ok := value.(Abort); ok {
		return abort.Err
	}
	return &Panic{Value: value, Stack: debug.Stack()}
}

// A job is a Loop in progress.
type job struct {
	Loop
	bit     uint64
	shares  []share
	drained chan struct{}
	failure atomic.Pointer[error]

	_ Pad
	// state counts the helpers inside, and the places left for more. The rest
	// of the job may be read only from inside.
	state atomic.Uint64
	_     Pad
}

const (
	oneInside  = 1
	oneVacancy = 1 << 31
	countMask  = oneVacancy - 1
	isOpen     = 1 << 62
	isAwaited  = 1 << 63 // the owner sleeps until the last helper has left
)

// A share is count pieces from first on.
type share struct {
	first, count int
	started      atomic.Int64
	_            [len(Pad{}) - 24]byte
}

func (j *job) begin(loop Loop, pieces, threads int) {
	j.Loop, j.shares = loop, j.shares[:threads]
	each, extra, at := pieces/threads, pieces%threads, 0
	for i := range j.shares {
		count := each
		if i < extra {
			count++
		}
		// Plain stores wait for their cache lines all at once, and atomic ones in turn.
		s := &j.shares[i]
		s.first, s.count, s.started = at, count, atomic.Int64{}
		at += count
	}
	j.state.Store(isOpen | uint64(threads-1)*oneVacancy)
}

func (j *job) join() (vacant int, ok bool) {
	for {
		state := j.state.Load()
		vacant = int(state / oneVacancy & countMask)
		if state&isOpen == 0 || vacant == 0 {
			return 0, false
		}
		if j.state.CompareAndSwap(state, state-oneVacancy+oneInside) {
			return vacant - 1, true
		}
	}
}

func (j *job) leave() {
	if state := j.state.Add(oneVacancy - oneInside); state&isAwaited != 0 && state&countMask == 0 {
		j.drained <- struct{}{}
	}
}

// work runs pieces, and reports whether none is left to start.
func (j *job) work(seat int, leave func() bool) bool {
	for k := range j.shares {
		s := &j.shares[(seat+k)%len(j.shares)]
		for int(s.started.Load()) < s.count && j.failure.Load() == nil {
			i := int(s.started.Add(1)) - 1
			if i >= s.count {
				break
			}
			if err := j.runPiece(s.first + i); err != nil {
				j.fail(err)
			}
			if leave != nil && leave() {
				return false
			}
		}
	}
	return true
}

func (j *job) fail(err error) { j.failure.CompareAndSwap(nil, &err) }

// end waits for the helpers to leave a job that is closed.
func (j *job) end() error {
	empty := func() bool { return j.state.Load()&countMask == 0 }
	if !Spin(4*SpinTime, empty) && j.state.Or(isAwaited)&countMask != 0 {
		<-j.drained
	}
	j.Loop = Loop{}
	if failure := j.failure.Load(); failure != nil {
		j.failure.Store(nil)
		return *failure
	}
	return nil
}
