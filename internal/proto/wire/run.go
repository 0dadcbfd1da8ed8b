package wire

import (
	"errors"
	"fmt"
	"math"

	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/proto/wire/pb"
	"github.com/opkit/opkit/kernelapi"
)

// A Locator gives the offset by which a plugin will know a tensor's elements.
type Locator interface {
	Offset(data []byte) (offset uint64, ok bool)
	// Kept reports whether the plugin has its own copy of a constant, which then needs no offset.
	Kept(constant uint64) bool
}

// ErrNotKept says that a plugin lacks the copy of a constant that the host counted on. No step has run.
var ErrNotKept = errors.New("the backend has not kept a constant")

func noKernel(index int) error { return fmt.Errorf("the backend has no kernel %d", index) }

// EncodeRun converts r, for a backend with the given kernels. The result shares
// nothing with r but the items of list attributes.
func EncodeRun(r *engine.Request, kernels []engine.Kernel, memory Locator) (*pb.RunRequest, error) {
	tensor := func(t kernelapi.Tensor) (*pb.Tensor, error) {
		m, ok := encodeMeta(t.Tensor), true
		m.Constant = t.Constant
		if len(t.Data) > 0 && !r.Probe {
			m.Size = uint64(len(t.Data))
			if m.Kept = memory.Kept(t.Constant); !m.GetKept() {
				m.Offset, ok = memory.Offset(t.Data)
			}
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
	m := &pb.RunRequest{Steps: steps, Threads: int32(threadsOf(r)), Probe: r.Probe, Pack: r.Pack, Profile: r.Profile, Guard: r.Guard}
	if m.Batch = encodeBatch(r.Batch); r.Metered {
		m.Room = new(uint64(max(r.Room, 0)))
	}
	return m, err
}

// StepsThatFit returns how many of the first steps are sure to take at most limit bytes in a run's messages, but at least one.
func StepsThatFit(steps []engine.Step, limit int) int {
	// A tensor's share covers its entries in an inline header and a batch. A compact attribute is at least half its message.
	const perStep, perTensor, perNumber, perAttr = 16, 88, 10, 32
	if len(steps) < 2 {
		return len(steps)
	}
	var compact []byte
	for i := range steps {
		call := &steps[i].Call
		limit -= perStep
		for _, tensors := range [][]kernelapi.Tensor{call.In, call.Out} {
			for j := range tensors {
				limit -= perTensor + perNumber*len(tensors[j].Dims)
				for _, level := range tensors[j].LoD {
					limit -= perNumber * (1 + len(level))
				}
			}
		}
		for _, a := range call.Attrs {
			compact, _ = appendAttribute(compact[:0], a.Value) // EncodeRun reports the error.
			limit -= perAttr + len(a.Name) + 2*len(compact)
		}
		if limit < 0 {
			return max(i, 1)
		}
	}
	return len(steps)
}

func sizeOf(n uint64) int { return int(min(n, math.MaxInt)) }

func threadsOf(r *engine.Request) int { return min(max(r.Threads, 0), 1<<20) }

// DecodeRun converts m, whose offsets point into memory. kept gives the copy of a constant, or nil.
func DecodeRun(m *pb.RunRequest, kernels []engine.Kernel, memory Memory, kept func(constant uint64) []byte) (*engine.Request, error) {
	tensor := func(m *pb.Tensor) (t kernelapi.Tensor, err error) {
		t = kernelapi.Tensor{Tensor: decodeMeta(m), Constant: m.GetConstant()}
		if m.GetKept() {
			if t.Data = kept(t.Constant); uint64(len(t.Data)) != m.GetSize() {
				err = ErrNotKept
			}
		} else if m.GetSize() > 0 {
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
	return &engine.Request{
		Steps: steps, Threads: int(m.GetThreads()), Probe: m.GetProbe(), Pack: m.GetPack(), Profile: m.GetProfile(), Guard: m.GetGuard(),
		Metered: m != nil && m.Room != nil, Room: sizeOf(m.GetRoom()), Batch: decodeBatch(m.GetBatch()),
	}, err
}
