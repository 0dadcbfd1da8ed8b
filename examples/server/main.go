// Server is a small HTTP service that computes with opkit, and exports its
// counters to Prometheus. Its backends can be upgraded or killed while it runs.
//
//	GET /pi?samples=1000000   estimates π from that many random points
//	GET /backends             lists the backends, with their process ids
//	GET /metrics              gives the counters
package main

import (
	"context"
	"errors"
	"flag"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/opkit/opkit"
)

func main() {
	address := flag.String("listen", "127.0.0.1:8080", "the `address` to serve on")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := serve(ctx, *address)
	stop()
	if err != nil {
		slog.Error("the server failed", "error", err)
		os.Exit(1)
	}
}

func serve(ctx context.Context, address string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	defer listener.Close()
	s, err := newService(ctx, opkit.WithLogger(slog.Default()))
	if err != nil {
		return err
	}
	defer s.rt.Close()
	server := &http.Server{Handler: s, ReadHeaderTimeout: 5 * time.Second}
	drained := make(chan error, 1)
	context.AfterFunc(ctx, func() { drained <- server.Shutdown(context.WithoutCancel(ctx)) })
	slog.Info("serving", "address", "http://"+listener.Addr().String())
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return <-drained
}
