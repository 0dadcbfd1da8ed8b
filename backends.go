package opkit

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/opkit/opkit/backends/generic"
	"github.com/opkit/opkit/internal/kernel/cpu"
	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/plugin/supervise"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/registry"
)

// backendSet holds what the registry's table is built from. All but the plugins are fixed at Open.
type backendSet struct {
	features cpu.Features
	ops      []*meta.Op
	owners   map[string]string // of those ops, for messages
	linked   []registry.Backend
	infos    []BackendInfo // follows linked
	engines  []*engine.Engine
	services []Service

	supervisor *supervise.Supervisor
	plugins    map[*supervise.Instance]registry.Backend // the supervisor's lock guards it
	listing    atomic.Pointer[[]BackendInfo]
	events     eventFeed
	starting   atomic.Int32
	outage     atomic.Bool // a plugin is down, and no other serves
}

// makeWay lets a plugin start while callers keep every core busy. That takes
// dozens of goroutine switches, and each would wait for all their time slices.
func (set *backendSet) makeWay() {
	if set.starting.Load() != 0 {
		runtime.Gosched()
	}
}

// backend is one running version of a backend.
type backend struct {
	runner engine.Runner
	outage *atomic.Bool // the set's
}

// run returns errRetired, and runs nothing, once a table without b is current.
func (b *backend) run(ctx context.Context, request *engine.Request) error {
	// Callers who would have slept while a plugin worked take turns here. Left to Go, 32 of them on two cores
	// would each be preempted in the middle of a call, for 150 ms.
	const worthATurn = 32 << 10
	if request.Work > worthATurn && b.outage.Load() {
		runtime.Gosched()
	}
	return b.runner.Run(ctx, request)
}

// route is the Handle of a kernel in the registry.
type route struct {
	backend  *backend
	kernel   int  // its index in the backend's description
	declines bool // it has an Accept function
	packs    bool // it has a Pack function
	counter  *counter
	// serve is set, instead of backend, for the op of a Service.
	serve func(context.Context, HostCall) ([]*Tensor, error)
}

func (rt *Runtime) openBackends(ctx context.Context) (err error) {
	set := &rt.backends
	set.ops, set.owners = meta.Ops(), map[string]string{}
	for _, op := range set.ops {
		if op.Since == 0 {
			set.owners[op.Name] = "opkit itself"
		}
	}
	if set.features, err = cpu.Detect(); err != nil {
		return err
	}
	builtin := generic.New().Describe()
	builtin.Name, builtin.Priority = "builtin", kernelapi.PriorityBuiltin
	for _, b := range slices.Concat([]kernelapi.Backend{builtin}, rt.config.linked) {
		if err := rt.link(ctx, b); err != nil {
			return err
		}
	}
	for _, service := range rt.config.services {
		if err := rt.startService(ctx, service); err != nil {
			return err
		}
	}
	return rt.openPlugins(ctx, builtin.Kernels)
}

func (rt *Runtime) link(ctx context.Context, b kernelapi.Backend) error {
	e, err := engine.New(b, rt.pool)
	if err != nil {
		return err
	}
	set, description := &rt.backends, e.Description()
	entry := rt.register(e, &description)
	info := BackendInfo{State: StateReady, Version: description.Version, Features: description.Features}
	if err := set.features.Check(description.Features); err != nil {
		entry.Unavailable = err.Error()
		info.State, info.Reason = StateRefused, entry.Unavailable
	} else if err := e.Start(ctx); err != nil {
		return fmt.Errorf("starting backend %s: %w", description.Name, err)
	} else {
		set.engines = append(set.engines, e)
	}
	return set.addLinked(entry, info, customOps(&description))
}

// addLinked adds a backend that runs in the host, unless its name or that of one of its ops is taken.
func (set *backendSet) addLinked(entry registry.Backend, info BackendInfo, ops []*meta.Op) error {
	if slices.ContainsFunc(set.linked, func(other registry.Backend) bool { return other.Name == entry.Name }) {
		return fmt.Errorf("%w: two linked backends are named %s", ErrInvalid, entry.Name)
	}
	self := "the linked backend " + entry.Name
	for _, op := range ops {
		if owner, taken := set.owners[op.Name]; taken {
			return fmt.Errorf("%w: %w", ErrInvalid, supervise.Conflict(op.Name, self, owner))
		}
		set.owners[op.Name] = self
	}
	entry.Linked = true
	info.Name, info.Priority, info.Kernels, info.Transport = entry.Name, entry.Priority, len(entry.Kernels), "linked"
	set.ops, set.linked, set.infos = append(set.ops, ops...), append(set.linked, entry), append(set.infos, info)
	return nil
}

func customOps(description *engine.Description) []*meta.Op {
	ops := make([]*meta.Op, len(description.Ops))
	for i := range ops {
		ops[i] = &description.Ops[i].Op
	}
	return ops
}

// register describes a backend to the registry.
func (rt *Runtime) register(runner engine.Runner, description *engine.Description) registry.Backend {
	b := &backend{runner: runner, outage: &rt.backends.outage}
	entry := registry.Backend{Name: description.Name, Priority: rt.priorityOf(description), Kernels: make([]registry.Kernel, len(description.Kernels))}
	routes := make([]route, len(description.Kernels))
	for i := range description.Kernels {
		k := &description.Kernels[i]
		routes[i] = route{backend: b, kernel: i, declines: k.Declines, packs: k.Packs, counter: rt.counters.counter(description.Name, k.Op)}
		entry.Kernels[i] = registry.Kernel{
			Key: registry.Key{Op: k.Op, DType: k.DType, Layout: k.Layout}, MinWork: k.MinWork, Knows: k.Knows, Extensions: k.Extensions, Standard: k.Standard, Handle: &routes[i],
		}
	}
	return entry
}

func (rt *Runtime) priorityOf(description *engine.Description) int {
	if priority, set := rt.config.plugins.priorities[description.Name]; set {
		return priority
	}
	return description.Priority
}

func (rt *Runtime) closeBackends() (err error) {
	if rt.backends.supervisor != nil {
		rt.backends.supervisor.Close()
	}
	rt.backends.events.close()
	for _, service := range rt.backends.services {
		err = errors.Join(err, service.Close())
	}
	for _, e := range rt.backends.engines {
		err = errors.Join(err, e.Close())
	}
	return err
}
