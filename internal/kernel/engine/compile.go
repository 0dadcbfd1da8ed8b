package engine

import (
	"errors"
	"slices"
	"time"

	"github.com/opkit/opkit/kernelapi"
)

// compiledForm names what is kept under the ID of a Batch.
const compiledForm = "\x00compiled"

// compiled is the backend's answer to a Batch. It is kept as a packed form is.
type compiled struct {
	executable kernelapi.Executable // nil if the backend declined
	refusal    string
	forms      leases
	constants  map[uint64]bool // of which it got forms
}

func (c *compiled) PackedSize() int {
	if sizer, ok := c.executable.(kernelapi.PackedSizer); ok {
		return sizer.PackedSize()
	}
	return 0
}

func (c *compiled) ReleasePacked() {
	defer c.forms.end()
	if c.executable != nil {
		c.executable.Release()
	}
}

// compileEnv lends packed forms for the life of what is being compiled, and not just for the request.
type compileEnv struct {
	*env
	result *compiled
}

func (v compileEnv) Packed(constant uint64, form string, pack func() any) any {
	cache := &v.engine.packed
	cache.mu.Lock()
	v.result.constants[constant] = true
	cache.mu.Unlock()
	return cache.get(v.request, &v.result.forms, constant, form, pack)
}

// runBatch runs a request that has a Batch, or with Pack only compiles it.
func (e *Engine) runBatch(request *Request, at *int) error {
	*at = 0
	call, err := request.Batch.call(request.Steps, &request.env)
	if err != nil {
		return &KernelError{Message: err.Error()}
	}
	var c *compiled
	if id := request.Batch.ID; id != 0 {
		c = request.env.Packed(id, compiledForm, func() any { return e.compile(request, call.In) }).(*compiled)
	} else {
		c = e.compile(request, call.In)
		defer c.ReleasePacked()
	}
	if c.executable == nil {
		needy := slices.IndexFunc(request.Steps, func(s Step) bool { return e.kernels[s.Kernel].BatchOnly })
		if needy >= 0 || request.Pack {
			return &DeclinedError{Step: max(needy, 0), Reason: c.refusal}
		}
		return e.run(request, at)
	}
	if request.Pack {
		return nil
	}
	start := time.Now()
	if err := c.executable.Run(call); err != nil {
		return &KernelError{Message: err.Error(), Err: err}
	}
	for i := range request.Steps {
		request.Steps[i].Elapsed = 0
	}
	request.Steps[0].Elapsed = time.Since(start)
	return nil
}

func (e *Engine) compile(request *Request, in []kernelapi.Tensor) *compiled {
	c := &compiled{constants: map[uint64]bool{}}
	defer func() {
		if c.executable == nil { // it declined, panicked or was cancelled
			c.forms.end()
		}
	}()
	var err error
	if c.executable, err = e.ask(request.Batch.describe(e.kernels, request.Steps, in, compileEnv{&request.env, c})); err != nil {
		c.refusal = err.Error()
	}
	return c
}

// ask returns an Executable, or the reason why there is none.
func (e *Engine) ask(batch *kernelapi.Batch) (kernelapi.Executable, error) {
	compiler, ok := e.backend.(kernelapi.Compiler)
	if !ok || len(batch.Steps) == 0 {
		return nil, errors.New("the backend has nothing to compile")
	}
	executable, err := compiler.Compile(batch)
	if err != nil {
		return nil, err
	} else if executable == nil {
		panic("Compile returned neither an Executable nor an error")
	}
	return executable, nil
}

// batchDeclined is what runAlone returns if the backend declines.
type batchDeclined struct{ error }

// runAlone stands in for the Run of a BatchOnly kernel, which checks call as they do any other.
func (e *Engine) runAlone(kernel int, c *kernelapi.Call) error {
	batch, steps := alone(c), []Step{{Kernel: kernel, Call: *c}}
	call, err := batch.call(steps, c.Env)
	if err != nil {
		return err
	}
	executable, err := e.ask(batch.describe(e.kernels, steps, call.In, c.Env))
	if err != nil {
		return batchDeclined{err}
	}
	defer executable.Release()
	return executable.Run(call)
}
