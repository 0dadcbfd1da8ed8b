package conform

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/opkit/opkit/internal/check/cases"
	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/kernel/guard"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// session runs one filled case on one kernel.
type session struct {
	*Checker
	runner engine.Runner
	kernel int
	c      *cases.Case
	// doublings counts how often the case's batch has been made longer.
	doublings int
}

func (s *session) fail(fault Fault, v variant, err error) error {
	how := v.String()
	if s.doublings > 0 {
		how += fmt.Sprintf(", %d times in one batch", s.copies())
	}
	return &Failure{Fault: fault, Case: s.c, How: how, Err: err}
}

// run returns the call's tensors as the kernel left them, valid until the next
// run. An error that the kernel returns comes as an *engine.KernelError.
func (s *session) run(ctx context.Context, v variant) (*kernelapi.Call, error) {
	for ; ; s.doublings++ {
		if call, err := s.runOnce(ctx, v); !s.mayLengthen(ctx, v, err) {
			return call, err
		}
	}
}

func (s *session) runOnce(ctx context.Context, v variant) (*kernelapi.Call, error) {
	call, fences, err := s.place(v)
	if err != nil {
		return nil, err
	}
	// The step has slices of its own, which a kernel cannot use to hide what it did.
	step := engine.Step{Kernel: s.kernel, Call: kernelapi.Call{Op: call.Op, In: slices.Clone(call.In), Out: slices.Clone(call.Out)}}
	step.Call.Attrs = s.described.Kernels[s.kernel].Known(call.Attrs)
	if v.constant || v.packed {
		constants := make([]uint64, len(call.In))
		for i := range constants {
			s.constants++
			if constants[i] = s.constants; s.c.Constants == nil || slices.Contains(s.c.Constants, i) {
				step.Call.In[i].Constant = s.constants
			}
		}
		defer s.runner.Forget(constants)
	}
	request := &engine.Request{Steps: []engine.Step{step}, Threads: v.threads, Work: s.c.Work, Guard: v.guarded}
	if s.doublings > 0 {
		request.Steps, request.Batch = s.batchOfCopies(step)
		request.Guard, call.Out = false, call.Out[len(call.Out)-len(s.c.Out):]
	}
	fault, err := s.await(ctx, func(ctx context.Context) error {
		if v.packed {
			if err := s.runner.Run(ctx, packRequest(step)); err != nil {
				return err
			}
		}
		return s.runner.Run(ctx, request)
	})
	if fault != "" {
		return nil, s.fail(fault, v, err)
	}
	if kernelErr, ok := err.(*engine.KernelError); ok { //nolint:errorlint // a Runner does not wrap it
		if what, stray := kernelErr.Stray(); stray {
			return nil, s.fail(OutOfBounds, v, errors.New(what))
		}
		if kernelErr.Panicked {
			return nil, s.fail(Panic, v, errors.New(kernelErr.Message+"\n"+panicSite(kernelErr.Stack)))
		}
	} else if err != nil {
		return nil, err
	}
	for i := range fences {
		if stray := fences[i].Check(); stray != nil {
			return nil, s.fail(OutOfBounds, v, stray)
		}
	}
	return call, err
}

func packRequest(step engine.Step) *engine.Request {
	step.Call.Out = slices.Clone(step.Call.Out)
	for i := range step.Call.Out {
		step.Call.Out[i].Data = nil
	}
	return &engine.Request{Steps: []engine.Step{step}, Pack: true}
}

// panicSite keeps the few frames of a Go stack that lead up to its first panic.
func panicSite(stack string) string {
	const lines = 6
	all := strings.Split(strings.TrimSpace(stack), "\n")
	for i, line := range slices.Backward(all) {
		if strings.HasPrefix(line, "panic(") {
			all = all[min(i+2, len(all)):]
			return strings.Join(all[:min(lines, len(all))], "\n")
		}
	}
	return strings.Join(all, "\n")
}

// await calls into the backend, and gives it up if it dies or takes too long.
// The fault is empty for any other error.
func (k *Checker) await(ctx context.Context, call func(context.Context) error) (Fault, error) {
	limited, cancel := context.WithTimeout(ctx, k.Timeout)
	defer cancel()
	err := error(&engine.LostError{Cause: errors.New("it ended its goroutine")})
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		err = call(limited)
	}()
	select {
	case <-ended:
		if errors.As(err, new(*engine.LostError)) {
			if exit := k.Backend.Abandon(ended); exit != "" {
				return k.blameExit(exit)
			}
			return Crash, err
		}
		if err == nil || limited.Err() == nil {
			return "", err
		}
	case <-limited.Done():
	}
	k.Backend.Abandon(ended)
	if ctx.Err() != nil {
		return "", ctx.Err()
	}
	return Hang, fmt.Errorf("no answer within %v", k.Timeout)
}

// place lays the case's tensors out in the backend's memory, between canaries,
// which catch the stray writes of a backend that has no guard pages.
func (s *session) place(v variant) (*kernelapi.Call, []guard.Fence, error) {
	room := func(t *meta.Tensor) int { return roomFor(cases.Size(t)) }

	call := s.c.Call()
	tensors := slices.Concat(call.In, slices.Repeat(call.Out, s.copies()))
	inputs, total := len(call.In), 0
	for i := range tensors {
		total += room(&tensors[i].Tensor)
	}
	memory, err := s.Backend.Memory(total)
	if err != nil {
		return nil, nil, err
	}
	var fences []guard.Fence
	for i, t := range tensors {
		if i < inputs && t.Data == nil {
			continue
		}
		if i == inputs && v.overwrites != none {
			tensors[i].Data = tensors[v.overwrites].Data
			continue
		}
		named := i
		if i >= inputs {
			named = inputs + (i-inputs)%len(call.Out)
		}
		fence := guard.Fence{Name: engine.TensorName(s.c.Op, named, inputs), Room: memory[:room(&t.Tensor)], Offset: margin, Size: cases.Size(&t.Tensor)}
		if v.misaligned {
			fence.Offset += t.DType.Size()
		}
		memory, fences = memory[len(fence.Room):], append(fences, fence)
		if tensors[i].Data = fence.Arm(); i < inputs {
			copy(tensors[i].Data, t.Data)
		} else {
			guard.Fill(tensors[i].Data, v.poison)
		}
	}
	call.In, call.Out = tensors[:inputs], tensors[inputs:]
	return call, fences, nil
}

// margin is the space on each side of a tensor. It is a multiple of every vector's alignment.
const margin = 1024

// roomFor is the space that a tensor of size bytes takes with its margins.
func roomFor(size int) int { return (size/margin + 3) * margin }
