package opkit

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"sync"

	"github.com/opkit/opkit/meta"
)

// maxPlans bounds the plans that a Program keeps, one for each set of input shapes.
const maxPlans = 256

// Program is a fixed sequence of ops, built once and run many times, from any
// number of goroutines. A run crosses into a backend once for each stretch of
// ops that it serves. If that backend is lost, the run starts again from its
// inputs, which it never overwrites.
type Program struct {
	rt    *Runtime
	graph graph

	running sync.RWMutex // read-locked by runs, so that Close waits for them
	closed  bool

	mu      sync.RWMutex
	plans   map[string]*plan
	packers map[string]*backend // by name: those that may hold packed constants
}

// Build returns the Program that computes outputs, or the first error that the
// Builder met. The Builder cannot be used again.
func (b *Builder) Build(ctx context.Context, outputs ...Value) (*Program, error) {
	p := &Program{rt: b.rt, graph: b.graph, plans: map[string]*plan{}, packers: map[string]*backend{}}
	err := b.err
	b.graph.constants, b.err = nil, meta.Invalidf("", "the Builder has already been built")
	if err == nil {
		err = p.complete(ctx, b, outputs)
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

func (p *Program) complete(ctx context.Context, b *Builder, outputs []Value) error {
	g := &p.graph
	if ctx == nil {
		return errNilContext
	} else if len(outputs) == 0 {
		return meta.Invalidf("", "a Program needs at least one output")
	}
	for i, v := range outputs {
		if v.builder != b || v.id == absent {
			return meta.Invalidf("", "output %d is not a value of this Builder", i)
		}
		g.outputs = append(g.outputs, v.id)
	}
	g.fuse()
	for i := range g.constants {
		c := &g.constants[i]
		if err := c.tensor.checkWhole(); err != nil {
			return fmt.Errorf("constant: %w", err)
		}
		c.tensor.freeze()
		c.id = p.rt.constants.Add(1)
	}
	r, err := p.begin()
	if err != nil {
		return err
	}
	defer r.end()
	return r.prepare(ctx)
}

// Close waits for the runs in flight, and then lets go of the constants and of
// the packed forms that backends have made of them. Closing again does nothing.
func (p *Program) Close() {
	if p == nil {
		return
	}
	p.running.Lock()
	defer p.running.Unlock()
	if p.closed {
		return
	}
	p.closed = true
	var ids []uint64
	for _, c := range p.graph.constants {
		if c.id != 0 {
			ids = append(ids, c.id)
			c.tensor.thaw()
		}
		c.tensor.Release()
	}
	for _, b := range p.packers {
		b.runner.Forget(ids)
	}
	p.plans, p.packers = nil, nil
}

// planFor returns the plan for inputs, from the cache if it can.
func (p *Program) planFor(ctx context.Context, inputs []*meta.Tensor, options *planOptions) (*plan, error) {
	var buffer [128]byte
	key := append(buffer[:0], options.pin...)
	for _, m := range inputs {
		key = append(key, 0)
		for _, dim := range m.Dims {
			key = binary.AppendUvarint(key, uint64(dim))
		}
	}
	usual := len(options.refusals) == 0 && !slices.ContainsFunc(inputs, func(m *meta.Tensor) bool { return m.LoD != nil })
	table := p.rt.registry.Table()
	p.mu.RLock()
	cached := p.plans[string(key)]
	p.mu.RUnlock()
	if usual && cached != nil && cached.table == table {
		return cached, nil
	}
	made, err := newPlan(ctx, p, inputs, options)
	if err != nil {
		return nil, err
	}
	made.table = table
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range made.steps {
		p.packers[s.choice.Kernel.Backend] = s.route.backend
	}
	if usual && len(options.refusals) == 0 {
		for other, stale := range p.plans {
			if stale.table != table || len(p.plans) >= maxPlans {
				delete(p.plans, other)
			}
		}
		p.plans[string(key)] = made
	}
	return made, nil
}
