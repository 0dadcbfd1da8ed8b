package transport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"

	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/proto/wire"
	"github.com/opkit/opkit/internal/proto/wire/pb"
)

// errGaveUp says that an upload ended with its caller's context. The plugin has run nothing.
var errGaveUp = errors.New("the upload was cancelled")

// runInline sends only the constants that the plugin lacks. If more steps are to follow, all outputs come back.
func (c *Client) runInline(ctx context.Context, r *engine.Request, more bool) error {
	traffic := wire.Traffic{AllOutputs: more}
	if c.keeps {
		traffic.Kept = func(constant uint64) bool {
			_, ok := c.kept.Load(constant)
			return ok
		}
	}
	missed, err := c.tryInline(ctx, r, traffic)
	if missed && c.keeps { // a Forget came in between
		traffic.Kept = func(uint64) bool { return false }
		_, err = c.tryInline(ctx, r, traffic)
	}
	return err
}

func (c *Client) tryInline(ctx context.Context, r *engine.Request, traffic wire.Traffic) (missed bool, err error) {
	buffer := wire.LayOut(r, traffic)
	m, err := wire.EncodeRun(r, c.description.Kernels, buffer)
	if err != nil {
		return false, err
	}
	var notKept atomic.Bool
	err = c.exchange(ctx, r, m, func() (*pb.RunResponse, bool, error) {
		result, wrote, err := c.stream(ctx, m, buffer)
		if result.GetFailure().GetKind() == pb.Failure_KIND_NOT_KEPT {
			notKept.Store(true)
		} else if err == nil {
			c.noteKept(buffer.Keep, result)
		}
		return result, wrote, err
	})
	_, answered := errors.AsType[*engine.KernelError](err)
	return answered && notKept.Load(), err
}

func (c *Client) noteKept(sent []*pb.Constant, result *pb.RunResponse) {
	for _, constant := range sent {
		c.kept.Store(constant.GetConstant(), nil)
	}
	for _, h := range result.GetHoldings() {
		if h.GetRefused() {
			c.kept.Delete(h.GetConstant())
		}
	}
}

// stream sends the inputs and receives the outputs, and reports whether it has written to those.
func (c *Client) stream(caller context.Context, m *pb.RunRequest, buffer *wire.Buffer) (result *pb.RunResponse, wrote bool, err error) {
	ctx, cancel := context.WithCancel(c.life)
	defer cancel()
	stream, err := c.rpc.RunInline(ctx)
	if err != nil {
		return nil, false, err
	}
	// After io.EOF the stream's real error comes from Recv.
	if err := upload(caller, stream, m, buffer); err != nil && !errors.Is(err, io.EOF) {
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

func upload(ctx context.Context, stream pb.BackendService_RunInlineClient, m *pb.RunRequest, buffer *wire.Buffer) error {
	if err := stream.Send(&pb.RunInlineRequest{Part: &pb.RunInlineRequest_Header{Header: buffer.Header(m)}}); err != nil {
		return err
	}
	for _, span := range buffer.Sources {
		err := span.Send(func(chunk *pb.Chunk) error {
			if ctx.Err() != nil {
				return errGaveUp
			}
			return stream.Send(&pb.RunInlineRequest{Part: &pb.RunInlineRequest_Chunk{Chunk: chunk}})
		})
		if err != nil {
			return err
		}
	}
	return stream.CloseSend()
}
