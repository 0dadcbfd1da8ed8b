package main

import (
	"fmt"
	"slices"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/backends/native"
)

// host is a Runtime, and its vector backend.
type host struct {
	*opkit.Runtime
	vector opkit.BackendInfo
}

func (s *session) openPlugins(options ...opkit.Option) (host, error) {
	return s.open(append(options, opkit.WithBackendFolders(s.plugins)))
}

func (s *session) openLinked() (host, error) {
	return s.open([]opkit.Option{opkit.WithBackendFolders(), opkit.WithBackend(native.New())})
}

func (s *session) open(options []opkit.Option) (host, error) {
	rt, err := opkit.Open(s.ctx, append(options, opkit.WithAcceleration(), opkit.WithThreads(s.threads))...)
	if err != nil {
		return host{}, fmt.Errorf("%w (make build writes the plugins)", err)
	}
	ready := slices.DeleteFunc(rt.Backends(), func(b opkit.BackendInfo) bool { return b.State != opkit.StateReady })
	return host{rt, slices.MaxFunc(ready, func(a, b opkit.BackendInfo) int { return a.Priority - b.Priority })}, nil
}
