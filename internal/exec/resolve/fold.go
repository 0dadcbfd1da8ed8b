package resolve

import (
	"context"
	"slices"

	"github.com/opkit/opkit/internal/exec/backend"
	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/meta"
)

// MaxFolded is the most elements that a tensor may have for the host to compute with it while resolving.
const MaxFolded = 4096

// canFold reports whether c is small, has known inputs, and gives the same bits on any backend.
func (r *Resolver) canFold(c *inferred) bool {
	op := c.Entry.Op
	if !c.Foldable || !op.Exact && op.Bound != (meta.Bound{}) && (meta.Floats|meta.Complexes).Has(c.query.DType) {
		return false
	}
	small := func(o Operand) bool { return uint(o.Len()) <= MaxFolded }
	for i, in := range c.In {
		switch {
		case !in.Present():
		case op.InputAt(i).MetaOnly && in.Len() != meta.Unknown:
		case !r.Buffers[in.Buffer].Known || !small(in):
			return false
		}
	}
	return !slices.ContainsFunc(c.out, func(o Operand) bool { return !small(o) })
}

// fold computes c's outputs on builtin, if it can, so that they need no step. That is
// how arithmetic on shapes disappears from a plan. An error is left for a step to meet.
func (r *Resolver) fold(ctx context.Context, c *inferred) bool {
	if !r.canFold(c) {
		return false
	}
	query := c.query
	query.Pin = backend.Builtin
	choice, err := c.Entry.Select(&query)
	if err != nil || choice.Convert {
		return false
	}
	step, err := r.newStep(c, choice)
	if err != nil {
		return false
	}
	r.Steps = r.Steps[:len(r.Steps)-1]
	for i, id := range step.In {
		step.Call.In[i].Data, step.Call.In[i].Constant = r.Buffers[id].Data, 0
	}
	for i, id := range step.Out {
		step.Call.Out[i].Data = make([]byte, r.Buffers[id].Size)
	}
	if step.Route.Backend.Run(ctx, &engine.Request{Steps: []engine.Step{step.Request()}, Threads: 1}) != nil {
		return false
	}
	for i, id := range step.Out {
		r.Buffers[id].Known, r.Buffers[id].Data = true, step.Call.Out[i].Data
	}
	return true
}
