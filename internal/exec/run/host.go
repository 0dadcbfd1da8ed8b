package run

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/exec/backend"
	"github.com/opkit/opkit/internal/exec/record"
	"github.com/opkit/opkit/internal/memory/arena"
	"github.com/opkit/opkit/internal/memory/tensor"
)

// The errors of misuse that every entry point can give.
var (
	ErrNilContext = fmt.Errorf("%w: the context is nil", attr.ErrInvalid)
	ErrOpening    = fmt.Errorf("%w: the runtime is still opening; a Service cannot use ops while it starts", attr.ErrInvalid)
)

// Host is what the calls of one Runtime share.
type Host struct {
	Heap     *tensor.Heap
	Backends *backend.Set
	Hooks    Hooks
	Recorder *record.Recorder // may be nil
	// SkippedPasses names the passes that Programs go without.
	SkippedPasses map[string]bool

	seed      atomic.Uint64
	constants constantIDs
	runs      sync.Pool
	made      atomic.Uint32 // counts the Runs
}

// NewHost returns a Host whose backends have yet to be opened. The seed is for random ops that have none of their own.
func NewHost(config backend.Config, memoryBudget int, seed uint64) (*Host, error) {
	memory, err := arena.New(memoryBudget)
	if err != nil {
		return nil, fmt.Errorf("reserving tensor memory: %w", err)
	}
	h := &Host{Heap: &tensor.Heap{Arena: memory}}
	if h.Backends, err = backend.New(config, h.Heap); err != nil {
		return nil, errors.Join(err, memory.Close())
	}
	h.seed.Store(seed)
	return h, nil
}

// Close stops the backends and frees the memory. Closing again does nothing.
func (h *Host) Close() error {
	if !h.Heap.Shut() {
		return nil
	}
	return errors.Join(h.Backends.Close(), h.Heap.Close(), h.Recorder.Close())
}

// nextSeed is SplitMix64.
func (h *Host) nextSeed() int64 {
	z := h.seed.Add(0x9e3779b97f4a7c15)
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return int64(max(z^z>>31, 1))
}
