// Package engine runs a backend's kernels in this process, for linked backends
// and inside plugins alike. It also defines what a host asks of any backend.
package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/kernel/guard"
	"github.com/opkit/opkit/internal/kernel/workers"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// Engine is the Runner of a backend in this process.
type Engine struct {
	backend     kernelapi.Backend
	description Description
	kernels     []kernelapi.Kernel
	pool        *workers.Pool
	packed      packedCache
	definitions func() map[string]*meta.Op // worked out when first needed
	sparePages  guard.Spare
}

// New checks the backend's description. Its kernels will share pool, which stays the caller's.
func New(backend kernelapi.Backend, pool *workers.Pool) (*Engine, error) {
	if backend == nil {
		return nil, errors.New("the backend is nil")
	}
	var described kernelapi.Description
	if err := Protect("Describe", func() error { described = backend.Describe(); return nil }); err != nil {
		return nil, err
	}
	description, err := describe(described)
	if err != nil {
		return nil, err
	}
	return &Engine{backend: backend, description: description, kernels: described.Kernels, pool: pool, definitions: sync.OnceValue(description.Definitions)}, nil
}

// SetPool replaces the pool, before Start. A plugin learns its budget only after describing itself.
func (e *Engine) SetPool(pool *workers.Pool) { e.pool = pool }

// Description describes the backend. Do not change what it points to.
func (e *Engine) Description() Description { return e.description }

// Start lets the backend set itself up. Call it once the CPU is known to have its features.
func (e *Engine) Start(ctx context.Context) error {
	if starter, ok := e.backend.(kernelapi.Starter); ok {
		return Protect("Start", func() error { return starter.Start(ctx) })
	}
	return nil
}

// Close closes the backend, after its last call.
func (e *Engine) Close() error {
	e.ForgetAll()
	e.sparePages.Free()
	if closer, ok := e.backend.(io.Closer); ok {
		return Protect("Close", closer.Close)
	}
	return nil
}

// Protect calls the named function of a backend, and turns a panic into an error.
func Protect(name string, f func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("the backend's %s panicked: %v", name, value)
		}
	}()
	return f()
}

// Forget implements Runner.
func (e *Engine) Forget(constants []uint64) { e.packed.forget(constants) }

// ForgetAll drops every packed form.
func (e *Engine) ForgetAll() { e.packed.clear() }

// Run implements Runner. It notices the end of ctx between steps and between
// the pieces of a parallel loop.
func (e *Engine) Run(ctx context.Context, request *Request) error { return e.RunAt(0, ctx, request) }

// RunAt is Run for a thread that has a seat in the pool.
func (e *Engine) RunAt(seat int, stop workers.Stopper, request *Request) (err error) {
	at, finished := 0, false
	defer func() {
		if !finished {
			err = unwound(at, recover())
		}
	}()
	v := &request.env // set field by field, which is faster than a copy
	v.engine, v.stop, v.seat, v.threads = e, stop, seat, request.Threads
	if err = e.accept(request, &at); err == nil && !request.Probe {
		err = e.run(request, &at)
	}
	finished = true
	return err
}

// accept and run keep the index of the current step in at, for a panic to be blamed on.
func (e *Engine) accept(request *Request, at *int) error {
	for i := range request.Steps {
		step := &request.Steps[i]
		if uint(step.Kernel) >= uint(len(e.kernels)) {
			return &KernelError{Step: i, Message: fmt.Sprintf("the backend has no kernel %d", step.Kernel)}
		}
		step.Call.Env = &request.env
		if len(step.Call.Attrs) < len(e.description.Kernels[step.Kernel].Attrs) {
			if err := e.completeAttrs(step); err != nil {
				return &DeclinedError{Step: i, Reason: err.Error()}
			}
		}
		if accept := e.kernels[step.Kernel].Accept; accept != nil {
			*at = i
			if reason := accept(&step.Call); reason != nil {
				return &DeclinedError{Step: i, Reason: reason.Error()}
			}
		}
	}
	return nil
}

// completeAttrs gives their defaults to attributes that are newer than the host.
func (e *Engine) completeAttrs(step *Step) error {
	attrs := slices.Clip(step.Call.Attrs)
	for _, a := range e.definitions()[e.kernels[step.Kernel].Op].Attrs {
		if attrs.Lookup(a.Name) != nil {
			continue
		}
		if a.Default.Kind() == attr.KindNone {
			return fmt.Errorf("the kernel needs the attribute %s, which the call lacks", a.Name)
		}
		attrs = append(attrs, meta.NamedAttr{Name: a.Name, Value: a.Default})
	}
	step.Call.Attrs = attrs
	return nil
}

func (e *Engine) run(request *Request, at *int) error {
	for i := range request.Steps {
		if i > 0 {
			if err := request.env.stop.Err(); err != nil {
				return err
			}
		}
		*at = i
		step := &request.Steps[i]
		var err error
		switch kernel := &e.kernels[step.Kernel]; {
		case request.Pack:
			if kernel.Pack != nil {
				err = kernel.Pack(&step.Call)
			}
		case request.Profile || request.Guard:
			err = e.runWatched(request, step)
		default:
			err = kernel.Run(&step.Call)
		}
		if err != nil {
			return &KernelError{Step: i, Message: err.Error(), Err: err}
		}
	}
	return nil
}

// runWatched runs a step of a request that has Profile or Guard set.
func (e *Engine) runWatched(request *Request, step *Step) error {
	if request.Guard {
		return e.runGuarded(request, step)
	}
	start := time.Now()
	err := e.kernels[step.Kernel].Run(&step.Call)
	step.Elapsed = time.Since(start)
	return err
}

// unwound explains why a kernel did not return: it panicked, was cancelled, or gave up.
func unwound(step int, recovered any) error {
	err := workers.Recovered(recovered)
	if p, ok := errors.AsType[*workers.Panic](err); ok {
		return &KernelError{Step: step, Message: p.Error(), Panicked: true, Stack: string(p.Stack)}
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return &KernelError{Step: step, Message: err.Error(), Err: err}
}

// env is the kernelapi.Env of one request.
type env struct {
	engine        *Engine
	stop          workers.Stopper
	seat, threads int
}

func (v *env) Threads() int {
	if budget := v.engine.pool.Threads(); v.threads <= 0 || v.threads > budget {
		return budget
	}
	return v.threads
}

func (v *env) Parallel(n, grain int, body func(lo, hi int)) {
	loop := workers.Loop{N: n, Grain: grain, Body: body, Threads: v.threads, Seat: v.seat, Stop: v.stop}
	if err := v.engine.pool.Run(loop); err != nil {
		panic(workers.Abort{Err: err})
	}
}

func (v *env) Packed(constant uint64, form string, pack func() any) any {
	return v.engine.packed.get(constant, form, pack)
}
