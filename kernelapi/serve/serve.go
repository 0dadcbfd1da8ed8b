// Package serve turns a backend into a plugin program:
//
//	func main() { serve.Serve(mybackend.New()) }
//
// Name the program opkit-backend-NAME, and install it with "opsctl install".
package serve

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"google.golang.org/grpc"

	"github.com/opkit/opkit/internal/proto/handshake"
	"github.com/opkit/opkit/internal/proto/wire/pb"
	"github.com/opkit/opkit/kernelapi"
)

// Serve runs the backend's kernels for the host that started this program, and
// returns when the host shuts it down. If the backend is invalid, or no
// host started the program, Serve says so and exits. Nothing may be written to
// standard output before it is called.
//
// With the argument --debug the program needs no host to start it, so it can run under
// a debugger. It prints an address for hosts to attach to, one at a time, and
// serves until interrupted.
func Serve(backend kernelapi.Backend) {
	if err := serve(backend); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func serve(backend kernelapi.Backend) error {
	s, err := newService(backend)
	if err != nil {
		return err
	}
	register := func(server *grpc.Server) { pb.RegisterBackendServiceServer(server, s) }
	if !slices.Contains(os.Args[1:], "--debug") {
		handshake.Serve(register)
		return s.close()
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	stdout, stderr := os.Stdout, os.Stderr
	err = handshake.ServeForDebugger(ctx, register, func(address string) {
		fmt.Fprintf(stderr, "Backend %s is waiting for hosts to attach, at this address:\n", s.description.Name)
		fmt.Fprintln(stdout, address)
	})
	return errors.Join(err, s.close())
}

// Logger returns a logger whose records appear in the host's log, if they are at or above its level.
func Logger() *slog.Logger { return slog.New(logHandler{logger: handshake.Logger()}) }
