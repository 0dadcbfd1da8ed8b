package serve

import (
	"context"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/kernel/workers"
	"github.com/opkit/opkit/internal/proto/mailbox"
	"github.com/opkit/opkit/internal/proto/wire"
	"github.com/opkit/opkit/internal/proto/wire/pb"
)

func (s *service) newHandler() mailbox.Handler {
	decoder := &wire.Decoder{Kernels: s.description.Kernels, Arena: s.arena}
	return func(seat int, stop workers.Stopper, message []byte) []byte {
		request, err := decoder.Decode(message)
		if err == nil {
			err = s.engine.RunAt(seat, stop, request)
		}
		if err == nil && !request.Profile && len(request.Holdings) == 0 {
			return nil
		}
		// The rest fits: the text is cut short, and a step's time takes less room than the step.
		result := s.result(request, err)
		for len(result.GetHoldings()) > 0 && proto.Size(result) > mailbox.MaxMessage {
			result.Holdings = result.GetHoldings()[:len(result.GetHoldings())/2]
		}
		reply, _ := proto.Marshal(result) // It cannot fail.
		return reply
	}
}

func (s *service) Run(ctx context.Context, m *pb.RunRequest) (*pb.RunResponse, error) {
	ctx, end := s.cancellable(ctx, m.GetId())
	defer end()
	return s.run(ctx, m, nil, nil)
}

// run runs m on buffer, or if that is nil, on the arena. It first keeps the given constants.
func (s *service) run(ctx context.Context, m *pb.RunRequest, buffer wire.Memory, keep []*pb.Constant) (*pb.RunResponse, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.level == pb.Level_LEVEL_UNSPECIFIED {
		return nil, status.Error(codes.FailedPrecondition, "the backend is not running")
	}
	if buffer == nil {
		buffer = s.arena
	}
	request, err := wire.DecodeRun(m, s.description.Kernels, buffer, s.engine.Kept)
	if errors.Is(err, wire.ErrNotKept) {
		return s.result(request, err), nil
	}
	if err == nil {
		err = s.keep(request, buffer, keep)
	}
	if err != nil {
		return nil, invalid(err)
	}
	return s.result(request, s.engine.Run(ctx, request)), nil
}

func (s *service) result(request *engine.Request, err error) *pb.RunResponse {
	result := wire.EncodeResult(request, err)
	for _, h := range result.GetHoldings() {
		if h.GetRefused() {
			s.garbage.add(int(h.GetSize())) // The host's Forget follows.
		}
	}
	return result
}

func invalid(err error) error { return status.Error(codes.InvalidArgument, err.Error()) }

// cancellable returns a context that a Cancel of the run's id ends.
func (s *service) cancellable(ctx context.Context, id uint64) (_ context.Context, end func()) {
	ctx, cancel := context.WithCancel(ctx)
	s.cancels.Store(id, cancel)
	return ctx, func() {
		s.cancels.Delete(id)
		cancel()
	}
}

func (s *service) Cancel(_ context.Context, m *pb.CancelRequest) (*pb.CancelResponse, error) {
	if cancel, ok := s.cancels.Load(m.GetId()); ok {
		cancel.(context.CancelFunc)()
	}
	return &pb.CancelResponse{}, nil
}
