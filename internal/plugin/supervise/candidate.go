package supervise

import (
	"context"
	"errors"
	"fmt"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/format/printable"
	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/memory/arena"
	"github.com/opkit/opkit/internal/plugin/discover"
	"github.com/opkit/opkit/internal/plugin/history"
	"github.com/opkit/opkit/internal/plugin/trial"
)

// A candidate is a version on trial. Its process shares an arena of its own with the host, and is never given the one
// that holds the callers' tensors. So it does not take over itself: once it has passed, its file is loaded again.

// mostTrialBytes bounds the tensors of a call that is tried, since the host holds several copies of them.
const mostTrialBytes = 256 << 20

// Candidate describes a version on trial.
type Candidate struct {
	Identity Identity
	Pid      int
	*trial.Trial
}

// trialMemory is the memory of a candidate.
type trialMemory struct {
	*arena.Arena
	block *arena.Block
}

// memory is that of a trial.Examiner.
func (b *trialMemory) memory(size int) (_ []byte, err error) {
	if b.block == nil || len(b.block.Bytes()) < size {
		if b.block != nil {
			b.block.DropOwner()
		}
		if b.block, err = b.Alloc(size); err != nil {
			return nil, err
		}
	}
	return b.block.Bytes(), nil
}

// needsTrial reports whether a file's content is new to the host.
func (s *Supervisor) needsTrial(f *file, now discover.File, sum string) bool {
	if s.TrialCalls == 0 {
		return false
	}
	restored := history.History(f.path).IsRestored(sum)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, v := range s.versions {
		if v.sum == sum {
			return false
		}
	}
	return s.failed[sum] || !restored && sum != f.cleared && !now.Same(f.atOpen)
}

// startFile starts a new version of a file, as a candidate if it needs a trial. Its results are those of startVersion.
func (s *Supervisor) startFile(ctx context.Context, f *file, now discover.File) (*version, error) {
	program, err := s.prepare(now)
	if err != nil {
		return nil, err
	}
	if !s.needsTrial(f, now, program.Sum) {
		return s.startProgram(ctx, program, now.Path, s.host.Arena, always)
	}
	mostBytes := min(mostTrialBytes, s.host.Arena.Stats().Budget/4)
	const headroom = 1 << 20 // for alignment, and for the quick check
	own, err := arena.New(mostBytes + headroom)
	if err != nil {
		program.Release()
		return nil, withRemedy(fmt.Errorf("reserving memory for its trial: %w", err), "give the host more address space, or turn trials off")
	}
	v, err := s.startProgram(ctx, program, now.Path, own, always)
	if v == nil {
		_ = own.Close()
		return nil, err
	}
	if v.trialMemory = (&trialMemory{Arena: own}); err != nil {
		return v, err
	}
	keys := s.contested(&v.instance.Description)
	if len(keys) == 0 {
		s.discard(v)
		return s.startVersion(ctx, now, unlessPassed)
	}
	v.trial = trial.New(trial.Terms{Calls: s.TrialCalls, Keys: keys, MostBytes: mostBytes}, &trial.Examiner{
		Runner: v.instance, Description: &v.instance.Description, Memory: v.trialMemory.memory,
		Reference: s.host.Reference, Precision: s.host.Precision, Patience: s.StartTimeout,
	})
	return v, nil
}

// contested returns those of a backend's kernels whose op something else serves.
func (s *Supervisor) contested(d *engine.Description) map[trial.Key]bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	keys := map[trial.Key]bool{}
	for i := range d.Kernels {
		k := &d.Kernels[i]
		served := k.Standard || s.host.OpOwners[k.Op] != ""
		for _, v := range s.versions {
			served = served || v.state != Quarantined && v.instance.defines(k.Op)
		}
		if served && k.Withdrawn == "" && (k.Precision == 0 || k.Precision == s.host.Precision) {
			keys[trial.Key{Op: k.Op, DType: k.DType, Standard: k.Standard}] = true
		}
	}
	return keys
}

// beginTrial makes v the file's candidate.
func (s *Supervisor) beginTrial(f *file, v *version) {
	f.candidate, f.state, f.judged = v, OnTrial, discover.File{}
	if f.version != nil && f.version.state == Quarantined { // it would keep the candidate from serving its own ops
		s.withdraw(f, &discover.Refusal{Reason: "a new version is on trial"})
	}
	s.tasks.Go(func() { s.try(f, v) })
	s.announce(EventTrial, f, v, fmt.Errorf("it is waiting for %d real calls to agree", s.TrialCalls))
}

// try looks after a candidate until its process has stopped.
func (s *Supervisor) try(f *file, v *version) {
	defer v.release()
	ctx, cancel := context.WithCancelCause(v.life)
	defer cancel(nil)
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		v.instance.watch(v.life, s.life, s.FreezeAfter)
		if v.instance.dead() {
			cancel(fmt.Errorf("it crashed: %w", v.instance.causeOfDeath()))
		}
	}()
	err := s.host.Trials.Run(ctx, v.trial, s.host.Starting)
	if err != nil && v.life.Err() == nil {
		err = trialRefusal(err, f.path, s.host.Precision)
	}
	s.endTrial(f, v, err)
	<-watched
	v.instance.stop()
}

// endTrial acts on the verdict, unless the candidate has been dismissed.
func (s *Supervisor) endTrial(f *file, v *version, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case v.life.Err() != nil:
	case err == nil:
		f.cleared = v.sum
		delete(s.failed, v.sum)
		s.refreshSoon(f)
	default:
		s.failed[v.sum] = true
		f.candidate, f.state, f.trouble, f.judged = nil, Refused, err, f.seen
		s.announce(EventRefused, f, v, err)
		v.retire()
		v.instance.process.Kill() // it may be stuck in the call
	}
}

func trialRefusal(cause error, path string, precision attr.DataType) error {
	refusal := &discover.Refusal{Reason: "it failed its trial: " + cause.Error(), Remedy: "run opsctl test on the file"}
	if failure, ok := errors.AsType[*trial.Failure](cause); ok {
		if saved, err := failure.Sample.Save(precision); err != nil {
			refusal.Remedy += "; the call could not be saved: " + err.Error()
		} else {
			refusal.Remedy = "replay the call with: opsctl replay " + printable.ShellWord(saved) + " --backend " + printable.ShellWord(path)
		}
	}
	return refusal
}

// dismissCandidate ends the file's trial, if it has one, with no verdict.
func (s *Supervisor) dismissCandidate(f *file) {
	if v := f.candidate; v != nil {
		f.candidate = nil
		s.publish() // first, since it may be serving ops of its own
		v.retire()
	}
}
