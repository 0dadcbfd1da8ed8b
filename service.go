package opkit

import (
	"context"
	"fmt"
	"slices"

	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/registry"
)

// Service offers ops that run in the host, because they hold state or size
// their own outputs. It is listed as a backend. Its calls are never repeated,
// and stay out of Programs.
type Service interface {
	// Name is the one that it has as a backend.
	Name() string
	// Start is called by Open. It may make tensors, but not yet call ops.
	Start(ctx context.Context, rt *Runtime) ([]HostOp, error)
	// Close is called by the Runtime's Close, and must end the running calls.
	Close() error
}

// HostOp is an op of a Service.
type HostOp struct {
	meta.Op
	// Run returns the outputs: the call's targets if it has any, else new tensors.
	Run func(ctx context.Context, call HostCall) ([]*Tensor, error)
}

// HostCall is a call that has passed InferMeta. It is valid until Run returns.
type HostCall struct {
	In    []*Tensor // follows the op's inputs, with nil for an absent one
	Attrs meta.Attrs
	Into  []*Tensor // the caller's targets: none, or one for each output
}

func (f *frame) runInHost(ctx context.Context, r *route) error {
	f.hostServed = true
	out, err := r.serve(ctx, HostCall{In: slices.Clone(f.in), Attrs: f.call.Attrs, Into: slices.Clone(f.into)})
	if err == nil {
		f.out = append(f.out, out...)
	}
	return err
}

func (rt *Runtime) startService(ctx context.Context, service Service) error {
	if service == nil {
		return fmt.Errorf("%w: the service is nil", ErrInvalid)
	}
	ops, err := service.Start(ctx, rt)
	if err != nil {
		return fmt.Errorf("starting %s: %w", service.Name(), err)
	}
	set := &rt.backends
	set.services = append(set.services, service)
	entry := registry.Backend{Name: service.Name(), Priority: kernelapi.PriorityBuiltin}
	var definitions []*meta.Op
	for i := range ops {
		op := &ops[i].Op
		if op.Infer == nil || ops[i].Run == nil {
			return fmt.Errorf("%w: op %q of %s needs both an Infer and a Run function", ErrInvalid, op.Name, entry.Name)
		}
		if op.DTypes == 0 {
			op.DTypes = meta.AllDTypes
		}
		definitions = append(definitions, op)
		r := &route{serve: ops[i].Run, counter: rt.counters.counter(entry.Name, op.Name)}
		for _, dtype := range op.DTypes.List() {
			entry.Kernels = append(entry.Kernels, registry.Kernel{Key: registry.Key{Op: op.Name, DType: dtype}, Handle: r})
		}
	}
	return set.addLinked(entry, BackendInfo{State: StateReady}, definitions)
}
