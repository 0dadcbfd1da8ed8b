package opkit

import (
	"context"
	"slices"

	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// standInDim takes the place of an unknown dim while constants are packed.
const standInDim = 64

// prepare plans a new Program, and has its constants packed. If some input dims are unknown, the plan is only for that.
func (r *programRun) prepare(ctx context.Context) (err error) {
	g, known := &r.program.graph, true
	inputs := make([]*meta.Tensor, len(g.inputs))
	for i, in := range g.inputs {
		inputs[i] = new(g.values[in.value].Clone())
		for axis, dim := range inputs[i].Dims {
			if dim == meta.Unknown {
				inputs[i].Dims[axis], known = standInDim, false
			}
		}
	}
	if known {
		if err := r.findPlan(ctx, inputs); err != nil {
			return err
		}
	} else if r.plan, err = r.program.planFor(ctx, inputs, &r.options); err != nil {
		return ctx.Err() // the stand-ins do not fit, so the first run packs
	}
	return r.packConstants(ctx)
}

func (r *programRun) packConstants(ctx context.Context) error {
	if err := r.holdConstants(); err != nil {
		return err
	}
	requests := r.newRequests()
	for i, s := range r.plan.steps {
		in := requests[i].Call.In
		if !s.route.packs || !slices.ContainsFunc(in, isConstant) {
			continue
		}
		for j := range in {
			if isConstant(in[j]) {
				in[j].Data = r.dataOf(s.in[j])
			}
		}
		request := engine.Request{Steps: requests[i : i+1], Work: s.work, Pack: true}
		if err := s.route.backend.run(ctx, &request); err != nil {
			// Only the kernel's own error counts. What a lost backend leaves undone, a run does.
			if err := r.ruleOut(r.plan.steps[i:i+1], err); err != nil {
				return err
			}
		}
	}
	return nil
}

func isConstant(t kernelapi.Tensor) bool { return t.Constant != 0 }
