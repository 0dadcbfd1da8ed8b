package supervise

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/opkit/opkit/internal/plugin/discover"
)

const (
	// The wait before a restart doubles with each crash in a row.
	firstBackoff, maxBackoff = 10 * time.Millisecond, 2 * time.Second
	// A process that lasts this long ends the row.
	stableAfter = 10 * time.Second
	// This many failures in a row, with no call to blame, bring quarantine.
	maxStrikes = 5
)

// version is one content of a backend's file, over all the processes that run it.
type version struct {
	program *discover.Program // nil if attached; belongs to keep
	sum     string
	life    context.Context // ends when the version is replaced or unloaded
	retire  context.CancelFunc
	stopped chan struct{}

	// These are guarded by the Supervisor's lock.
	file     *file
	instance *Instance // the latest, dead or alive
	state    State
	trouble  error
}

func (s *Supervisor) newVersion(program *discover.Program, instance *Instance) *version {
	v := &version{program: program, instance: instance, state: Ready, stopped: make(chan struct{})}
	if program != nil {
		v.sum = program.Sum
	}
	v.life, v.retire = context.WithCancel(s.life)
	return v
}

func (v *version) attached() bool { return v.sum == "" }

// comingBack reports whether the version's process is dead and another will be started.
func (v *version) comingBack() bool {
	return !v.attached() && v.state != Quarantined && v.instance.dead()
}

// startVersion starts a file. With an error it still returns a version, to be discarded, if it got a description.
func (s *Supervisor) startVersion(ctx context.Context, from discover.File, check bool) (*version, error) {
	program, err := s.finder.Prepare(from, s.Policy)
	if err != nil {
		return nil, err
	}
	instance, err := s.launch(ctx, program, from.Path, check)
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
		s.announce(EventCrashed, f, instance.Pid(), cause)
	}
}

// crashRecord is a version's present row of failures.
type crashRecord struct {
	crashes, strikes int
	cause            error // of the latest
	duringCall       bool
	suspect          bool // a restart has failed, so every later one is checked
}

// restart returns the version's next process, or nil if it is retired or quarantined.
//
// A crash during a call may be that call's doing, and a caller can repeat a poisonous call for ever. So such a crash
// only lengthens the backoff, as long as the new process passes the quick check. Any other failure is a strike.
func (s *Supervisor) restart(v *version, record *crashRecord) *Instance {
	for ; v.life.Err() == nil; record.crashes++ {
		if !record.duringCall {
			record.strikes++
		}
		if record.strikes == maxStrikes {
			s.quarantine(v, record.cause)
			return nil
		}
		select {
		case <-time.After(backoff(record.crashes)):
		case <-v.life.Done():
			return nil
		}
		instance, err := s.relaunch(v, record.duringCall && record.crashes > 1 || record.suspect)
		if err == nil {
			err = s.resume(v, instance)
		}
		if err == nil {
			return instance
		}
		if instance != nil {
			instance.stop()
		}
		record.cause, record.duringCall, record.suspect = err, false, true
	}
	return nil
}

func backoff(crashes int) time.Duration { return min(firstBackoff<<min(crashes-1, 16), maxBackoff) }

// relaunch starts another process. What runs in place may have changed, and a cache may have been emptied, so then
// the file is vetted again.
func (s *Supervisor) relaunch(v *version, check bool) (*Instance, error) {
	s.host.Starting.Add(1)
	defer s.host.Starting.Add(-1)
	path := v.file.path
	if _, err := os.Stat(v.program.Path); err != nil || v.program.InPlace() {
		now, err := s.look(path)
		if err != nil {
			return nil, err
		}
		program, err := s.finder.Prepare(now, s.Policy)
		if err != nil {
			return nil, err
		}
		v.program.Release()
		v.program = program
	}
	return s.launch(v.life, v.program, path, !s.NoCheck && (check || v.program.Sum != v.sum))
}

// resume puts a restarted process into service.
func (s *Supervisor) resume(v *version, instance *Instance) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	f := v.file
	if err := v.life.Err(); err != nil {
		return err
	}
	if name := instance.Description.Name; name != f.name {
		return fmt.Errorf("it now calls itself %s", name)
	}
	if err := s.admit(f, &instance.Description); err != nil {
		return err
	}
	v.instance, v.sum, v.state, v.trouble = instance, v.program.Sum, Ready, nil
	s.count(f.name, func(c *Counts) { c.Restarts++ })
	s.announce(EventRestarted, f, instance.Pid(), nil)
	return nil
}

func (s *Supervisor) quarantine(v *version, cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if v.life.Err() == nil {
		reason, _ := Explain(cause)
		v.state, v.trouble = Quarantined, &discover.Refusal{
			Reason: fmt.Sprintf("it failed %d times in a row, the last time thus: %s", maxStrikes, reason),
			Remedy: "replace its file, or reload it",
		}
		s.announce(EventQuarantined, v.file, 0, v.trouble)
	}
}
