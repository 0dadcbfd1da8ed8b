package backend

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/opkit/opkit/internal/plugin/supervise"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/registry"
)

// Info describes a linked backend, or a plugin's file. The host API's BackendInfo explains the fields.
type Info struct {
	Name, Reason, Remedy, Path, SHA256, Version, Transport string
	State                                                  supervise.State
	Pid, Priority, Kernels                                 int
	Features                                               []string
	Candidate                                              *supervise.Candidate
	supervise.Counts
}

// List describes every backend, serving or not, by priority.
func (s *Set) List() (infos []Info) {
	for _, m := range s.listed() {
		infos = append(infos, m.info)
	}
	return infos
}

func (s *Set) listed() []member {
	s.listing.Lock()
	defer s.listing.Unlock()
	return s.members
}

// OpenPlugins starts the plugins in the search folders.
func (s *Set) OpenPlugins(ctx context.Context) error {
	host := supervise.Host{
		Arena: s.heap.Arena, Features: s.Features, Threads: s.config.Threads, Log: s.config.Log,
		OpOwners: s.owners, Reference: s.reference, Publish: s.publish, Notify: s.notify, Starting: &s.starting,
		Precision: s.config.Precision, Trials: &s.Trials,
	}
	for _, m := range s.linked {
		host.Linked = append(host.Linked, m.entry.Name)
	}
	s.Supervisor = supervise.New(s.config.Settings, host)
	if err := s.Supervisor.Open(ctx); err != nil {
		return err
	}
	if err := s.checkRequired(); err != nil {
		return err
	}
	s.mayWarn.Store(!s.config.NoSlowWarning)
	s.warnIfSlow()
	return nil
}

// checkRequired fails if the host demands a backend of a vector priority, and none is ready.
func (s *Set) checkRequired() error {
	if !s.config.Accelerated {
		return nil
	}
	var reasons strings.Builder
	for _, info := range s.List() {
		if info.State != supervise.Ready {
			fmt.Fprintf(&reasons, "; %s is %s: %s", info.Name, info.State, info.Reason)
		} else if info.Priority >= kernelapi.PriorityVector {
			return nil
		}
	}
	return fmt.Errorf("an accelerated backend is required, but was %w among those linked in or in the folders %q%s",
		registry.ErrNotFound, s.config.Folders, reasons.String())
}

// publish makes a table of the linked backends and the plugins current. Plugins that cannot serve are in it too, so
// that an explanation can say why.
func (s *Set) publish(statuses []supervise.Status) {
	ops, members := slices.Clone(s.ops), slices.Clone(s.linked)
	plugins := map[*supervise.Instance]member{}
	var anyDown, anyReady, anyRestarting bool
	for _, status := range statuses {
		m := s.memberFor(&status)
		if status.Instance != nil {
			plugins[status.Instance], ops = m, append(ops, customOps(&status.Instance.Description)...)
		}
		if status.State != supervise.Ready && !m.servesOwnOps() {
			m.entry.Unavailable = strings.TrimSuffix(fmt.Sprintf("it is %s: %s", status.State.Phrase(), status.Reason), ": ")
			m.entry.Down = status.State == supervise.Restarting || status.State == supervise.Quarantined
		}
		members = append(members, m)
		anyDown, anyReady = anyDown || m.entry.Down, anyReady || status.State == supervise.Ready
		anyRestarting = anyRestarting || status.State == supervise.Restarting
	}
	var entries []registry.Backend
	for _, m := range members { // those that hold a name come first
		if !slices.ContainsFunc(entries, func(other registry.Backend) bool { return other.Name == m.entry.Name }) {
			entries = append(entries, m.entry)
		}
	}
	slices.SortStableFunc(members, func(a, b member) int {
		return cmp.Or(cmp.Compare(b.info.Priority, a.info.Priority), strings.Compare(a.info.Name, b.info.Name))
	})
	table := registry.New(ops, entries)
	s.outage.Store(anyDown && !anyReady)
	s.restarting.Store(anyRestarting)
	s.listing.Lock()
	s.members = members
	s.Swap(table)
	s.listing.Unlock()
	for instance, m := range s.plugins {
		if !serves(plugins[instance].info.State) {
			m.backend.runner.Close() // its packed forms go with its process
		}
	}
	s.plugins = plugins
}

func (s *Set) memberFor(status *supervise.Status) member {
	m, registered := s.plugins[status.Instance]
	m.info = Info{
		Name: status.Name, State: status.State, Reason: status.Reason, Remedy: status.Remedy,
		Path: status.Path, SHA256: status.Sum, Counts: status.Counts, Candidate: status.Candidate,
	}
	if d := status.Description; d != nil {
		m.info.Version, m.info.Priority, m.info.Features, m.info.Kernels = d.Version, s.priorityOf(d), d.Features, len(d.Kernels)
	}
	if status.State == supervise.Ready {
		m.info.Pid, m.info.Transport = status.Instance.Pid(), status.Instance.Transport()
	}
	switch instance := status.Instance; {
	case instance == nil:
		m.entry = registry.Backend{Name: m.info.Name, Priority: m.info.Priority, Features: m.info.Features}
	case !registered:
		m.backend = &Backend{Distant: instance.Distant || status.State == supervise.OnTrial, WorkFor: instance.WorkFor}
		m.entry = s.register(m.backend, instance, servedKernels(status))
	}
	return m
}
