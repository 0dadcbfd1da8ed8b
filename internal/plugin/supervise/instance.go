package supervise

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/memory/arena"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// ErrRetired says that a backend was replaced or unloaded after it was chosen. Nothing has run, and the state
// without it has been published.
var ErrRetired = errors.New("the backend has been retired")

// retiredBit is set in Instance.users once no more are admitted.
const retiredBit = 1 << 62

// ticksToFreeze is the number of looks that the health check takes in the time that a backend has to answer.
const ticksToFreeze = 4

// Instance is one process of a backend. It is an engine.Runner that can also return ErrRetired.
type Instance struct {
	Description engine.Description

	// Distant says that it has no mailbox, so that a crossing takes tens of microseconds.
	Distant bool
	// WorkFor, unless nil, gives the least work that repays sending it so many bytes.
	WorkFor func(bytes int) int

	process process
	client  client
	level   string
	exit    func() fmt.Stringer
	memory  *arena.Arena // the one that the process can reach; nil if attached

	users    atomic.Int64 // calls that the process has not answered
	drained  chan struct{}
	drain    sync.Once
	crashed  atomic.Bool  // it died while it was serving
	lostCall atomic.Bool  // it died with a call in hand
	frozen   atomic.Int64 // for how long it was silent, if that is why it was killed
}

// process and client are a launch.Process and a transport.Client, which a host without plugins must not import.
type (
	process interface {
		Pid() int
		Exited() <-chan struct{}
		Ping(context.Context) error
		Kill()
		Stop()
	}
	client interface {
		engine.Runner
		WhyLost() error
		Close() error
	}
)

// Pid is the process id, or 0 for an attached backend.
func (in *Instance) Pid() int { return in.process.Pid() }

// Transport names the level in use.
func (in *Instance) Transport() string { return in.level }

// Run implements engine.Runner.
func (in *Instance) Run(ctx context.Context, request *engine.Request) error {
	if !in.enter() {
		return ErrRetired
	}
	err := in.client.Run(ctx, request)
	switch e := err.(type) { //nolint:errorlint // runners return these bare
	case *engine.AbandonedError:
		go func() {
			<-e.Done
			if in.dead() {
				in.lostCall.Store(true)
			}
			in.leave()
		}()
		return err
	case *engine.LostError:
		in.lostCall.Store(true)
		err = &engine.LostError{Started: e.Started, Cause: in.causeOfDeath()}
	}
	in.leave()
	return err
}

// Forget implements engine.Runner.
func (in *Instance) Forget(constants []uint64) {
	if in.enter() {
		defer in.leave()
		in.client.Forget(constants)
	}
}

// countInfer makes a custom op's InferMeta, which also crosses into the process, count as a call.
func (in *Instance) countInfer(op *meta.Op) {
	infer := op.Infer
	op.Infer = func(c *meta.Call) error {
		if !in.enter() {
			if in.crashed.Load() { // the definition is still the published one
				return &engine.LostError{Backend: in.Description.Name, Cause: in.causeOfDeath()}
			}
			return ErrRetired
		}
		defer in.leave()
		err := infer(c)
		if errors.As(err, new(*engine.LostError)) {
			in.lostCall.Store(true)
			return &engine.LostError{Backend: in.Description.Name, Cause: in.causeOfDeath()}
		}
		return err
	}
}

func (in *Instance) enter() bool {
	if in.users.Add(1)&retiredBit != 0 {
		in.leave()
		return false
	}
	return true
}

func (in *Instance) leave() {
	if in.users.Add(-1) == retiredBit {
		in.drain.Do(func() { close(in.drained) })
	}
}

// admitNoMore has drained closed when the calls in flight have ended.
func (in *Instance) admitNoMore() {
	in.users.Add(1)
	in.users.Or(retiredBit)
	in.leave()
}

// watch returns when the process has died, has been retired and finished its calls, or the host is closing. It kills
// a process that gives no health answer for limit, unless a debugger may be the reason.
//
// Silence is counted in ticks, so that time in which the host itself was stopped does not count.
func (in *Instance) watch(version, host context.Context, limit time.Duration) {
	ticker := time.NewTicker(max(limit/ticksToFreeze, time.Millisecond))
	defer ticker.Stop()
	if in.Pid() == 0 {
		ticker.Stop()
	}
	pinging, cancel := context.WithCancel(host)
	defer cancel()
	answers, retired := make(chan error, 1), version.Done()
	var asking bool
	var silent, idle int // in ticks, since an unanswered ping and an answered one
	for {
		select {
		case <-in.process.Exited():
			return
		case <-in.drained:
			return
		case <-host.Done():
			return
		case <-retired:
			retired = nil
			in.admitNoMore()
		case err := <-answers:
			if asking = false; err == nil {
				silent, idle = 0, 0
			}
		case <-ticker.C:
			if idle++; silent == 0 && idle < ticksToFreeze && in.users.Load() == 0 {
				continue // an idle backend is asked less often
			}
			if silent++; silent > ticksToFreeze {
				in.frozen.Store(int64(limit))
				in.process.Kill()
			} else if !asking {
				asking = true
				go func() { answers <- in.process.Ping(pinging) }()
			}
		}
	}
}

// stop ends the process, and frees the transport when the calls in it have come back.
func (in *Instance) stop() {
	in.admitNoMore()
	in.process.Stop()
	if in.dead() {
		<-in.drained
	}
	_ = in.client.Close()
}

func (in *Instance) dead() bool {
	select {
	case <-in.process.Exited():
		return true
	default:
		return false
	}
}

func (in *Instance) causeOfDeath() error {
	exit := in.exit()
	if silence := time.Duration(in.frozen.Load()); silence != 0 {
		return fmt.Errorf("it froze, giving no health answer for %v, and was ended: %v", silence, exit)
	}
	return fmt.Errorf("%w: %v", in.client.WhyLost(), exit)
}

func (in *Instance) defines(op string) bool {
	return slices.ContainsFunc(in.Description.Ops, func(own kernelapi.CustomOp) bool { return own.Name == op })
}

func (in *Instance) has(op string) bool {
	return in.defines(op) || slices.ContainsFunc(in.Description.Kernels, func(k engine.Kernel) bool { return k.Op == op && k.Withdrawn == "" })
}
