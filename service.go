package opkit

import (
	"context"
	"fmt"

	"github.com/opkit/opkit/internal/exec/backend"
	"github.com/opkit/opkit/internal/memory/tensor"
	"github.com/opkit/opkit/meta"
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

func (rt *Runtime) startService(ctx context.Context, service Service) error {
	if service == nil {
		return fmt.Errorf("%w: the service is nil", ErrInvalid)
	}
	ops, err := service.Start(ctx, rt)
	if err != nil {
		return fmt.Errorf("starting %s: %w", service.Name(), err)
	}
	return rt.host.Backends.AddService(service.Name(), service, convert(ops, HostOp.inner))
}

func (op HostOp) inner() backend.ServiceOp {
	if op.Run == nil {
		return backend.ServiceOp{Op: op.Op}
	}
	return backend.ServiceOp{Op: op.Op, Serve: func(ctx context.Context, in []*tensor.Tensor, attrs meta.Attrs, into []*tensor.Tensor) ([]*tensor.Tensor, error) {
		outputs, err := op.Run(ctx, HostCall{In: outer(in), Attrs: attrs, Into: outer(into)})
		return convert(outputs, (*Tensor).inner), err
	}}
}
