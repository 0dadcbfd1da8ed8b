package transport

import (
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/proto/wire"
	"github.com/opkit/opkit/internal/proto/wire/pb"
)

var errExited = errors.New("its process ended")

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
