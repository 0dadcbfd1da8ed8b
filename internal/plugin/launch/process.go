package launch

import (
	"context"
	"fmt"
	"net"
	"sync"

	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/opkit/opkit/internal/proto/handshake"
)

// Process is a running plugin. Its methods are safe for concurrent use.
type Process struct {
	conn       *grpc.ClientConn
	pid        int
	exited     <-chan struct{}
	exit       func() Exit
	kill, stop func()
}

func newProcess(conn *grpc.ClientConn, pid int, exited <-chan struct{}, exit func() Exit, kill, stop func()) *Process {
	return &Process{conn: conn, pid: pid, exited: exited, exit: exit, kill: kill, stop: sync.OnceFunc(stop)}
}

// Exit tells how a plugin ended.
type Exit struct {
	Status string // such as "exit status 2" or "signal: killed"; empty while it runs
	Stderr string // the end of its output, bounded and safe to print
}

func (e Exit) String() string {
	if e.Stderr == "" {
		return e.Status
	}
	return e.Status + "; its last output:\n" + e.Stderr
}

// Conn returns the connection to the plugin. Stop closes it.
func (p *Process) Conn() *grpc.ClientConn { return p.conn }

// Pid returns the process id, or 0 for an attached plugin.
func (p *Process) Pid() int { return p.pid }

// Exited is closed once the plugin is dead and can no longer write to shared memory.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Exit reports how the plugin ended, and what it has printed lately.
func (p *Process) Exit() Exit { return p.exit() }

// Ping asks for the plugin's health. A frozen plugin never answers, so ctx needs a deadline.
func (p *Process) Ping(ctx context.Context) error { return ping(ctx, p.conn) }

// Kill ends the plugin and whatever it started, without waiting.
func (p *Process) Kill() { p.kill() }

// Stop asks the plugin to exit, kills it if it has not within a second, and releases everything. It does not wait
// for calls in flight.
func (p *Process) Stop() { p.stop() }

func ping(ctx context.Context, conn *grpc.ClientConn) error {
	reply, err := grpc_health_v1.NewHealthClient(conn).Check(ctx, &grpc_health_v1.HealthCheckRequest{Service: plugin.GRPCServiceName})
	if err != nil {
		return err
	}
	if status := reply.GetStatus(); status != grpc_health_v1.HealthCheckResponse_SERVING {
		return fmt.Errorf("its health is %v", status)
	}
	return nil
}

func dialOptions(dial func(context.Context, string) (net.Conn, error)) []grpc.DialOption {
	return []grpc.DialOption{
		grpc.WithContextDialer(dial),
		grpc.WithIdleTimeout(0),
		grpc.WithDefaultCallOptions(
			grpc.MaxCallRecvMsgSize(handshake.MaxMessageSize), grpc.MaxCallSendMsgSize(handshake.MaxMessageSize)),
	}
}
