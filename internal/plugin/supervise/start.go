//go:build !opkit_noplugins

package supervise

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/opkit/opkit/internal/kernel/cpu"
	"github.com/opkit/opkit/internal/memory/arena"
	"github.com/opkit/opkit/internal/plugin/discover"
	"github.com/opkit/opkit/internal/plugin/launch"
	"github.com/opkit/opkit/internal/proto/transport"
)

// Enabled is false in a host that is built with the tag opkit_noplugins.
const Enabled = true

// CheckTransport says whether name will do for Settings.Transport.
func CheckTransport(name string) error {
	_, err := transport.ParseLevel(name)
	return err
}

func sweepSockets() { launch.Sweep() }

// launch starts a process of a program that was found at origin. If it fails after the backend has described itself,
// it returns the Instance too, which the caller must stop.
func (s *Supervisor) launch(ctx context.Context, program *discover.Program, origin string, memory *arena.Arena, when checkWhen) (*Instance, error) {
	level, _ := transport.ParseLevel(s.Transport) // the host has checked it
	client, err := transport.New(transport.Config{
		Arena: memory.Region(), Level: level, Threads: s.host.Threads, Grace: s.Grace,
	})
	if err != nil {
		return nil, withRemedy(err, "unset OPKIT_TRANSPORT")
	}
	spec := launch.Spec{
		Path: program.Path, Origin: filepath.Dir(origin), Launcher: s.Launcher, Env: s.Env, Files: client.Files(),
		Logger: s.host.Log.Named(plain(discover.File{Path: origin}.Name())), Timeout: s.StartTimeout,
	}
	program.Starting()
	process, err := launch.Start(ctx, spec)
	if err != nil {
		_ = client.Close()
		return nil, withRemedy(err, launchRemedy(err))
	}
	instance, err := s.connect(ctx, client, process, memory)
	if err == nil && !s.NoCheck {
		err = s.vouchFor(ctx, instance, program, spec.Environment(), when)
	}
	return instance, err
}

func launchRemedy(err error) string {
	switch {
	case isShortage(err):
		return "free the descriptors, memory, processes or disk space that the host lacks"
	case errors.Is(err, launch.ErrProtocol):
		return "rebuild it against this host's release of opkit"
	case errors.Is(err, launch.ErrNoSocketFolder):
		return "set TMPDIR to a writable folder, such as a small tmpfs, or link the backend into the host"
	case errors.Is(err, launch.ErrNotPlugin):
		return "if it is a backend, run it by hand to see why it fails; if not, remove or rename it"
	}
	return "check that it runs by hand, and that its interpreter and any OPKIT_LAUNCHER exist"
}

func (s *Supervisor) attachVersion(ctx context.Context, address string) (*version, error) {
	process, err := launch.Attach(ctx, address)
	if err != nil {
		return nil, withRemedy(err, "use the address that the backend printed, and let it run while the host attaches")
	}
	client, err := transport.New(transport.Config{Level: transport.Inline, Threads: s.host.Threads, Grace: -1})
	if err != nil {
		process.Stop()
		return nil, err
	}
	instance, err := s.connect(ctx, client, process, nil)
	if instance == nil {
		return nil, err
	}
	return s.newVersion(nil, instance), err
}

// connect has a process describe itself and, if this CPU suits it, set itself up. Its results are those of launch.
func (s *Supervisor) connect(ctx context.Context, client *transport.Client, process *launch.Process, memory *arena.Arena) (*Instance, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, s.StartTimeout, fmt.Errorf("no answer within %v", s.StartTimeout))
	defer cancel()
	in := &Instance{process: process, client: client, memory: memory, drained: make(chan struct{})}
	in.exit = func() fmt.Stringer { return process.Exit() }
	if err := client.Connect(ctx, process); err != nil {
		return nil, in.refuse(process, err, "correct its description, or rebuild it against this host's release of opkit")
	}
	in.Description = client.Description()
	in.Description.Version = plain(in.Description.Version)
	for i := range in.Description.Ops {
		in.countInfer(&in.Description.Ops[i].Op)
	}
	if err := s.host.Features.Check(in.Description.Features); err != nil {
		return in, withRemedy(err, "other backends serve in its place; to use it, run on a CPU that has the feature, with "+cpu.DisableVariable+" unset")
	}
	if err := client.Start(ctx); err != nil {
		return in, in.refuse(process, err, "give it what it needs to start, and unset any OPKIT_TRANSPORT that it lacks")
	}
	in.level, in.Distant = client.Level().String(), client.Level() != transport.Mailbox
	if client.Level() == transport.Inline {
		in.WorkFor = func(bytes int) int { return transport.InlineWork(bytes, s.host.Threads) }
	}
	return in, nil
}

// refuse stops a process that has failed, and adds its last words to the error.
func (in *Instance) refuse(process *launch.Process, err error, remedy string) error {
	in.stop()
	if exit := process.Exit(); exit.Stderr != "" {
		err = fmt.Errorf("%w: %v", err, exit)
	}
	return withRemedy(err, remedy)
}
