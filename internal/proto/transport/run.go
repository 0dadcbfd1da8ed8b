package transport

import (
	"context"
	"errors"

	"google.golang.org/protobuf/proto"

	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/proto/handshake"
	"github.com/opkit/opkit/internal/proto/mailbox"
	"github.com/opkit/opkit/internal/proto/wire"
	"github.com/opkit/opkit/internal/proto/wire/pb"
)

func lengthOf(r *engine.Request) mailbox.Length {
	// Above the first, kernels use several threads. Above the second, waking a sleeper is a small part of the time.
	const longWork, seriesWork = 32 << 10, 32 << 20
	switch {
	case r.Work <= longWork || r.Probe:
		return mailbox.Short
	case r.Work > seriesWork && len(r.Steps) > 1:
		return mailbox.Series
	}
	return mailbox.Long
}

// isSmallProduct reports whether r takes one thread about as long as the two context switches that would bring in
// another. A product's work is counted in multiply-adds, which are several times cheaper than other ops' elements.
func isSmallProduct(r *engine.Request) bool {
	const mostWork, mostBytes = 400_000, 128 << 10
	if r.Work > mostWork || len(r.Steps) != 1 {
		return false
	}
	c := &r.Steps[0].Call
	return (c.Op == "matmul" || c.Op == "linear") && len(c.In[0].Data)+len(c.In[1].Data)+len(c.Out[0].Data) <= mostBytes
}

// Run implements engine.Runner. It also fails if an attribute's tensor cannot be read.
func (c *Client) Run(ctx context.Context, r *engine.Request) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if r.IsLong() {
		if err := c.gate.Enter(ctx, r.Work); err != nil {
			return err
		}
		defer c.gate.Leave(r.Work)
	}
	if r.Batch != nil {
		return c.runWhole(ctx, r)
	}
	if sent, err := c.send(ctx, r, len(r.Steps)); sent == len(r.Steps) || err != nil {
		return err
	}
	return c.runInParts(ctx, r)
}

// runWhole runs a request that cannot be cut into parts.
func (c *Client) runWhole(ctx context.Context, r *engine.Request) error {
	all := len(r.Steps)
	if c.mailbox != nil {
		if sent, err := c.runByMail(ctx, r, all); sent == all || err != nil && !errors.Is(err, errOversized) && !errors.Is(err, errUnmailable) {
			return err
		}
	}
	if sent, err := c.sendByRPC(ctx, r, all, all); sent == all || err != nil {
		return err
	}
	return &engine.DeclinedError{Reason: "the batch is too long for one message"}
}

// send runs as many of r's first steps as one message holds, and returns their
// number. If they are fewer than least, it runs none.
func (c *Client) send(ctx context.Context, r *engine.Request, least int) (sent int, err error) {
	most := len(r.Steps)
	if c.mailbox != nil {
		switch sent, err := c.runByMail(ctx, r, least); {
		case errors.Is(err, errOversized):
			most = 1 // the steps after it can go by mail again
		case !errors.Is(err, errUnmailable):
			return sent, err
		}
	}
	return c.sendByRPC(ctx, r, least, most)
}

func (c *Client) sendByRPC(ctx context.Context, r *engine.Request, least, most int) (sent int, err error) {
	// The rest of the message's limit is for the fields around the steps.
	if sent = wire.StepsThatFit(r.Steps[:most], handshake.MaxMessageSize-1<<10); sent < least {
		return 0, nil
	}
	steps := r.Steps
	defer func() { r.Steps = steps }()
	if r.Steps = steps[:sent]; c.level != Inline {
		if m, err := wire.EncodeRun(r, c.description.Kernels, c.arena); err == nil {
			return sent, c.exchange(ctx, r, m, func() (*pb.RunResponse, bool, error) {
				result, err := c.rpc.Run(c.life, m)
				return result, true, err
			})
		}
	}
	return sent, c.runInline(ctx, r, sent < len(steps))
}

var (
	errUnmailable = errors.New("the request has no compact form")
	errOversized  = errors.New("the first step is too large for the mailbox")
)

// runByMail is send for the mailbox.
func (c *Client) runByMail(ctx context.Context, r *engine.Request, least int) (sent int, err error) {
	buffer, length := c.buffers.Get().(*[]byte), lengthOf(r)
	threads, metered := r.Threads, r.Metered
	if length == mailbox.Long && isSmallProduct(r) {
		length, r.Threads = mailbox.Short, 1
	}
	r.Metered = metered && c.mailsRoom
	request, sent, err := wire.AppendRequest((*buffer)[:0], r, c.description.Kernels, c.arena, mailbox.MaxMessage)
	r.Threads, r.Metered = threads, metered
	switch {
	case err != nil:
		return 0, errUnmailable
	case sent == 0 && len(r.Steps) > 0:
		return 0, errOversized
	}
	var reply []byte
	if sent >= least {
		reply, err = c.mailbox.Call(ctx, request, length)
	} else {
		sent = 0
	}
	*buffer = request
	c.buffers.Put(buffer)
	if err != nil {
		return sent, c.followUp(err)
	}
	if len(reply) == 0 {
		return sent, nil
	}
	result := new(pb.RunResponse)
	if proto.Unmarshal(reply, result) != nil {
		return sent, c.lose(true, mailbox.ErrDamaged)
	}
	return sent, wire.DecodeResult(result, r)
}

// followUp does what an error from the mailbox leaves to its caller.
func (c *Client) followUp(err error) error {
	if late, ok := errors.AsType[*mailbox.LateError](err); ok {
		c.track(late.Done)
		late.Holdings = func() []engine.Holding {
			result := new(pb.RunResponse)
			_ = proto.Unmarshal(late.Reply, result) // The next call finds any damage.
			return wire.DecodeHoldings(result)
		}
		return late.AbandonedError
	}
	if lost, ok := errors.AsType[*engine.LostError](err); ok && lost.Cause == nil {
		return c.lose(lost.Started, errExited)
	}
	return err
}

// exchange makes a call through gRPC. It outlasts ctx, because only the
// plugin's answer tells that the tensors are free again. The call reports
// whether the outputs may have been written.
func (c *Client) exchange(ctx context.Context, r *engine.Request, m *pb.RunRequest, call func() (*pb.RunResponse, bool, error)) error {
	if c.life.Err() != nil || c.exited() {
		return c.lose(false, errExited)
	}
	m.Id = c.lastID.Add(1)
	var result *pb.RunResponse
	var err error
	done := make(chan struct{})
	run := func() {
		defer close(done)
		var started bool
		if result, started, err = call(); errors.Is(err, errGaveUp) {
			err = ctx.Err()
		} else if err != nil {
			err = c.explain(started, err)
		}
	}
	if ctx.Done() == nil {
		run()
	} else {
		go run()
	}
	select {
	case <-done:
	case <-ctx.Done():
		c.track(done)
		go c.cancel(m.GetId(), done)
		return &engine.AbandonedError{Cause: ctx.Err(), Done: done, Holdings: func() []engine.Holding { return wire.DecodeHoldings(result) }}
	}
	if err != nil {
		return err
	}
	return wire.DecodeResult(result, r)
}
