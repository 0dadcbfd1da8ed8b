package run

import (
	"errors"
	"testing"

	"github.com/opkit/opkit/internal/exec/backend"
	"github.com/opkit/opkit/internal/exec/plan"
	"github.com/opkit/opkit/internal/exec/resolve"
	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/registry"
)

func newHost(t *testing.T) *Host {
	h, err := NewHost(backend.Config{FoldersGiven: true}, 1<<20, 0)
	if err == nil {
		err = errors.Join(h.Backends.Link(t.Context()), h.Backends.OpenPlugins(t.Context()))
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = h.Close() })
	return h
}

func failure(err error) error {
	return &backend.Failure{Kernel: &registry.Kernel{Key: registry.Key{Op: "add", Backend: "a"}}, Op: "add", Err: err}
}

func TestWhatIsRepeated(t *testing.T) {
	h, lost := newHost(t), &engine.LostError{Cause: errors.New("killed")}
	for name, c := range map[string]struct {
		err      error
		prepare  func(*Run)
		attempts int
	}{
		"declined":                 {&engine.DeclinedError{}, nil, 2},
		"retired":                  {backend.ErrRetired, nil, 2},
		"lost":                     {lost, nil, 2},
		"lost, but pinned to it":   {lost, func(r *Run) { r.Pin = "a" }, 1},
		"lost in an inserted cast": {lost, func(r *Run) { r.Pin = "b" }, 2},
		"lost while overwriting":   {lost, func(r *Run) { r.wrote, r.overwrites = true, true }, 1},
		"lost before overwriting":  {lost, func(r *Run) { r.overwrites = true }, 2},
		"bad data":                 {&engine.KernelError{Err: backend.ErrRetired}, nil, 1},
	} {
		r, attempts := h.Begin(), 0
		if c.prepare != nil {
			c.prepare(r)
		}
		err := r.persist(t.Context(), func() error {
			if attempts++; attempts == 1 {
				return failure(c.err)
			}
			return nil
		})
		if r.End(); attempts != c.attempts || (err == nil) != (c.attempts == 2) {
			t.Errorf("%s: got %v after %d attempts; want %d", name, err, attempts, c.attempts)
		}
	}
}

// With no restart under way, the wait ends at once, and the lost backend is then offered the work again.
func TestOnlyLongWorkWaitsForItsBackendAndOnlyOnce(t *testing.T) {
	h := newHost(t)
	for work, want := range map[int]int{longWork - 1: 1, longWork: 2} {
		r, offered := h.Begin(), 0
		p := &plan.Plan{Work: work}
		p.Steps = append(p.Steps, resolve.Step{Choice: registry.Choice{Fallback: true}})
		err := r.persist(t.Context(), func() error {
			if len(r.history.refusals) > 0 {
				return r.yield(p)
			}
			offered++
			return failure(&engine.LostError{Cause: errors.New("killed")})
		})
		if r.End(); err != nil || offered != want {
			t.Errorf("work of %d was offered to the backend %d times, and gave %v; want %d", work, offered, err, want)
		}
	}
}
