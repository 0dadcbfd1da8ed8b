package opkit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/opkit/opkit/internal/plugin/discover"
	"github.com/opkit/opkit/internal/plugin/supervise"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/registry"
)

// RefusedError says why a backend was not loaded. Any earlier version is still serving.
type RefusedError struct{ Path, Reason, Remedy string }

func (e *RefusedError) Error() string {
	reason, output, _ := strings.Cut(e.Reason, "; its last output:")
	text := fmt.Sprintf("refused %s: %s (%s)", e.Path, reason, e.Remedy)
	if output != "" {
		text += "; its last output:" + output
	}
	return text
}

// Load starts the backend in a file, which need not be in a search folder. Once it has passed a quick check against
// builtin, it takes over from any plugin of the same name, whose calls in flight finish first. Otherwise the error is
// a *RefusedError. The context limits only the loading.
func (rt *Runtime) Load(ctx context.Context, path string) (BackendInfo, error) {
	if err := rt.checkUse(ctx); err != nil {
		return BackendInfo{}, err
	}
	name, err := rt.backends.supervisor.Load(ctx, path)
	return rt.loaded(name, path, err)
}

// Attach is Load for a backend that is already running, as under a debugger, at the address that it printed. Tensors
// travel inline. It is not checked, never taken for frozen, and unloaded when it exits.
func (rt *Runtime) Attach(ctx context.Context, address string) (BackendInfo, error) {
	if err := rt.checkUse(ctx); err != nil {
		return BackendInfo{}, err
	}
	name, err := rt.backends.supervisor.Attach(ctx, address)
	return rt.loaded(name, address, err)
}

// Reload is Load for the file of the named plugin. It also ends a quarantine.
func (rt *Runtime) Reload(ctx context.Context, name string) (BackendInfo, error) {
	if err := rt.checkUse(ctx); err != nil {
		return BackendInfo{}, err
	}
	now, path, err := rt.backends.supervisor.Reload(ctx, name)
	return rt.loaded(now, path, err)
}

// Unload takes the named plugin out of service at once, and waits until its calls have finished and it has stopped.
// If the context ends first, that goes on in the background. The plugin stays out until it is reloaded or its file
// changes.
func (rt *Runtime) Unload(ctx context.Context, name string) error {
	if err := rt.checkUse(ctx); err != nil {
		return err
	}
	return rt.pluginError(name, "", rt.backends.supervisor.Unload(ctx, name))
}

func (rt *Runtime) loaded(name, path string, err error) (BackendInfo, error) {
	if err = rt.pluginError(name, path, err); err != nil {
		return BackendInfo{}, err
	}
	for _, info := range rt.Backends() {
		if info.Name == name && info.State != StateShadowed {
			return info, nil
		}
	}
	return BackendInfo{Name: name, State: StateUnloaded}, nil // already
}

func (rt *Runtime) pluginError(name, path string, err error) error {
	switch {
	case rt.closed.Load():
		return ErrClosed
	case errors.Is(err, supervise.ErrUnknown):
		if err := rt.registry.Table().CheckBackend(name); err != nil {
			return err
		}
		return fmt.Errorf("%w: backend %s is linked into the host, and is not a plugin", ErrInvalid, name)
	case errors.As(err, new(*discover.Refusal)):
		reason, remedy := supervise.Explain(err)
		return &RefusedError{Path: path, Reason: reason, Remedy: remedy}
	}
	return err
}

func (rt *Runtime) openPlugins(ctx context.Context, reference []kernelapi.Kernel) error {
	set := &rt.backends
	host := supervise.Host{
		Arena: rt.arena, Features: set.features, Threads: rt.config.threads, Log: rt.log,
		Ops: set.ops, OpOwners: set.owners, Reference: reference, Publish: rt.publish, Notify: rt.notify,
		Starting: &set.starting,
	}
	for _, b := range set.linked {
		host.Linked = append(host.Linked, b.Name)
	}
	set.supervisor = supervise.New(rt.config.plugins.Settings, host)
	if err := set.supervisor.Open(ctx); err != nil {
		return err
	}
	if rt.config.plugins.accelerated {
		return rt.checkAccelerated()
	}
	return nil
}

func (rt *Runtime) checkAccelerated() error {
	var reasons strings.Builder
	for _, info := range rt.Backends() {
		if info.State != StateReady {
			fmt.Fprintf(&reasons, "; %s is %s: %s", info.Name, info.State, info.Reason)
		} else if info.Priority >= kernelapi.PriorityVector {
			return nil
		}
	}
	return fmt.Errorf("an accelerated backend is required, but was %w among those linked in or in the folders %q%s",
		ErrNotFound, rt.config.plugins.Folders, reasons.String())
}

// publish makes a table of the linked backends and the plugins current. Plugins that cannot serve are in it too, so
// that an explanation can say why.
func (rt *Runtime) publish(plugins []supervise.Status) {
	set := &rt.backends
	ops, entries, infos := slices.Clone(set.ops), slices.Clone(set.linked), slices.Clone(set.infos)
	registered := map[*supervise.Instance]registry.Backend{}
	var anyDown, anyReady bool
	for _, status := range plugins {
		info := rt.pluginInfo(&status)
		infos = append(infos, info)
		entry := registry.Backend{Name: info.Name, Priority: info.Priority}
		if instance := status.Instance; instance != nil {
			var known bool
			if entry, known = set.plugins[instance]; !known {
				entry = rt.register(instance, &instance.Description)
			}
			registered[instance] = entry
			ops = append(ops, customOps(&instance.Description)...)
		} else if slices.ContainsFunc(entries, func(other registry.Backend) bool { return other.Name == entry.Name }) {
			continue
		}
		if info.State != StateReady {
			entry.Unavailable = strings.TrimSuffix(fmt.Sprintf("it is %s: %s", info.State, info.Reason), ": ")
			entry.Down = info.State == StateRestarting || info.State == StateQuarantined
		}
		entries = append(entries, entry)
		anyDown, anyReady = anyDown || entry.Down, anyReady || info.State == StateReady
	}
	set.outage.Store(anyDown && !anyReady)
	set.plugins = registered
	sortBackends(infos)
	rt.registry.Swap(registry.New(ops, entries))
	set.listing.Store(&infos)
}
