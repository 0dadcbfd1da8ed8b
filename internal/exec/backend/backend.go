// Package backend is the set of live backends, linked and in plugins, and the
// table of kernels that they make up.
package backend

import (
	"context"
	"fmt"
	"runtime"

	"github.com/opkit/opkit/internal/exec/packing"
	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/memory/tensor"
	"github.com/opkit/opkit/internal/plugin/supervise"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/registry"
)

// Builtin names the copy of the generic backend that every host has.
const Builtin = "builtin"

// ErrRetired says that a backend was replaced or unloaded after it was chosen. Nothing has run.
var ErrRetired = supervise.ErrRetired

// Backend is one running version of a backend.
type Backend struct {
	Name   string
	Linked bool
	// Distant says that it is a plugin without a mailbox, so that a crossing takes tens of microseconds.
	Distant bool
	// Compiles says that it takes whole batches.
	Compiles bool
	// WorkFor is that of its registry.Backend.
	WorkFor func(bytes int) int

	set    *Set
	runner *packing.Runner
}

// Run is that of an engine.Runner, but may also return ErrRetired.
func (b *Backend) Run(ctx context.Context, request *engine.Request) error {
	// Callers who would have slept while a plugin worked take turns here. Left to Go, 32 of them on two cores
	// would each be preempted in the middle of a call, for 150 ms.
	const worthATurn = 32 << 10
	if request.Work > worthATurn && b.set.outage.Load() {
		runtime.Gosched()
	}
	return b.runner.Run(ctx, request)
}

// Forget is that of an engine.Runner.
func (b *Backend) Forget(constants []uint64) { b.runner.Forget(constants) }

// Route leads from a kernel in the registry to what runs it.
type Route struct {
	Backend  *Backend
	Kernel   int  // its index in the backend's description
	Declines bool // it has an Accept function
	Packs    bool // it has a Pack function
	Counter  *Counter
	// Serve is set, instead of Backend, for the op of a Service.
	Serve ServeFunc
}

// ServeFunc runs the op of a Service, and returns the targets, or else new tensors.
type ServeFunc func(ctx context.Context, in []*tensor.Tensor, attrs meta.Attrs, into []*tensor.Tensor) ([]*tensor.Tensor, error)

// RouteOf returns the Route of a kernel in a Set's table.
func RouteOf(k *registry.Kernel) *Route { return k.Handle.(*Route) }

// Failure is what went wrong in a crossing into a backend.
type Failure struct {
	Kernel *registry.Kernel
	Op     string // the kernel's, or WholeProgram
	Label  string
	Err    error // as Run returned it
}

// WholeProgram takes the place of an op's name where it is not known which of several steps was running.
const WholeProgram = "Program"

func (f *Failure) Error() string { return f.Op + " on " + f.Kernel.Backend + ": " + f.Err.Error() }

// register describes a backend to the registry.
func (s *Set) register(b *Backend, runner engine.Runner, d *engine.Description) registry.Backend {
	b.Name, b.Compiles, b.set, b.runner = d.Name, d.Compiles, s, packing.Charge(runner, s.heap.Arena)
	entry := registry.Backend{Name: d.Name, Priority: s.priorityOf(d), Features: d.Features, WorkFor: b.WorkFor, Kernels: make([]registry.Kernel, 0, len(d.Kernels))}
	routes := make([]Route, len(d.Kernels))
	for i := range d.Kernels {
		k := &d.Kernels[i]
		if k.Withdrawn != "" && (k.Variant() == "" || k.DType.Size() == 0) { // a variant stays, to be explained
			continue
		}
		routes[i] = Route{Backend: b, Kernel: i, Declines: k.Declines, Packs: k.Packs, Counter: s.Counters.Of(d.Name, k.Op)}
		entry.Kernels = append(entry.Kernels, registry.Kernel{
			Key:     registry.Key{Op: k.Op, DType: k.DType, Layout: k.Layout},
			MinWork: k.MinWork, Knows: k.Knows, Extensions: k.Extensions, Standard: k.Standard, Custom: k.AnyAttrs && !k.Standard, Handle: &routes[i],
			Features: k.Features, Precision: k.Precision, BatchOnly: k.BatchOnly, Unavailable: s.whyUnavailable(k),
		})
	}
	return entry
}

func (s *Set) whyUnavailable(k *engine.Kernel) string {
	if k.Withdrawn == "" && k.Precision != 0 && k.Precision != s.config.Precision {
		return fmt.Sprintf("it has %v precision, which the host does not allow", k.Precision)
	}
	return k.Withdrawn
}

func (s *Set) priorityOf(d *engine.Description) int {
	if priority, set := s.config.Priorities[d.Name]; set {
		return priority
	}
	return d.Priority
}
