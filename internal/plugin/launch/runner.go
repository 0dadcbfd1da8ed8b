package launch

import (
	"context"
	"fmt"
	"io"
	"net"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	pluginrunner "github.com/hashicorp/go-plugin/runner"

	"github.com/opkit/opkit/internal/format/printable"
	"github.com/opkit/opkit/internal/proto/handshake"
)

// Each step of stopping gets this long before the next is tried.
const (
	shutdownGrace = 250 * time.Millisecond // after the Shutdown call
	lifelineGrace = 500 * time.Millisecond // after closing the lifeline
	killGrace     = 3 * time.Second        // after SIGKILL, which a process stuck in the kernel outlasts
)

var handshakeLine = regexp.MustCompile(`^\d+\|\d+\|`)

// runner is go-plugin's view of a child process.
type runner struct {
	ctx     context.Context // of the start
	spec    Spec
	sockets *socketFolder
	output  *output

	pluginEnv []string    // what go-plugin wants in the environment
	child     *child      // nil until it runs
	disarm    func() bool // stops ctx from killing the child

	line, network, address string // the handshake
	refusal                error  // what was wrong with it
}

func newRunner(ctx context.Context, spec Spec, sockets *socketFolder) *runner {
	return &runner{ctx: ctx, spec: spec, sockets: sockets, output: newOutput(spec.Logger)}
}

func (r *runner) configure(_ hclog.Logger, cmd *exec.Cmd, _ string) (pluginrunner.Runner, error) {
	// Our folder has a shorter path than the one that go-plugin has made inside it. The last setting wins.
	r.pluginEnv = slices.Concat(cmd.Env, []string{plugin.EnvUnixSocketDir + "=" + r.sockets.Path})
	return r, nil
}

// Start runs the child and waits for its handshake.
func (r *runner) Start(context.Context) (err error) {
	if r.child, err = startChild(r.ctx, r.spec, r.pluginEnv, r.output); err != nil {
		return err
	}
	r.disarm = context.AfterFunc(r.ctx, r.child.kill)
	select {
	case r.line = <-r.output.handshake:
		r.refusal = r.parseHandshake()
		return r.refusal
	case <-r.child.exited:
		return ErrNotPlugin
	case <-r.ctx.Done():
		return r.ctx.Err()
	}
}

func (r *runner) parseHandshake() error {
	// core version | our version | network | address | protocol | certificate | multiplexing
	fields := strings.Split(r.line, "|")
	switch {
	case r.line == "":
		return fmt.Errorf("%w: it printed %d lines and no handshake", ErrNotPlugin, maxPreamble)
	case len(fields) < 5 || fields[0] != strconv.Itoa(plugin.CoreProtocolVersion) || fields[4] != string(plugin.ProtocolGRPC):
		return fmt.Errorf("%w: its handshake is \"%s\", not \"%d|%d|NETWORK|ADDRESS|grpc\"",
			ErrProtocol, printable.Line(r.line, 200), plugin.CoreProtocolVersion, handshake.ProtocolVersion)
	case fields[1] != strconv.Itoa(handshake.ProtocolVersion):
		return fmt.Errorf("%w: it speaks version %.20s and this host speaks version %d",
			ErrProtocol, fields[1], handshake.ProtocolVersion)
	case len(fields) > 5 && fields[5] != "" && !mutualTLS: // go-plugin would panic
		return fmt.Errorf("%w: it offers a TLS certificate that the host did not ask for", ErrProtocol)
	}
	r.network, r.address = fields[2], fields[3]
	if err := checkLocal(r.network, r.address); err != nil {
		return fmt.Errorf("%w: %w", ErrProtocol, err)
	}
	return nil
}

func (r *runner) dial(ctx context.Context, _ string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, r.network, r.sockets.resolve(r.address))
}

// explain ends a child that failed to start, and returns the best account of why.
func (r *runner) explain(err error) error {
	if r.child == nil {
		return err
	}
	r.disarm()
	switch {
	case r.refusal != nil:
		err = r.refusal
	case r.ctx.Err() != nil:
		err = context.Cause(r.ctx)
	case closedWithin(r.child.exited, 50*time.Millisecond): // a broken connection shows before the death behind it
		return fmt.Errorf("%w: %s", ErrNotPlugin, r.child.result())
	default:
		err = fmt.Errorf("%w: %s", ErrNotPlugin, printable.Line(err.Error(), 500))
	}
	r.child.kill()
	closedWithin(r.child.exited, killGrace)
	if tail := r.output.tail(); tail != "" {
		return fmt.Errorf("%w; its last output:\n%s", err, tail)
	}
	return err
}

// stop runs go-plugin's Kill, which has no deadline of its own, and ever firmer measures beside it.
func (r *runner) stop(client *plugin.Client) {
	defer r.sockets.remove()
	if r.child == nil {
		return
	}
	released := make(chan struct{})
	go func() {
		defer close(released)
		client.Kill()
	}()
	closedWithin(r.child.exited, shutdownGrace)
	r.child.cutLifeline()
	if !closedWithin(r.child.exited, lifelineGrace) {
		r.child.kill()
	}
	closedWithin(released, killGrace)
}

func (r *runner) Stdout() io.ReadCloser { return io.NopCloser(strings.NewReader(r.line + "\n")) }
func (r *runner) Stderr() io.ReadCloser { return io.NopCloser(strings.NewReader("")) }
func (r *runner) Name() string          { return r.spec.Path }
func (r *runner) ID() string            { return r.spec.Path }

func (r *runner) Diagnose(context.Context) string { return "" }

func (r *runner) Wait(context.Context) error {
	<-r.child.exited
	return nil
}

func (r *runner) Kill(context.Context) error {
	r.child.kill()
	return nil
}

func (*runner) PluginToHost(network, address string) (string, string, error) {
	return network, address, nil
}
func (*runner) HostToPlugin(network, address string) (string, string, error) {
	return network, address, nil
}

func closedWithin(c <-chan struct{}, limit time.Duration) bool {
	select {
	case <-c:
		return true
	case <-time.After(limit):
		return false
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
