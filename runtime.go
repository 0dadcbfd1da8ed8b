// Package opkit runs tensor ops. For each call it checks the arguments, infers
// the outputs, and picks the best kernel among its backends, which are plugin
// processes or linked in.
//
//	rt, err := opkit.Open(ctx)
//	defer rt.Close()
//	x, err := opkit.FromSlice(rt, []float32{1, 2, 3, 4, 5, 6}, 2, 3)
//	y, err := rt.FullLike(ctx, x, 0.5)
//	z, err := rt.AddRelu(ctx, x, y)
//	v, err := opkit.Values[float32](z)
package opkit

//go:generate go run ./internal/tool/opgen

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"

	"github.com/opkit/opkit/internal/kernel/workers"
	"github.com/opkit/opkit/internal/memory/arena"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/registry"
)

// Runtime owns tensor memory and a set of backends. It is safe for concurrent
// use. The methods of a nil Runtime return ErrInvalid, or else zero values.
type Runtime struct {
	config   config
	log      hclog.Logger
	arena    *arena.Arena
	pool     *workers.Pool // the threads of the linked backends
	registry registry.Registry
	backends backendSet
	counters counterSet
	frames   sync.Pool
	lanes    lanes

	closed    atomic.Bool
	seeds     seedSequence
	constants atomic.Uint64 // the last id given to a Program's constant
}

// Open finds and starts the backends. It works with none installed, since a
// copy of the generic backend is linked in, as "builtin". The context limits
// only the opening.
func Open(ctx context.Context, options ...Option) (*Runtime, error) {
	if ctx == nil {
		return nil, errNilContext
	}
	config, err := newConfig(options)
	if err != nil {
		return nil, err
	}
	memory, err := arena.New(config.memoryBudget)
	if err != nil {
		return nil, fmt.Errorf("reserving tensor memory: %w", err)
	}
	rt := &Runtime{config: config, log: config.log, arena: memory, pool: workers.New(config.threads)}
	rt.frames.New = func() any { return &frame{rt: rt, shard: rt.counters.nextShard()} }
	rt.seeds.state.Store(config.seed)
	if err := rt.openBackends(ctx); err != nil {
		return nil, errors.Join(err, rt.Close())
	}
	return rt, nil
}

// opened is false for a nil or zero Runtime, such as that of a failed Open.
func (rt *Runtime) opened() bool { return rt != nil && rt.arena != nil }

// table returns the ops and kernels that are being served.
func (rt *Runtime) table() (*registry.Table, error) {
	if !rt.opened() {
		return nil, errNotOpened
	}
	if table := rt.registry.Table(); table != nil {
		return table, nil
	}
	return nil, errOpening
}

func (rt *Runtime) checkUse(ctx context.Context) error {
	_, err := rt.table()
	if err == nil && ctx == nil {
		return errNilContext
	}
	return err
}

// Close stops the backends and releases every tensor. Memory that a running
// call or view uses stays valid until that ends. Closing again, or closing nil,
// does nothing.
func (rt *Runtime) Close() error {
	if !rt.opened() || rt.closed.Swap(true) {
		return nil
	}
	err := rt.closeBackends()
	rt.pool.Close()
	rt.lanes.awaitCalls()
	return errors.Join(err, rt.arena.Close())
}

// Threads is the thread budget of each backend.
func (rt *Runtime) Threads() int {
	if !rt.opened() {
		return 0
	}
	return rt.config.threads
}

// Ops returns the definitions of all ops, sorted by name. Do not change them.
func (rt *Runtime) Ops() []*meta.Op {
	table, err := rt.table()
	if err != nil {
		return nil
	}
	return table.Ops()
}

// Op returns the definition of the named op. Do not change it.
func (rt *Runtime) Op(name string) (*meta.Op, error) {
	table, err := rt.table()
	if err != nil {
		return nil, err
	}
	entry, err := table.Lookup(name)
	if err != nil {
		return nil, err
	}
	return entry.Op, nil
}

// Kernels lists the kernels that are being served, by op and dtype, best first.
func (rt *Runtime) Kernels() []registry.Key {
	table, err := rt.table()
	if err != nil {
		return nil
	}
	var keys []registry.Key
	for _, op := range table.Ops() {
		if entry, err := table.Lookup(op.Name); err == nil {
			keys = append(keys, entry.Keys()...)
		}
	}
	return keys
}

// seedSequence is SplitMix64. It gives seeds to random ops that have none.
type seedSequence struct{ state atomic.Uint64 }

func (s *seedSequence) next() int64 {
	z := s.state.Add(0x9e3779b97f4a7c15)
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return int64(max(z^z>>31, 1))
}
