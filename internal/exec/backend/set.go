package backend

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/generic"
	"github.com/opkit/opkit/internal/kernel/cpu"
	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/kernel/workers"
	"github.com/opkit/opkit/internal/memory/tensor"
	"github.com/opkit/opkit/internal/plugin/supervise"
	"github.com/opkit/opkit/internal/plugin/trial"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/registry"
)

// Set holds a host's backends. Call New, Link, AddService for each service, and
// then OpenPlugins, which publishes the first table. Only the plugins change after that.
type Set struct {
	registry.Registry
	Counters   Counters
	Events     Feed
	Trials     trial.Group
	Features   cpu.Features
	Supervisor *supervise.Supervisor

	config    Config
	heap      *tensor.Heap
	pool      *workers.Pool // the threads of the linked backends
	reference []kernelapi.Kernel
	ops       []*meta.Op
	owners    map[string]string // of the ops whose names nobody else may take, for messages
	linked    []member
	services  []io.Closer
	engines   []*engine.Engine

	plugins    map[*supervise.Instance]member // the supervisor's lock guards it
	listing    sync.Mutex                     // so that a backend which is listed as ready is in the table too
	members    []member                       // by priority; listing guards it
	starting   atomic.Int32
	outage     atomic.Bool // a plugin is down, and no other serves
	restarting atomic.Bool // a plugin is on its way back
	mayWarn    atomic.Bool // that the host is not accelerated
}

// member is a backend as the table and the listing have it.
type member struct {
	entry   registry.Backend
	info    Info
	backend *Backend // nil for a service, and for a file that has no process
}

// New returns a Set with no backends yet.
func New(config Config, heap *tensor.Heap) (_ *Set, err error) {
	if err := config.complete(); err != nil {
		return nil, err
	}
	s := &Set{config: config, heap: heap, ops: meta.Ops(), owners: map[string]string{}}
	for _, op := range s.ops {
		if op.Since == 0 {
			s.owners[op.Name] = "opkit itself"
		}
	}
	if s.Features, err = cpu.Detect(); err != nil {
		return nil, err
	}
	s.pool = workers.New(config.Threads)
	return s, nil
}

// Config returns the settings in force.
func (s *Set) Config() *Config { return &s.config }

// Link starts builtin and the linked backends.
func (s *Set) Link(ctx context.Context) error {
	builtin := generic.New().Describe()
	builtin.Name, builtin.Priority, s.reference = Builtin, kernelapi.PriorityBuiltin, builtin.Kernels
	all := []kernelapi.Backend{builtin}
	for _, b := range s.config.Linked {
		if bundle, ok := b.(kernelapi.Bundle); !ok {
			all = append(all, b)
		} else if err := engine.Protect("Backends", func() error { all = append(all, bundle.Backends()...); return nil }); err != nil {
			return err
		}
	}
	for _, b := range all {
		if err := s.link(ctx, b); err != nil {
			return err
		}
	}
	return nil
}

func (s *Set) link(ctx context.Context, b kernelapi.Backend) error {
	e, err := engine.New(b, s.pool)
	if err != nil {
		return err
	}
	d := e.Description()
	m := member{info: Info{State: supervise.Ready, Version: d.Version, Features: d.Features}, backend: &Backend{Linked: true}}
	if err := s.Features.Check(d.Features); err != nil {
		m.info.State, m.info.Reason = supervise.Refused, err.Error()
	} else if err := e.Start(ctx); err != nil {
		return fmt.Errorf("starting backend %s: %w", d.Name, err)
	} else {
		s.engines = append(s.engines, e)
	}
	m.entry = s.register(m.backend, e, &d)
	m.entry.Unavailable = m.info.Reason
	return s.addLinked(m, customOps(&d))
}

// ServiceOp is an op that runs in the host, outside any kernel.
type ServiceOp struct {
	Op    meta.Op
	Serve ServeFunc
}

// AddService adds the ops of a service that has started. The Set will close it, even if this fails.
func (s *Set) AddService(name string, service io.Closer, ops []ServiceOp) error {
	s.services = append(s.services, service)
	m := member{entry: registry.Backend{Name: name, Priority: kernelapi.PriorityBuiltin}, info: Info{State: supervise.Ready}}
	var definitions []*meta.Op
	for i := range ops {
		op := &ops[i].Op
		if op.Infer == nil || ops[i].Serve == nil {
			return fmt.Errorf("%w: op %q of %s needs both an Infer and a Run function", attr.ErrInvalid, op.Name, name)
		}
		if op.DTypes == 0 {
			op.DTypes = meta.AllDTypes
		}
		definitions = append(definitions, op)
		route := &Route{Serve: ops[i].Serve, Counter: s.Counters.Of(name, op.Name)}
		for _, dtype := range op.DTypes.List() {
			m.entry.Kernels = append(m.entry.Kernels, registry.Kernel{Key: registry.Key{Op: op.Name, DType: dtype}, Handle: route})
		}
	}
	return s.addLinked(m, definitions)
}

// addLinked adds a backend that runs in the host, unless its name or that of one of its ops is taken.
func (s *Set) addLinked(m member, ops []*meta.Op) error {
	if slices.ContainsFunc(s.linked, func(other member) bool { return other.entry.Name == m.entry.Name }) {
		return fmt.Errorf("%w: two linked backends are named %s", attr.ErrInvalid, m.entry.Name)
	}
	self := "the linked backend " + m.entry.Name
	for _, op := range ops {
		if owner, taken := s.owners[op.Name]; taken {
			return fmt.Errorf("%w: %w", attr.ErrInvalid, supervise.Conflict(op.Name, self, owner))
		}
		s.owners[op.Name], s.ops = self, append(s.ops, isolated(op))
	}
	m.entry.Linked = true
	m.info.Name, m.info.Priority, m.info.Kernels, m.info.Transport = m.entry.Name, m.entry.Priority, len(m.entry.Kernels), "linked"
	s.linked = append(s.linked, m)
	return nil
}

func customOps(d *engine.Description) []*meta.Op {
	ops := make([]*meta.Op, len(d.Ops))
	for i := range ops {
		ops[i] = &d.Ops[i].Op
	}
	return ops
}

// MakeWay lets a plugin start while callers keep every core busy. That takes
// dozens of goroutine switches, and each would wait for all their time slices.
func (s *Set) MakeWay() {
	if s.starting.Load() != 0 {
		runtime.Gosched()
	}
}

// Restarting reports whether some plugin is on its way back.
func (s *Set) Restarting() bool { return s.restarting.Load() }

// Forget has every backend drop what it has made of the constants.
func (s *Set) Forget(constants []uint64) {
	for _, m := range s.listed() {
		if m.backend != nil && len(constants) > 0 {
			m.backend.runner.Forget(constants)
		}
	}
}

// Close stops the plugins and the services, and closes the linked backends once their kernels have returned.
func (s *Set) Close() (err error) {
	s.mayWarn.Store(false)
	if s.Supervisor != nil {
		s.Supervisor.Close()
	}
	s.Events.close()
	for _, service := range s.services {
		err = errors.Join(err, service.Close())
	}
	for _, e := range s.engines {
		err = errors.Join(err, e.Close())
	}
	s.pool.Close()
	return err
}
