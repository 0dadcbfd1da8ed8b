package trial

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/opkit/opkit/internal/check/cases"
	"github.com/opkit/opkit/internal/kernel/engine"
)

// slowest is how many times the serving kernel's time a candidate may take, beyond Patience.
const slowest = 100

// run gives the case to a kernel as a host would. The step's tensors are valid until the next run.
func (e *Examiner) run(ctx context.Context, index int, c *cases.Case, serving time.Duration) (*engine.Step, error) {
	kernel := &e.Description.Kernels[index]
	room, err := e.Memory(c.Room())
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUndecided, err)
	}
	call := c.PlaceIn(room)
	call.Attrs = kernel.Known(call.Attrs)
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

// warmUp has the kernel make what it keeps of constants, as the serving one has long since. Some do that as they run.
func (e *Examiner) warmUp(ctx context.Context, request *engine.Request, packs bool) error {
	if packs {
		if err := e.Runner.Run(ctx, packing(request.Steps[0])); err != nil {
			return err
		}
	}
	err := e.Runner.Run(ctx, request)
	if err == nil {
		cases.Poison(request.Steps[0].Call.Out)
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
