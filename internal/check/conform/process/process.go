// Package process lets the conformance checks drive a backend in a plugin process.
package process

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/opkit/opkit/internal/check/conform"
	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/memory/arena"
	"github.com/opkit/opkit/internal/plugin/discover"
	"github.com/opkit/opkit/internal/plugin/launch"
	"github.com/opkit/opkit/internal/plugin/logging"
	"github.com/opkit/opkit/internal/proto/transport"
)

// plugin is a Backend in a process of its own. No supervisor stands between: a
// backend that keeps crashing must be started again at once, every time.
type plugin struct {
	spec    launch.Spec
	config  transport.Config
	program *discover.Program // nil if spec.Path is the socket of a backend under a debugger
	arena   *arena.Arena
	block   *arena.Block
	chart   string // the file in which the process lists its guard pages

	process     *launch.Process // nil while none runs
	client      *transport.Client
	description *engine.Description
}

// Open returns the Backend in a plugin file, which is vetted and run as a host
// would. The path may also be the socket of a plugin started with --debug.
func Open(path string) (conform.Backend, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	p := &plugin{
		spec:   launch.Spec{Path: path, Origin: filepath.Dir(path), Launcher: strings.Fields(os.Getenv("OPKIT_LAUNCHER")), Logger: logging.FromEnvironment()},
		config: transport.Config{Level: transport.Inline, Threads: conform.MostThreads},
	}
	if p.arena, err = arena.New(0); err != nil {
		return nil, err
	}
	if info.Mode()&fs.ModeSocket == 0 {
		if err := p.prepare(); err != nil {
			return nil, errors.Join(fmt.Errorf("%s: %w", path, err), p.Close())
		}
	}
	return p, nil
}

func (p *plugin) prepare() (err error) {
	if p.config.Level, err = transport.ParseLevel(os.Getenv("OPKIT_TRANSPORT")); err != nil {
		return fmt.Errorf("OPKIT_TRANSPORT: %w", err)
	}
	finder := discover.NewFinder()
	file, err := finder.Stat(p.spec.Path)
	if err != nil {
		return err
	}
	if p.program, err = finder.Prepare(file, discover.Policy{Launcher: len(p.spec.Launcher) > 0}); err != nil {
		return err
	}
	p.spec.Path, p.config.Arena = p.program.Path, p.arena.Region()
	return p.askForChart()
}

func (p *plugin) Start(ctx context.Context) (engine.Runner, *engine.Description, error) {
	if p.process != nil {
		return p.client, p.description, nil
	}
	client, err := transport.New(p.config)
	if err != nil {
		return nil, nil, err
	}
	spec := p.spec
	if spec.Files = client.Files(); p.program == nil {
		p.process, err = launch.Attach(ctx, spec.Path)
	} else {
		p.process, err = launch.Start(ctx, spec)
	}
	if err != nil {
		return nil, nil, errors.Join(err, client.Close())
	}
	p.client = client
	if err := p.connect(ctx); err != nil {
		process := p.process
		p.stop()
		if exit := process.Exit(); exit.Stderr != "" {
			err = fmt.Errorf("%w: %v", err, exit)
		}
		return nil, nil, err
	}
	return p.client, p.description, nil
}

func (p *plugin) connect(ctx context.Context) error {
	describing, cancel := allow(ctx, "Describe")
	defer cancel()
	if err := p.client.Connect(describing, p.process); err != nil {
		return err
	}
	description := p.client.Description()
	if p.description != nil && len(description.Kernels) != len(p.description.Kernels) {
		return errors.New("the backend has other kernels since its restart")
	}
	p.description = &description
	if err := conform.CheckFeatures(&description); err != nil {
		return err
	}
	starting, cancel := allow(ctx, "Start")
	defer cancel()
	return p.client.Start(starting)
}

// allow gives one of the backend's methods as long as a host would.
func allow(ctx context.Context, method string) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, launch.DefaultTimeout, fmt.Errorf(
		"the backend's %s did not return within %v, which is as long as a host waits; to see where it hangs, run it with --debug under a debugger",
		method, launch.DefaultTimeout))
}

func (p *plugin) Memory(size int) ([]byte, error) {
	if p.block == nil || len(p.block.Bytes()) < size {
		block, err := p.arena.Alloc(size)
		if err != nil {
			return nil, err
		}
		p.dropMemory()
		p.block = block
		block.Hold()
		block.DropOwner()
	}
	return p.block.Bytes()[:size], nil
}

func (p *plugin) dropMemory() {
	if p.block != nil {
		p.block.Unhold()
		p.block = nil
	}
}

func (p *plugin) Abandon(ended <-chan struct{}) string {
	process := p.process
	process.Kill()
	<-ended
	p.stop()
	return process.Exit().String()
}

func (p *plugin) stop() {
	if p.process != nil {
		p.process.Stop()
		_ = p.client.Close() // it has no more calls to fail
		p.process, p.client = nil, nil
	}
}

func (p *plugin) Close() error {
	p.stop()
	p.dropMemory()
	if p.program != nil {
		p.program.Release()
		os.Remove(p.chart)
	}
	return p.arena.Close()
}
