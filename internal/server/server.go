// Package server serves models over HTTP, by the Open Inference Protocol.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/opkit/opkit"
)

// Config says what to serve, and within which limits.
type Config struct {
	Models  []Source
	Version string // of the program
	Pin     string // a backend that must run every step, or ""
	Log     *slog.Logger
	// Registry is served at /metrics, with the server's own metrics added.
	Registry *prometheus.Registry

	MaxBody     int           // in bytes, before and after decompression
	Timeout     time.Duration // for a request to arrive, wait and run
	Concurrency int           // the requests that each model runs at once
	MaxQueue    int           // the requests that each model holds besides
}

const (
	headerTimeout = 10 * time.Second
	// idleTimeout is longer than most proxies', so that they close a connection first and lose no request on it.
	idleTimeout = 15 * time.Minute
	// minSendTime is left for the answer to a request that took its whole timeout.
	minSendTime = 10 * time.Second
	maxHeaders  = 64 << 10
)

type server struct {
	Config
	rt      *opkit.Runtime
	models  map[string]*model
	bodies  *bodies
	metrics *metrics
}

func newServer(rt *opkit.Runtime, config Config) *server {
	s := &server{Config: config, rt: rt, models: map[string]*model{}, bodies: newBodies(config.MaxBody)}
	for _, source := range config.Models {
		s.models[source.Name] = &model{Source: source, queue: newQueue(config.Concurrency, config.MaxQueue)}
	}
	s.metrics = newMetrics(config.Registry, s.models)
	return s
}

// Serve answers on listener at once, loads the models, and calls ready. When ctx ends, it
// takes no more requests, and returns once it has answered those that it has.
func Serve(ctx context.Context, rt *opkit.Runtime, listener net.Listener, config Config, ready func() error) error {
	s := newServer(rt, config)
	defer s.closeModels()
	web := &http.Server{
		Handler:           s.routes(),
		ErrorLog:          slog.NewLogLogger(s.Log.Handler(), slog.LevelWarn),
		MaxHeaderBytes:    maxHeaders,
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       s.Timeout,
		WriteTimeout:      s.Timeout + max(s.Timeout, minSendTime),
		IdleTimeout:       idleTimeout,
	}
	failed := make(chan error, 1)
	go func() { failed <- web.Serve(listener) }()

	var watchers sync.WaitGroup
	defer watchers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	err := s.loadModels(ctx)
	if err == nil {
		err = ready()
	}
	if err == nil {
		for _, m := range s.models {
			watchers.Go(func() { s.watch(ctx, m) })
		}
		select {
		case <-ctx.Done():
		case err = <-failed:
		}
	} else if errors.Is(err, context.Canceled) {
		err = nil // a stop while loading is as good as any other
	}
	return cmp.Or(err, s.stop(web))
}

func (s *server) loadModels(ctx context.Context) error {
	for _, source := range s.Models {
		m := s.models[source.Name]
		m.tried = m.look()
		program, err := m.load(ctx, s.rt)
		if err != nil {
			return fmt.Errorf("model %q: %w", m.Name, err)
		}
		m.replace(program)
	}
	return nil
}

func (s *server) closeModels() {
	for _, m := range s.models {
		m.replace(nil)
	}
}

// stop gives the requests in flight all the time that they would have had.
func (s *server) stop(web *http.Server) error {
	ctx, cancel := context.WithTimeout(context.Background(), web.WriteTimeout)
	defer cancel()
	if err := web.Shutdown(ctx); err != nil {
		return errors.Join(fmt.Errorf("requests were cut off: %w", err), web.Close())
	}
	return nil
}
