package wire

import (
	"errors"
	"fmt"
	"time"

	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/proto/wire/pb"
	"github.com/opkit/opkit/kernelapi"
)

// A Locator gives the offset by which a plugin will know a tensor's elements.
type Locator interface {
	Offset(data []byte) (offset uint64, ok bool)
}

func noKernel(index int) error { return fmt.Errorf("the backend has no kernel %d", index) }

// EncodeRun converts r, for a backend with the given kernels. The result shares
// nothing with r but the items of list attributes.
func EncodeRun(r *engine.Request, kernels []engine.Kernel, memory Locator) (*pb.RunRequest, error) {
	tensor := func(t kernelapi.Tensor) (*pb.Tensor, error) {
		m, ok := encodeMeta(t.Tensor), true
		m.Constant = t.Constant
		if len(t.Data) > 0 && !r.Probe {
			m.Size = uint64(len(t.Data))
			m.Offset, ok = memory.Offset(t.Data)
		}
		if !ok {
			return nil, errOutside
		}
		return m, nil
	}
	steps, err := tryEach(r.Steps, func(step engine.Step) (m *pb.Step, err error) {
		if uint(step.Kernel) >= uint(len(kernels)) {
			return nil, noKernel(step.Kernel)
		}
		m = &pb.Step{Kernel: uint32(step.Kernel)}
		for _, a := range step.Call.Attrs {
			if !kernels[step.Kernel].Knows(a.Name) {
				continue
			}
			named, err := encodeNamed(a)
			if err != nil {
				return nil, err
			}
			m.Attrs = append(m.Attrs, named)
		}
		if m.Inputs, err = tryEach(step.Call.In, tensor); err != nil {
			return nil, err
		}
		m.Outputs, err = tryEach(step.Call.Out, tensor)
		return m, err
	})
	return &pb.RunRequest{Steps: steps, Threads: int32(threadsOf(r)), Probe: r.Probe, Pack: r.Pack, Profile: r.Profile, Guard: r.Guard}, err
}

func threadsOf(r *engine.Request) int { return min(max(r.Threads, 0), 1<<20) }

// DecodeRun converts m, whose offsets point into memory.
func DecodeRun(m *pb.RunRequest, kernels []engine.Kernel, memory Memory) (*engine.Request, error) {
	tensor := func(m *pb.Tensor) (t kernelapi.Tensor, err error) {
		t = kernelapi.Tensor{Tensor: decodeMeta(m), Constant: m.GetConstant()}
		if m.GetSize() > 0 {
			t.Data, err = memory.Slice(m.GetOffset(), m.GetSize())
		}
		return t, err
	}
	steps, err := tryEach(m.GetSteps(), func(m *pb.Step) (step engine.Step, err error) {
		if step.Kernel = int(m.GetKernel()); step.Kernel >= len(kernels) {
			return step, noKernel(step.Kernel)
		}
		step.Call.Op = kernels[step.Kernel].Op
		if step.Call.In, err = tryEach(m.GetInputs(), tensor); err != nil {
			return step, err
		}
		if step.Call.Out, err = tryEach(m.GetOutputs(), tensor); err != nil {
			return step, err
		}
		step.Call.Attrs, err = tryEach(m.GetAttrs(), decodeNamed)
		return step, err
	})
	return &engine.Request{Steps: steps, Threads: int(m.GetThreads()), Probe: m.GetProbe(), Pack: m.GetPack(), Profile: m.GetProfile(), Guard: m.GetGuard()}, err
}

// EncodeResult reports how the run of r ended.
func EncodeResult(r *engine.Request, err error) *pb.RunResponse {
	if err == nil && r.Profile {
		return &pb.RunResponse{ElapsedNs: each(r.Steps, func(step engine.Step) int64 { return int64(step.Elapsed) })}
	}
	if err == nil {
		return &pb.RunResponse{}
	}
	failure := &pb.Failure{Message: shortText(err.Error())}
	if e, ok := errors.AsType[*engine.KernelError](err); ok {
		failure = &pb.Failure{Step: uint32(e.Step), Message: shortText(e.Message), Stack: shortText(e.Stack)}
		if e.Panicked {
			failure.Kind = pb.Failure_KIND_PANICKED
		}
	} else if e, ok := errors.AsType[*engine.DeclinedError](err); ok {
		failure = &pb.Failure{Kind: pb.Failure_KIND_DECLINED, Step: uint32(e.Step), Message: shortText(e.Reason)}
	}
	return &pb.RunResponse{Failure: failure}
}

// DecodeResult returns the error that m reports, and fills in the times of r's
// steps. The error's Step is always one of them.
func DecodeResult(m *pb.RunResponse, r *engine.Request) error {
	if failure := m.GetFailure(); failure != nil {
		step, message := max(0, min(int(failure.GetStep()), len(r.Steps)-1)), Plain(failure.GetMessage())
		if failure.GetKind() == pb.Failure_KIND_DECLINED {
			return &engine.DeclinedError{Step: step, Reason: message}
		}
		return &engine.KernelError{
			Step: step, Message: message, Panicked: failure.GetKind() == pb.Failure_KIND_PANICKED, Stack: plainStack(failure.GetStack()),
		}
	}
	for i, ns := range m.GetElapsedNs() {
		if r.Profile && i < len(r.Steps) {
			r.Steps[i].Elapsed = time.Duration(max(ns, 0))
		}
	}
	return nil
}
