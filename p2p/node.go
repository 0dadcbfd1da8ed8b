package p2p

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/meta"
)

// farewellTimeout is how long Close lets the last receipts travel.
const farewellTimeout = 2 * time.Second

// node is the Service of a Runtime that is a rank.
type node struct {
	config  Config
	rt      *opkit.Runtime
	budget  int      // the most that a message may claim, in bytes
	inboxes []*inbox // by peer
	links   []*link
	server  *grpc.Server

	ctx        context.Context // ends with Close
	stop       context.CancelCauseFunc
	spawning   sync.Mutex // keeps spawn and stop apart
	goroutines sync.WaitGroup
}

func (*node) Name() string { return serviceName }

func (n *node) Start(ctx context.Context, rt *opkit.Runtime) ([]opkit.HostOp, error) {
	if n.rt != nil {
		return nil, meta.Invalidf("", "the option has served a Runtime already; call Join again")
	}
	listener, err := n.config.listen(ctx, net.DefaultResolver)
	if err != nil {
		return nil, err
	}
	n.rt, n.budget = rt, rt.Stats().Memory.Budget
	n.ctx, n.stop = context.WithCancelCause(context.Background())
	buffer := cmp.Or(n.config.Buffer, DefaultBuffer)
	if n.config.OneCall {
		buffer = 0
	}
	for peer := range n.config.Endpoints {
		n.inboxes = append(n.inboxes, newInbox(buffer))
		n.links = append(n.links, &link{node: n, peer: peer, sending: newTurn()})
	}
	n.server = newServer(n)
	n.spawn(func() {
		if err := n.server.Serve(listener); err != nil {
			n.stop(fmt.Errorf("this rank stopped listening: %w", err))
		}
	})
	return hostOps(n.send, n.recvOne, n.recvArray), nil
}

// spawn runs work in a goroutine that Close waits for, unless the node has closed.
func (n *node) spawn(work func()) {
	n.spawning.Lock()
	defer n.spawning.Unlock()
	if n.ctx.Err() == nil {
		n.goroutines.Go(work)
	}
}

func (n *node) Close() error {
	n.spawning.Lock()
	n.stop(opkit.ErrClosed)
	n.spawning.Unlock()
	defer time.AfterFunc(farewellTimeout, n.server.Stop).Stop()
	n.server.GracefulStop()
	n.goroutines.Wait()
	return nil
}

// begin returns a call's peer, and a context that ends in time or with the node.
func (n *node) begin(ctx context.Context, call opkit.HostCall) (_ context.Context, peer int, finish func(), err error) {
	if peer = call.Attrs.Int("peer"); peer >= len(n.links) {
		return nil, 0, nil, meta.Invalidf("peer", "got %d; want a rank from 0 to %d", peer, len(n.links)-1)
	}
	if n.config.OneCall && peer == n.config.Rank {
		return nil, 0, nil, meta.Invalidf("peer", "got %d, the rank of this process, which makes only one call; want another rank", peer)
	}
	ctx, stopTimer := n.config.limit(ctx)
	ctx, cancel := context.WithCancelCause(ctx)
	unwatch := context.AfterFunc(n.ctx, func() { cancel(context.Cause(n.ctx)) })
	return ctx, peer, func() {
		unwatch()
		cancel(nil)
		stopTimer()
		if n.config.OneCall {
			n.Close()
		}
	}, nil
}

func (n *node) blame(peer int, err error) error {
	if n.ctx.Err() != nil {
		return context.Cause(n.ctx)
	}
	return &PeerError{Peer: peer, Endpoint: n.config.Endpoints[peer], Err: err}
}

func (n *node) send(ctx context.Context, call opkit.HostCall) ([]*opkit.Tensor, error) {
	header := encodeHeader(call.In)
	if size := proto.Size(header); size > maxRequest {
		return nil, meta.Invalidf("x", "the shapes and LoD take %d bytes; want at most %d", size, maxRequest)
	}
	ctx, peer, finish, err := n.begin(ctx, call)
	if err != nil {
		return nil, err
	}
	defer finish()
	if err := n.links[peer].send(ctx, header, call.In); err != nil {
		return nil, n.blame(peer, err)
	}
	return nil, nil
}

func (n *node) recv(ctx context.Context, call opkit.HostCall, want []meta.Tensor) ([]*opkit.Tensor, error) {
	ctx, peer, finish, err := n.begin(ctx, call)
	if err != nil {
		return nil, err
	}
	defer finish()
	box := n.inboxes[peer]
	if err := box.emptying.take(ctx); err != nil {
		return nil, n.blame(peer, fmt.Errorf("%w while waiting for an earlier receive", err))
	}
	defer box.emptying.give()
	// The connection shows the death of a peer that has yet to send anything.
	c := n.links[peer].connect()
	m, err := box.peek(ctx)
	if err != nil && ctx.Err() != nil {
		err = c.explain("its message", err)
	}
	if err != nil {
		return nil, n.blame(peer, err)
	}
	if !slices.EqualFunc(m.tensors, want, fits) {
		mismatch := &MismatchError{Peer: peer, Want: want}
		for _, t := range m.tensors {
			mismatch.Sent = append(mismatch.Sent, t.Meta())
		}
		return nil, mismatch
	}
	for i, target := range call.Into {
		if err := overwrite(target, m.tensors[i]); err != nil {
			return nil, err
		}
	}
	if box.pop(); len(call.Into) > 0 {
		m.release()
		return call.Into, nil
	}
	return m.tensors, nil
}

func fits(t *opkit.Tensor, want meta.Tensor) bool {
	return t.DType() == want.DType && (want.UnknownRank || slices.Equal(t.Shape(), want.Dims))
}

// overwrite fills a target from a whole tensor, so that no failure leaves it half written.
func overwrite(target, source *opkit.Tensor) error {
	err := target.WriteBytes(func(to []byte) error {
		return source.ReadBytes(func(from []byte) { copy(to, from) })
	})
	if err != nil {
		return err
	}
	return errors.Join(target.SetLayout(source.Layout()), target.SetLoD(source.LoD()))
}
