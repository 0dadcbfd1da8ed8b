package transport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/opkit/opkit/internal/proto/wire"
	"github.com/opkit/opkit/internal/proto/wire/pb"
)

// runInline sends the inputs and receives the outputs, and reports whether it has written to those.
func (c *Client) runInline(m *pb.RunRequest, buffer *wire.Buffer) (result *pb.RunResponse, wrote bool, err error) {
	ctx, cancel := context.WithCancel(c.life)
	defer cancel()
	stream, err := c.rpc.RunInline(ctx)
	if err != nil {
		return nil, false, err
	}
	// After io.EOF the stream's real error comes from Recv.
	if err := upload(stream, m, buffer); err != nil && !errors.Is(err, io.EOF) {
		return nil, false, err
	}
	due := slices.Clone(buffer.Results)
	for {
		part, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			err = errors.New("it ended a run with no result")
		}
		if err != nil {
			return nil, wrote, err
		}
		if result := part.GetResult(); result != nil {
			if result.GetFailure() == nil && len(due) > 0 {
				return nil, wrote, errors.New("it ended a run before it had sent all the outputs")
			}
			return result, wrote, nil
		}
		offset, data := part.GetChunk().GetOffset(), part.GetChunk().GetData()
		if len(due) == 0 || offset != due[0].Offset || len(data) == 0 || len(data) > len(due[0].Data) {
			return nil, wrote, fmt.Errorf("it sent %d bytes at offset %d, which is not the next part of the outputs", len(data), offset)
		}
		n := copy(due[0].Data, data)
		if wrote, due[0] = true, (wire.Span{Offset: offset + uint64(n), Data: due[0].Data[n:]}); len(due[0].Data) == 0 {
			due = due[1:]
		}
	}
}

func upload(stream pb.BackendService_RunInlineClient, m *pb.RunRequest, buffer *wire.Buffer) error {
	if err := stream.Send(&pb.RunInlineRequest{Part: &pb.RunInlineRequest_Header{Header: buffer.Header(m)}}); err != nil {
		return err
	}
	for _, span := range buffer.Sources {
		err := span.Send(func(chunk *pb.Chunk) error {
			return stream.Send(&pb.RunInlineRequest{Part: &pb.RunInlineRequest_Chunk{Chunk: chunk}})
		})
		if err != nil {
			return err
		}
	}
	return stream.CloseSend()
}
