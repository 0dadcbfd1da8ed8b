package run

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/opkit/opkit/internal/exec/graph"
	"github.com/opkit/opkit/internal/exec/plan"
	"github.com/opkit/opkit/internal/format/printable"
	"github.com/opkit/opkit/internal/memory/tensor"
	"github.com/opkit/opkit/meta"
)

// Program is a sealed graph, with the constants that it owns and the plans that it has had.
type Program struct {
	Host *Host

	graph     *graph.Graph
	names     []string              // of the inputs
	inputs    map[string]int        // by name
	outputs   map[graph.ValueID]int // the first that each value is
	constants []*graph.Constant
	keys      []constantKey // follows constants
	plans     plan.Cache

	running sync.RWMutex // read-locked by runs, and locked for good by Close
	closing sync.Once
}

// Constants returns those that p owns. A nil Program has none.
func (p *Program) Constants() []*graph.Constant {
	if p == nil {
		return nil
	}
	return p.constants
}

// Close waits for the runs in flight, refusing new ones, and then lets go of the
// constants, of the plans, and of what backends have packed.
func (p *Program) Close() {
	p.closing.Do(func() {
		p.running.Lock()
		var ids []uint64
		for i, c := range p.constants {
			if p.Host.constants.give(p.keys[i]) {
				ids = append(ids, c.ID)
			}
			c.Tensor.Thaw()
			c.Tensor.Release()
		}
		p.plans.Clear()
		p.Host.Backends.Forget(ids)
	})
}

// enter makes r a run of p, until leave.
func (r *Run) enter(ctx context.Context, p *Program) error {
	switch {
	case ctx == nil:
		return ErrNilContext
	case !r.host.Heap.Stay():
		return tensor.ErrClosed
	case !p.running.TryRLock():
		r.host.Heap.Leave()
		return meta.Invalidf("", "the Program is closed")
	}
	r.program = p
	return nil
}

func (r *Run) leave() {
	r.program.running.RUnlock()
	r.host.Heap.Leave()
	r.program, r.profile, r.exposed, r.in = nil, nil, emptied(r.exposed), emptied(r.in[:cap(r.in)])
}

// Program runs p, and returns its outputs.
func (r *Run) Program(ctx context.Context, p *Program) ([]*tensor.Tensor, error) {
	if err := r.enter(ctx, p); err != nil {
		return nil, err
	}
	defer r.leave()
	return r.runProgram(ctx)
}

func (r *Run) runProgram(ctx context.Context) ([]*tensor.Tensor, error) {
	g := r.program.graph
	values := r.pushValues(g)
	defer r.popValues(values)
	err := r.bindInputs(values)
	if err == nil && slices.ContainsFunc(r.Named, func(in Named) bool { return in.Meta != nil }) {
		err = meta.Invalidf("", "an input is only described; InputMeta serves Plan")
	}
	if err == nil {
		err = r.holdTargets(ctx)
	}
	if err == nil {
		err = r.runNodes(ctx, g, values)
	}
	if err == nil {
		err = r.collectOutputs(ctx, values)
	}
	if err != nil {
		if len(r.Into) == 0 {
			r.discardResults()
		}
		r.markTargets(r.exposed, err)
		return nil, err
	}
	return r.out, nil
}

// bindInputs puts the inputs among the values of the Program's graph.
func (r *Run) bindInputs(values []plan.Value) error {
	p := r.program
	for i, in := range r.Named {
		if err := r.bindInput(values, in, r.In[i]); err != nil {
			return fmt.Errorf("input %q: %w", in.Name, err)
		}
	}
	for i, id := range p.graph.Inputs {
		if values[id].Meta == nil {
			return meta.Invalidf("", "input %q is missing; want %v", p.names[i], p.graph.Values[id].Meta)
		}
	}
	return nil
}

func (r *Run) bindInput(values []plan.Value, in Named, t *tensor.Tensor) error {
	p := r.program
	at, found := p.inputs[in.Name]
	if !found {
		return meta.Invalidf("", "the Program has no such input; it takes (%s)", printable.Line(strings.Join(p.names, ", "), 4<<10))
	}
	declared, v := &p.graph.Values[p.graph.Inputs[at]].Meta, &values[p.graph.Inputs[at]]
	switch {
	case v.Meta != nil:
		return meta.Invalidf("", "it is given twice")
	case in.Meta != nil:
		if err := in.Meta.Check(meta.Config{Runtime: true}); err != nil {
			return err
		}
		v.Meta = &meta.Tensor{Dims: in.Meta.Dims, DType: in.Meta.DType, Layout: declared.Layout}
	default:
		if err := r.hold(t); err != nil {
			return err
		}
		if err := t.Whole(); err != nil {
			return err
		}
		*v = plan.Value{Meta: t.Meta(), Tensor: t, Shared: true, Borrowed: true}
	}
	if !graph.Fits(v.Meta, declared) || v.Meta.Layout != declared.Layout {
		return meta.Invalidf("", "got %v; want %v", *v.Meta, *declared)
	}
	return nil
}

// holdTargets checks all that can be checked of the targets before the outputs' shapes are known.
func (r *Run) holdTargets(ctx context.Context) error {
	if len(r.Into) == 0 {
		return nil
	} else if outputs := len(r.program.graph.Outputs); len(r.Into) != outputs {
		return meta.Invalidf("Into", "got %d targets for %d outputs", len(r.Into), outputs)
	}
	for _, dst := range r.Into {
		if err := r.hold(dst); err != nil {
			return &meta.ArgError{Arg: "Into", Err: err}
		}
		if err := dst.AwaitWritable(ctx); err != nil {
			return err
		}
	}
	return nil
}

// target returns the target of the i-th output, if that can take it.
func (r *Run) target(i int, output *meta.Tensor) (*tensor.Tensor, error) {
	dst := r.Into[i]
	if !fits(dst, output) {
		return nil, meta.Invalidf("Into", "the target is %v, but the output is %v", *dst.Meta(), *output)
	}
	if len(r.exposed) == 0 && !tensor.Apart(r.Into, r.In) {
		return nil, meta.Invalidf("Into", "the target shares memory with an input or another target; a Program overwrites neither")
	}
	r.exposed = append(r.exposed, dst)
	return dst, nil
}

// collectOutputs fills r.out. An output is copied if it is an input, a constant or another output too.
func (r *Run) collectOutputs(ctx context.Context, values []plan.Value) error {
	g := r.program.graph
	for i, id := range g.Outputs {
		v, err := r.value(ctx, g, values, id)
		if err != nil {
			return err
		}
		t := v.Tensor
		switch {
		case len(r.Into) > 0 && t != r.Into[i]:
			if t, err = r.target(i, v.Meta); err == nil {
				r.wrote, err = true, tensor.CopyBytes(ctx, t.Data(), v.Tensor.Data())
				t.Relabel(v.Meta, v.Tensor.Prefer())
			}
		case len(r.Into) == 0 && v.Shared:
			t, err = r.host.Heap.Copy(ctx, v.Meta, t.Prefer(), t.Data())
		default:
			v.Shared, v.Borrowed = true, true // it is the caller's now
		}
		if err != nil {
			return err
		}
		t.MarkWhole()
		r.out = append(r.out, t)
	}
	return nil
}
