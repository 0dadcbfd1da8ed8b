package run

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/exec/graph"
	"github.com/opkit/opkit/internal/exec/pass"
	"github.com/opkit/opkit/internal/exec/plan"
	"github.com/opkit/opkit/internal/exec/resolve"
	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/memory/tensor"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/registry"
)

// standInDim takes the place of an unknown dim while constants are packed.
const standInDim = 64

// NewProgram rewrites g, whose inputs have the given names, and has its constants packed.
// The Program owns the constants that g then has.
func (h *Host) NewProgram(ctx context.Context, g *graph.Graph, names []string) (*Program, error) {
	if !h.Heap.Stay() {
		return nil, tensor.ErrClosed
	}
	defer h.Heap.Leave()
	p := &Program{Host: h, graph: g, names: names, inputs: map[string]int{}, outputs: map[graph.ValueID]int{}}
	p.plans.Budget = h.Heap.Arena
	for i, name := range names {
		p.inputs[name] = i
	}
	p.constants = pass.Apply(ctx, g, &pass.Env{Evaluate: h.evaluate, Copy: h.copyOf, Robs: h.robs, Skip: h.SkippedPasses})
	for i, id := range slices.Backward(g.Outputs) {
		p.outputs[id] = i
	}
	var err error
	for _, c := range p.constants {
		c.Tensor.Freeze()
		key := keyOf(c.Tensor)
		c.ID, p.keys = h.constants.take(key), append(p.keys, key)
		if damaged := c.Tensor.Whole(); damaged != nil {
			err = fmt.Errorf("constant: %w", damaged)
		}
	}
	if err == nil {
		err = p.prepare(ctx)
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// prepare plans the first segment, and has its constants packed. If some input dims are unknown, the plan is only for that.
func (p *Program) prepare(ctx context.Context) error {
	r := p.Host.Begin()
	defer r.End()
	values, exact := make([]plan.Value, len(p.graph.Values)), true
	for _, id := range p.graph.Inputs {
		m := p.graph.Values[id].Meta.Clone()
		if m.UnknownRank {
			return ctx.Err()
		}
		for axis, dim := range m.Dims {
			if dim == meta.Unknown {
				m.Dims[axis], exact = standInDim, false
			}
		}
		if values[id].Meta = &m; m.Check(meta.Config{Runtime: true}) != nil {
			return ctx.Err()
		}
	}
	return r.persist(ctx, func() error {
		if !exact { // nothing is compiled for stand-ins
			s, err := p.plans.Segment(ctx, p.graph, 0, values, r.options())
			if err != nil {
				return ctx.Err() // they do not fit, so the first run packs
			}
			return r.pack(ctx, s)
		}
		s, err := r.segment(ctx, p, p.graph, 0, values)
		if err != nil {
			return err
		}
		defer s.Release()
		return r.pack(ctx, s)
	})
}

func (r *Run) pack(ctx context.Context, segment *plan.Segment) error {
	for i := range segment.Steps {
		s := &segment.Steps[i]
		if !s.Route.Packs || segment.IsOffered(i) || !slices.ContainsFunc(s.Call.In, func(t kernelapi.Tensor) bool { return t.Constant != 0 }) {
			continue
		}
		step := s.Request()
		step.Call.In = slices.Clone(step.Call.In)
		for j, id := range s.In {
			if step.Call.In[j].Constant != 0 {
				step.Call.In[j].Data = segment.Buffers[id].Data
			}
		}
		switch err := s.Route.Backend.Run(ctx, &engine.Request{Steps: []engine.Step{step}, Work: s.Query.Work, Pack: true}).(type) { //nolint:errorlint // runners return these bare
		case nil:
		case *engine.LostError:
			return nil // what it leaves undone, a run does
		case *engine.AbandonedError:
			for _, id := range s.In {
				if constant := segment.Buffers[id].Constant; constant != nil {
					_ = r.holds.Add(constant) // the Program has it
				}
			}
			r.holds.EndAfter(err.Done)
			return s.Failure(err)
		default:
			return s.Failure(err)
		}
	}
	return nil
}

// evaluate is the Evaluate of a pass.Env.
func (h *Host) evaluate(ctx context.Context, n *graph.Node, in, reads []*tensor.Tensor, limit int) ([]*tensor.Tensor, error) {
	r := h.Begin()
	defer r.End()
	r.folding = true
	defer func() { r.folding = false }()
	r.op, r.byName, r.In = n.Op, false, append(r.In, in...)
	literals := make([]attr.Literal, len(reads))
	for i, t := range reads {
		literals[i] = attr.Literal{Type: t.Meta().DType, Dims: t.Meta().Dims, Data: t.Data()}
	}
	err := r.persist(ctx, func() error {
		entry, err := plan.EntryOf(r.table, n)
		if err != nil {
			return err
		}
		attrs, err := plan.AttrsOf(entry.Op, n, literals)
		if err != nil {
			return err
		}
		r.Attrs = append(r.Attrs[:0], attrs...)
		c, err := r.resolveCall(ctx)
		if err != nil {
			return err
		}
		bytes := 0
		for i := range c.out {
			bytes = resolve.SaturatingSum(bytes, c.out[i].Size())
		}
		if bytes > limit || c.op.InPlace {
			return errUnfolded
		}
		return r.attemptCall(ctx, c)
	})
	return slices.Clone(r.out), err
}

func (h *Host) robs(op, other string, dtype attr.DataType) bool {
	choose := func(op string) (choice registry.Choice, err error) {
		entry, err := h.Backends.Table().Standard(op)
		if err != nil {
			return choice, err
		}
		return entry.Select(&registry.Query{DType: dtype, Layout: attr.NCHW, Convertible: true, InProgram: true, InBatch: true})
	}
	taker, takerErr := choose(op)
	owner, ownerErr := choose(other)
	return takerErr == nil && ownerErr == nil && taker.Fallback && owner.Kernel.Backend != taker.Kernel.Backend && !owner.Fallback
}

func (h *Host) copyOf(ctx context.Context, m *meta.Tensor, data []byte) (*tensor.Tensor, error) {
	return h.Heap.Copy(ctx, m, "", data)
}

var errUnfolded = errors.New("the node is better left to each run")
