package opkit

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/opkit/opkit/backends/generic"
	"github.com/opkit/opkit/internal/cpu"
	"github.com/opkit/opkit/internal/engine"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/registry"
)

// backendSet holds what the registry's table is built from.
type backendSet struct {
	ops      []*meta.Op
	linked   []registry.Backend
	engines  []*engine.Engine
	services []Service
}

// backend is one running version of a backend.
type backend struct {
	runner engine.Runner
}

// run returns errRetired, and runs nothing, once a table without b is current.
func (b *backend) run(ctx context.Context, request *engine.Request) error {
	return b.runner.Run(ctx, request)
}

// route is the Handle of a kernel in the registry.
type route struct {
	backend  *backend
	kernel   int  // its index in the backend's description
	declines bool // it has an Accept function
	counter  *counter
	// serve is set, instead of backend, for the op of a Service.
	serve func(context.Context, HostCall) ([]*Tensor, error)
}

func (rt *Runtime) openBackends(ctx context.Context) error {
	set := &rt.backends
	set.ops = meta.Ops()
	features, err := cpu.Detect()
	if err != nil {
		return err
	}
	builtin := generic.New().Describe()
	builtin.Name, builtin.Priority = "builtin", kernelapi.PriorityBuiltin
	for _, b := range slices.Concat([]kernelapi.Backend{builtin}, rt.config.linked) {
		if err := rt.link(ctx, b, features); err != nil {
			return err
		}
	}
	for _, service := range rt.config.services {
		if err := rt.startService(ctx, service); err != nil {
			return err
		}
	}
	rt.registry.Swap(registry.New(set.ops, set.linked))
	return nil
}

func (rt *Runtime) link(ctx context.Context, b kernelapi.Backend, features cpu.Features) error {
	e, err := engine.New(b, rt.pool)
	if err != nil {
		return err
	}
	set, description := &rt.backends, e.Description()
	entry := rt.register(&backend{runner: e}, &description)
	entry.Linked = true
	if err := features.Check(description.Features); err != nil {
		entry.Unavailable = err.Error()
	} else if err := e.Start(ctx); err != nil {
		return fmt.Errorf("starting backend %s: %w", description.Name, err)
	} else {
		set.engines = append(set.engines, e)
	}
	for i := range description.Ops {
		set.ops = append(set.ops, &description.Ops[i].Op)
	}
	set.linked = append(set.linked, entry)
	return nil
}

// register describes b to the registry.
func (rt *Runtime) register(b *backend, description *engine.Description) registry.Backend {
	entry := registry.Backend{Name: description.Name, Priority: description.Priority, Kernels: make([]registry.Kernel, len(description.Kernels))}
	routes := make([]route, len(description.Kernels))
	for i := range description.Kernels {
		k := &description.Kernels[i]
		routes[i] = route{backend: b, kernel: i, declines: k.Declines, counter: rt.counters.counter(description.Name, k.Op)}
		entry.Kernels[i] = registry.Kernel{
			Key: registry.Key{Op: k.Op, DType: k.DType, Layout: k.Layout}, MinWork: k.MinWork, Knows: k.Knows, Handle: &routes[i],
		}
	}
	return entry
}

func (rt *Runtime) startService(ctx context.Context, service Service) error {
	ops, err := service.Start(ctx, rt)
	if err != nil {
		return fmt.Errorf("starting %s: %w", service.Name(), err)
	}
	set := &rt.backends
	set.services = append(set.services, service)
	entry := registry.Backend{Name: service.Name(), Priority: kernelapi.PriorityBuiltin, Linked: true}
	for i := range ops {
		op := &ops[i].Op
		if op.DTypes == 0 {
			op.DTypes = meta.AllDTypes
		}
		set.ops = append(set.ops, op)
		r := &route{serve: ops[i].Run, counter: rt.counters.counter(entry.Name, op.Name)}
		for _, dtype := range op.DTypes.List() {
			entry.Kernels = append(entry.Kernels, registry.Kernel{Key: registry.Key{Op: op.Name, DType: dtype}, Handle: r})
		}
	}
	set.linked = append(set.linked, entry)
	return nil
}

func (rt *Runtime) closeBackends() (err error) {
	for _, service := range rt.backends.services {
		err = errors.Join(err, service.Close())
	}
	for _, e := range rt.backends.engines {
		err = errors.Join(err, e.Close())
	}
	return err
}
