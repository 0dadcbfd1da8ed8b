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

// crashRecord is a version's present row of failures.
type crashRecord struct {
	crashes, strikes int
	cause            error // of the latest
	duringCall       bool  // whether the latest process died with a call in hand
	suspect          bool  // a restart has failed, so every later one is checked
}

// restart returns the version's next process, or nil if it is retired or quarantined.
//
// A crash during a call may be that call's doing, and a caller can repeat a poisonous call for ever. So such a crash
// only lengthens the backoff, as long as the new process passes the quick check. The host's own shortages count for
// nothing. Any other failure is a strike.
func (s *Supervisor) restart(v *version, record *crashRecord) *Instance {
	for blameless := record.duringCall || diedOfShortage(record.cause); v.life.Err() == nil; blameless = false {
		if !blameless {
			record.strikes++
		}
		if record.strikes == maxStrikes {
			s.quarantine(v, record.cause)
			return nil
		}
		if !sleep(v.life, backoff(record.crashes)) {
			return nil
		}
		when := unlessPassed
		if record.duringCall && record.crashes > 1 || record.suspect {
			when = always
		}
		instance, err := s.outlastShortage(v, when)
		if err == nil {
			return instance
		}
		record.cause, record.suspect = err, true
		record.crashes++
	}
	return nil
}

// outlastShortage tries to put another process into service, for as long as it is the host that fails.
func (s *Supervisor) outlastShortage(v *version, when checkWhen) (*Instance, error) {
	for began := time.Now(); ; {
		instance, err := s.relaunch(v, when)
		if err == nil {
			err = s.resume(v, instance)
		}
		if err == nil {
			return instance, nil
		}
		if instance != nil {
			instance.stop()
		}
		if !isShortage(err) {
			return nil, err
		}
		s.noteShortage(v, err, time.Since(began))
		if !sleep(v.life, shortagePause(began)) {
			return nil, err
		}
	}
}

func (s *Supervisor) noteShortage(v *version, err error, lasted time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if v.life.Err() == nil {
		v.trouble, v.stalled = err, lasted > s.StartTimeout
		s.publish()
	}
}

// sleep reports whether ctx outlasted the pause.
func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-time.After(pause):
		return true
	case <-ctx.Done():
		return false
	}
}

func backoff(crashes int) time.Duration { return min(firstBackoff<<min(crashes-1, 16), maxBackoff) }

// relaunch starts another process. What runs in place may have changed, and a cache may have been emptied, so then
// the file is vetted again.
func (s *Supervisor) relaunch(v *version, when checkWhen) (*Instance, error) {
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
		if program.Sum != v.program.Sum && s.needsTrial(v.file, now, program.Sum) {
			program.Release()
			return nil, &discover.Refusal{Reason: "its file has changed, and has not passed a trial", Remedy: "let the trial end, or roll it back"}
		}
		v.program.Release()
		v.program = program
	}
	return s.launch(v.life, v.program, path, s.host.Arena, when)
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
	v.instance, v.sum, v.state, v.trouble, v.stalled = instance, v.program.Sum, Ready, nil, false
	s.count(f.name, func(c *Counts) { c.Restarts++ })
	s.announce(EventRestarted, f, v, nil)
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
		s.announce(EventQuarantined, v.file, v, v.trouble)
	}
}
