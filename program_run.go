package opkit

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/registry"
)

// programRun is the working state of one run. It borrows a frame, whose inputs
// and outputs are the Program's.
type programRun struct {
	*frame
	program *Program
	options planOptions
	plan    *plan
	lost    *BackendLostError // the last backend that died under the run
	losses  int

	workspace []byte
	times     []time.Duration // of each step, if a profile is wanted
	profile   bool
}

// Run computes the outputs. It takes each input by name, with Input; and also
// Into, Pin and Threads.
func (p *Program) Run(ctx context.Context, args ...Arg) (outputs []*Tensor, err error) {
	r, err := p.begin()
	if err != nil {
		return nil, err
	}
	defer r.end()
	if err = r.bind(ctx, args); err == nil {
		err = r.run(ctx)
	}
	if err != nil {
		return nil, err
	}
	return slices.Clone(r.out), nil
}

func (p *Program) begin() (programRun, error) {
	if p == nil || p.rt == nil {
		return programRun{}, meta.Invalidf("", "the Program is nil or zero; want one from Build")
	}
	p.rt.backends.makeWay()
	p.running.RLock()
	return programRun{frame: p.rt.frames.Get().(*frame), program: p}, nil
}

func (r *programRun) end() {
	r.finish()
	r.program.running.RUnlock()
}

func (r *programRun) run(ctx context.Context) error {
	if r.described {
		return meta.Invalidf("", "an input is only described; InputMeta serves Plan")
	}
	if err := r.holdConstants(); err != nil {
		return err
	}
	for again := true; again; {
		var err error
		if again, err = r.attempt(ctx); err != nil {
			r.discardOutputs()
			return err
		}
	}
	for i, t := range r.out {
		o := r.plan.outputs[i]
		if b := r.plan.buffers[o.buffer]; b.home != inOutput || b.index != i {
			copy(t.data, r.dataOf(o)) // it is an input, a constant or another output too
		}
		t.markWhole()
		t.relabel(&o.Tensor, "")
	}
	return nil
}

func (r *programRun) holdConstants() error {
	for _, c := range r.program.graph.constants {
		if err := r.hold(c.tensor); err != nil {
			return err
		}
	}
	return nil
}

// attempt runs the plan for the backends as they are now. It says whether one
// of them went away, so that the run must start again.
func (r *programRun) attempt(ctx context.Context) (again bool, err error) {
	if err := ctx.Err(); err != nil {
		return false, err
	}
	if err := r.findPlan(ctx, r.call.In); err != nil {
		return false, err
	}
	if err := r.prepareOutputs(ctx, r.plan.outputs); err != nil {
		return false, err
	}
	if err := r.reserveWorkspace(); err != nil {
		return false, err
	}
	requests := r.fillRequests()
	defer r.plan.requests.Put(requests)
	r.times = r.times[:0]
	for start := 0; start < len(r.plan.steps); {
		end := r.plan.stretchEnd(start)
		if err := r.cross(ctx, r.plan.steps[start:end], (*requests)[start:end]); err != nil {
			err = r.ruleOut(r.plan.steps[start:end], err)
			return err == nil, err
		}
		start = end
	}
	return false, nil
}

// findPlan sets r.plan.
func (r *programRun) findPlan(ctx context.Context, inputs []*meta.Tensor) (err error) {
	for {
		r.table = r.rt.registry.Table()
		if r.plan, err = r.program.planFor(ctx, inputs, &r.options); err == nil {
			return nil
		}
		if err = r.awaitKernel(ctx, err); err != nil {
			return err
		}
	}
}

// awaitKernel deals with a plan that failed. An op that only one plugin serves
// waits for that to restart, as a single call does, and then there is no error.
func (r *programRun) awaitKernel(ctx context.Context, err error) error {
	var op string
	if miss, ok := errors.AsType[*registry.NotFoundError](err); ok {
		if op = miss.Key.Op; r.lost != nil {
			err = r.lost
		}
	} else if inferring, ok := errors.AsType[*meta.ArgError](err); ok {
		op = inferring.Op // a plugin's InferMeta may have been lost or retired
	}
	r.query.Pin = r.options.pin
	if !r.outlast(ctx, op, &r.losses, &err) {
		return err
	}
	r.options.refusals, r.lost = nil, nil
	return nil
}

func (r *programRun) reserveWorkspace() error {
	if r.plan.workspace <= len(r.workspace) {
		return nil
	}
	store, err := r.rt.allocate(r.plan.workspace)
	if err != nil {
		return fmt.Errorf("making room for the Program's values: %w", err)
	}
	defer store.DropOwner() // the hold keeps it, for as long as a backend may write there
	if !r.holdBlock(store.Block) {
		return ErrClosed
	}
	r.workspace = store.Bytes()
	return nil
}

