package main

import (
	"fmt"
	"os"
	"slices"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/backends/native"
	"github.com/opkit/opkit/internal/kernel/cpu"
)

// host is a Runtime, and its vector backend.
type host struct {
	*opkit.Runtime
	vector opkit.BackendInfo
}

func (s *session) openPlugins(options ...opkit.Option) (host, error) {
	return s.open(append(options, opkit.WithBackendFolders(s.plugins)))
}

// openHeld is openPlugins without AVX-512.
func (s *session) openHeld() (host, error) {
	return s.openPlugins(opkit.WithPluginEnv(cpu.DisableVariable + "=avx512f," + os.Getenv(cpu.DisableVariable)))
}

func (s *session) hasAVX512() bool { return slices.Contains(s.plugin.CPUFeatures(), "avx512f") }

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
