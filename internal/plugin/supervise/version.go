package supervise

import (
	"context"
	"time"

	"github.com/opkit/opkit/internal/memory/arena"
	"github.com/opkit/opkit/internal/plugin/discover"
	"github.com/opkit/opkit/internal/plugin/trial"
)

// version is one content of a backend's file, over all the processes that run it.
type version struct {
	program  *discover.Program // nil if attached; belongs to keep
	sum      string
	life     context.Context // ends when the version is replaced or unloaded
	retire   context.CancelFunc
	stopped  chan struct{}
	replaced Identity // the version that it took over from

	// These are set for a candidate.
	trial       *trial.Trial
	trialMemory *trialMemory

	// These are guarded by the Supervisor's lock.
	file     *file
	instance *Instance // the latest, dead or alive
	state    State
	trouble  error
	stalled  bool // a shortage has kept it from restarting for too long to wait for
}

func (s *Supervisor) newVersion(program *discover.Program, instance *Instance) *version {
	v := &version{program: program, instance: instance, state: Ready, stopped: make(chan struct{})}
	if program != nil {
		v.sum = program.Sum
	}
	v.life, v.retire = context.WithCancel(s.life)
	return v
}

func (v *version) identity() Identity { return Identity{v.instance.Description.Version, v.sum} }

func (v *version) attached() bool { return v.sum == "" }

// comingBack reports whether the version's process is dead and another is expected soon.
func (v *version) comingBack() bool {
	return !v.attached() && v.state != Quarantined && !v.stalled && v.instance.dead()
}

// startVersion starts a file. With an error it still returns a version, to be discarded, if it got a description.
func (s *Supervisor) startVersion(ctx context.Context, from discover.File, when checkWhen) (*version, error) {
	program, err := s.prepare(from)
	if err != nil {
		return nil, err
	}
	return s.startProgram(ctx, program, from.Path, s.host.Arena, when)
}

func (s *Supervisor) prepare(from discover.File) (*discover.Program, error) {
	if err := arena.CheckRoomForPlugins(); err != nil {
		return nil, withRemedy(err, "give the host more address space, or link the backend into it")
	}
	return s.finder.Prepare(from, s.Policy)
}

func (s *Supervisor) startProgram(ctx context.Context, program *discover.Program, origin string, memory *arena.Arena, when checkWhen) (*version, error) {
	instance, err := s.launch(ctx, program, origin, memory, when)
	if instance == nil {
		program.Discard()
		return nil, err
	}
	return s.newVersion(program, instance), err
}

// discard stops a version that never served.
func (s *Supervisor) discard(v *version) {
	if v != nil {
		v.retire()
		s.tasks.Go(func() {
			v.instance.stop()
			v.release()
		})
	}
}

func (v *version) release() {
	if v.program != nil {
		v.program.Release()
	}
	if v.trialMemory != nil {
		_ = v.trialMemory.Close()
	}
}

// keep looks after a version from the moment it serves until its last process has stopped.
func (s *Supervisor) keep(v *version) {
	defer close(v.stopped)
	defer v.release()
	var record crashRecord
	for instance := v.instance; instance != nil; instance = s.restart(v, &record) {
		born := time.Now()
		instance.watch(v.life, s.life, s.FreezeAfter)
		if instance.dead() {
			s.noteCrash(v, instance)
		}
		instance.stop()
		if time.Since(born) > stableAfter {
			record = crashRecord{}
		}
		record.crashes++
		record.cause, record.duringCall = instance.causeOfDeath(), instance.lostCall.Load()
	}
}

func (s *Supervisor) noteCrash(v *version, instance *Instance) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f, cause := v.file, instance.causeOfDeath()
	switch {
	case v.life.Err() != nil:
	case v.attached():
		delete(s.files, f.path)
		s.withdraw(f, cause)
	default:
		instance.crashed.Store(true)
		v.state, v.trouble = Restarting, cause
		s.count(f.name, func(c *Counts) { c.Crashes++ })
		s.announce(EventCrashed, f, v, cause)
	}
}
