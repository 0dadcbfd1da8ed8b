package opkit

import (
	"context"

	"github.com/opkit/opkit/meta"
)

// Infer runs InferMeta alone, as while a graph is being built: inputs may come
// from InputMeta, with unknown dims, and sizes held in tensors are unknown. For an
// op that a plugin defines, it asks that plugin.
func (rt *Runtime) Infer(ctx context.Context, op string, args ...Arg) ([]meta.Tensor, error) {
	return persist(ctx, rt, op, func(f *frame) ([]meta.Tensor, error) { return f.inferOnly(ctx, op, args) })
}

func (f *frame) inferOnly(ctx context.Context, op string, args []Arg) ([]meta.Tensor, error) {
	if err := f.bind(op, false, nil, nil, args); err != nil {
		return nil, err
	}
	if err := f.infer(ctx); err != nil {
		return nil, err
	}
	outputs := make([]meta.Tensor, len(f.call.Out))
	for i, m := range f.call.Out {
		outputs[i] = m.Clone()
	}
	return outputs, nil
}
