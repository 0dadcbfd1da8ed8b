package serve

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/opkit/opkit/internal/proto/wire"
	"github.com/opkit/opkit/internal/proto/wire/pb"
)

func (s *service) RunInline(stream pb.BackendService_RunInlineServer) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	header := first.GetHeader()
	if header == nil {
		return invalid(errors.New("an inline run must start with its header"))
	}
	buffer := wire.Memory(wire.Aligned(int(header.GetBufferSize())))
	if err := receive(stream, buffer, header.GetUploadSize()); err != nil {
		return err
	}
	ctx, end := s.cancellable(stream.Context(), header.GetRun().GetId())
	defer end()
	result, err := s.run(ctx, header.GetRun(), buffer, header.GetKeep())
	if err != nil {
		return err
	}
	if result.GetFailure() == nil {
		if err := send(ctx, stream, buffer, header.GetResults()); errors.Is(err, context.Canceled) {
			result.Failure = &pb.Failure{Message: err.Error()}
		} else if err != nil {
			return err
		}
	}
	return stream.Send(&pb.RunInlineResponse{Part: &pb.RunInlineResponse_Result{Result: result}})
}

func receive(stream pb.BackendService_RunInlineServer, buffer wire.Memory, size uint64) error {
	for received := uint64(0); ; {
		part, err := stream.Recv()
		switch ended := errors.Is(err, io.EOF); {
		case ended && received < size:
			return invalid(fmt.Errorf("the upload ended after %d of %d bytes", received, size))
		case ended:
			return nil
		case err != nil:
			return err
		}
		chunk := part.GetChunk()
		data, err := buffer.Slice(chunk.GetOffset(), uint64(len(chunk.GetData())))
		if err != nil {
			return invalid(err)
		}
		received += uint64(copy(data, chunk.GetData()))
	}
}

func send(ctx context.Context, stream pb.BackendService_RunInlineServer, buffer wire.Memory, spans []*pb.Span) error {
	for _, span := range spans {
		data, err := buffer.Slice(span.GetOffset(), span.GetSize())
		if err != nil {
			return invalid(err)
		}
		err = wire.Span{Offset: span.GetOffset(), Data: data}.Send(func(chunk *pb.Chunk) error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return stream.Send(&pb.RunInlineResponse{Part: &pb.RunInlineResponse_Chunk{Chunk: chunk}})
		})
		if err != nil {
			return err
		}
	}
	return nil
}
