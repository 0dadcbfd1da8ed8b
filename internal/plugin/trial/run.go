package trial

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/opkit/opkit/internal/check/cases"
	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/kernel/guard"
	"github.com/opkit/opkit/internal/memory/arena"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// slowest is how many times the serving kernel's time a candidate may take, beyond Patience.
const slowest = 100

// run gives the case to a kernel as a host would. The step's tensors are valid until the next run.
func (e *Examiner) run(ctx context.Context, index int, c *cases.Case, serving time.Duration) (*engine.Step, error) {
	kernel := &e.Description.Kernels[index]
	call, err := e.place(c)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUndecided, err)
	}
	call.Attrs = slices.DeleteFunc(slices.Clone(call.Attrs), func(a meta.NamedAttr) bool { return !kernel.Knows(a.Name) })
	var constants []uint64
	for i := range call.In {
		if call.In[i].Constant != 0 {
			e.constants++
			call.In[i].Constant, constants = e.constants, append(constants, e.constants)
		}
	}
	limit := e.Patience + slowest*serving
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()

	request := &engine.Request{Steps: []engine.Step{{Kernel: index, Call: *call}}, Work: c.Work, Profile: true}
	if kernel.BatchOnly {
		request.Batch = batchOf(request.Steps)
	} else if len(constants) > 0 && !c.Op.InPlace {
		err = e.warmUp(ctx, request, kernel.Packs)
	}
	if err == nil {
		err = e.Runner.Run(ctx, request)
	}
	if len(constants) > 0 {
		e.Runner.Forget(constants)
	}
	if lost, ok := errors.AsType[*engine.LostError](err); ok {
		err = fmt.Errorf("it crashed: %w", lost.Cause)
	} else if err != nil && ctx.Err() != nil {
		err = fmt.Errorf("it gave no answer within %v", limit.Round(time.Second))
	}
	return &request.Steps[0], err
}

// place copies the case into the candidate's memory.
func (e *Examiner) place(c *cases.Case) (*kernelapi.Call, error) {
	call := c.Call()
	free, err := e.Memory(sizeOf(call) + (len(call.In)+len(call.Out))*arena.Alignment)
	if err != nil {
		return nil, err
	}
	take := func(n int) (piece []byte) {
		piece, free = free[:n:n], free[(n+arena.Alignment-1)/arena.Alignment*arena.Alignment:]
		return piece
	}
	for i, t := range call.In {
		if t.Data != nil {
			call.In[i].Data = take(len(t.Data))
			copy(call.In[i].Data, t.Data)
		}
	}
	for i := range call.Out {
		call.Out[i].Data = take(cases.Size(&c.Out[i]))
	}
	poison(call.Out)
	if c.Op.InPlace {
		call.Out[0].Data = call.In[0].Data
	}
	return call, nil
}

// poison keeps an earlier run from leaving the right answer in the outputs.
func poison(out []kernelapi.Tensor) {
	for _, t := range out {
		guard.Fill(t.Data, 0xa5)
	}
}

// warmUp has the kernel make what it keeps of constants, as the serving one has long since. Some do that as they run.
func (e *Examiner) warmUp(ctx context.Context, request *engine.Request, packs bool) error {
	if packs {
		if err := e.Runner.Run(ctx, packing(request.Steps[0])); err != nil {
			return err
		}
	}
	err := e.Runner.Run(ctx, request)
	if err == nil {
		poison(request.Steps[0].Call.Out)
	}
	return err
}

func packing(step engine.Step) *engine.Request {
	step.Call.In, step.Call.Out = slices.Clone(step.Call.In), slices.Clone(step.Call.Out)
	for i := range step.Call.In {
		if step.Call.In[i].Constant == 0 {
			step.Call.In[i].Data = nil
		}
	}
	for i := range step.Call.Out {
		step.Call.Out[i].Data = nil
	}
	return &engine.Request{Steps: []engine.Step{step}, Pack: true}
}

// batchOf makes a batch of one step.
func batchOf(steps []engine.Step) *engine.Batch {
	call := &steps[0].Call
	reads, writes := make([]int, len(call.In)), make([]int, len(call.Out))
	for i := range reads {
		if call.In[i].Data != nil {
			reads[i] = 1 + i
		}
	}
	for i := range writes {
		writes[i] = 1 + len(reads) + i
	}
	return engine.Wiring[int]{
		Reads: [][]int{reads}, Writes: [][]int{writes},
		Fixed: func(name int) bool { return call.In[name-1].Constant != 0 }, Needed: func(int) bool { return true },
	}.Batch(0, steps)
}
