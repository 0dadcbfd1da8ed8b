package p2p

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/p2p/internal/pb"
)

const handshakeTimeout = 5 * time.Second

// server takes the streams of a node's peers.
type server struct {
	pb.UnimplementedRankServiceServer
	*node
}

func newServer(n *node) *grpc.Server {
	s := grpc.NewServer(
		grpc.Creds(n.config.TLS.serverCredentials()),
		grpc.ConnectionTimeout(handshakeTimeout),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: pingInterval, Timeout: pingTimeout}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: pingInterval / 2}),
		grpc.MaxConcurrentStreams(1),
		grpc.MaxHeaderListSize(8<<10),
		grpc.MaxRecvMsgSize(maxRequest),
		grpc.StaticStreamWindowSize(windowSize),
		grpc.StaticConnWindowSize(windowSize),
		grpc.ReadBufferSize(socketBuffer),
		grpc.ForceServerCodecV2(newCodec()),
	)
	pb.RegisterRankServiceServer(s, server{node: n})
	return s
}

// Deliver serves apart from its own goroutine, since only returning can
// interrupt a read of the stream when the node closes.
func (s server) Deliver(stream pb.RankService_DeliverServer) error {
	from, err := s.identify(stream.Context())
	if err != nil {
		return status.Error(codes.PermissionDenied, err.Error())
	}
	result := make(chan error, 1)
	s.spawn(func() { result <- s.serve(stream, s.inboxes[from]) })
	select {
	case err := <-result:
		return err
	case <-s.ctx.Done():
		if s.config.OneCall {
			return nil
		}
		return status.Error(codes.Unavailable, "it has closed")
	}
}

func claim(ctx context.Context, key string) string {
	return strings.Join(metadata.ValueFromIncomingContext(ctx, key), ",")
}

// identify returns the caller's rank.
func (s server) identify(ctx context.Context) (int, error) {
	ranks := len(s.config.Endpoints)
	if to, of := claim(ctx, keyTo), claim(ctx, keyRanks); to != strconv.Itoa(s.config.Rank) || of != strconv.Itoa(ranks) {
		return 0, fmt.Errorf("the caller wants rank %.20q of %.20q, but reached rank %d of %d; give all ranks the same endpoints", to, of, s.config.Rank, ranks)
	}
	from, err := strconv.Atoi(claim(ctx, keyFrom))
	if err != nil || from < 0 || from >= ranks {
		return 0, fmt.Errorf("the caller claims rank %.20q; want 0 to %d", claim(ctx, keyFrom), ranks-1)
	}
	return from, s.config.TLS.checkCaller(ctx, from)
}

func (s server) serve(stream pb.RankService_DeliverServer, box *inbox) error {
	ctx := stream.Context()
	if s.config.OneCall {
		// A sender that is kept waiting here will try the rank's next process.
		if err := box.awaitRoom(ctx, 1); err != nil {
			return err
		}
	}
	// The peer's last stream may still be ending, and its messages come first.
	patience, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	if box.filling.take(patience) != nil {
		return status.Error(codes.AlreadyExists, "another process is connected as the same rank")
	}
	defer box.filling.give()
	box.setFailure(nil)

	var request pb.DeliverRequest
	err := stream.Send(&pb.DeliverResponse{})
	for err == nil {
		if err = stream.RecvMsg(&request); err != nil {
			break
		}
		if err := s.accept(stream, box, request.GetHeader()); err != nil {
			box.setFailure(err)
			return status.Error(codes.Aborted, err.Error())
		}
	}
	if claim(ctx, keyOneCall) != "true" {
		box.setFailure(errors.New("the connection ended: it has closed, died or been cut off"))
	}
	return err
}

// accept reads one message into the arena, and queues it only when it is whole.
func (s server) accept(stream pb.RankService_DeliverServer, box *inbox, header *pb.Header) error {
	tensors, cost, err := decodeHeader(header, s.budget)
	if err != nil {
		return fmt.Errorf("the message was refused: %s", plain(err))
	}
	m := message{cost: cost}
	if box.awaitRoom(stream.Context(), cost) != nil {
		return errors.New("the connection ended while a message was waiting for room")
	}
	if err = s.read(stream, tensors, &m); err == nil {
		// The receipt goes first, so that it is not lost if the receiver closes at once.
		err = stream.Send(&pb.DeliverResponse{})
	}
	if err != nil {
		m.release()
		if stream.Context().Err() != nil && status.Code(err) != codes.Internal {
			err = errors.New("the connection ended")
		}
		return fmt.Errorf("%s did not arrive whole: %w", listed(tensors), err)
	}
	box.push(m)
	return nil
}

func (s server) read(stream pb.RankService_DeliverServer, tensors []meta.Tensor, m *message) error {
	for _, description := range tensors {
		t, err := s.rt.NewTensor(description, func(data []byte) (err error) {
			for rest := unfilled(data); len(rest) > 0 && err == nil; {
				err = stream.RecvMsg(&rest)
			}
			return err
		})
		if err != nil {
			return err
		}
		m.tensors = append(m.tensors, t)
	}
	return nil
}
