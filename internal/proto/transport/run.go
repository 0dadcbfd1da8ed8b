package transport

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/opkit/opkit/internal/kernel/engine"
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
	if c.mailbox != nil {
		if sent, err := c.runByMail(ctx, r); sent {
			return err
		}
	}
	if c.level != Inline {
		if m, err := wire.EncodeRun(r, c.description.Kernels, c.arena); err == nil {
			return c.exchange(ctx, r, m, func() (*pb.RunResponse, bool, error) {
				result, err := c.rpc.Run(c.life, m)
				return result, true, err
			})
		}
	}
	buffer := wire.LayOut(r)
	m, err := wire.EncodeRun(r, c.description.Kernels, buffer)
	if err != nil {
		return err
	}
	return c.exchange(ctx, r, m, func() (*pb.RunResponse, bool, error) { return c.runInline(m, buffer) })
}

// runByMail does not send a request that the mailbox cannot carry.
func (c *Client) runByMail(ctx context.Context, r *engine.Request) (sent bool, err error) {
	buffer, length := c.buffers.Get().(*[]byte), lengthOf(r)
	if length == mailbox.Long && isSmallProduct(r) {
		defer func(threads int) { r.Threads = threads }(r.Threads)
		length, r.Threads = mailbox.Short, 1
	}
	request, err := wire.AppendRequest((*buffer)[:0], r, c.description.Kernels, c.arena)
	if err != nil || len(request) > mailbox.MaxMessage {
		return false, nil
	}
	reply, err := c.mailbox.Call(ctx, request, length)
	*buffer = request
	c.buffers.Put(buffer)
	if err != nil {
		return true, c.followUp(err)
	}
	if len(reply) == 0 {
		return true, nil
	}
	result := new(pb.RunResponse)
	if proto.Unmarshal(reply, result) != nil {
		return true, c.lose(true, mailbox.ErrDamaged)
	}
	return true, wire.DecodeResult(result, r)
}

// followUp does what an error from the mailbox leaves to its caller.
func (c *Client) followUp(err error) error {
	if abandoned, ok := errors.AsType[*engine.AbandonedError](err); ok {
		c.track(abandoned.Done)
	} else if lost, ok := errors.AsType[*engine.LostError](err); ok && lost.Cause == nil {
		return c.lose(lost.Started, errExited)
	}
	return err
}

var errExited = errors.New("its process ended")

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
		if result, started, err = call(); err != nil {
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
		return &engine.AbandonedError{Cause: ctx.Err(), Done: done}
	}
	if err != nil {
		return err
	}
	return wire.DecodeResult(result, r)
}

// explain sorts gRPC's errors. Some mean that the plugin's handler has ended;
// after any other it may still be running, and only its death makes that safe.
func (c *Client) explain(started bool, err error) error {
	s, fromGRPC := status.FromError(err)
	switch code := s.Code(); {
	case !fromGRPC:
		return c.lose(started, err)
	case code == codes.Unknown || code == codes.InvalidArgument || code == codes.ResourceExhausted:
		return &engine.KernelError{Message: wire.Plain(s.Message())}
	case code == codes.Unavailable || code == codes.Canceled:
		// Let a process that is dying end with its own status.
		select {
		case <-c.process.Exited():
			return c.lose(started, errExited)
		case <-time.After(100 * time.Millisecond):
		}
	}
	return c.lose(started, fmt.Errorf("the call failed with %v: %s", s.Code(), wire.Plain(s.Message())))
}

// lose returns once the plugin is dead.
func (c *Client) lose(started bool, cause error) error {
	c.kill(cause)
	<-c.process.Exited()
	return &engine.LostError{Started: started, Cause: *c.killReason.Load()}
}

// WhyLost says why the plugin, which is dead, was lost.
func (c *Client) WhyLost() error {
	if reason := c.killReason.Load(); reason != nil {
		return *reason
	}
	return errExited
}

func (c *Client) kill(reason error) {
	c.killReason.CompareAndSwap(nil, &reason)
	if !c.exited() {
		c.process.Kill()
	}
}

func (c *Client) exited() bool {
	select {
	case <-c.process.Exited():
		return true
	default:
		return false
	}
}

// track follows an abandoned call to its end.
func (c *Client) track(done <-chan struct{}) {
	c.abandoned.Store(done, nil)
	go func() {
		c.enforceGrace(done)
		<-done
		c.abandoned.Delete(done)
	}()
}

func (c *Client) enforceGrace(done <-chan struct{}) {
	if c.config.Grace < 0 {
		return
	}
	select {
	case <-done:
	case <-time.After(c.config.Grace):
		c.kill(fmt.Errorf("it was killed, because a cancelled call went on for another %v", c.config.Grace))
	}
}

// cancel asks until the run ends, since a Cancel can overtake its Run.
func (c *Client) cancel(id uint64, done <-chan struct{}) {
	for pause := time.Millisecond; ; pause *= 2 {
		if _, err := c.rpc.Cancel(c.life, &pb.CancelRequest{Id: id}); err != nil {
			return
		}
		select {
		case <-done:
			return
		case <-time.After(pause):
		}
	}
}
