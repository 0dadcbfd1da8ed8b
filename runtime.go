// Package opkit runs tensor ops. For each call it checks the arguments, infers
// the outputs, and picks the best kernel among its backends, which are plugin
// processes or linked in.
//
//	rt, err := opkit.Open(ctx)
//	defer rt.Close()
//	s := rt.NewScope(ctx)
//	defer s.Close()
//	x := s.Tensor([][]float32{{1, 2, 3}, {4, 5, 6}})
//	y := s.Sum(s.Multiply(x, 0.5), opkit.Axis(1))
//	fmt.Println(y, s.Err())
//
// Each op is a method of three types: [Scope] for everyday code, [Runtime] for a single call, and
// [Builder] for a [Program] that runs many times.
//
// The build tag opkit_noplugins halves the size of a host whose backends are all linked in.
package opkit

//go:generate go run ./internal/tool/opgen

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"

	"github.com/opkit/opkit/internal/exec/pass"
	"github.com/opkit/opkit/internal/exec/record"
	"github.com/opkit/opkit/internal/exec/run"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/registry"
)

// Runtime owns tensor memory and a set of backends. It is safe for concurrent
// use. The methods of a nil Runtime return ErrInvalid, or else zero values.
type Runtime struct {
	host  *run.Host
	admin *adminServer // may be nil
}

// Open finds and starts the backends. It works with none installed, since a
// copy of the generic backend is linked in, as "builtin". The context limits
// only the opening.
func Open(ctx context.Context, options ...Option) (*Runtime, error) {
	if ctx == nil {
		return nil, run.ErrNilContext
	}
	c := config{seed: rand.Uint64(), recording: os.Getenv("OPKIT_RECORD")}
	for _, option := range options {
		if option != nil {
			option(&c)
		}
	}
	if c.memoryBudget < 0 {
		return nil, fmt.Errorf("%w: a memory budget of %d bytes; want a positive one, or 0 for the default", ErrInvalid, c.memoryBudget)
	}
	skipped, err := pass.Named(append(c.skipped, strings.Split(os.Getenv("OPKIT_SKIP_PASSES"), ",")...))
	if err != nil {
		return nil, err
	}
	host, err := run.NewHost(c.Config, c.memoryBudget, c.seed)
	if err != nil {
		return nil, err
	}
	if host.SkippedPasses = skipped; c.hook != nil {
		host.Hooks.Add(func(call run.CallInfo) { c.hook(CallInfo(call)) })
	}
	rt := &Runtime{host: host}
	err = rt.listenForAdmin(c.admin)
	if err == nil && c.recording != "" {
		host.Recorder, err = record.Open(c.recording, host.Backends.Config().Log)
	}
	if err == nil {
		err = host.Backends.Link(ctx)
	}
	for i := 0; i < len(c.services) && err == nil; i++ {
		err = rt.startService(ctx, c.services[i])
	}
	if err == nil {
		err = host.Backends.OpenPlugins(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, rt.Close())
	}
	if rt.admin != nil {
		rt.admin.Serve()
	}
	return rt, nil
}

// Close stops the backends and releases every tensor. Memory that a running
// call or view uses stays valid until that ends, and a linked backend is closed
// only after its kernels have returned. Closing again, or closing nil, does nothing.
func (rt *Runtime) Close() error {
	if !rt.opened() {
		return nil
	}
	rt.admin.Close()
	return rt.host.Close()
}

// opened is false for a nil or zero Runtime, such as that of a failed Open.
func (rt *Runtime) opened() bool { return rt != nil && rt.host != nil }

// table returns the ops and kernels that are being served.
func (rt *Runtime) table() (*registry.Table, error) {
	if !rt.opened() {
		return nil, errNotOpened
	}
	if table := rt.host.Backends.Table(); table != nil {
		return table, nil
	}
	return nil, run.ErrOpening
}

// Threads is the thread budget of each backend.
func (rt *Runtime) Threads() int {
	if !rt.opened() {
		return 0
	}
	return rt.host.Backends.Config().Threads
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
