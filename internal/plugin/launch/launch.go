// Package launch starts and stops plugin processes through go-plugin.
//
// go-plugin is given a runner of our own and sees nothing of a plugin's output but a checked handshake line, because
// its readers can be made to panic or block, and it notices a death only when the output closes.
package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

	"github.com/opkit/opkit/internal/proto/handshake"
)

// DefaultTimeout is how long a plugin may take to start, unless its Spec says otherwise.
const DefaultTimeout = 10 * time.Second

var (
	// ErrNotPlugin reports a program that did not complete the handshake.
	ErrNotPlugin = errors.New("it did not start as an opkit plugin")
	// ErrProtocol reports a plugin built for another version of the protocol.
	ErrProtocol = errors.New("wrong protocol")
)

// Spec describes a plugin to start.
type Spec struct {
	Path     string              // the program
	Origin   string              // the folder where it was found, if Path is a copy
	Launcher []string            // a command to put before Path, such as an emulator
	Env      []string            // KEY=value pairs, added to the little that is inherited
	Files    map[string]*os.File // files for handshake.Inherited; the caller keeps its own
	Logger   hclog.Logger        // receives the plugin's output; may be nil
	Timeout  time.Duration       // bounds the start; DefaultTimeout if zero
}

// Start runs a plugin and returns once it has answered a health check. ctx governs only the start. After an error
// nothing is left behind; otherwise the caller must call Stop, even if the plugin has died.
func Start(ctx context.Context, spec Spec) (*Process, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if spec.Logger == nil {
		spec.Logger = silentLogger()
	}
	timeout := cmp.Or(spec.Timeout, DefaultTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("%w: no answer within %v", ErrNotPlugin, timeout))
	defer cancel()

	sockets, err := newSocketFolder()
	if err != nil {
		return nil, err
	}
	r := newRunner(ctx, spec, sockets)
	client := plugin.NewClient(&plugin.ClientConfig{
		HandshakeConfig:  handshake.Config(),
		Plugins:          handshake.Plugins(nil),
		AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC},
		RunnerFunc:       r.configure,
		SkipHostEnv:      true,
		StartTimeout:     2 * timeout, // ctx ends first, and says why
		AutoMTLS:         mutualTLS,
		UnixSocketConfig: &plugin.UnixSocketConfig{TempDir: sockets.Path},
		GRPCDialOptions:  dialOptions(r.dial),
		Logger:           silentLogger(),
		SyncStdout:       r.output.stream(),
		SyncStderr:       r.output.stream(),
	})
	conn, err := connect(ctx, client)
	if err == nil && !r.disarm() {
		err = ctx.Err()
	}
	if err != nil {
		err = r.explain(err)
		r.stop(client)
		return nil, err
	}
	sockets.unlink(r.address)
	return newProcess(conn, r.child.pid, r.child.exited, r.child.result, r.child.kill, func() { r.stop(client) }), nil
}

// mutualTLS is on where plugins listen on a TCP port, which any local user could reach.
const mutualTLS = runtime.GOOS == "windows"

func connect(ctx context.Context, client *plugin.Client) (*grpc.ClientConn, error) {
	protocol, err := client.Client()
	if err != nil {
		return nil, err
	}
	conn := protocol.(*plugin.GRPCClient).Conn // gRPC is the only protocol allowed
	return conn, ping(ctx, conn)
}

// silentLogger is at level Off, which unlike hclog's null logger also turns off go-plugin's log parser.
func silentLogger() hclog.Logger {
	return hclog.New(&hclog.LoggerOptions{Level: hclog.Off, Output: io.Discard})
}
