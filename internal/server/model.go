package server

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/format/inference"
	"github.com/opkit/opkit/internal/format/modelfile"
)

// Source says where a model comes from.
type Source struct {
	Name, Path string
	Platform   string   // its format, as the protocol's metadata names it
	Weights    []string // the other files that it may have, which are watched too
	Load       func(ctx context.Context, rt *opkit.Runtime, path string) (*opkit.Program, error)
}

// model is a name that is served, by one Program after another.
type model struct {
	Source
	queue queue
	// The files as they were at the last attempt to load them, and at the last poll. Only the watcher uses these.
	tried, seen snapshot

	mu      sync.Mutex
	serving *loaded // nil until it is loaded
}

type loaded struct {
	program *opkit.Program
	users   sync.WaitGroup
}

// load refuses a model whose tensors the protocol cannot carry.
func (m *model) load(ctx context.Context, rt *opkit.Runtime) (*opkit.Program, error) {
	program, err := m.Load(ctx, rt, m.Path)
	if err != nil {
		return nil, err
	}
	for _, port := range slices.Concat(program.Inputs(), program.Outputs()) {
		if inference.Datatype(port.Meta.DType) == "" {
			program.Close()
			return nil, fmt.Errorf("%s is %v, for which the protocol has no datatype", modelfile.Quote(port.Name), port.Meta.DType)
		}
	}
	return program, nil
}

// use lends the serving Program, which stays open until do returns.
func (m *model) use(do func(*opkit.Program) error) error {
	m.mu.Lock()
	l := m.serving
	if l == nil {
		m.mu.Unlock()
		return refusef(http.StatusServiceUnavailable, "model %q is still loading", m.Name)
	}
	l.users.Add(1)
	m.mu.Unlock()
	defer l.users.Done()
	return do(l.program)
}

// replace gives new requests to program at once, and closes the one before when its requests are done.
func (m *model) replace(program *opkit.Program) {
	m.mu.Lock()
	old := m.serving
	if m.serving = nil; program != nil {
		m.serving = &loaded{program: program}
	}
	m.mu.Unlock()
	if old != nil {
		old.users.Wait()
		old.program.Close()
	}
}
