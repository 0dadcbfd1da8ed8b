package supervise

import (
	"context"
	"encoding/binary"
	"fmt"

	"github.com/opkit/opkit/internal/kernel/cpu"
	"github.com/opkit/opkit/internal/plugin/discover"
)

// checkWhen says whether an earlier pass of the quick check will do.
type checkWhen int

const (
	unlessPassed checkWhen = iota // where somebody is waiting: at Open, and after a crash
	always
)

// vouchFor sees that a new process passes the quick check, or that one just like it has.
func (s *Supervisor) vouchFor(ctx context.Context, in *Instance, program *discover.Program, env []string, when checkWhen) error {
	before := s.fingerprint(in, program, env)
	if when == unlessPassed && program.HasPassed(before) {
		return nil
	}
	err := s.check(ctx, in)
	switch {
	case err == nil && s.fingerprint(in, program, env) == before: // it differs if kernels load code as they go
		program.RememberPass(before)
	case err != nil && ctx.Err() == nil && !isShortage(err):
		program.ForgetPasses()
	}
	return err
}

func (s *Supervisor) fingerprint(in *Instance, program *discover.Program, env []string) discover.Fingerprint {
	if len(s.Launcher) > 0 { // it may run anything, anywhere
		return ""
	}
	d := &in.Description
	var serving []byte // a backend may withdraw other kernels at each start
	for i := range d.Kernels {
		if d.Kernels[i].Withdrawn == "" {
			serving = binary.AppendUvarint(serving, uint64(i))
		}
	}
	return program.Fingerprint(in.Pid(), fmt.Sprintf("%q %q %q %d %s %q %q %x",
		cpu.Brand(), s.host.Features.List(), env, s.host.Threads, in.Transport(), d.Name, d.Version, serving))
}
