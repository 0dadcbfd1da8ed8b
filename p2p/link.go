package p2p

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/p2p/internal/pb"
)

// The pauses between attempts to reach a peer.
const (
	firstPause   = 5 * time.Millisecond
	longestPause = 250 * time.Millisecond
)

// link is the way to one peer.
type link struct {
	node    *node
	peer    int
	sending turn

	mu     sync.Mutex
	latest *connection
}

// connection is one stream, on a socket of its own. Any failure ends it.
type connection struct {
	ctx context.Context
	end context.CancelCauseFunc

	ready    chan struct{} // closed once stream is set
	stream   pb.RankService_DeliverClient
	receipts chan struct{}
	obstacle atomic.Pointer[string] // why it is not ready yet
}

// connect returns the live connection, or begins one. It does not wait.
func (l *link) connect() *connection {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.latest == nil || l.latest.ctx.Err() != nil {
		c := &connection{ready: make(chan struct{}), receipts: make(chan struct{}, 1)}
		c.ctx, c.end = context.WithCancelCause(l.node.ctx)
		l.node.spawn(func() { l.maintain(c) })
		l.latest = c
	}
	return l.latest
}

// maintain opens c, and reads its receipts until it ends.
func (l *link) maintain(c *connection) {
	client, err := l.newClient(c.ctx)
	if err != nil {
		c.end(err)
		return
	}
	defer client.Close()
	failure := "it refused this rank: "
	if err = l.open(c, pb.NewRankServiceClient(client)); err == nil {
		close(c.ready)
		failure, err = "the connection ended: ", c.readReceipts()
	}
	cause := errors.New(failure + plain(err))
	// A peer that ends the stream cleanly made its one call, and one that aborts it is alive.
	if c.ctx.Err() == nil && !errors.Is(err, io.EOF) && status.Code(err) != codes.Aborted {
		l.node.inboxes[l.peer].suspect(cause)
	}
	c.end(cause)
}

func (l *link) newClient(lifetime context.Context) (*grpc.ClientConn, error) {
	config := &l.node.config
	dial := func(ctx context.Context, _ string) (net.Conn, error) {
		socket, err := new(net.Dialer).DialContext(ctx, "tcp", socketAddress(config.Endpoints[l.peer]))
		if err == nil {
			// gRPC would spend seconds on a farewell to a peer that does not read.
			context.AfterFunc(lifetime, func() { socket.Close() })
		}
		return socket, err
	}
	return grpc.NewClient("passthrough:///"+certificateName(l.peer),
		grpc.WithContextDialer(dial),
		grpc.WithTransportCredentials(config.TLS.clientCredentials(l.peer)),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: firstPause, Multiplier: 1.3, Jitter: 0.2, MaxDelay: longestPause},
			MinConnectTimeout: handshakeTimeout,
		}),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingInterval, Timeout: pingTimeout}),
		grpc.WithDisableRetry(),
		grpc.WithStaticStreamWindowSize(windowSize),
		grpc.WithStaticConnWindowSize(windowSize),
		grpc.WithWriteBufferSize(socketBuffer),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(newCodec())),
	)
}

// open tries until the peer welcomes or refuses this rank. No message has been
// begun yet, so trying again repeats nothing.
func (l *link) open(c *connection, client pb.RankServiceClient) (err error) {
	config := &l.node.config
	ctx := metadata.AppendToOutgoingContext(c.ctx,
		keyFrom, strconv.Itoa(config.Rank), keyTo, strconv.Itoa(l.peer),
		keyRanks, strconv.Itoa(len(config.Endpoints)), keyOneCall, strconv.FormatBool(config.OneCall))
	for pause := firstPause; ; pause = min(pause+pause/4, longestPause) {
		if c.stream, err = client.Deliver(ctx); err == nil {
			c.obstacle.Store(nil)
			_, err = c.stream.Recv()
		}
		if status.Code(err) != codes.Unavailable && !errors.Is(err, io.EOF) {
			return err
		}
		obstacle := plain(err)
		if config.TLS == nil && strings.Contains(obstacle, "server preface") {
			obstacle += "; if it uses TLS, this rank must too"
		}
		c.obstacle.Store(&obstacle)
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return err
		}
	}
}

func (c *connection) readReceipts() error {
	for {
		if _, err := c.stream.Recv(); err != nil {
			return err
		}
		select {
		case c.receipts <- struct{}{}:
		default:
			return errors.New("it confirmed a message that was not sent")
		}
	}
}

// explain says what was being waited for when err came, or else why the peer cannot be reached.
func (c *connection) explain(waitingFor string, err error) error {
	if obstacle := c.obstacle.Load(); obstacle != nil {
		return fmt.Errorf("%w while it could not be reached: %s", err, *obstacle)
	}
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		return fmt.Errorf("%w while waiting for %s", err, waitingFor)
	}
	return err
}

func (l *link) send(ctx context.Context, header *pb.DeliverRequest, tensors []*opkit.Tensor) error {
	if err := l.sending.take(ctx); err != nil {
		return fmt.Errorf("%w while waiting for an earlier send", err)
	}
	defer l.sending.give()
	c := l.connect()
	select {
	case <-c.ready:
	case <-c.ctx.Done():
		return c.explain("it to accept this rank", context.Cause(c.ctx))
	case <-ctx.Done():
		return c.explain("it to accept this rank", context.Cause(ctx))
	}
	// Half a message cannot be taken back, except by ending the stream.
	defer context.AfterFunc(ctx, func() { c.end(context.Cause(ctx)) })()
	// After io.EOF, readReceipts learns the reason.
	if err := c.write(header, tensors); err != nil && !errors.Is(err, io.EOF) {
		c.end(err)
	}
	select {
	case <-c.receipts:
	case <-c.ctx.Done():
		if len(c.receipts) == 0 { // else it took the message, and then left
			return c.explain("it to take the message", context.Cause(c.ctx))
		}
	}
	return nil
}

func (c *connection) write(header *pb.DeliverRequest, tensors []*opkit.Tensor) (err error) {
	if err := c.stream.Send(header); err != nil {
		return err
	}
	for _, t := range tensors {
		unreadable := t.ReadBytes(func(data []byte) {
			for part := range slices.Chunk(data, chunkSize) {
				if err = c.stream.SendMsg(chunk(part)); err != nil {
					return
				}
			}
		})
		if err := errors.Join(err, unreadable); err != nil {
			return err
		}
	}
	return nil
}