func (r *programRun) dataOf(o *operand) []byte {
	switch b := &r.plan.buffers[o.buffer]; b.home {
	case inInput:
		return r.in[b.index].data
	case inConstant:
		return r.program.graph.constants[b.index].tensor.data
	case inOutput:
		return r.out[b.index].data
	default:
		return r.workspace[b.index : b.index+b.size : b.index+b.size]
	}
}

// fillRequests returns the plan's steps as backends take them, pointing at this run's memory.
func (r *programRun) fillRequests() *[]engine.Step {
	requests, _ := r.plan.requests.Get().(*[]engine.Step)
	if requests == nil {
		requests = new(r.newRequests())
	}
	for i := range r.plan.steps {
		s, c := &r.plan.steps[i], &(*requests)[i].Call
		for j, o := range s.in {
			if o != nil && !s.op.InputAt(j).MetaOnly {
				c.In[j].Data = r.dataOf(o)
			}
		}
		for j, o := range s.out {
			c.Out[j].Data = r.dataOf(o)
		}
		if s.op.Random && s.attrs.Int("seed") == 0 {
			c.Attrs.Set("seed", attr.Of(r.rt.seeds.next()))
		}
	}
	return requests
}

func (r *programRun) newRequests() []engine.Step {
	requests := make([]engine.Step, len(r.plan.steps))
	tensors := func(operands []*operand) []kernelapi.Tensor {
		views := make([]kernelapi.Tensor, len(operands))
		for i, o := range operands {
			if o == nil {
				continue
			}
			views[i].Tensor = o.Tensor
			// A reshaped constant is not marked, since a packed form depends on the dims.
			if b := r.plan.buffers[o.buffer]; b.home == inConstant {
				if c := r.program.graph.constants[b.index]; slices.Equal(c.tensor.meta.Dims, o.Dims) {
					views[i].Constant = c.id
				}
			}
		}
		return views
	}
	for i, s := range r.plan.steps {
		requests[i] = engine.Step{Kernel: s.route.kernel, Call: kernelapi.Call{Op: s.op.Name, In: tensors(s.in), Out: tensors(s.out), Attrs: slices.Clone(s.attrs)}}
	}
	return requests
}

// cross runs one stretch, and counts its steps.
func (r *programRun) cross(ctx context.Context, steps []step, requests []engine.Step) error {
	hook, own := r.rt.config.hook, r.request.Steps
	r.request.Steps, r.request.Work, r.request.Profile = requests, 0, r.profile || hook != nil
	for i := range steps {
		r.request.Work += min(steps[i].work, math.MaxInt/len(steps))
	}
	err := steps[0].route.backend.run(ctx, &r.request)
	r.request.Steps, r.request.Profile = own, false
	if errors.Is(err, errRetired) {
		return err
	}
	last := len(steps) - 1
	if err != nil {
		last = failedStep(steps, err)
	}
	for i := range steps[:last+1] {
		s, info := &steps[i], CallInfo{Duration: requests[i].Elapsed}
		if i == last {
			info.Err = err
		}
		s.route.counter.record(r.shard, s.choice.Fallback, info.Err != nil)
		if r.profile {
			r.times = append(r.times, info.Duration)
		}
		if hook != nil {
			info.Op, info.Backend, info.DType, info.Fallback = s.op.Name, s.choice.Kernel.Backend, s.choice.Kernel.DType, s.choice.Fallback
			hook(info)
		}
	}
	return err
}

// failedStep is the step that err is about, or the first if it does not say.
func failedStep(steps []step, err error) int {
	at := 0
	if e, ok := errors.AsType[*engine.KernelError](err); ok {
		at = e.Step
	} else if e, ok := errors.AsType[*engine.DeclinedError](err); ok {
		at = e.Step
	}
	return min(max(at, 0), len(steps)-1)
}

// ruleOut deals with a failed stretch. It returns nil if the run may start again.
func (r *programRun) ruleOut(steps []step, failure error) error {
	kernel := steps[failedStep(steps, failure)].choice.Kernel
	r.query = registry.Query{Pin: r.options.pin, Refusals: r.options.refusals}
	r.markTargets(failure, nil) // an earlier stretch may have written one
	err := r.frame.ruleOut(kernel, failure, &r.lost)
	r.options.refusals = r.query.Refusals
	if r.rt.closed.Load() {
		return ErrClosed
	}
	return err
}
