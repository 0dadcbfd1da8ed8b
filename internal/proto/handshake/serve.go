package handshake

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
)

const ranByHand = `%[1]s is a backend for opkit: a plugin that runs tensor kernels.
A host program starts it; it does nothing when run by hand.

  opsctl install %[2]s
        checks it and puts it where hosts look
  opsctl test --backend %[2]s
        runs the conformance kit on it
  opsctl doctor
        lists the folders searched (set OPKIT_BACKEND_PATH to choose others)
`

// Serve serves what register adds, and returns when the host asks the plugin to stop. It ends the process if the
// host dies, or if no host started it.
func Serve(register func(*grpc.Server)) {
	if os.Getenv(CookieKey) != CookieValue {
		fmt.Fprintf(os.Stderr, ranByHand, filepath.Base(os.Args[0]), os.Args[0])
		os.Exit(1)
	}
	if lifeline := Inherited(Lifeline); lifeline != nil {
		go func() {
			_, _ = io.Copy(io.Discard, lifeline)
			os.Exit(0)
		}()
	}
	plugin.Serve(serveConfig(register, restoreOutput()))
}

// restoreOutput undoes go-plugin's redirection of os.Stdout and os.Stderr, at the host's first health check.
// Redirected output travels over gRPC, where a plugin's last words would be lost.
func restoreOutput() grpc.ServerOption {
	stdout, stderr := os.Stdout, os.Stderr
	restore := sync.OnceFunc(func() { os.Stdout, os.Stderr = stdout, stderr })
	return grpc.UnaryInterceptor(func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
		restore()
		return next(ctx, request)
	})
}

// ServeForDebugger serves without a parent until ctx ends. It gives announce the address that hosts attach to.
func ServeForDebugger(ctx context.Context, register func(*grpc.Server), announce func(address string)) error {
	private, err := os.MkdirTemp("", "opkit-debug-")
	if err != nil {
		return fmt.Errorf("making a folder for the socket: %w", err)
	}
	defer os.RemoveAll(private)
	// go-plugin takes the folder from the environment alone.
	if err := os.Setenv(plugin.EnvUnixSocketDir, private); err != nil {
		return err
	}
	defer os.Unsetenv(plugin.EnvUnixSocketDir)

	listening, stopped := make(chan *plugin.ReattachConfig, 1), make(chan struct{})
	config := serveConfig(register)
	config.Test = &plugin.ServeTestConfig{Context: ctx, ReattachConfigCh: listening, CloseCh: stopped}
	go plugin.Serve(config)
	select {
	case reattach := <-listening:
		announce(reattach.Addr.String())
		<-stopped
		return nil
	case <-stopped:
		if ctx.Err() != nil {
			return nil
		}
		return errors.New("cannot listen in " + private + "; set TMPDIR to a folder with a shorter path")
	}
}

func serveConfig(register func(*grpc.Server), extra ...grpc.ServerOption) *plugin.ServeConfig {
	return &plugin.ServeConfig{
		HandshakeConfig: Config(),
		Plugins:         Plugins(register),
		Logger:          Logger(),
		GRPCServer: func(options []grpc.ServerOption) *grpc.Server {
			options = append(options, grpc.MaxRecvMsgSize(MaxMessageSize), grpc.MaxSendMsgSize(MaxMessageSize))
			return grpc.NewServer(append(options, extra...)...)
		},
	}
}
