// Package engine runs a backend's kernels in this process, for linked backends
// and inside plugins alike. It also defines what a host asks of any backend.
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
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
	kernels     []kernel
	pool        *workers.Pool
	gate        *workers.Gate
	closer      io.Closer // the backend, if it is one
	closed      atomic.Bool
	running     sync.RWMutex // held for reading by each Run, if there is a closer
	packed      packedCache
	definitions map[string]*meta.Op
	sparePages  guard.Spare
}

type kernel struct {
	kernelapi.Kernel
	// inputs is how many the op has, if the last is optional: an older host may not know of it.
	inputs int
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
	described.Kernels = laterLast(described)
	_, compiles := backend.(kernelapi.Compiler)
	description, err := describe(described, compiles)
	if err != nil {
		return nil, err
	}
	e := &Engine{
		backend: backend, description: description, definitions: description.Definitions(),
		kernels: make([]kernel, len(described.Kernels)), pool: pool, gate: workers.NewGate(runtime.GOMAXPROCS(0), 0),
	}
	e.closer, _ = backend.(io.Closer)
	for i, k := range described.Kernels {
		if e.kernels[i].Kernel = k; k.BatchOnly {
			e.kernels[i].Run = func(c *kernelapi.Call) error { return e.runAlone(i, c) }
		}
		if op := e.definitions[k.Op]; op != nil && len(op.Inputs) > 0 {
			if last := op.Inputs[len(op.Inputs)-1]; last.Optional && !last.List {
				e.kernels[i].inputs = len(op.Inputs)
			}
		}
	}
	return e, nil
}

// SetPool replaces the pool, before Start. A plugin learns its budget only after describing itself.
func (e *Engine) SetPool(pool *workers.Pool) { e.pool = pool }

// Description describes the backend. Do not change what it points to.
func (e *Engine) Description() Description { return e.description }

// Start lets the backend set itself up, and marks in the Description the kernels
// that it withdraws. Call it once the CPU is known to have its features.
func (e *Engine) Start(ctx context.Context) error {
	if err := e.description.WithdrawUnsupported(); err != nil {
		return err
	}
	if starter, ok := e.backend.(kernelapi.Starter); ok {
		if err := Protect("Start", func() error { return starter.Start(ctx) }); err != nil {
			return err
		}
	}
	return Protect("Withdraw", func() error { e.withdraw(); return nil })
}

func (e *Engine) withdraw() {
	backend, withdraws := e.backend.(kernelapi.Withdrawer)
	for i := range e.kernels {
		var reason error
		if lack := e.description.Kernels[i].Withdrawn; lack != "" {
			reason = errors.New(lack)
		} else if withdraws {
			reason = backend.Withdraw(e.kernels[i].Kernel)
		}
		if reason != nil {
			e.description.Kernels[i].Withdrawn = cmp.Or(reason.Error(), "the backend gave no reason")
			e.kernels[i].Accept = func(*kernelapi.Call) error { return reason } // for a host that does not look
		}
	}
}

// Close makes later runs fail. If the backend is an io.Closer, it waits for
// the kernels that are running, and then closes it.
func (e *Engine) Close() error {
	e.closed.Store(true)
	e.running.Lock()
	defer e.running.Unlock()
	e.ForgetAll()
	e.sparePages.Free()
	if e.closer != nil {
		return Protect("Close", e.closer.Close)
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

// Run implements Runner. It notices the end of ctx between steps and between
// the pieces of a parallel loop.
func (e *Engine) Run(ctx context.Context, request *Request) error {
	if request.IsLong() || e.closer != nil || e.closed.Load() {
		return e.runInTurn(ctx, request)
	}
	return e.RunAt(0, ctx, request)
}

func (e *Engine) runInTurn(ctx context.Context, request *Request) error {
	if request.IsLong() {
		if err := e.gate.Enter(ctx, request.Work); err != nil {
			return err
		}
		defer e.gate.Leave(request.Work)
	}
	if e.closer != nil {
		if !e.running.TryRLock() { // only Close stands in the way
			return ErrClosed
		}
		defer e.running.RUnlock()
	}
	if e.closed.Load() {
		return ErrClosed
	}
	return e.RunAt(0, ctx, request)
}

// RunAt is Run for a thread that has a seat in the pool. It waits for no turn, and must end before Close.
func (e *Engine) RunAt(seat int, stop workers.Stopper, request *Request) (err error) {
	at, finished := 0, false
	defer func() {
		if !finished {
			err = unwound(at, recover())
		}
		if request.env.forms != nil {
			request.env.forms.end()
		}
	}()
	v := &request.env // set field by field, which is faster than a copy
	v.engine, v.request, v.stop, v.seat, v.threads = e, request, stop, seat, request.Threads
	switch err = e.accept(request, &at); {
	case err != nil || request.Probe:
	case request.Batch != nil:
		err = e.runBatch(request, &at)
	default:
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
		kernel := &e.kernels[step.Kernel]
		if absent := kernel.inputs - len(step.Call.In); absent > 0 {
			step.Call.In = append(slices.Clip(step.Call.In), make([]kernelapi.Tensor, absent)...)
		}
		if kernel.Accept != nil {
			*at = i
			if reason := kernel.Accept(&step.Call); reason != nil {
				return &DeclinedError{Step: i, Reason: reason.Error()}
			}
		}
	}
	return nil
}

// completeAttrs gives their defaults to attributes that are newer than the host.
func (e *Engine) completeAttrs(step *Step) error {
	attrs := slices.Clip(step.Call.Attrs)
	for _, a := range e.definitions[e.kernels[step.Kernel].Op].Attrs {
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
			return stepError(i, err)
		}
	}
	return nil
}

func stepError(step int, err error) error {
	if _, declined := errors.AsType[batchDeclined](err); declined {
		return &DeclinedError{Step: step, Reason: err.Error()}
	}
	return &KernelError{Step: step, Message: err.Error(), Err: err}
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
	request       *Request
	stop          workers.Stopper
	seat, threads int
	forms         leases // that the request has used
}

func (v *env) Threads() int {
	if budget := v.engine.pool.Threads(); v.threads <= 0 || v.threads > budget {
		return budget
	}
	return v.threads
}

func (v *env) Parallel(n, grain int, body func(lo, hi int)) {
	loop := workers.Loop{N: n, Grain: grain, Body: body, Threads: v.threads, Seat: v.seat, Stop: v.stop}
	loop.Brief = v.engine.description.IsVector() && !v.request.IsLong()
	if err := v.engine.pool.Run(loop); err != nil {
		panic(workers.Abort{Err: err})
	}
}

func (v *env) Packed(constant uint64, form string, pack func() any) any {
	return v.engine.packed.get(v.request, &v.forms, constant, form, pack)
}
