package conform

import (
	"context"
	"fmt"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/kernel/cpu"
	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/kernel/workers"
	"github.com/opkit/opkit/kernelapi"
)

// linked is a Backend in this process.
type linked struct {
	engine         *engine.Engine
	pool           *workers.Pool
	description    engine.Description
	started, stuck bool
	memory         []byte
}

// Link returns the Backend that runs backend's kernels in this process. It
// cannot outlive a kernel that ends the process, or stop one that is stuck.
func Link(backend kernelapi.Backend) (Backend, error) {
	pool := workers.New(MostThreads)
	e, err := engine.New(backend, pool)
	if err != nil {
		pool.Close()
		return nil, err
	}
	return &linked{engine: e, pool: pool, description: e.Description()}, nil
}

func (l *linked) Start(ctx context.Context) (engine.Runner, *engine.Description, error) {
	if !l.started {
		if err := CheckFeatures(&l.description); err != nil {
			return nil, nil, err
		}
		if err := l.engine.Start(ctx); err != nil {
			return nil, nil, fmt.Errorf("starting backend %s: %w", l.description.Name, err)
		}
		l.started = true
	}
	return l.engine, &l.description, nil
}

func (l *linked) Memory(size int) ([]byte, error) {
	const pageAligned = 64 << 10 // Go gives an object of this size pages of its own
	if len(l.memory) < size {
		l.memory = attr.Bytes(make([]uint64, max(size, pageAligned)/8+1))
	}
	return l.memory[:size], nil
}

// Abandon leaves the memory to the kernel that is stuck.
func (l *linked) Abandon(<-chan struct{}) string {
	l.memory, l.stuck = nil, true
	return ""
}

func (l *linked) Close() error {
	if l.stuck {
		go l.pool.Close() // which waits for its threads
		return nil
	}
	l.pool.Close()
	if !l.started {
		return nil
	}
	return l.engine.Close()
}

// CheckFeatures returns ErrUnsupported unless this CPU can run the backend.
func CheckFeatures(d *engine.Description) error {
	features, err := cpu.Detect()
	if err != nil {
		return err
	}
	if err := features.Check(d.Features); err != nil {
		return fmt.Errorf("backend %s %w: %w", d.Name, ErrUnsupported, err)
	}
	return nil
}
