package wire

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/proto/wire/pb"
)

// EncodeResult reports how the run of r ended.
func EncodeResult(r *engine.Request, err error) *pb.RunResponse {
	m := new(pb.RunResponse)
	if r.Metered {
		m.Holdings = each(r.Holdings, func(h engine.Holding) *pb.Holding {
			return &pb.Holding{Constant: h.Constant, Size: uint64(h.Size), Refused: h.Refused}
		})
	}
	if err != nil {
		m.Failure = encodeFailure(err)
	} else if r.Profile {
		m.ElapsedNs = each(r.Steps, func(step engine.Step) int64 { return int64(step.Elapsed) })
	}
	return m
}

func encodeFailure(err error) *pb.Failure {
	failure := &pb.Failure{Message: shortText(err.Error())}
	if e, ok := errors.AsType[*engine.KernelError](err); ok {
		failure = &pb.Failure{Step: uint32(e.Step), Message: shortText(e.Message), Stack: shortText(e.Stack)}
		if e.Panicked {
			failure.Kind = pb.Failure_KIND_PANICKED
		}
	} else if e, ok := errors.AsType[*engine.DeclinedError](err); ok {
		failure = &pb.Failure{Kind: pb.Failure_KIND_DECLINED, Step: uint32(e.Step), Message: shortText(e.Reason)}
	} else if errors.Is(err, ErrNotKept) {
		failure.Kind = pb.Failure_KIND_NOT_KEPT
	}
	return failure
}

// DecodeResult returns the error that m reports, and fills in r's holdings and
// the times of its steps. The error's Step is always one of them.
func DecodeResult(m *pb.RunResponse, r *engine.Request) error {
	if r.Metered {
		for _, h := range DecodeHoldings(m) {
			if r.Holdings = append(r.Holdings, h); !h.Refused {
				r.Room = max(r.Room-h.Size, 0)
			}
		}
	}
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

// DecodeHoldings returns those that m reports.
func DecodeHoldings(m *pb.RunResponse) []engine.Holding {
	return each(m.GetHoldings(), func(h *pb.Holding) engine.Holding {
		return engine.Holding{Constant: h.GetConstant(), Size: sizeOf(h.GetSize()), Refused: h.GetRefused()}
	})
}

// EncodeWithdrawals lists the kernels that are withdrawn.
func EncodeWithdrawals(kernels []engine.Kernel) (all []*pb.Withdrawal) {
	for i := range kernels {
		if reason := kernels[i].Withdrawn; reason != "" {
			all = append(all, &pb.Withdrawal{Kernel: uint32(i), Reason: shortText(reason)})
		}
	}
	return all
}

// DecodeWithdrawals marks the kernels that are withdrawn.
func DecodeWithdrawals(all []*pb.Withdrawal, kernels []engine.Kernel) error {
	for _, m := range all {
		if uint64(m.GetKernel()) >= uint64(len(kernels)) {
			return fmt.Errorf("it withdrew kernel %d, but has only %d", m.GetKernel(), len(kernels))
		}
		kernels[m.GetKernel()].Withdrawn = cmp.Or(Plain(m.GetReason()), "the backend gave no reason")
	}
	return nil
}
