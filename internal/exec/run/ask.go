package run

import (
	"context"

	"github.com/opkit/opkit/internal/exec/resolve"
	"github.com/opkit/opkit/meta"
)

// Infer runs InferMeta alone, as while a graph is being built.
func (r *Run) Infer(ctx context.Context, op string) (outputs []meta.Tensor, err error) {
	r.op, r.byName = op, true
	err = r.persist(ctx, func() error {
		c := &r.oneOff
		call, err := r.bind(c, meta.Config{})
		if err != nil {
			return err
		}
		out, _, err := c.Infer(ctx, call)
		for _, o := range out {
			outputs = append(outputs, o.Clone())
		}
		return err
	})
	return outputs, err
}

// Explain says where Call would send the op, and runs nothing.
func (r *Run) Explain(ctx context.Context, op string) (why resolve.Explanation, err error) {
	r.op, r.byName = op, true
	err = r.persist(ctx, func() error {
		c := &r.oneOff
		call, err := r.bind(c, meta.Config{Runtime: true})
		if err == nil {
			c.Probe, c.Explanation = true, &why
			_, err = c.Add(ctx, call)
		}
		return err
	})
	return why, err
}
